"""Composes endless training images from sprites and grounds, with other light and a sensor's faults."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch.nn import functional

from simgrasp.locate.sprites import GLOW, GROUND, HEIGHT, SHADE, TWIN, Sprites
from simgrasp.locate.top_view import CROP, REACH, TopView, sample, square
from simgrasp.randomize.surfaces import load_surfaces

NEAR = 7
"""How far [cells] from a crop's centre its object may be. From twice as far, it counts as absent."""
GROUND_SIDE = 128


@dataclass(frozen=True, eq=False)
class Stock:
    """What images are composed from. Any list but `grounds` may be missing."""

    grounds: Sequence[torch.Tensor]
    """Top views (7, H, W) without objects."""
    targets: Sprites | None = None
    decoys: Sprites | None = None
    real: Sprites | None = None
    real_grounds: Sequence[torch.Tensor] = ()
    real_cells: np.ndarray | None = None
    """(N, 2): where on `real_grounds` each of `real` stood."""
    has_plate: bool = True
    has_depth: bool = True
    zoom: float = 1.0

    def halved(self) -> "Stock":
        """Returns it with cells twice as large."""
        grounds = {
            key: [functional.avg_pool2d(it, 2) for it in getattr(self, key)] for key in ("grounds", "real_grounds")
        }
        sprites = {key: it.halved() for key in ("targets", "decoys", "real") if (it := getattr(self, key))}
        cells = None if self.real_cells is None else self.real_cells / 2 - 0.25
        return replace(self, **grounds, **sprites, real_cells=cells, zoom=self.zoom / 2)  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False)
class Batch:
    """Images with their labels."""

    views: torch.Tensor
    """(N, 7, CROP, CROP)"""
    twins: torch.Tensor
    """(N, 3, CROP / 2, CROP / 2): the object alone, under the plain light."""
    present: torch.Tensor
    offsets: torch.Tensor
    """(N, 2) [cells] from the image's centre."""
    yaws: torch.Tensor
    """NaN where unknown."""

    def to(self, device: str) -> "Batch":
        """Returns it on a device."""
        return Batch(*(tensor.to(device) for tensor in vars(self).values()))


def synthetic_grounds(rng: np.random.Generator, count: int = 96) -> list[torch.Tensor]:
    """Returns random tables, from plain to busy, many with an edge."""
    surfaces, grounds = torch.from_numpy(load_surfaces(held_out=False)), []
    cells = square(GROUND_SIDE)
    for _ in range(count):
        sides = []
        for index in rng.integers(len(surfaces), size=2):
            side = int(rng.integers(GROUND_SIDE, 3 * GROUND_SIDE))
            image = functional.interpolate(surfaces[index].permute(2, 0, 1)[None] / 255, side, mode="area")
            image, mean = image[0, :, :GROUND_SIDE, :GROUND_SIDE], image[0].mean((1, 2), keepdim=True)
            base = mean if rng.random() < 0.6 else rng.uniform(0.6, 1) + 0.1 * (mean - mean.mean())
            sides.append((base + rng.random() ** 2 * (image - mean)).clamp(0, 1))
        beyond = (cells @ torch.from_numpy(rng.normal(size=2)).float() - rng.uniform(0, 80)).clamp(0, 1)
        rgb = torch.lerp(sides[0], sides[1], beyond).clamp(min=0.01)
        if rng.random() < 0.15:  # The image's edge.
            rgb *= cells @ torch.from_numpy(rng.normal(size=2)).float() < rng.uniform(40, 80)
        grounds.append(torch.cat([rgb, torch.zeros_like(rgb[:1]), rgb]))
    return grounds


def emptied(view: TopView, top: torch.Tensor, places: np.ndarray) -> torch.Tensor:
    """Returns a photo's top view with the plate where its objects (N, 3) and their shadows were."""
    rows, columns = torch.meshgrid(torch.arange(top.shape[1]), torch.arange(top.shape[2]), indexing="ij")
    plain = torch.cat([top[4:], 0 * top[3:4], top[4:]])
    for x, y in view.to_cells(places[np.isfinite(places[:, 0]), :2]).tolist():
        top = torch.lerp(plain, top, ((torch.hypot(columns - x, rows - y) - 1.7 * REACH) / 8).clamp(0, 1))
    return top


