"""Plain solids that a name describes, such as `box-80x60x40-white`, and the five objects of Inoue et al."""

import re

import numpy as np
import trimesh
from PIL import ImageColor

from simgrasp.errors import InputError
from simgrasp.scene.mesh import Mesh

SHAPES = {
    "red-cube": ("box-50x50x50-c82420", 0.042),
    "green-cube": ("box-40x40x40-2c9a44", 0.024),
    "black-cylinder": ("cylinder-70x10-242426", 0.017),
    "blue-prism": ("prism-90x10-2448b8", 0.012),
    "small-red-cube": ("box-40x40x40-c82420", 0.024),
}
"""Each one's description and mass [kg]."""
CORNERS = {"cylinder": 48, "prism": 3}
_NUMBER = r"\d+(?:\.\d+)?"
_NAME = re.compile(rf"(box(?=-[^x]+x[^x]+x\d)|cylinder|prism)-({_NUMBER}(?:x{_NUMBER})+)-(\w+)")


def is_shape(name: str) -> bool:
    """Returns whether a name is one of `SHAPES` or describes a solid."""
    return name in SHAPES or bool(_NAME.fullmatch(name))


def load_solid(name: str) -> tuple[Mesh, float | None]:
    """Returns the solid of a name that `is_shape`, and its mass if that is known."""
    described, mass = SHAPES.get(name, (name, None))
    kind, sides, color = described.split("-")
    size = np.array(sides.split("x"), float) / 1000
    if len(size) != (3 if kind == "box" else 2) or size.min() < 0.001 or size.max() > 2:
        raise InputError(f"{name} must read box-LxWxH-COLOR, cylinder-DxH-COLOR or prism-DxH-COLOR, from 1 to 2000 mm.")
    try:
        return solid(outline(kind, size[:-1]), size[-1], read_color(color)), mass
    except ValueError:
        raise InputError(f"The colour of {name} must be a name, such as white, or six hexadecimal digits.") from None


def read_color(color: str) -> tuple[float, float, float]:
    """Takes a name or six hexadecimal digits to sRGB from 0 to 1."""
    red, green, blue = ImageColor.getrgb(f"#{color}" if re.fullmatch("[0-9a-fA-F]{6}", color) else color)[:3]
    return red / 255, green / 255, blue / 255


def outline(kind: str, size: np.ndarray) -> np.ndarray:
    """Returns (corners, 2): a box's footprint from its sides, or another's from the circle through its corners."""
    if kind == "box":
        return np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]]) * size / 2
    angles = np.linspace(0, 2 * np.pi, CORNERS[kind], endpoint=False)
    return np.stack([np.cos(angles), np.sin(angles)], -1) * size[0] / 2


def solid(corners: np.ndarray, height: float, color: tuple[float, float, float], taper: float = 1.0) -> Mesh:
    """Returns a convex footprint raised from z = 0. Its top is `taper` times as wide."""
    rings = [np.insert(scale * corners, 2, z, axis=1) for scale, z in ((1, 0), (taper, height))]
    hull = trimesh.convex.convex_hull(np.concatenate(rings))
    return Mesh(np.array(hull.vertices), np.array(hull.faces), color, metallic=0.0)
