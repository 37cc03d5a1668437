"""Reads OBJ, STL, PLY, glTF, COLLADA and USD files into meshes with their materials, or says why it cannot."""

import io
import logging
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from PIL import Image

from simgrasp.errors import InputError
from simgrasp.scene.color import to_srgb
from simgrasp.scene.mesh import Mesh, joined
from simgrasp.scene.pose import scaling
from simgrasp.scene.sidecars import Sidecars, decode_texture, texture_array

MOST_FACES, LARGEST_FILE = 2_000_000, 400_000_000
GLTF, USD = (".glb", ".gltf"), (".usd", ".usda", ".usdc", ".usdz")
SUFFIXES = (".obj", ".stl", ".ply", *GLTF, ".dae", *USD)
GRAY = (0.6, 0.6, 0.6)
"""For a surface whose file gives it no colour."""
# trimesh logs a traceback for each fault that we report ourselves.
logging.getLogger("trimesh").setLevel(logging.CRITICAL)


@dataclass(frozen=True)
class MeshFile:
    """A file's surfaces, in its own units and axes."""

    meshes: tuple[Mesh, ...]
    unit: float | None = None
    """[m], where the format says."""
    up: str | None = None
    mass: float | None = None


def read_mesh_file(path: Path) -> MeshFile:
    """Reads a file that is whole, within the limits, and has all that it names."""
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"{path} is not a kind of mesh that can be read. Save it as one of {', '.join(SUFFIXES)}.")
    if not path.is_file():
        raise InputError(f"The mesh {path} is missing.")
    if path.stat().st_size > LARGEST_FILE:
        raise InputError(f"{path} is over the limit of {LARGEST_FILE // 10**6} MB for a mesh. Decimate it.")
    if suffix in USD:
        from simgrasp.usd import require_usd

        require_usd(f"Reading {path}")
        from simgrasp.usd.read import read_usd

        file = read_usd(path)
    else:
        file = _read_with_trimesh(path, suffix)
    meshes = tuple(mesh for mesh in file.meshes if len(mesh.faces))
    if not meshes:
        raise InputError(f"{path} holds no triangles: it is empty, truncated or a point cloud.")
    check_face_count(path, sum(len(mesh.faces) for mesh in meshes))
    if bad := sum(int((~np.isfinite(mesh.vertices)).any(1).sum()) for mesh in meshes):
        raise InputError(f"{path} has {bad} vertices that are NaN or infinite. Remove them in a mesh editor.")
    return replace(file, meshes=meshes)


def check_face_count(path: Path, count: int) -> None:
    """Refuses a mesh past the limit."""
    if count > MOST_FACES:
        raise InputError(f"{path} has {count:,} faces, over the limit of {MOST_FACES:,}. Decimate it.")


def _read_with_trimesh(path: Path, suffix: str) -> MeshFile:
    content, sidecars = path.read_bytes().removeprefix(b"\xef\xbb\xbf"), Sidecars(path)
    declared = _declared_faces(path, suffix, content)
    check_face_count(path, declared)
    try:
        with np.errstate(all="ignore"):
            scene = trimesh.load_scene(io.BytesIO(content), suffix[1:], resolver=sidecars, process=False)
            meshes = []
            for node in scene.graph.nodes_geometry:
                pose, name = scene.graph[node]
                if isinstance(shape := scene.geometry[name], trimesh.Trimesh) and len(shape.faces):
                    if suffix == ".stl" and np.isfinite(shape.vertices).all():
                        shape.merge_vertices()
                    unit = trimesh.units.unit_conversion(shape.units, "meters") if suffix == ".dae" else 1.0
                    meshes.append(_to_mesh(shape, path, sidecars).moved(scaling(unit) @ pose))
    except Exception as error:  # Each of trimesh's parsers fails in ways of its own.
        raise (sidecars.errors or [_damaged(path, f"{type(error).__name__}: {error}")])[0] from error
    if sidecars.errors:
        raise sidecars.errors[0]
    if sum(len(mesh.faces) for mesh in meshes) < declared:
        raise _damaged(path, f"it has fewer than the {declared:,} faces that it begins")
    if suffix == ".obj" and meshes:
        _check_obj_is_whole(path, content, joined(meshes))
    if suffix == ".dae":
        up = re.search(rb"<up_axis>\s*([XYZ])", content)
        return MeshFile(tuple(meshes), 1.0, up[1].decode().lower() if up else "y")
    return MeshFile(tuple(meshes), *((1.0, "y") if suffix in GLTF else (None, None)))


def _declared_faces(path: Path, suffix: str, content: bytes) -> int:
    """Returns how many faces the file holds at least, without parsing it."""
    if suffix == ".obj":
        return content.count(b"\nf ")
    if suffix == ".ply":
        header = re.search(rb"element\s+face\s+(\d+)", content[:100_000])
        return int(header[1]) if header else 0
    if suffix == ".stl":
        count = int.from_bytes(content[80:84], "little")
        if len(content) == 84 + 50 * count:
            return count
        if b"endsolid" not in content[-1000:].lower():
            raise _damaged(path, "it ends before its last triangle")
        return content.count(b"endfacet")
    return 0


