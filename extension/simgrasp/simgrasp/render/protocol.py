"""What a renderer offers. It gets poses and looks, and never sees a physics engine."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from simgrasp.errors import InputError
from simgrasp.scene.pose import Pose

# Colours are linear RGB; directions are unit vectors towards the light, along the world's axes.
_PLAIN: dict[str, float | tuple[float, ...]] = {
    "table_surface": 0,  # An index into the renderer's surfaces.
    "table_tint": (1.0, 1.0, 1.0),
    "table_period": 0.4,  # Metres from one repeat of the texture to the next.
    "table_angle": 0.0,  # Turns the table with its texture about z.
    "table_shift": (0.0, 0.0),  # In repeats of the texture.
    "table_half_size": (0.6, 0.6),
    "table_specular": 0.05,
    "backdrop_surface": 0,
    "backdrop_tint": (0.5, 0.5, 0.5),
    "backdrop_light": (1.0, 1.0, 1.0),  # Where a renderer does not light the backdrop, it glows by this.
    "key_direction": (0.48, -0.36, 0.8),  # The light that casts shadows.
    "key_color": (0.62, 0.6, 0.57),
    "fill_direction": (-0.64, 0.48, 0.6),
    "fill_color": (0.15, 0.15, 0.16),
    "ambient_color": (0.4, 0.4, 0.4),
    "specular": 0.25,
    "shininess": 40.0,
    "object_tint": (1.0, 1.0, 1.0),
    "robot_tint": (1.0, 1.0, 1.0),
    # The rest matter only to a physically based renderer.
    "key_size": 0.08,  # The key light's angular radius, which softens its shadows.
    "room": 0.0,  # From 0 to 1: picks the HDR map that gives the ambient light its shape.
    "room_angle": 0.0,
    "metallic": 0.0,  # This and the next are for objects whose material does not say.
    "roughness": 0.5,
}
LOOK = np.dtype([(name, "i4" if isinstance(value, int) else "f4", np.shape(value)) for name, value in _PLAIN.items()])
LIGHTS = ("key_color", "fill_color", "ambient_color", "backdrop_light")
NEAR = 0.015
"""Nothing at a lesser depth [m] is drawn."""
HIDDEN = np.zeros((4, 4))
"""The pose of a body that is not to be drawn."""
TABLE, NOTHING = -1, -2


def plain_looks(count: int) -> np.ndarray:
    """Returns `count` looks of an evenly lit room."""
    return np.array([tuple(_PLAIN.values())] * count, LOOK)


def samples_a_side(samples_per_pixel: int) -> int:
    """Returns how many samples lie along a pixel's side."""
    if samples_per_pixel < 1 or math.isqrt(samples_per_pixel) ** 2 != samples_per_pixel:
        raise InputError(f"samples_per_pixel must be a square, such as 1, 4 or 9, not {samples_per_pixel}.")
    return math.isqrt(samples_per_pixel)


@dataclass(frozen=True)
class Hits:
    """What lies at the centre of each pixel. Row 0 is at the top."""

    depth: np.ndarray
    """(N, H, W) [m] along the optical axis; 0 where only the backdrop shows."""
    body: np.ndarray
    """(N, H, W): the index of a body, `TABLE` or `NOTHING`."""


class Renderer(Protocol):
    """Built as `Renderer(scene, camera, surfaces, samples_per_pixel=..., device=...)`.

    Both methods take (N, bodies, 4, 4), (N, 4, 4) and (N,) `LOOK`s. Nothing carries over between calls.
    """

    def render(self, world_from_bodies: Pose, world_from_camera: Pose, looks: np.ndarray) -> np.ndarray:
        """Returns (N, H, W, 3) sRGB bytes."""

    def trace(self, world_from_bodies: Pose, world_from_camera: Pose, looks: np.ndarray) -> Hits:
        """Returns the exact depth, and whose it is."""
