"""The plate: the scene without its objects, and what differs from it in a photo."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import ndimage

from simgrasp.locate.frames import Frame

MOST_FRAMES, BLOB_SIDE, BLOBS = 40, 320, 4
SHADOW = 0.3


def exposure_gain(rgb: Any, plate: Any, sort: Callable[[Any], Any] = np.sort) -> Any:
    """Returns the factor for each channel that makes (..., 3) pixels as bright as the plate's, in NumPy or torch."""
    ratios = sort(((plate.reshape(-1, 3) + 2.0) / (rgb.reshape(-1, 3) + 2.0)).T)
    return ((ratios[:, (ratios.shape[1] - 1) // 2] + ratios[:, ratios.shape[1] // 2]) / 2).clip(0.2, 5.0)


def make_plate(frames: Sequence[Frame]) -> Frame:
    """Returns each pixel's median. An object that moves from frame to frame is not in it."""
    frames = frames[:: -(-len(frames) // MOST_FRAMES)]
    rough = np.median([frame.rgb[::8, ::8] for frame in frames], axis=0)
    evened = [(frame.rgb * exposure_gain(frame.rgb[::8, ::8], rough)).clip(0, 255).astype(np.uint8) for frame in frames]
    rgb = np.median(evened, axis=0).astype(np.uint8)
    if frames[0].depth is None:
        return Frame(rgb)
    depths = np.sort(np.array([frame.depth for frame in frames]), axis=0)
    readings = (depths > 0).sum(0)
    middle = len(frames) - 1 - np.maximum(readings - 1, 0) // 2  # Holes sort first.
    # The few readings of a place that is mostly a hole are those of the object.
    return Frame(rgb, np.take_along_axis(depths, middle[None], axis=0)[0] * (2 * readings > len(frames)))


def find_blobs(frame: Frame, plate: Frame, within: np.ndarray | None = None) -> np.ndarray:
    """Returns the pixels (BLOBS, 2) at the centres of the largest changes, the largest first, or NaN.

    `within` is (H, W): where to look.
    """
    factor = -(-max(frame.size) // BLOB_SIDE)
    size = frame.size[0] // factor, frame.size[1] // factor
    rgb, empty = (Frame(it.rgb).resized(size).rgb.astype(np.float32) for it in (frame, plate))
    rgb = np.minimum(rgb * exposure_gain(rgb[::3, ::3], empty[::3, ::3]), 255)
    # A shadow keeps the table's hue and about half of its brightness, so such a change counts for little.
    ratio = (rgb * empty).sum(-1) / (1 + (empty * empty).sum(-1))
    brightness = (
        np.abs(ratio - 1)
        * np.linalg.norm(empty, axis=-1)
        * np.interp(ratio, (0.35, 0.55, 0.99, 1), (1, SHADOW, SHADOW, 1))
    )
    strength = brightness + 3 * np.linalg.norm(rgb - empty * ratio[..., None], axis=-1)
    if within is not None:
        strength *= within[::factor, ::factor][: size[1], : size[0]]
    # Capped, so that the faint side of an object is not lost beside its bright one.
    strength = ndimage.gaussian_filter(
        np.minimum(strength, max(110, 0.4 * ndimage.uniform_filter(strength).max())), 1.5
    )
    closed = ndimage.binary_closing(np.pad(strength > 0.45 * strength.max(), 3), iterations=3)[3:-3, 3:-3]
    parts, count = ndimage.label(ndimage.binary_fill_holes(closed))
    masses = ndimage.sum_labels(strength, parts, range(1, count + 1))
    largest = [index + 1 for index in np.argsort(-masses)[:BLOBS] if masses[index] > 0.15 * masses.max()]
    blobs = np.full((BLOBS, 2), np.nan)
    if largest:
        rows_and_columns = np.array(ndimage.center_of_mass(parts > 0, parts, largest))
        blobs[: len(largest)] = (rows_and_columns[:, ::-1] + 0.5) * np.divide(frame.size, size) - 0.5
    return blobs
