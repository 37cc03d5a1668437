"""Objects by name or path. Each stands on z = 0 in its own frame, centred, with its narrow side along y."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import trimesh

from simgrasp import library
from simgrasp.errors import unknown
from simgrasp.scene.added import added_folders, read_added
from simgrasp.scene.decompose import decompose
from simgrasp.scene.importing import OBJECT_SUFFIXES, import_shape
from simgrasp.scene.mesh import Mesh, joined
from simgrasp.scene.model import Body, Hull
from simgrasp.scene.scans import read_scan, scan_files
from simgrasp.scene.shapes import SHAPES, is_shape, load_solid
from simgrasp.scene.stand_ins import STAND_INS

DENSITY = 500
"""[kg/m^3] of the hull of a mesh that is named by its path, and whose file gives no mass."""


def object_names() -> list[str]:
    """Returns the built-in objects, then the scans that are found, then the added objects."""
    return [*STAND_INS, *SHAPES, *scan_files(), *added_folders()]


def is_path(name: str) -> bool:
    """Returns whether an object is named by its mesh's path."""
    return Path(name).suffix.lower() in OBJECT_SUFFIXES


def resolve_object(name: str) -> str:
    """Checks a name, or makes a path absolute."""
    if is_path(name):
        return str(Path(name).resolve())
    if name not in object_names() and not is_shape(name):
        hint = f"Or give a mesh's path, or a solid such as box-80x60x40-white. {library.HINT}"
        raise unknown("object", name, object_names(), hint)
    return name


def introduce_object(name: str) -> str:
    """Returns the name, with what the user might not expect of it."""
    if is_path(name):
        return f"{name} (unless its file says otherwise: in metres, z up, {DENSITY} kg/m^3; see `objects add`)"
    return f"{name} (a built-in stand-in, not a scan)" if name in STAND_INS else name


def load_shape(name: str) -> tuple[tuple[Mesh, ...], float | None, tuple[Hull, ...] | None]:
    """Returns an object's meshes, and its mass and colliders where they are known without work."""
    if is_path(resolve_object(name)):
        shape = import_shape(Path(name))
        return shape.meshes, shape.mass, None
    if name in STAND_INS:
        return (STAND_INS[name].mesh(),), STAND_INS[name].mass, STAND_INS[name].colliders()
    if is_shape(name):
        mesh, mass = load_solid(name)
        return (mesh,), mass, (Hull(mesh.vertices),)
    if path := scan_files().get(name):
        return *read_scan(path), None
    return read_added(added_folders()[name])


def load_bare(name: str) -> Body:
    """Returns an object without the search for its colliders, which takes seconds."""
    meshes, mass, colliders = load_shape(name)
    return make_body(name, meshes, mass, colliders or ())


def with_colliders(body: Body) -> Body:
    """Returns it ready to simulate."""
    return body if body.colliders else replace(body, colliders=decompose(joined(body.visuals)))


def load_object(name: str) -> Body:
    """Returns an object that is ready to simulate."""
    return with_colliders(load_bare(name))


def make_body(name: str, meshes: tuple[Mesh, ...], mass: float | None, colliders: tuple[Hull, ...] = ()) -> Body:
    """Spreads the mass evenly through the convex hull."""
    solid = trimesh.convex.convex_hull(joined(meshes).vertices)
    mass = mass or DENSITY * solid.volume
    inertia = np.array(solid.moment_inertia) * mass / solid.volume
    return Body(name, mass, np.array(solid.center_mass), inertia, meshes, colliders)
