"""A frame as if seen from above, in the plane through an object's middle.

There the object looks much the same wherever it stands, so one small network serves the whole workspace, and it has
no way to tell one place from another.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch.nn import functional

from simgrasp.locate.frames import Frame
from simgrasp.locate.plate import exposure_gain
from simgrasp.locate.rig import Rig

CROP, REACH, BORDER = 48, 19, 32
"""In cells: the side of a crop, how far the object reaches from its centre, and the view's rim around the workspace."""


def cell_size(rig: Rig, radius: float, height: float) -> float:
    """Returns the cell [m] at which an object of this size fits a crop. Seen aslant, its top and foot lean out."""
    slant = np.linalg.norm(rig.eye[:2] - rig.center) / rig.eye[2]
    return max(float(radius + height / 2 * min(slant, 3)) / REACH, 0.7 * rig.pixel_size())


def sample(images: torch.Tensor, pixels: torch.Tensor, padding: str = "zeros") -> torch.Tensor:
    """Returns (N, C, h, w) from images (N, C, H, W) at pixels (N, h, w, 2)."""
    size = pixels.new_tensor([images.shape[3], images.shape[2]])
    return functional.grid_sample(images, (2 * pixels + 1) / size - 1, padding_mode=padding, align_corners=False)


def tensors_of(frame: Frame) -> tuple[torch.Tensor, torch.Tensor | None]:
    """Returns a frame's colour and depth as floats."""
    return torch.from_numpy(frame.rgb.astype("f4")), None if frame.depth is None else torch.tensor(frame.depth).float()


def square(side: int) -> torch.Tensor:
    """Returns (side, side, 2): each cell's column and row, counted from the centre."""
    steps = torch.arange(side) - (side - 1) / 2
    return torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1)


def crops(view: torch.Tensor, centers: torch.Tensor, side: int = CROP) -> torch.Tensor:
    """Returns (N, C, side, side) of a view (C, H, W), around cells (N, 2)."""
    pixels = (centers[:, None, None] + square(side).to(centers.device)).flatten(0, 1)
    return sample(view[None], pixels[None], "border")[0].unflatten(1, (-1, side)).transpose(0, 1)


@dataclass(frozen=True, eq=False)
class TopView:
    """Columns run along x and rows along y. A view has seven channels: colour, height, and the plate's colour."""

    rig: Rig
    height: float
    """The object's [m]."""
    cell: float
    plate: Frame | None

    def to_cells(self, xy: np.ndarray) -> np.ndarray:
        """Returns the columns and rows of points (..., 2)."""
        return (xy - self.rig.workspace[0]) / self.cell + BORDER

    def to_metres(self, cells: np.ndarray) -> np.ndarray:
        """Undoes `to_cells`."""
        return (cells - BORDER) * self.cell + self.rig.workspace[0]

    def of(self, frame: Frame) -> torch.Tensor:
        """Returns (7, H, W). Height is in the object's heights, and 0 where it is not known."""
        return self.of_tensors(*tensors_of(frame))

    def of_tensors(self, image: torch.Tensor, depth: torch.Tensor | None) -> torch.Tensor:
        """The same, for what `tensors_of` gives."""
        rgb = self._warped(image) / 255
        if self.plate is None:
            return torch.cat([rgb, torch.zeros_like(rgb[:1]), rgb])
        empty, inner = self._plate, (slice(None), slice(BORDER, -BORDER, 4), slice(BORDER, -BORDER, 4))
        ours, plain = (255 * it[inner].flatten(1).T for it in (rgb, empty))
        gain = exposure_gain(ours, plain, lambda it: it.sort().values)
        rgb, height = (rgb * gain[:, None, None]).clamp(max=1), torch.zeros_like(rgb[:1])
        if depth is not None and self.plate.depth is not None:
            nearer = torch.where(depth > 0, (1 - depth / self._table).clamp(min=-0.002), 0)
            height = (self._warped(nearer[..., None]) * float(self.rig.eye[2] / self.height)).clamp(-1, 2)
        return torch.cat([rgb, height, empty])

    @cached_property
    def _plate(self) -> torch.Tensor:
        assert self.plate is not None
        return self._warped(tensors_of(self.plate)[0]) / 255

    @cached_property
    def _table(self) -> torch.Tensor:
        """The plate's own depth, so that the sensor's bias does not matter, but no deeper than the table's plane."""
        assert self.plate is not None and self.plate.depth is not None
        lens, depth = self.rig.camera, self.plate.depth
        plane = self.rig.eye[2] / np.maximum(-lens.rays(lens.pixels()) @ self.rig.world_from_camera[2, :3], 1e-3)
        inside = np.abs(self.rig.on_plane(lens.pixels()) - self.rig.center) < self.rig.size / 2
        ratios = (depth / plane)[inside.all(-1) & (depth > 0)]
        plane *= np.median(ratios) if len(ratios) else 1
        return torch.from_numpy(np.where((depth > 0) & (depth < 1.02 * plane), depth, plane)).float()

    @cached_property
    def _fineness(self) -> int:
        return int(np.clip(round(0.8 * self.cell / self.rig.pixel_size()), 1, 3))

    @cached_property
    def _pixels(self) -> torch.Tensor:
        counts = 8 * np.ceil((self.rig.size / self.cell + 2 * BORDER) / 8)
        steps = [(np.arange(count * self._fineness) + 0.5) / self._fineness - 0.5 for count in counts]
        points = self.to_metres(np.stack(np.meshgrid(*steps), -1))
        return torch.from_numpy(self.rig.project(points, self.height / 2)).float()[None]

    def _warped(self, image: torch.Tensor) -> torch.Tensor:
        return functional.avg_pool2d(sample(image.permute(2, 0, 1)[None], self._pixels), self._fineness)[0]
