"""Sprites: top views of one thing with its shadow, synthetic or cut from a photo, that can be laid on any ground."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch.nn import functional

from simgrasp import backends
from simgrasp.locate.rig import raised
from simgrasp.locate.studio import WHITE, Meshes, mean_color, standing, still_life, vertices_of
from simgrasp.locate.symmetry import mismatch
from simgrasp.locate.top_view import REACH, TopView, crops, sample, square
from simgrasp.randomize.config import RandomizeConfig
from simgrasp.randomize.draws import Draws
from simgrasp.randomize.looks import draw_looks
from simgrasp.render.protocol import LIGHTS, plain_looks
from simgrasp.scene.camera import Camera
from simgrasp.scene.color import to_linear
from simgrasp.scene.pose import look_at, scaling
from simgrasp.scene.shapes import outline, solid

SIDE, LENS_SIDE, AT_ONCE = 60, 72, 250
GLOW, SHADE, HEIGHT, TWIN = slice(0, 3), slice(3, 4), slice(4, 5), slice(5, 8)
"""A sprite's channels. Its light is ground * (1 - shade) + glow, where light is sRGB squared.

Its twin is told in sRGB, as a change from GROUND.
"""
GROUND, DECOYS, ALIKE = 0.6, 32, 0.15
OTHER_SIZES = (0.6, 0.7, 0.76, 0.8, 0.82, 1.22, 1.3, 1.45)


@dataclass(frozen=True, eq=False)
class Sprites:
    """Each has the centre of its thing at its own."""

    layers: torch.Tensor
    """(N, 8, side, side)"""
    places: np.ndarray
    """(N, 3): where it stood, and its yaw or NaN."""

    def __len__(self) -> int:
        return len(self.layers)

    def halved(self) -> "Sprites":
        """Returns them with cells twice as large."""
        return replace(self, layers=functional.avg_pool2d(self.layers, 2))


class Painter:
    """Draws sprites of an object, and of decoys that it must be told from."""

    def __init__(self, meshes: Meshes, others: Sequence[Meshes], renderer: str, device: str, seed: int) -> None:
        self._meshes, self._seed, self._rng = meshes, seed, np.random.default_rng([seed, 11])
        white = tuple(replace(it, color=(1.0, 1.0, 1.0), texture=None, vertex_colors=None) for it in meshes)
        resized = [tuple(it.moved(scaling(factor)) for it in white) for factor in OTHER_SIZES]
        self._things = [meshes, white, *resized, *self._solids(), *others]
        self._known = len(self._things) - len(others)
        self._kind, self._device = backends.load("renderer", renderer), device

    def targets(self, view: TopView, count: int, tint: np.ndarray) -> Sprites:
        """Returns the object at random places and under random light, with `tint` on its colour."""
        tints = tint * np.exp(self._rng.normal(0, 0.2, (count, 1)) + self._rng.normal(0, 0.1, (count, 3)))
        return self._drawn(view, np.zeros(count, int), self._anywhere(view, count), self._looks(tints))

    def decoys(self, view: TopView, count: int, tint: np.ndarray) -> Sprites:
        """Returns other solids in any colour and in the object's, the object in other colours, and the others."""
        rng, own = self._rng, (to_linear(mean_color(self._meshes)) * tint).clip(0, 1)
        listed = len(self._things) > self._known
        things = np.where(rng.random(count) < 0.15, 1, rng.integers(2, self._known, count))
        if listed:
            things = np.where(rng.random(count) < 0.25, rng.integers(self._known, len(self._things), count), things)
        palette = rng.random((8 * count, 3)) ** 2.2 * rng.uniform(0.05, 1, (8 * count, 1)) ** 0.5
        apart = np.linalg.norm(
            (palette + 0.02) / (palette + 0.02).sum(1, keepdims=True) - (own + 0.02) / (own + 0.02).sum(), axis=1
        )
        unlike = palette[(apart > 0.35) | (np.abs(np.log((palette.mean(1) + 0.02) / (own.mean() + 0.02))) > 2)]
        alike = own * np.exp(rng.normal(0, 0.2, (count, 1)) + rng.normal(0, 0.1, (count, 3)))
        tints = np.where(rng.random((count, 1)) < 0.6, alike, palette[:count])
        tints = np.where(things[:, None] == 1, np.resize(unlike, (count, 3)), tints)
        tints = np.where(things[:, None] >= self._known, rng.uniform(0.7, 1.3, (count, 3)), tints)
        return self._drawn(view, things, self._anywhere(view, count), self._looks(tints))

    def twins(self, view: TopView, places: np.ndarray) -> Sprites:
        """Returns the object at some places, under the plain light."""
        return self._drawn(view, np.zeros(len(places), int), places, plain_looks(len(places)))

    def _solids(self) -> list[Meshes]:
        """Returns boxes, cylinders, prisms and cones, many of about the object's size, but none of its shape."""
        rng, vertices, solids = self._rng, vertices_of(self._meshes), list[Meshes]()
        size = np.ptp(vertices, axis=0)
        while len(solids) < DECOYS:
            kind, near = rng.choice(["box", "box", "cylinder", "cylinder", "prism"]), len(solids) % 2
            sides = size * np.exp(rng.normal(0, 0.12, 3)) if near else size.max() * np.exp(rng.uniform(-1.4, 0.4, 3))
            corners = outline(kind, sides[:2] if kind == "box" else sides[:1] * (1.4 if kind == "prism" else 1))
            mesh = solid(corners, sides[2], (1.0, 1.0, 1.0), rng.uniform(0.1, 0.7) if rng.random() < 0.2 else 1.0)
            if mismatch(vertices, mesh.vertices, np.radians([0, 30, 60, 90])).min() > ALIKE:
                solids.append((mesh,))
        return solids

    def _anywhere(self, view: TopView, count: int) -> np.ndarray:
        low, high = view.rig.workspace
        return self._rng.uniform((*low, -np.pi), (*high, np.pi), (count, 3))

    def _looks(self, tints: np.ndarray) -> np.ndarray:
        draws = Draws(self._seed, f"sprites/{self._rng.integers(2**31)}", range(len(tints)))
        looks = draw_looks(draws, RandomizeConfig(tables=False, backdrops=False, colors=0.0), 1)
        looks["object_tint"], looks["specular"] = tints, looks["specular"] * self._rng.random(len(tints))
        looks["ambient_color"] *= self._rng.uniform(0.3, 1.6, (len(tints), 1))
        return looks

    def _drawn(self, view: TopView, things: np.ndarray, places: np.ndarray, looks: np.ndarray) -> Sprites:
        """Each is seen from the rig's side, but from one distance, so that one small lens serves for all."""
        middles = raised(places[:, :2], view.height / 2)
        distance = float(np.linalg.norm(view.rig.eye - raised(view.rig.center, view.height / 2)))
        towards = (view.rig.eye - middles) / np.linalg.norm(view.rig.eye - middles, axis=1, keepdims=True)
        focal, middle = 1.1 * distance / view.cell, (LENS_SIDE - 1) / 2
        lens, target = Camera(LENS_SIDE, LENS_SIDE, focal, focal, middle, middle), np.array([0, 0, view.height / 2])
        eyes, used = look_at(target + distance * towards, target), np.unique(things)
        renderer = self._kind(still_life([self._things[i] for i in used]), lens, WHITE, device=self._device)
        poses = standing(np.where((things[:, None] == used)[..., None], places[:, None] * (0, 0, 1), np.nan))
        plane, parts = raised(square(SIDE).numpy() * view.cell, view.height / 2), []
        for first in range(0, len(things), AT_ONCE):
            part = slice(first, first + AT_ONCE)
            scene, eye = (poses[part], eyes[part]), eyes[part]
            black, gray = (
                (renderer.render(*scene, _on_table(looks[part], tint)) / np.float32(255 * GROUND)) ** 2
                for tint in (0, 1)
            )
            twin = np.zeros_like(black)
            if not things[part].any():
                plain = _on_table(plain_looks(len(eye)), float(to_linear(GROUND)), white=1.0)
                twin = renderer.render(*scene, plain) / np.float32(255) - GROUND
            hits, shade = renderer.trace(*scene, _on_table(looks[part], 1)), 1 - (gray - black).mean(-1)
            rise = np.einsum("hwc,nc->nhw", lens.rays(lens.pixels()), eye[:, 2, :3])
            height = np.where(hits.body >= 0, eye[:, 2, 3, None, None] + rise * hits.depth, 0) / view.height
            images = np.concatenate([black, shade[..., None], height[..., None], twin], -1, dtype=np.float32)
            pixels = lens.project((plane.reshape(-1, 3) - eye[:, None, :3, 3]) @ eye[:, :3, :3])
            grid = torch.from_numpy(pixels).float().unflatten(1, (SIDE, SIDE))
            parts.append(sample(torch.from_numpy(images).permute(0, 3, 1, 2), grid) * _vignette())
        return Sprites(torch.cat(parts), places)


