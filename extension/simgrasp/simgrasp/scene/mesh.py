"""Triangle meshes for drawing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from simgrasp.scene.pose import Pose, transform

CREASE = np.radians(35)


@dataclass(frozen=True, eq=False)
class Mesh:
    """A surface, wound counter-clockwise as seen from outside."""

    vertices: np.ndarray
    """(V, 3) [m], in the body's frame."""
    faces: np.ndarray
    """(F, 3) indices of vertices."""
    color: tuple[float, float, float] = (1.0, 1.0, 1.0)
    """sRGB from 0 to 1. It multiplies the texture."""
    texture: np.ndarray | None = None
    """(H, W, 3) sRGB bytes."""
    uv: np.ndarray | None = None
    """(F, 3, 2) for each corner, with v = 0 at the texture's bottom row."""
    vertex_colors: np.ndarray | None = None
    """(V, 3) sRGB from 0 to 1, for a mesh without a texture. They replace `color`."""
    metallic: float | None = None
    """From 0 to 1. Where this or the next is not known, the look sets it."""
    roughness: float | None = None
    finish: np.ndarray | None = None
    """(H, W, 2) bytes that multiply the roughness and `metallic`, as in glTF."""

    def moved(self, new_from_old: Pose) -> "Mesh":
        """Returns the mesh in another frame, which may also be scaled or mirrored."""
        moved = replace(self, vertices=transform(new_from_old, self.vertices))
        return moved.inside_out() if np.linalg.det(new_from_old) < 0 else moved

    def inside_out(self, which: np.ndarray | slice = slice(None)) -> "Mesh":
        """Returns the mesh with some faces, or all, wound the other way."""
        faces, uv = self.faces.copy(), None if self.uv is None else self.uv.copy()
        faces[which] = faces[which, ::-1]
        if uv is not None:
            uv[which] = uv[which, ::-1]
        return replace(self, faces=faces, uv=uv)

    def colors(self) -> np.ndarray:
        """Returns (V, 3) sRGB from 0 to 1, which multiplies the texture."""
        return np.broadcast_to(self.color if self.vertex_colors is None else self.vertex_colors, self.vertices.shape)

    def welded_faces(self) -> np.ndarray:
        """Returns (F, 3) with one index for all vertices that lie at one place."""
        return _group(np.rint(self.vertices * 1e7))[self.faces]

    def area_vectors(self) -> np.ndarray:
        """Returns (F, 3): each face's normal times its area."""
        a, b, c = self.vertices[self.faces].transpose(1, 0, 2)
        return np.cross(b - a, c - a) / 2

    def face_normals(self) -> np.ndarray:
        """Returns (F, 3) unit normals."""
        return _unit(self.area_vectors())

    def corner_normals(self) -> np.ndarray:
        """Returns (F, 3, 3) unit normals: smooth over curved parts, flat next to creases."""
        areas, corners = self.area_vectors(), self.welded_faces()
        summed = _sum_by(corners.ravel(), areas.repeat(3, 0), len(self.vertices))
        smooth, flat = _unit(summed)[corners], _unit(areas)[:, None]
        return np.where((smooth * flat).sum(-1, keepdims=True) > np.cos(CREASE), smooth, flat)

    def with_normals(self) -> tuple["Mesh", np.ndarray, np.ndarray]:
        """Splits vertices at creases and seams. Returns that mesh, and each vertex's normal and uv."""
        normals = self.corner_normals().reshape(-1, 3)
        uv = np.zeros((len(normals), 2)) if self.uv is None else self.uv.reshape(-1, 2)
        groups = _group(np.column_stack([self.faces.ravel(), normals.round(3), uv.round(6)]))
        first = np.unique(groups, return_index=True)[1]
        old = self.faces.ravel()[first]
        colors = None if self.vertex_colors is None else self.vertex_colors[old]
        split = replace(self, vertices=self.vertices[old], faces=groups.reshape(-1, 3), vertex_colors=colors)
        return split, normals[first], uv[first]

    def coarsened(self, cell: float) -> "Mesh":
        """Returns the mesh with one vertex for each occupied cube of side `cell` [m].

        That vertex is where the planes of the cube's faces meet best, so edges stay sharp. Faces that
        remain keep their texture coordinates, so seams need no care.
        """
        cube = _group(np.floor(self.vertices / cell))
        count = np.bincount(cube)[:, None]
        mean = _sum_by(cube, self.vertices, len(count)) / count
        faces, areas = cube[self.faces], self.area_vectors()
        planes = (areas[:, :, None] * _unit(areas)[:, None]).repeat(3, 0)
        offsets = (self.vertices[self.faces] - mean[faces]).reshape(-1, 1, 3)
        quadric = _sum_by(faces.ravel(), planes.reshape(-1, 9), len(count)).reshape(-1, 3, 3)
        pull = _sum_by(faces.ravel(), np.einsum("nij,nkj->ni", planes, offsets), len(count))
        quadric += (0.01 * np.trace(quadric, axis1=1, axis2=2)[:, None, None] + 1e-20) * np.eye(3)
        vertices = mean + np.clip(np.linalg.solve(quadric, pull[..., None])[..., 0], -cell / 2, cell / 2)
        keep = np.flatnonzero((faces != np.roll(faces, 1, axis=1)).all(1))
        from_least = np.take_along_axis(faces, (faces.argmin(1)[:, None] + np.arange(3)) % 3, axis=1)
        keep = keep[np.unique(_group(from_least[keep]), return_index=True)[1]]
        uv = None if self.uv is None else self.uv[keep]
        colors = None if self.vertex_colors is None else _sum_by(cube, self.vertex_colors, len(count)) / count
        return replace(self, vertices=vertices, faces=faces[keep], uv=uv, vertex_colors=colors)


def joined(meshes: Sequence[Mesh]) -> Mesh:
    """Returns the surfaces as one, without their colours."""
    starts = np.cumsum([0] + [len(mesh.vertices) for mesh in meshes])
    faces = [mesh.faces + start for mesh, start in zip(meshes, starts, strict=False)]
    return Mesh(np.concatenate([mesh.vertices for mesh in meshes]), np.concatenate(faces))


def reduced(meshes: Sequence[Mesh], most_faces: int) -> tuple[Mesh, ...]:
    """Returns the meshes, coarsened until they have no more than `most_faces` together."""
    result = tuple(meshes)
    cell = np.sqrt(2 * sum(np.linalg.norm(mesh.area_vectors(), axis=1).sum() for mesh in meshes) / most_faces)
    while sum(len(mesh.faces) for mesh in result) > most_faces:
        cell *= 1.3
        result = tuple(coarse for mesh in meshes if len((coarse := mesh.coarsened(cell)).faces))
    return result


def _group(rows: np.ndarray) -> np.ndarray:
    """Numbers the distinct rows in their sorted order, several times faster than `np.unique(axis=0)`."""
    order = np.lexsort(rows.T[::-1])
    groups = np.zeros(len(rows), int)
    groups[order[1:]] = np.cumsum(np.diff(rows[order], axis=0).any(1))
    return groups


def _sum_by(groups: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
    return np.stack([np.bincount(groups, column, count) for column in rows.T], -1)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-20)