def _check_obj_is_whole(path: Path, content: bytes, mesh: Mesh) -> None:
    """An OBJ has no length or end mark. One that was cut short is open, and has vertices that no face uses."""
    if not np.isfinite(mesh.vertices).all():
        return
    faces = mesh.moved(scaling(1 / max(np.ptp(mesh.vertices), 1e-20))).welded_faces()
    unused = len(set(re.findall(rb"\nv [^\n]*", content))) - len(np.unique(faces))
    edges = np.sort(np.stack([faces, np.roll(faces, 1, axis=1)], -1)) @ (len(mesh.vertices), 1)
    is_open = (np.unique(edges, return_counts=True)[1] == 1).any()
    ends_in_a_line = not content[-1:].isspace() and content.rsplit(b"\n", 1)[-1].startswith((b"f", b"v"))
    if is_open and unused > (0 if ends_in_a_line else 0.02 * len(mesh.vertices)):
        raise _damaged(path, f"its surface is open, and {unused:,} of its vertices belong to no face")


def _damaged(path: Path, reason: str) -> InputError:
    return InputError(f"{path} is truncated or damaged ({reason}). Copy or export it again.")


def _to_mesh(shape: trimesh.Trimesh, path: Path, sidecars: Sidecars) -> Mesh:
    vertices, faces, visual = np.array(shape.vertices), np.array(shape.faces), shape.visual
    corners = vertices[faces]  # Fails if a face names a vertex that is not there.

    def encode(values: np.ndarray) -> np.ndarray:
        return to_srgb(values) if path.suffix.lower() in GLTF else values  # glTF's colours are linear.

    if visual.kind == "vertex":
        return Mesh(vertices, faces, vertex_colors=encode(visual.vertex_colors[:, :3] / 255))
    if visual.kind == "face":
        colors = encode(visual.face_colors[:, :3].repeat(3, 0) / 255)
        return Mesh(corners.reshape(-1, 3), np.arange(faces.size).reshape(-1, 3), vertex_colors=colors)
    if visual.kind != "texture":
        return Mesh(vertices, faces, GRAY)

    material, uv = visual.material, None if visual.uv is None else np.nan_to_num(visual.uv)[faces]
    if isinstance(material, trimesh.visual.material.PBRMaterial):
        image, factor = material.baseColorTexture, material.baseColorFactor
        color = encode(factor[:3] / 255) if factor is not None else np.ones(3)
        finish = {"metallic": material.metallicFactor, "roughness": material.roughnessFactor}
        if material.metallicRoughnessTexture is not None and uv is not None:
            finish = {key: 1.0 if value is None else value for key, value in finish.items()}
            finish["finish"] = texture_array(material.metallicRoughnessTexture)[..., 1:]
    else:
        # Where a file has texture coordinates and no image, trimesh makes up one of 2 x 2 texels.
        image = material.image if material.image is not None and material.image.format else None
        color = material.diffuse[:3] / 255 if image is None else np.ones(3)
        finish = _obj_finish(material.kwargs, path, sidecars)
    if uv is None:
        finish.pop("finish", None)
        if image is not None:
            raise InputError(f"{path} names a texture and has no texture coordinates. Export it with its UVs.")
    painted = getattr(visual, "vertex_attributes", {}).get("color") if image is None else None
    if painted is not None:
        painted = encode(trimesh.visual.to_rgba(painted)[:, :3] / 255)
    texture = None if image is None else texture_array(image)
    red, green, blue = color.tolist()
    return Mesh(vertices, faces, (red, green, blue), texture, uv, painted, **finish)


def _obj_finish(keys: dict[str, list[str]], path: Path, sidecars: Sidecars) -> dict[str, Any]:
    """Reads the Pr, Pm, map_Pr and map_Pm that Blender and others write."""
    finish: dict[str, Any] = {}
    maps = {}
    for key, name in (("pr", "roughness"), ("pm", "metallic")):
        if file := " ".join(keys.get(f"map_{key}", ())):
            finish[name], maps[name] = 1.0, decode_texture(sidecars.get(file), file, path)[..., 0]
        elif key in keys:
            finish[name] = float(np.clip(float(keys[key][0]), 0, 1))
    return finish | ({"finish": pack_finish(maps)} if maps else {})


def pack_finish(maps: dict[str, np.ndarray]) -> np.ndarray:
    """Returns `Mesh.finish` from a map of `roughness`, of `metallic` or of both, as (H, W) bytes."""
    size = max((image.shape[::-1] for image in maps.values()), key=np.prod)
    white = np.full((1, 1), 255, np.uint8)
    return np.stack([Image.fromarray(maps.get(name, white)).resize(size) for name in ("roughness", "metallic")], -1)
