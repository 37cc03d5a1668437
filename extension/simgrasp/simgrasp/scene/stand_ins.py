"""Parametric stand-ins for four YCB objects, with their sizes, masses and colours and our own labels."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from simgrasp.scene.mesh import Mesh
from simgrasp.scene.model import Hull

AROUND = 24
Ring = tuple[float, float, float]
"""A cross-section's height, length along x and width along y [mm]."""


@dataclass(frozen=True)
class StandIn:
    """A stack of convex parts, each lofted through superelliptic rings."""

    mass: float
    squareness: float
    """The rings' exponent: 2 is an ellipse, and more is closer to a rectangle."""
    parts: tuple[tuple[Ring, ...], ...]
    bands: tuple[tuple[float, str], ...]
    """The side's colours from the bottom up, each with the share of the height at which it ends."""
    lid: str
    word: str
    ink: str
    pull_tab: bool = False

    def colliders(self) -> tuple[Hull, ...]:
        """Returns one exact collider for each part."""
        return tuple(Hull(self._rings(part).reshape(-1, 3)) for part in self.parts)

    def mesh(self) -> Mesh:
        """Returns the closed, textured surface."""
        rings = self._rings(tuple(dict.fromkeys(ring for part in self.parts for ring in part)))
        count, height = len(rings), rings[-1, 0, 2]
        vertices = np.concatenate([rings.reshape(-1, 3), [[0, 0, 0], [0, 0, height]]])
        level, step = np.mgrid[: count - 1, :AROUND].reshape(2, -1, 1)
        levels = np.concatenate([level + np.array([0, 0, 1]), level + np.array([0, 1, 1])])
        steps = np.concatenate([step + np.array([0, 1, 1]), step + np.array([0, 1, 0])])
        side = levels * AROUND + steps % AROUND
        side_uv = np.stack([steps / AROUND, 0.51 + 0.48 * rings[levels, 0, 2] / height], -1)
        edge = np.stack([np.arange(AROUND), (np.arange(AROUND) + 1) % AROUND], -1)
        bottom = np.insert(edge[:, ::-1], 2, count * AROUND, axis=1)
        top = np.insert(edge + (count - 1) * AROUND, 2, count * AROUND + 1, axis=1)
        ends = np.concatenate([bottom, top])
        ends_uv = 0.25 + 0.24 * vertices[ends, :2] / np.abs(rings[..., :2]).max((0, 1))
        faces, uv = np.concatenate([side, ends]), np.concatenate([side_uv, ends_uv])
        return Mesh(vertices, faces, texture=self._label(), uv=uv)

    def _rings(self, rings: tuple[Ring, ...]) -> np.ndarray:
        angle = np.linspace(0, 2 * np.pi, AROUND, endpoint=False)
        circle = np.stack([np.cos(angle), np.sin(angle)], -1).round(12)
        outline = np.sign(circle) * np.abs(circle) ** (2 / self.squareness)
        return np.array([np.insert(outline * (x / 2, y / 2), 2, z, axis=1) for z, x, y in rings]) / 1000

    def _label(self) -> np.ndarray:
        """The side fills the upper half of the image, and the lid its lower left quarter."""
        image = Image.new("RGB", (512, 512), self.lid)
        draw = ImageDraw.Draw(image)
        for end, color in reversed(self.bands):
            draw.rectangle((0, 256 * (1 - end), 511, 255), color)
        for x in (128, 384):
            draw.text((x, 105), self.word, self.ink, ImageFont.load_default(34), anchor="mm")
        if self.pull_tab:
            draw.rounded_rectangle((22, 278, 234, 490), 220 / self.squareness, outline="#77705a", width=5)
            draw.ellipse((160, 354, 214, 414), outline="#e2e2e2", width=10)
        return np.asarray(image)


STAND_INS = {
    "meat-can": StandIn(
        mass=0.370,
        squareness=6,
        parts=(((0, 97, 51), (76, 97, 51)), ((76, 101, 57), (83, 101, 57))),
        bands=((0.05, "#a08f4c"), (0.45, "#c98a70"), (0.91, "#1b2358"), (1, "#a08f4c")),
        lid="#b3a468",
        word="MEAT",
        ink="#f0d440",
        pull_tab=True,
    ),
    "soup-can": StandIn(
        mass=0.349,
        squareness=2,
        parts=(((0, 67, 67), (101, 67, 67)),),
        bands=((0.04, "#9a9a98"), (0.5, "#ecebe4"), (0.96, "#b01e24"), (1, "#9a9a98")),
        lid="#aaaaa6",
        word="SOUP",
        ink="#ffffff",
        pull_tab=True,
    ),
    "sugar-box": StandIn(
        mass=0.514,
        squareness=10,  # At 20 or more, MuJoCo 3.12 misjudges contacts with the nearly coplanar faces.
        parts=(((0, 92, 45), (176, 92, 45)),),
        bands=((0.7, "#e6d235"), (1, "#eeeeea")),
        lid="#eeeeea",
        word="SUGAR",
        ink="#26318c",
    ),
    "mustard-bottle": StandIn(
        mass=0.603,
        squareness=3,
        parts=(
            ((0, 88, 52), (10, 95, 58), (35, 95, 58), (72, 80, 48)),
            ((72, 80, 48), (108, 95, 54), (130, 88, 54), (147, 62, 50), (157, 36, 34)),
            ((157, 35, 35), (172, 35, 35)),
            ((172, 18, 18), (190, 11, 11)),
        ),
        bands=((0.5, "#e3b81e"), (0.68, "#c8302a"), (1, "#e3b81e")),
        lid="#e3b81e",
        word="MUSTARD",
        ink="#ffffff",
    ),
}
