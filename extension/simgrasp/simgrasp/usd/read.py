"""Reads the visible surfaces of a USD stage, with UsdPreviewSurface or OmniPBR materials."""

from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from pxr import Ar, Sdf, Tf, Usd, UsdGeom, UsdPhysics, UsdShade

from simgrasp.errors import InputError
from simgrasp.scene.color import to_srgb
from simgrasp.scene.mesh import Mesh
from simgrasp.scene.mesh_files import GRAY, MeshFile, check_face_count, pack_finish
from simgrasp.scene.sidecars import decode_texture, find_sidecar, missing_sidecar

TIME = Usd.TimeCode.EarliestTime()
# UsdPreviewSurface's input, then OmniPBR's, with a texture before a constant.
INPUTS = {
    "color": ("diffuseColor", "diffuse_texture", "diffuse_color_constant"),
    "roughness": ("roughness", "reflectionroughness_texture", "reflection_roughness_constant"),
    "metallic": ("metallic", "metallic_texture", "metallic_constant"),
}
TEXTURE_COORDINATES = (Sdf.ValueTypeNames.TexCoord2fArray, Sdf.ValueTypeNames.Float2Array)


def read_usd(path: Path) -> MeshFile:
    """Returns the meshes in the stage's frame."""
    try:
        stage = Usd.Stage.Open(str(path))
    except Tf.ErrorException as error:
        reason = error.args[0].commentary.strip().splitlines()[0]
        raise InputError(f"{path} is truncated or damaged ({reason}). Copy or export it again.") from error
    if errors := stage.GetCompositionErrors():
        raise InputError(f"{path} refers to something that is missing: {errors[0]}")
    mass = _mass(stage.GetPseudoRoot()) * UsdPhysics.GetStageKilogramsPerUnit(stage)
    up = UsdGeom.GetStageUpAxis(stage).lower()
    return MeshFile(read_prim(stage.GetPseudoRoot(), path), UsdGeom.GetStageMetersPerUnit(stage), up, mass or None)


def read_prim(root: Usd.Prim, path: Path) -> tuple[Mesh, ...]:
    """Returns the meshes at and below a prim, in the stage's frame. `path` is the stage's."""
    meshes = []
    for prim in Usd.PrimRange(root, Usd.TraverseInstanceProxies()):
        shape = UsdGeom.Gprim(prim)
        if shape and shape.ComputeVisibility(TIME) != "invisible" and shape.ComputePurpose() in ("default", "render"):
            pose = np.array(shape.ComputeLocalToWorldTransform(TIME)).T
            try:
                meshes += [mesh.moved(pose) for mesh in _meshes(prim, path)]
            except (IndexError, TypeError) as error:
                raise InputError(f"{path} is damaged: the arrays of {prim.GetPath()} do not fit together.") from error
    return tuple(meshes)


def _mass(prim: Usd.Prim) -> float:
    """By UsdPhysics' rule, a prim's mass overrides those below it, unless it is 0."""
    own = UsdPhysics.MassAPI(prim).GetMassAttr().Get() if prim.HasAPI(UsdPhysics.MassAPI) else 0
    return own or sum(map(_mass, prim.GetFilteredChildren(Usd.TraverseInstanceProxies())))


def _meshes(prim: Usd.Prim, path: Path) -> list[Mesh]:
    """Returns one mesh for each of the prim's materials."""
    points, counts, indices = _polygons(prim, path)
    check_face_count(path, int(np.maximum(counts - 2, 0).sum()))
    polygon, corners = _triangulate(points, counts, indices)
    if UsdGeom.Gprim(prim).GetOrientationAttr().Get() == "leftHanded":
        corners = corners[:, ::-1]
    faces = indices[corners]
    where = {"constant": 0 * corners, "uniform": polygon[:, None] + 0 * corners, "faceVarying": corners}

    def at_corners(primvar: UsdGeom.Primvar) -> np.ndarray | None:
        values = primvar.ComputeFlattened(TIME) if primvar else None
        return np.array(values, float)[where.get(primvar.GetInterpolation(), faces)] if values else None

    primvars = sorted(UsdGeom.PrimvarsAPI(prim).GetPrimvarsWithValues(), key=lambda it: it.GetPrimvarName() != "st")
    uv = at_corners(next((primvar for primvar in primvars if primvar.GetTypeName() in TEXTURE_COORDINATES), None))
    painted = at_corners(UsdGeom.PrimvarsAPI(prim).FindPrimvarWithInheritance("displayColor"))
    owners, owner = [prim], np.zeros(len(counts), int)
    for subset in UsdShade.MaterialBindingAPI(prim).GetMaterialBindSubsets():
        owner[np.array(subset.GetIndicesAttr().Get(TIME), int)] = len(owners)
        owners.append(subset.GetPrim())
    meshes = []
    for index in np.unique(owner[polygon]):
        chosen, look = owner[polygon] == index, _material(owners[index], path)
        if uv is None and {"texture", "finish"} & look.keys():
            raise InputError(f"{path}: {prim.GetPath()} has a texture and no texture coordinates.")
        used, renumbered = np.unique(faces[chosen], return_inverse=True)
        vertices, renumbered = points[used], renumbered.reshape(-1, 3)
        if "color" not in look and painted is not None:
            vertices = vertices[renumbered].reshape(-1, 3)
            renumbered = np.arange(len(vertices)).reshape(-1, 3)
            look["vertex_colors"] = to_srgb(painted[chosen].reshape(-1, 3))
        meshes.append(Mesh(vertices, renumbered, uv=None if uv is None else uv[chosen], **{"color": GRAY, **look}))
    return meshes


