"""Levels of detail: each mesh is drawn no finer than an image can show, and not at all when out of view."""

from dataclasses import dataclass

import numpy as np

from simgrasp.render.kernels.records import BLOCK
from simgrasp.render.protocol import NEAR
from simgrasp.scene.mesh import Mesh
from simgrasp.scene.model import Scene
from simgrasp.scene.pose import Pose

CELLS = np.array([0, 0.001, 0.002, 0.003, 0.0045, 0.007, 0.011, 0.016])
"""The detail [m] of each level."""
FEWEST = 300
"""A mesh of no more triangles is not worth reducing."""


@dataclass(frozen=True, eq=False)
class Level:
    """One mesh at one level."""

    mesh: Mesh
    body: int
    part: int
    uv_per_metre: float
    """Of the whole mesh. The faces of a coarse one have grown, and their texture coordinates have not."""


class Detail:
    """All levels of a scene's meshes, each filled up to whole blocks of triangles, which are numbered in one run."""

    def __init__(self, scene: Scene) -> None:
        self.parts = [(index, mesh) for index, body in enumerate(scene.bodies) for mesh in body.visuals]
        self.levels: list[Level] = []
        self._ranges, end = np.zeros((len(self.parts), len(CELLS) + 1, 2), np.int32), 0
        for part, (body, whole) in enumerate(self.parts):
            uv_area = 0 if whole.uv is None else np.abs(np.linalg.det(whole.uv[:, 1:] - whole.uv[:, :1])).sum() / 2
            density = np.sqrt(uv_area / max(np.linalg.norm(whole.area_vectors(), axis=1).sum(), 1e-20))
            for step, cell in enumerate(CELLS):
                last = self.levels[-1].mesh if cell else whole
                mesh = whole.coarsened(cell) if cell and len(last.faces) > FEWEST else last
                if not cell or 0 < len(mesh.faces) < 0.7 * len(last.faces):
                    self.levels.append(Level(mesh, body, part, density))
                    first, end = end, end - (-len(mesh.faces) // BLOCK)
                    self._ranges[part, step:-1] = first, end
        self.bodies = np.array([body for body, _ in self.parts], int)
        bounds = np.array([(mesh.vertices.min(0), mesh.vertices.max(0)) for _, mesh in self.parts]).reshape(-1, 2, 3)
        self.centers = bounds.mean(1)
        self.radii = np.linalg.norm(bounds[:, 1] - bounds[:, 0], axis=1) / 2
        self._corners = np.ones((len(self.parts), 4, 8))
        self._corners[:, :3] = np.where(
            np.indices((2, 2, 2)).reshape(3, 8), bounds[:, 1, :, None], bounds[:, 0, :, None]
        )

    def choose(self, image_from_bodies: Pose, size: tuple[int, int], angle: np.ndarray | float) -> np.ndarray:
        """Returns (N, parts): the levels whose detail is under `angle` [rad], and -1 for a part out of view."""
        x, y, z, _ = np.moveaxis(image_from_bodies[:, self.bodies] @ self._corners, 2, 0)
        seen = ~np.stack([z < NEAR, x < -z, x > size[0] * z, y < -z, y > size[1] * z]).all(-1).any(0)
        levels = np.searchsorted(CELLS, np.reshape(angle, (-1, 1)) * np.maximum(z.min(-1), 0), "right") - 1
        return np.where(seen, levels, -1)

    def blocks(self, levels: np.ndarray) -> np.ndarray:
        """Returns (N, parts, 2): the first and the end of each part's blocks."""
        return self._ranges[np.arange(len(self.parts)), levels]

    def padded(self, rows: list[np.ndarray], blank: np.ndarray) -> np.ndarray:
        """Joins one array a level, with a row for each triangle. A last blank block keeps it from being empty."""
        parts = [part for level in rows for part in (level, blank.repeat(-len(level) % BLOCK, 0))]
        return np.concatenate([*parts, blank.repeat(BLOCK, 0)])
