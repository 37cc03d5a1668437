"""Reads YCB scans, which lie off-centre and turned in the scanner's frame, and stands them up."""

from pathlib import Path

import msgspec
import trimesh

from simgrasp import library
from simgrasp.errors import InputError
from simgrasp.scene.added import ObjectCard
from simgrasp.scene.mesh import Mesh, joined
from simgrasp.scene.mesh_files import read_mesh_file
from simgrasp.scene.resting import standing_pose
from simgrasp.settings import Mass, Unit

MESH, LISTING = "textured.obj", "objects.json"


class _Listing(msgspec.Struct):
    mass_kg: Mass
    metallic: Unit | None = None
    roughness: Unit | None = None


def scan_files() -> dict[str, Path]:
    """Returns the mesh of each scan that is found, by its name, such as `ycb/010_potted_meat_can`."""
    return {key.removesuffix(f"/{MESH}"): path for key, path in library.find(f"ycb/[!.]*/{MESH}").items()}


def read_scan(path: Path) -> tuple[tuple[Mesh, ...], float]:
    """Returns the aligned meshes and the listed mass [kg]."""
    meshes, card = read_mesh_file(path).meshes, _card(path)
    if any(mesh.texture is None for mesh in meshes):
        raise InputError(f"{path} has no texture. Keep its .mtl file and the image that it names beside it.")
    vertices = joined(meshes).vertices
    pose = standing_pose(vertices, trimesh.convex.convex_hull(vertices).center_mass)
    return card.applied(tuple(mesh.moved(pose) for mesh in meshes)), card.mass


def read_listing(path: Path) -> dict[str, dict]:
    """Returns the entries of an `objects.json`, by the scans' names."""
    try:
        return msgspec.json.decode(path.read_text("utf-8-sig"), type=dict[str, dict])
    except (OSError, ValueError, msgspec.DecodeError) as error:
        raise InputError(f'Cannot read {path}: {error}. It must hold {{"NAME": {{"mass_kg": ...}}}}.') from error


def _card(path: Path) -> ObjectCard:
    name, listing = path.parent.name, path.parent.parent / LISTING
    try:
        entry = msgspec.convert(read_listing(listing).get(name, {}), _Listing, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{listing} does not describe {name}: {error}. It needs a mass_kg above zero.") from error
    return ObjectCard(*msgspec.structs.astuple(entry))