def cut_out(view: TopView, views: Iterable[torch.Tensor], places: np.ndarray, twins: Sprites | None) -> Sprites:
    """Returns sprites of photos. Laid where it came from, each gives back its photo."""
    centers = torch.from_numpy(view.to_cells(places[:, :2])).float()
    cut = torch.cat([crops(it, center[None], SIDE) for it, center in zip(views, centers, strict=True)])
    photo, height, plate = cut.split([3, 1, 3], 1)
    change = (photo - plate).abs().amax(1, keepdim=True)
    cover = ((change - 0.08) / 0.12).clamp(0, 1) * (square(SIDE).norm(dim=-1) < REACH)
    twin = torch.zeros_like(photo)
    if twins is not None:
        solid_part = (twins.layers[:, HEIGHT] > 0.02).float()
        core, near = -functional.max_pool2d(-solid_part, 5, 1, 2), functional.max_pool2d(solid_part, 5, 1, 2)
        cover, twin = torch.maximum(functional.avg_pool2d(core, 3, 1, 1), cover * near), twins.layers[:, TWIN]
    photo, plate = photo**2, plate**2
    passed = (1 - cover) * ((photo.mean(1, keepdim=True) + 0.004) / (plate.mean(1, keepdim=True) + 0.004)).clamp(max=1)
    return Sprites(torch.cat([photo - passed * plate, 1 - passed, height, twin], 1) * _vignette(), places)


def _on_table(looks: np.ndarray, tint: float, white: float = GROUND) -> np.ndarray:
    """Returns the looks with a plain table, and light under which a white one has the sRGB `white`."""
    looks = looks.copy()
    looks["table_tint"], looks["table_specular"], looks["table_half_size"] = tint, 0, 3
    direct = [looks[f"{name}_color"] * looks[f"{name}_direction"][:, 2:] for name in ("key", "fill")]
    gain = to_linear(white) / (direct[0] + direct[1] + looks["ambient_color"])
    for light in LIGHTS:
        looks[light] *= gain
    return looks


def _vignette() -> torch.Tensor:
    return ((SIDE / 2 - square(SIDE).norm(dim=-1)) / 4).clamp(0, 1)