def _polygons(prim: Usd.Prim, path: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    def value(name: str) -> Any:
        return prim.GetAttribute(name).Get(TIME)

    kind = prim.GetTypeName()
    if kind == "Mesh":
        counts, indices = (np.array(value(name) or (), int) for name in ("faceVertexCounts", "faceVertexIndices"))
        return np.array(value("points") or (), float).reshape(-1, 3), counts, indices
    if kind == "Cube":
        shape = trimesh.creation.box([value("size")] * 3)
    elif kind == "Sphere":
        shape = trimesh.creation.icosphere(3, value("radius"))
    elif kind in ("Cylinder", "Capsule", "Cone"):
        shape = getattr(trimesh.creation, kind.lower())(radius=value("radius"), height=value("height"))
        shape.vertices = np.roll(shape.vertices - shape.bounds.mean(0), "ZXY".index(value("axis")), axis=1)
    else:
        raise InputError(f"{path}: {prim.GetPath()} is a {kind}, which has no solid surface. Convert or hide it.")
    return np.array(shape.vertices), np.full(len(shape.faces), 3), np.ravel(shape.faces)


def _triangulate(points: np.ndarray, counts: np.ndarray, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns each triangle's polygon, and its three places in `indices`."""
    fans, starts = np.maximum(counts - 2, 0), np.cumsum(counts) - counts
    polygon, first = np.repeat(np.arange(len(counts)), fans), np.cumsum(fans) - fans
    step = np.arange(len(polygon)) - first[polygon]
    corners = starts[polygon, None] + np.stack([0 * step, step + 1, step + 2], -1)
    areas = Mesh(points, indices[corners]).area_vectors()
    normals = np.zeros((len(counts), 3))
    np.add.at(normals, polygon, areas)
    for concave in np.unique(polygon[(areas * normals[polygon]).sum(1) < -1e-6 * (normals[polygon] ** 2).sum(1)]):
        ring = points[indices[starts[concave] :][: counts[concave]]]
        flat = trimesh.transform_points(ring, trimesh.geometry.align_vectors(normals[concave], (0, 0, 1)))[:, :2]
        corners[first[concave] :][: fans[concave]] = starts[concave] + _clip_ears(flat)
    return polygon, corners


def _clip_ears(ring: np.ndarray) -> np.ndarray:
    """Returns the triangles of a concave polygon (N, 2), with empty ones in place of any that it does not need."""
    import mapbox_earcut

    found = mapbox_earcut.triangulate_float64(np.ascontiguousarray(ring), np.array([len(ring)], np.uint32))
    return np.pad(found.astype(int), (0, 3 * (len(ring) - 2) - len(found))).reshape(-1, 3)


def _material(prim: Usd.Prim, path: Path) -> dict[str, Any]:
    """Returns the fields of `Mesh` that the bound material gives."""
    material, _ = UsdShade.MaterialBindingAPI(prim).ComputeBoundMaterial()
    shader = material and (material.ComputeSurfaceSource()[0] or material.ComputeSurfaceSource("mdl")[0])
    look: dict[str, Any] = {}
    maps = {}
    for key, names in INPUTS.items() if shader else ():
        sources = (_source(shader.GetInput(name)) for name in names)
        value, output = next((source for source in sources if source[0] is not None), (None, ""))
        if isinstance(value, Sdf.AssetPath):
            image = _texture(value, path)
            if key == "color":
                look |= {"color": (1.0, 1.0, 1.0), "texture": image}
            else:
                look[key], maps[key] = 1.0, image[..., {"g": 1, "b": 2}.get(output, 0)]
        elif value is not None:
            look[key] = tuple(to_srgb(np.array(value)).tolist()) if key == "color" else float(value)
    return look | ({"finish": pack_finish(maps)} if maps else {})


def _source(socket: UsdShade.Input) -> tuple[Any, str]:
    """Returns an input's constant or image file, and the name of the texture's output that it is joined to."""
    for attribute in socket.GetValueProducingAttributes() if socket else ():
        if UsdShade.Output.IsOutput(attribute):
            return _source(UsdShade.Shader(attribute.GetPrim()).GetInput("file"))[0], attribute.GetBaseName()
        value = attribute.Get(TIME)
        return None if isinstance(value, Sdf.AssetPath) and not value.path else value, ""
    return None, ""


def _texture(asset: Sdf.AssetPath, path: Path) -> np.ndarray:
    found = asset.resolvedPath or find_sidecar(path.parent, asset.path)
    if not found:
        raise missing_sidecar(asset.path, path)
    opened = Ar.GetResolver().OpenAsset(Ar.ResolvedPath(str(found)))  # It may lie inside a .usdz.
    return decode_texture(bytes(opened.GetBuffer()), asset.path, path)
