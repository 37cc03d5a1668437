"""Authors what a stage looks like: meshes with UsdPreviewSurface materials, lights and cameras."""

from pathlib import Path

import numpy as np
from PIL import Image
from pxr import Gf, Sdf, Usd, UsdGeom, UsdLux, UsdShade, Vt

from simgrasp.render import sky
from simgrasp.render.mitsuba_setup import write_exr
from simgrasp.render.protocol import NEAR
from simgrasp.scene.camera import Camera
from simgrasp.scene.color import to_linear
from simgrasp.scene.mesh import Mesh
from simgrasp.scene.pose import OPENCV_FROM_OPENGL, Pose, look_at
from simgrasp.usd.physics import place

STOPS = 10
"""Lights are this much brighter than a look's, as Omniverse expects, and the cameras' exposure undoes it."""
TYPES = Sdf.ValueTypeNames


def add_surface(stage: Usd.Stage, path: str, mesh: Mesh) -> tuple[UsdGeom.Mesh, Mesh]:
    """Adds a mesh without a material. Returns its prim, and the mesh with its vertices as the prim has them."""
    split, normals, uv = mesh.with_normals()
    prim = UsdGeom.Mesh.Define(stage, path)
    prim.CreatePointsAttr(_vectors(split.vertices))
    prim.CreateExtentAttr(_vectors(np.array([split.vertices.min(0), split.vertices.max(0)])))
    prim.CreateFaceVertexCountsAttr(Vt.IntArray.FromNumpy(np.full(len(split.faces), 3, np.int32)))
    prim.CreateFaceVertexIndicesAttr(Vt.IntArray.FromNumpy(split.faces.astype(np.int32).ravel()))
    prim.CreateNormalsAttr(_vectors(normals))
    prim.CreateSubdivisionSchemeAttr(UsdGeom.Tokens.none)
    if mesh.uv is not None:
        coordinates = UsdGeom.PrimvarsAPI(prim).CreatePrimvar("st", TYPES.TexCoord2fArray, UsdGeom.Tokens.vertex)
        coordinates.Set(Vt.Vec2fArray.FromNumpy(uv.astype(np.float32)))
    return prim, split


def add_mesh(stage: Usd.Stage, path: str, mesh: Mesh, tint: np.ndarray, folder: Path, base: str = "") -> None:
    """Adds a mesh whose metal and gloss are known. Its images go into `folder`, which the stage calls `base`."""
    prim, split = add_surface(stage, path, mesh)
    colors = to_linear(split.colors()) * tint
    name = path.removeprefix("/World/").replace("/", "_")
    material = UsdShade.Material.Define(stage, f"{path}_material")
    UsdShade.MaterialBindingAPI.Apply(prim.GetPrim()).Bind(material)

    def shader(label: str, kind: str) -> UsdShade.Shader:
        node = UsdShade.Shader.Define(stage, material.GetPath().AppendChild(label))
        node.CreateIdAttr(kind)
        return node

    def primvar(label: str, kind: str, result: Sdf.ValueTypeName) -> UsdShade.Output:
        reader = shader(label, f"UsdPrimvarReader_{kind}")
        reader.CreateInput("varname", TYPES.String).Set(label)
        return reader.CreateOutput("result", result)

    def texture(label: str, image: np.ndarray, scale: tuple, space: str) -> UsdShade.Shader:
        Image.fromarray(image).save(folder / f"{name}_{label}.png")
        node = shader(label, "UsdUVTexture")
        node.CreateInput("file", TYPES.Asset).Set(f"{base or '.'}/{name}_{label}.png")
        node.CreateInput("st", TYPES.Float2).ConnectToSource(primvar("st", "float2", TYPES.Float2))
        node.CreateInput("scale", TYPES.Float4).Set(Gf.Vec4f(*map(float, scale), 1))
        for key, token in ("sourceColorSpace", space), ("wrapS", "repeat"), ("wrapT", "repeat"):
            node.CreateInput(key, TYPES.Token).Set(token)
        return node

    surface = shader("surface", "UsdPreviewSurface")
    material.CreateSurfaceOutput().ConnectToSource(surface.CreateOutput("surface", TYPES.Token))
    color = surface.CreateInput("diffuseColor", TYPES.Color3f)
    if mesh.texture is not None:
        color.ConnectToSource(texture("color", mesh.texture, colors[0], "sRGB").CreateOutput("rgb", TYPES.Float3))
    elif mesh.vertex_colors is not None:
        prim.CreateDisplayColorPrimvar(UsdGeom.Tokens.vertex).Set(_vectors(colors))
        color.ConnectToSource(primvar("displayColor", "float3", TYPES.Float3))
    else:
        color.Set(Gf.Vec3f(*colors[0].clip(0, 1)))
    maps = None
    if mesh.finish is not None:
        maps = texture("finish", np.insert(mesh.finish, 0, 0, axis=2), (1, mesh.roughness, mesh.metallic), "raw")
    for key, channel in ("roughness", "g"), ("metallic", "b"):
        socket = surface.CreateInput(key, TYPES.Float)
        socket.Set(float(getattr(mesh, key)))
        if maps:
            socket.ConnectToSource(maps.CreateOutput(channel, TYPES.Float))