class Composer:
    """`wide` images have their object anywhere, for the finder. Others have it near the centre, or not at all."""

    def __init__(self, stock: Stock, rng: np.random.Generator, wide: bool = False) -> None:
        self._stock, self._rng, self._wide = stock, rng, wide
        self._cells = square(CROP)
        self._noise = torch.from_numpy(rng.standard_normal((256, 4, CROP, CROP), np.float32))
        rough = torch.from_numpy(rng.standard_normal((256, 1, 3, 3), np.float32))
        self._fields = functional.interpolate(rough, CROP, mode="bicubic", align_corners=True)

    def __call__(self, count: int) -> Batch:
        stock, rng = self._stock, self._rng
        share = 0.0 if stock.real is None else 1.0 if stock.targets is None else 0.35
        real = np.arange(count) < share * count
        present = rng.random(count) < (0.9 if self._wide else np.where(real, 0.9, 0.65))
        offsets = rng.uniform(-1, 1, (count, 2)) * (CROP / 2 if self._wide else NEAR * rng.random((count, 1)) ** 0.5)
        aside = ~present & (real | (rng.random(count) < 0.2)) & (not self._wide)
        offsets[aside] = self._around(int(aside.sum()), 2 * NEAR, 2 * REACH)
        chosen = rng.integers(2**31, size=count) % np.where(real, len(stock.real or [0]), len(stock.targets or [0]))

        sources = ((stock.real, real), (stock.targets, ~real))
        layers = torch.cat([it.layers[torch.from_numpy(chosen[rows])] for it, rows in sources if it])
        yaws = np.concatenate([it.places[chosen[rows], 2] for it, rows in sources if it])
        moved = real & (rng.random(count) < 0.6)
        turns = np.where(moved, rng.normal(0, 0.12, count), 0)
        laid = self._laid(layers, offsets, turns, 1 + rng.normal(0, 0.03, count) * ~(real & ~moved))
        laid *= _tensor(present | aside)[:, None, None, None]
        grounds = self._grounds(real, chosen, offsets, moved)
        rgb, height, plate = grounds.split([3, 1, 3], 1)
        rgb, lit = rgb**2, self._each(np.where(real, 1, rng.uniform(0.5, 1.2, count)))
        crowd = 0.8 if self._wide else 0.3
        # A decoy stands beside the object, behind it or before it, or else in its place.
        for turn in ("behind", "object", "before"):
            if turn == "object":
                rgb = torch.addcmul(laid[:, GLOW] * lit, rgb, 1 - laid[:, SHADE])
                height = torch.where(laid[:, HEIGHT].abs() > 0.02, laid[:, HEIGHT], height)
            elif stock.decoys:
                instead = ~present & ~aside & (turn == "before") & (not self._wide)
                rows = np.flatnonzero(rng.random(count) < np.where(instead, 0.9, crowd)).tolist()
                at = (
                    offsets + self._around(count, (1.1 if turn == "behind" else 1.25) * REACH, 2.2 * REACH) * stock.zoom
                )
                at = np.where(instead[:, None], offsets, at)[rows]
                decoys = self._laid(stock.decoys.layers[self._indices(len(stock.decoys), len(rows)), :5], at)
                rgb[rows] = torch.addcmul(decoys[:, GLOW] * lit[rows].clamp(max=0.95), rgb[rows], 1 - decoys[:, SHADE])
                height[rows] = torch.maximum(height[rows], decoys[:, HEIGHT])
        twins = GROUND + functional.avg_pool2d(laid[:, TWIN], 2) * self._each(present)
        if not self._wide:  # An object whose centre is out of sight cannot be told.
            present &= (plate[:, :, CROP // 2, CROP // 2].amax(1) > 0).numpy()
        views = self._sensed(rgb.clamp(min=0).sqrt(), height, plate, np.where(real & ~moved, 0.3, 1))
        views *= plate.amax(1, keepdim=True) > 0  # Beyond the image's edge.
        return Batch(views, twins, _tensor(present), _tensor(offsets), _tensor(yaws + turns))

    def _around(self, count: int, nearest: float, farthest: float) -> np.ndarray:
        angles = self._rng.uniform(0, 2 * np.pi, count)
        return np.stack([np.cos(angles), np.sin(angles)], 1) * self._rng.uniform(nearest, farthest, (count, 1))

    def _indices(self, count: int, *shape: int) -> torch.Tensor:
        return torch.from_numpy(self._rng.integers(count, size=shape))

    def _each(self, values: np.ndarray) -> torch.Tensor:
        return _tensor(values).reshape(len(values), -1, 1, 1)

    def _laid(
        self,
        layers: torch.Tensor,
        offsets: np.ndarray,
        turns: np.ndarray | float = 0.0,
        scales: np.ndarray | float = 1.0,
    ) -> torch.Tensor:
        cos, sin = (np.broadcast_to(part(turns) / scales, len(offsets)) for part in (np.cos, np.sin))
        matrices = _tensor(np.stack([cos, -sin, sin, cos], 1).reshape(-1, 2, 2))
        pixels = (self._cells.flatten(0, 1) - _tensor(offsets)[:, None]) @ matrices + (layers.shape[-1] - 1) / 2
        return sample(layers, pixels.unflatten(1, (CROP, CROP)))

    def _grounds(self, real: np.ndarray, chosen: np.ndarray, offsets: np.ndarray, moved: np.ndarray) -> torch.Tensor:
        """A real sprite stays near where it stood. Its plate may be a cell off, as after a knock to the camera."""
        stock, rng, windows = self._stock, self._rng, []
        for is_real, index, offset, is_moved in zip(real, chosen, offsets, moved, strict=True):
            pool = stock.real_grounds if is_real or (stock.real_grounds and rng.random() < 0.8) else stock.grounds
            ground = pool[int(rng.integers(len(pool)))]
            room = np.array(ground.shape[:0:-1]) - CROP - 1
            corner = rng.random(2) * room
            if is_real and stock.real_cells is not None:
                corner = stock.real_cells[index] - offset - (CROP - 1) / 2
                corner += is_moved * rng.normal(0, 1.5 * REACH * stock.zoom, 2)
            x, y = np.rint(corner).clip(0, room).astype(int).tolist()
            window = ground[:, y : y + CROP, x : x + CROP]
            if rng.random() < 0.1:
                right, down = rng.integers(2, size=2).tolist()
                window = torch.cat([window[:4], ground[4:, y + down : y + down + CROP, x + right : x + right + CROP]])
            windows.append(window)
        return torch.stack(windows)

    def _sensed(self, rgb: torch.Tensor, height: torch.Tensor, plate: torch.Tensor, amount: np.ndarray) -> torch.Tensor:
        rng, count = self._rng, len(rgb)
        strength = self._each(amount * rng.random(count))
        gain = self._each(rng.normal(0, 0.2, (count, 1)) + rng.normal(0, 0.06, (count, 3)))
        fields, noise = self._fields[self._indices(256, 2, count)], self._noise[self._indices(256, count)]
        rgb = (
            rgb * torch.exp(strength * (gain + 0.08 * fields[0]))
            + self._each(rng.uniform(-0.03, 0.06, count)) * strength
        )
        rgb = torch.lerp(rgb, _blurred(rgb), self._each(rng.uniform(-0.5, 0.8, count)))
        rgb = torch.addcmul(rgb, noise[:, :3], self._each(0.025 * rng.random(count))).clamp(0, 1)
        if self._stock.has_depth:
            holes = (fields[1] + 0.3 * noise[:, 3:] < 1.5) & (
                (height - _blurred(height)).abs() < self._each(rng.uniform(0.05, 0.5, count))
            )
            height = height * self._each(rng.normal(1, 0.07, count)) + noise[:, 3:] * self._each(
                0.2 * rng.random(count) ** 2
            )
            height = (height * holes * self._each(rng.random(count) < 0.7)).clamp(-1, 2)
        return torch.cat([rgb, height * self._stock.has_depth, plate if self._stock.has_plate else rgb], 1)


def _blurred(images: torch.Tensor) -> torch.Tensor:
    padded = functional.pad(images, (1, 1, 1, 1), "replicate")
    return (
        padded[..., 1:-1, :-2] + padded[..., 1:-1, 2:] + padded[..., :-2, 1:-1] + padded[..., 2:, 1:-1] + images
    ) / 5


def _tensor(values: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(np.asarray(values, np.float32))
