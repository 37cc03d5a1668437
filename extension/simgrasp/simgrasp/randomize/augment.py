"""Hue, saturation, brightness and Gaussian blur, in one pass over the image."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from simgrasp.randomize import kernels
from simgrasp.randomize.config import AugmentConfig
from simgrasp.warp_setup import wp

LUMA = np.array([0.299, 0.587, 0.114])


@dataclass(frozen=True)
class Augmentation:
    """One number an image in each field."""

    hue: np.ndarray
    """A turn about the grey axis [rad]; a third of a circle takes red to green."""
    saturation: np.ndarray
    brightness: np.ndarray
    blur: np.ndarray
    """The kernel's size in pixels, from 1 to 3. Sigma grows evenly from 0 to the 0.8 that OpenCV gives 3."""


def draw_augmentation(rng: np.random.Generator, config: AugmentConfig, count: int) -> Augmentation:
    """Returns changes within the config's limits."""
    hue, saturation, brightness = rng.uniform(-1, 1, (3, count))
    return Augmentation(
        hue * np.radians(config.hue_deg),
        1 + saturation * config.saturation,
        1 + brightness * config.brightness,
        rng.uniform(1, config.blur, count),
    )


def load_augmentation() -> None:
    """Compiles the kernel now, and not on first use."""
    wp.load_module(kernels, "cpu")


def augment(images: np.ndarray, change: Augmentation) -> np.ndarray:
    """Returns a changed copy of (N, H, W, 3) bytes."""
    turn = Rotation.from_rotvec(change.hue[:, None] * np.ones(3) / np.sqrt(3)).as_matrix()
    saturate = LUMA + change.saturation[:, None, None] * (np.eye(3) - LUMA)
    matrices = change.brightness[:, None, None] * saturate @ turn
    side = np.exp(-0.5 / np.maximum(0.4 * (change.blur - 1), 0.1) ** 2)
    result = np.empty(images.shape, np.uint8)
    wp.launch(
        kernels.recolor_and_blur,
        dim=images.shape[:2],
        inputs=[
            wp.array(np.ascontiguousarray(images), dtype=wp.vec3ub, device="cpu", copy=False),
            wp.array(matrices, dtype=wp.mat33, device="cpu"),
            wp.array(side / (1 + 2 * side), dtype=float, device="cpu"),
            wp.array(result, dtype=wp.vec3ub, device="cpu", copy=False),
        ],
        device="cpu",
    )
    return result
