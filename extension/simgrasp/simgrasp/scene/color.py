"""sRGB's transfer curve, on numbers from 0 to 1."""

import numpy as np
from numpy.typing import ArrayLike


def to_linear(srgb: ArrayLike) -> np.ndarray:
    """Returns the light that sRGB values stand for."""
    srgb = np.asarray(srgb)
    return np.where(srgb < 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)


def to_srgb(linear: ArrayLike) -> np.ndarray:
    """Encodes light, which is clipped to the range first."""
    linear = np.clip(linear, 0, 1)
    return np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


LINEAR_FROM_BYTE = to_linear(np.arange(256) / 255).astype(np.float32)
STEPS = 4096
BYTE_FROM_STEP = np.rint(255 * to_srgb(np.linspace(0, 1, STEPS))).astype(np.uint8)


def to_bytes(linear: np.ndarray) -> np.ndarray:
    """Returns an image of light as sRGB bytes."""
    return BYTE_FROM_STEP[(np.clip(linear, 0, 1) * (STEPS - 1) + 0.5).astype(np.int16)]
