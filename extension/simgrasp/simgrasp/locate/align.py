"""Finds the camera's pose, and its lens if that is unknown, from where known points appear."""

from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares

from simgrasp.errors import InputError
from simgrasp.locate.config import FEWEST_PAIRS
from simgrasp.locate.rig import Rig, raised
from simgrasp.scene.pose import look_at, make_pose

LENS_PRIOR = np.array([0.2, 0.02, 0.02, 0.04])
"""How far an uncalibrated lens may be from the stated one: the log of its focal length, its centre in widths, k1."""


def refined(rig: Rig, xy: np.ndarray, height: float, pixels: np.ndarray, calibrated: bool) -> Rig:
    """Returns the nearby rig that best sees the points (N, 2) at their pixels. A few wrong ones do no harm."""
    numbers = np.zeros(6 if calibrated else 10)
    for _ in range(3):
        misses = np.linalg.norm(_changed(rig, numbers).on_plane(pixels, height) - xy, axis=1)
        noise = max(float(np.median(misses)), 0.1 * rig.pixel_size())

        def residuals(numbers: np.ndarray, noise: float = noise) -> np.ndarray:
            errors = (_changed(rig, numbers).on_plane(pixels, height) - xy) / noise
            return np.append(errors / np.sqrt(1 + (errors**2).sum(1, keepdims=True) / 16), _prior(numbers))

        numbers = least_squares(residuals, numbers, x_scale=0.01, max_nfev=30).x
    return _changed(rig, numbers)


def solved(rig: Rig, xy: np.ndarray, height: float, blobs: np.ndarray, calibrated: bool) -> tuple[Rig, np.ndarray]:
    """Returns the rig from any side, and the pixels (N, 2) that it chose among each point's blobs (N, K, 2)."""
    if np.linalg.svd(xy - xy.mean(0), compute_uv=False)[1] < 0.02 * np.sqrt(len(xy)) * rig.size.min():
        raise InputError("The labels lie on one line, which cannot fix the camera. Spread them over the workspace.")
    blobs = np.nan_to_num(blobs, nan=-10.0 * rig.camera.width)
    cost, best = _searched(rig, xy, height, blobs)
    flipped = rig.center + (xy - rig.center) * (1, -1)
    if cost > 0.1 * len(xy) and _searched(rig, flipped, height, blobs)[0] < 0.5 * cost:
        raise InputError(
            "The labels are the mirror image of the photos. Seen from above, y must point a quarter turn "
            "anticlockwise from x. Swap the two columns, or negate one."
        )
    pixels = _nearest(best.project(xy, height), blobs)
    return refined(best, xy, height, pixels, calibrated), pixels


def agreeing(rig: Rig, xy: np.ndarray, height: float, pixels: np.ndarray, most: float, files: list[str]) -> np.ndarray:
    """Returns which photos show the object within `most` [m] of their label, if enough of them do."""
    good = np.linalg.norm(rig.on_plane(pixels, height) - xy, axis=1) < most
    if good.sum() < max(FEWEST_PAIRS - 1, 0.6 * len(good)):
        wrong = [file for file, is_good in zip(files, good, strict=True) if not is_good]
        raise InputError(
            f"No one view of the workspace fits the labels: in {len(wrong)} of {len(good)} photos, such as "
            f"{', '.join(wrong[:3])}, nothing moved where the label says. Check the labels' order, that the camera "
            "stood still, and that little else moved."
        )
    return good


def _searched(rig: Rig, xy: np.ndarray, height: float, blobs: np.ndarray) -> tuple[float, Rig]:
    """Starts from the stated pose, and then from all around until one fits."""
    center, scale = raised(rig.center, 0.0), 0.02 * rig.camera.width
    spread = np.ptp(blobs[:, 0].clip(0), axis=0).max() + 1
    distance = np.ptp(xy, axis=0).max() * rig.camera.fx / spread
    eyes = [center + distance * np.array([np.cos(a), np.sin(a), 1.2]) / 1.56 for a in np.arange(8) * np.pi / 4]
    found = []
    for start in (rig, *(replace(rig, world_from_camera=look_at(eye, center)) for eye in eyes)):
        numbers = np.zeros(6)
        for choices, softness in ((blobs[:, :1], "soft_l1"), (blobs, "cauchy")):

            def residuals(numbers: np.ndarray, start: Rig = start, choices: np.ndarray = choices) -> np.ndarray:
                seen = _changed(start, numbers).project(xy, height)
                return (seen - _nearest(seen, choices)).ravel() / scale

            fit = least_squares(residuals, numbers, loss=softness, max_nfev=40)
            numbers = fit.x
        if (candidate := _changed(start, numbers)).eye[2] > height:
            found.append((fit.cost, candidate))
            if fit.cost < 0.1 * len(xy):
                break
    return min(found, key=lambda pair: pair[0], default=(np.inf, rig))


def _nearest(pixels: np.ndarray, blobs: np.ndarray) -> np.ndarray:
    return blobs[np.arange(len(blobs)), np.linalg.norm(blobs - pixels[:, None], axis=-1).argmin(1)]


def _changed(rig: Rig, numbers: np.ndarray) -> Rig:
    """Turns the camera about the workspace's centre and shifts it. A longer lens also backs away."""
    lens, zoom = rig.camera, float(np.exp(numbers[6])) if len(numbers) > 6 else 1.0
    if len(numbers) > 6:
        x, y, k1 = numbers[7:].tolist()
        bent = (k1 + sum(lens.distortion[:1]),)
        lens = replace(
            lens,
            fx=lens.fx * zoom,
            fy=lens.fy * zoom,
            cx=lens.cx + x * lens.width,
            cy=lens.cy + y * lens.width,
            distortion=bent,
        )
    pivot = make_pose(raised(rig.center, 0.0))
    camera_from_pivot = np.linalg.inv(rig.world_from_camera) @ pivot @ make_pose(rotation_vector=numbers[:3])
    camera_from_pivot[:3, 3] += rig.size.max() * numbers[3:6]
    camera_from_pivot[2, 3] *= zoom
    return Rig(lens, pivot @ np.linalg.inv(camera_from_pivot), rig.workspace)


def _prior(numbers: np.ndarray) -> np.ndarray:
    return numbers[6:] / LENS_PRIOR[: len(numbers) - 6]
