"""Turns a user's mesh or single-link URDF into a shape in metres that rests on the table."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import trimesh

from simgrasp.errors import InputError
from simgrasp.scene.decompose import thin_hull
from simgrasp.scene.mesh import Mesh, joined, reduced
from simgrasp.scene.mesh_files import SUFFIXES, MeshFile, read_mesh_file
from simgrasp.scene.pose import make_pose, scaling, transform
from simgrasp.scene.resting import box_axes, standing_pose, turning
from simgrasp.scene.urdf import read_urdf

OBJECT_SUFFIXES = (*SUFFIXES, ".urdf")
UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}
RESTS = ("flat", "side", "tall")
"""Which axis of its smallest box is upright: the shortest, the middle or the longest."""
PLAUSIBLE, POSSIBLE = (0.008, 0.5), (0.003, 1.0)
"""The longest side [m]: where the user stated no unit, and at all."""
DRAWN_FACES = 100_000
Ask = Callable[[str, list[str]], str]
"""Shows a question and returns one of the choices."""


@dataclass(frozen=True)
class Imported:
    """A resting shape, and how the file was understood."""

    meshes: tuple[Mesh, ...]
    unit: float
    up: str
    mass: float | None
    """Where the file gives one."""


def import_shape(
    path: Path,
    units: str | None = None,
    up: str | None = None,
    rest: Literal["saved", "flat", "side", "tall"] = "saved",
    ask: Ask | None = None,
) -> Imported:
    """Reads `path`. Units and the up axis are the user's, else the format's, else metres and z."""
    file = _read_link(path) if path.suffix.lower() == ".urdf" else read_mesh_file(path)
    sides = np.ptp(np.concatenate([mesh.vertices[mesh.faces.ravel()] for mesh in file.meshes]), axis=0)
    unit = _choose_unit(path, sides, UNITS[units] if units else file.unit or 1.0, units is not None, ask)
    up = up or file.up or "z"
    direction = np.eye(3)["xyz".index(up[-1])] * (-1 if up[0] == "-" else 1)
    meshes = [_compact(mesh.moved(turning(direction, (0, 0, 1)) @ scaling(unit))) for mesh in file.meshes]
    points = joined(meshes).vertices
    if np.linalg.eigvalsh(np.cov(points.T))[0] < 1e-4**2:
        raise InputError(f"{path} is flat, or nearly. An object needs a thickness of about a millimetre or more.")
    # Rounding lets the same shape in other units take the same path from here on.
    middle = (points.min(0) + points.max(0)) / 2
    meshes = [replace(mesh, vertices=(mesh.vertices - middle).round(7)) for mesh in meshes]
    meshes = _wound_outwards(reduced(meshes, DRAWN_FACES))

    hull = trimesh.convex.convex_hull(joined(meshes).vertices)
    pose = np.eye(4) if rest == "saved" else turning(box_axes(thin_hull(hull.vertices))[RESTS.index(rest)], (0, 0, 1))
    pose = standing_pose(transform(pose, hull.vertices), transform(pose, hull.center_mass)) @ pose
    if transform(pose, hull.center_mass)[:2] @ (1, 0.5) < -1e-6:  # Of two half turns, always the same one.
        pose = make_pose(rotation_vector=(0, 0, np.pi)) @ pose
    return Imported(tuple(mesh.moved(pose) for mesh in meshes), unit, up, file.mass)


def millimetres(sides: np.ndarray) -> str:
    """Returns a size [m] for people."""
    return " x ".join(f"{1000 * side:.3g}" if side < 0.01 else f"{1000 * side:,.0f}" for side in sides) + " mm"


def _read_link(path: Path) -> MeshFile:
    robot, _ = read_urdf(path)
    if robot.joints or not robot.links[0].visuals:
        raise InputError(f"{path} is no object: it needs a <visual>, and may have no joint that moves.")
    return MeshFile(robot.links[0].visuals, 1.0, "z", robot.links[0].mass or None)


def _choose_unit(path: Path, sides: np.ndarray, unit: float, stated: bool, ask: Ask | None) -> float:
    least, most = POSSIBLE if stated else PLAUSIBLE
    if least <= unit * sides.max() <= most:
        return unit
    fitting = [name for name, other in UNITS.items() if POSSIBLE[0] <= other * sides.max() <= POSSIBLE[1]]
    problem = f"{path} would be {millimetres(unit * sides)}, which is implausible for an object to grasp."
    if not fitting:
        raise InputError(f"{problem} In no unit is its longest side from 3 mm to 1 m. Scale it in a mesh editor.")
    choices = "; ".join(f"--units {name} makes it {millimetres(UNITS[name] * sides)}" for name in fitting)
    if ask is None or stated:
        raise InputError(f"{problem} Say which unit it is in, to `objects add`: {choices}.")
    return UNITS[ask(f"{problem}\n{choices}.\nWhich unit is it in?", fitting)]


def _compact(mesh: Mesh) -> Mesh:
    """Drops the vertices that no face uses."""
    used, faces = np.unique(mesh.faces, return_inverse=True)
    colors = None if mesh.vertex_colors is None else mesh.vertex_colors[used]
    return replace(mesh, vertices=mesh.vertices[used], faces=faces.reshape(-1, 3), vertex_colors=colors)


def _wound_outwards(meshes: tuple[Mesh, ...]) -> list[Mesh]:
    """Mends faces that are wound against their neighbours, and a surface that is inside out."""

    def volume(mesh: Mesh) -> float:
        return float((mesh.area_vectors() * mesh.vertices[mesh.faces[:, 0]]).sum())

    mended = []
    for mesh in meshes:
        faces = mesh.welded_faces()
        surface = trimesh.Trimesh(mesh.vertices, faces.copy(), process=False)
        if not surface.is_winding_consistent:
            trimesh.repair.fix_winding(surface)
            mesh = mesh.inside_out((surface.faces != faces).any(1))
            mesh = mesh.inside_out() if volume(mesh) < 0 else mesh
        mended.append(mesh)
    return [mesh.inside_out() for mesh in mended] if sum(map(volume, mended)) < 0 else mended