def add_lights(stage: Usd.Stage, look: np.ndarray, folder: Path) -> None:
    """Adds the look's room as a dome, and its key and fill as distant lights."""
    UsdGeom.Scope.Define(stage, "/World/lights")
    write_exr(folder / "room.exr", sky.room_light(look, sky.load_rooms()))
    dome = UsdLux.DomeLight.Define(stage, "/World/lights/room")
    dome.CreateTextureFileAttr("./room.exr")
    dome.CreateTextureFormatAttr(UsdLux.Tokens.latlong)
    dome.CreateIntensityAttr(2.0**STOPS)
    dome.OrientToStageUpAxis()
    for name, radius in ("key", look["key_size"]), ("fill", sky.FILL_SIZE):
        light, color = UsdLux.DistantLight.Define(stage, f"/World/lights/{name}"), look[f"{name}_color"].astype(float)
        place(light.GetPrim(), look_at(look[f"{name}_direction"], (0, 0, 0)) @ OPENCV_FROM_OPENGL)
        light.CreateAngleAttr(float(np.degrees(2 * radius)))
        light.CreateNormalizeAttr(True)
        light.CreateIntensityAttr(np.pi * 2**STOPS * color.max())
        light.CreateColorAttr(Gf.Vec3f(*color / max(color.max(), 1e-9)))


def add_camera(stage: Usd.Stage, path: str, camera: Camera, world_from_camera: Pose) -> None:
    """Adds a camera. USD's has no distortion or resolution, so those are custom attributes."""
    prim, (focal, aperture, offset) = UsdGeom.Camera.Define(stage, path), camera.film_back()
    place(prim.GetPrim(), world_from_camera @ OPENCV_FROM_OPENGL)
    prim.CreateFocalLengthAttr(focal)
    prim.CreateHorizontalApertureAttr(aperture[0])
    prim.CreateVerticalApertureAttr(aperture[1])
    prim.CreateHorizontalApertureOffsetAttr(offset[0])
    prim.CreateVerticalApertureOffsetAttr(offset[1])
    prim.CreateClippingRangeAttr(Gf.Vec2f(NEAR, 1000))
    prim.CreateExposureAttr(-STOPS)
    prim.GetPrim().CreateAttribute("simgrasp:resolution", TYPES.Int2).Set(Gf.Vec2i(camera.width, camera.height))
    lens = "simgrasp:fisheyeDistortion" if camera.fisheye else "simgrasp:distortion"
    prim.GetPrim().CreateAttribute(lens, TYPES.DoubleArray).Set(list(camera.distortion))


def _vectors(rows: np.ndarray) -> Vt.Vec3fArray:
    return Vt.Vec3fArray.FromNumpy(np.ascontiguousarray(rows, np.float32))
