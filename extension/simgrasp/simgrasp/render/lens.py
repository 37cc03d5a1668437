"""Draws any lens with a renderer that knows only pinholes: each sample is looked up in a pinhole's image."""

from dataclasses import dataclass

import numpy as np

from simgrasp.scene.camera import Camera
from simgrasp.scene.color import to_bytes

WORST = 0.25
"""How far [pixels] from its true place a sample may be taken."""


@dataclass(frozen=True, eq=False)
class Cover:
    """A pinhole that sees all that a camera sees."""

    pinhole: Camera
    lookup: np.ndarray | None
    """(H side, W side, 2): the pinhole's column and row for each sample. None where they are the same."""

    def pick(self, image: np.ndarray) -> np.ndarray:
        """Returns the samples, from the pinhole's image (h, w, ...)."""
        return image if self.lookup is None else image[self.lookup[..., 1], self.lookup[..., 0]]

    def average(self, light: np.ndarray, side: int) -> np.ndarray:
        """Returns the camera's sRGB bytes, from the pinhole's light (h, w, 3)."""
        samples = np.nan_to_num(self.pick(light)).clip(0, 1)
        return to_bytes(samples.reshape(len(samples) // side, side, -1, side, 3).mean((1, 3)))


def centered_cover(camera: Camera, side: int) -> tuple[Cover, Cover]:
    """Returns covers of the samples and of the pixels' centres, by one pinhole with square pixels and no offset."""
    grid = camera.resized(camera.width * side, camera.height * side)
    focal = max(grid.fx, grid.fy)
    samples, centers = (focal * lens.rays(lens.pixels())[..., :2] for lens in (grid, camera))
    half = np.ceil(np.abs(samples).max((0, 1)))
    pinhole = Camera(int(2 * half[0] + 1), int(2 * half[1] + 1), focal, focal, half[0], half[1])
    return Cover(pinhole, np.rint(samples + half).astype(int)), Cover(pinhole, np.rint(centers + half).astype(int))


def cover(camera: Camera, side: int = 1, *, square: bool = False) -> Cover:
    """Covers `side` x `side` samples a pixel. With `square`, the pinhole's two focal lengths are equal."""
    grid = camera.resized(camera.width * side, camera.height * side)
    if camera.is_pinhole and (not square or np.isclose(grid.fx, grid.fy, rtol=1e-6)):
        return Cover(grid, None)
    rays = grid.rays(grid.pixels())[..., :2]
    for fineness in (1, 2):
        focal = fineness * (np.full(2, max(grid.fx, grid.fy)) if square else np.array([grid.fx, grid.fy]))
        places = rays * focal
        middle = places[grid.height // 2, grid.width // 2]
        whole = np.rint(places - middle)
        if np.abs(places - middle - whole).max() <= WORST * fineness * side:
            break
    first = whole.min((0, 1))
    width, height = (whole.max((0, 1)) - first + 1).astype(int).tolist()
    return Cover(Camera(width, height, *focal, *(-middle - first)), (whole - first).astype(np.int32))
