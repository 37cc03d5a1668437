"""The sensor behind any renderer: exposure, white balance, noise, and the noise and holes of a depth camera."""

import numpy as np
from scipy import ndimage

from simgrasp.render.protocol import LIGHTS
from simgrasp.scene.camera import Camera
from simgrasp.scene.color import LINEAR_FROM_BYTE, to_bytes

SENSOR = np.dtype(
    [
        ("gain", "f4", 3),  # Exposure times white balance.
        ("noise", "f4"),  # The standard deviation of shot noise at white. It goes with the root of the light.
        ("depth_noise", "f4"),  # [m] at a depth of 1 m. It goes with the square of the depth.
        ("holes", "f4"),  # The share of depths that are lost in patches. Above zero, those at edges are lost too.
        ("seed", "u4"),
    ]
)
READ_NOISE = 0.1
"""The noise in the dark, as a share of that at white."""
STEEPEST = np.tan(np.radians(84))
"""A depth camera gets no return from a surface that it sees more nearly edge-on, as at the rim of an object."""


def exposed(looks: np.ndarray, sensors: np.ndarray) -> np.ndarray:
    """Returns the looks as the sensors see them. Light adds up, so a gain before clipping is that of all lights."""
    looks = looks.copy()
    for light in LIGHTS:
        looks[light] *= sensors["gain"]
    return looks


def noisy_colors(rgb: np.ndarray, sensors: np.ndarray, frame: int = 0) -> np.ndarray:
    """Adds noise to (N, H, W, 3) bytes. It depends on each sensor's seed and on `frame` alone."""
    rgb = rgb.copy() if sensors["noise"].any() else rgb
    for index in np.flatnonzero(sensors["noise"]):
        rng, light = np.random.default_rng([0, sensors["seed"][index], frame]), LINEAR_FROM_BYTE[rgb[index]]
        spread = sensors["noise"][index] * np.sqrt(light + np.float32(READ_NOISE**2))
        rgb[index] = to_bytes(light + spread * rng.standard_normal(light.shape, np.float32))
    return rgb


def noisy_depth(depth: np.ndarray, camera: Camera, sensors: np.ndarray, frame: int = 0) -> np.ndarray:
    """Returns (N, H, W) [m] as measured, with 0 for no reading."""
    measured = depth.copy()
    for exact, image, sensor in zip(depth, measured, sensors, strict=True):
        rng = np.random.default_rng([1, sensor["seed"], frame])
        if sensor["depth_noise"]:
            image += sensor["depth_noise"] * exact**2 * rng.standard_normal(exact.shape, np.float32)
        if sensor["holes"]:
            down, across = (
                np.abs(np.diff(exact, axis=0, prepend=exact[:1])),
                np.abs(np.diff(exact, prepend=exact[:, :1])),
            )
            coarse = rng.standard_normal(np.ceil(np.divide(exact.shape, 4)).astype(int), np.float32)
            patches = ndimage.gaussian_filter(coarse, 1).repeat(4, 0).repeat(4, 1)[: camera.height, : camera.width]
            steep = np.maximum(camera.fy * down, camera.fx * across) > STEEPEST * exact
            image[steep | (patches < np.quantile(patches[::4, ::4], sensor["holes"]))] = 0
    return measured.clip(0)
