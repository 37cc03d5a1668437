"""A double of Replicator and the tiled camera. It reads the stage as USD defines it, and draws that with `fast`.

Its traps: resolutions are (height, width) here and (width, height) there; pixels are square and centred whatever the
camera says; the first captures give nothing; too few subframes leave the image before; a capture steps the physics
and pauses it unless told not to; and its unit of light is not the one that we first try.
"""

import types
from dataclasses import replace
from pathlib import Path

import numpy as np
import warp as wp
from kit_double import SimulationManager, kit, module
from PIL import Image
from pxr import Gf, Sdf, Usd, UsdGeom, UsdLux, UsdSemantics, UsdShade

from simgrasp.generate.replicator import BOX_3D
from simgrasp.render.fast import FastRenderer
from simgrasp.render.protocol import plain_looks
from simgrasp.scene.camera import Camera
from simgrasp.scene.color import to_srgb
from simgrasp.scene.model import NO_ROBOT, Body, Scene
from simgrasp.scene.pose import OPENCV_FROM_OPENGL, make_pose
from simgrasp.usd.read import read_prim

WHITE, WARM_UP = 2700, 3
sensors, writers, registry = [], [], {}


def matrix(prim):
    return np.array(UsdGeom.Xformable(prim).ComputeLocalToWorldTransform(0)).T


def as_seen(prim, mesh):
    """Applies the tints that our own reader of materials leaves out."""
    material, _ = UsdShade.MaterialBindingAPI(prim).ComputeBoundMaterial()
    for shader in Usd.PrimRange(material.GetPrim()) if material else ():
        if tint := shader.GetAttribute("inputs:diffuse_tint").Get() or (
            shader.GetName() == "color" and shader.GetAttribute("inputs:scale").Get()
        ):
            return replace(mesh, color=tuple(np.multiply(mesh.color, to_srgb(np.array(tint)[:3]))))
    return mesh


def photograph(camera_prim, width, height):
    """Returns the image, the depth, each pixel's index in the list of prims, that list, and the camera."""
    room = camera_prim.GetParent()
    origin, look, prims, bodies = matrix(room)[:3, 3], plain_looks(1), [], []
    look["table_half_size"] = look["specular"] = look["backdrop_tint"] = 0
    for prim in Usd.PrimRange(room):
        if prim.IsA(UsdGeom.Gprim) and prim.GetName() != "walls":
            primvars = UsdGeom.PrimvarsAPI(prim)
            if not primvars.GetPrimvar("st"):  # For a projected texture.
                primvars.CreatePrimvar("st", Sdf.ValueTypeNames.TexCoord2fArray, "constant").Set([(0.5, 0.5)])
            if meshes := [as_seen(prim, mesh).moved(make_pose(-origin)) for mesh in read_prim(prim, Path())]:
                prims.append(prim)
                bodies.append(Body("", 1, np.zeros(3), np.eye(3), tuple(meshes)))
        elif prim.HasAPI(UsdLux.LightAPI):
            light, place = UsdLux.LightAPI(prim), matrix(prim)[:3, 3] - origin
            color = np.array(light.GetColorAttr().Get()) * light.GetIntensityAttr().Get() / WHITE
            if prim.IsA(UsdLux.SphereLight):
                look[f"{prim.GetName()}_direction"] = place / np.linalg.norm(place)
                look[f"{prim.GetName()}_color"] = (
                    color * UsdLux.SphereLight(prim).GetRadiusAttr().Get() ** 2 / (place @ place)
                )
            else:  # The form factor of a square panel, from below its middle.
                ratio = np.sin(np.arctan(UsdLux.RectLight(prim).GetWidthAttr().Get() / 2 / place[2]))
                look["ambient_color"] = color * 4 / np.pi * ratio * np.arctan(ratio)
    lens = UsdGeom.Camera(camera_prim)
    focal = width * lens.GetFocalLengthAttr().Get() / lens.GetHorizontalApertureAttr().Get()
    camera = Camera(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)
    renderer = FastRenderer(
        Scene(NO_ROBOT, tuple(bodies)), camera, np.zeros((1, 1, 1, 3), np.uint8), samples_per_pixel=1
    )
    renderer._aim_light = focused(
        renderer, [prim.GetName() == "table" for prim, body in zip(prims, bodies, strict=True) for _ in body.visuals]
    )
    view = (
        np.tile(np.eye(4), (1, len(bodies), 1, 1)),
        (make_pose(-origin) @ matrix(camera_prim) @ OPENCV_FROM_OPENGL)[None],
        look,
    )
    hits = renderer.trace(*view)
    return (
        renderer.render(*view)[0],
        np.where(hits.depth[0] > 0, hits.depth[0], np.float32(np.inf)),
        hits.body[0],
        prims,
        camera,
    )


def focused(renderer, is_table):
    """Keeps the shadow map off the table, which is far larger than what casts shadows."""
    renderer._detail.radii[is_table] = 0
    return renderer._aim_light


class TiledCameraSensor:
    def __init__(self, paths, *, resolution, annotators):
        self._cameras, self._size = [kit.stage.GetPrimAtPath(path) for path in paths], resolution[::-1]
        self._annotators, self._captures, self._shots, self._stale = annotators, 0, None, True
        sensors.append(self)

    def __len__(self):
        return len(self._cameras)

    def get_data(self, annotator, *, tiled=False, out=None):
        assert annotator in self._annotators and kit.settings["/rtx/post/aa/op"] == 0
        if self._captures < WARM_UP:
            return None, {}
        if self._stale or not self._shots:
            self._shots, self._stale = [photograph(camera, *self._size) for camera in self._cameras], False
        paths = ["INVALID", *(str(prim.GetPath()) for shot in self._shots for prim in shot[3])]
        numbers = [
            np.array([paths.index(str(it.GetPath())) for it in shot[3]] + [0, 0], np.uint32)[shot[2]]
            for shot in self._shots
        ]
        arrays = {
            "rgb": [shot[0] for shot in self._shots],
            "distance_to_image_plane": [shot[1] for shot in self._shots],
            "instance_id_segmentation": numbers,
        }
        data = np.array(arrays[annotator])
        return wp.array(data.reshape(*data.shape[:3], -1), device="cpu"), {"idToLabels": dict(enumerate(paths))}


def step(rt_subframes=-1, pause_timeline=True, delta_time=None):
    if kit.runtime:
        assert not pause_timeline
        SimulationManager.step(steps=int(delta_time != 0))
    for sensor in sensors:
        sensor._captures += 1
        sensor._stale |= rt_subframes >= 4
    for writer in writers:
        writer.write({"renderProducts": {"view": annotate(writer)}})


def annotate(writer):
    camera_prim, (width, height) = writer.product
    rgb, depth, index, prims, _ = photograph(camera_prim, width, height)
    rgba = np.insert(rgb, 3, 255, axis=2)
    for function, params in writer.annotators[0].changes:
        rgba = function(rgba, **params)
    labelled = [prim for prim in prims if prim.HasAPI(UsdSemantics.LabelsAPI, "class")]
    numbers = np.array([labelled.index(prim) + 2 if prim in labelled else 1 for prim in prims] + [0, 0], np.uint32)[
        index
    ]
    paths = [str(prim.GetPath()) for prim in labelled]
    classes = {
        str(i): {"class": UsdSemantics.LabelsAPI(prim, "class").GetLabelsAttr().Get()[0]}
        for i, prim in enumerate(labelled)
    }
    boxes = np.array([(i, *[-0.5] * 3, *[0.5] * 3, matrix(prim).T, 0) for i, prim in enumerate(labelled)], BOX_3D)
    lens = UsdGeom.Camera(camera_prim).GetCamera(0)
    lens.verticalAperture = lens.horizontalAperture * height / width
    assert writer.annotators[1].init_params == {"colorize": False}
    return {
        "rgb": {"data": rgba},
        "distance_to_image_plane": {"data": depth},
        "instance_segmentation": {"data": numbers, "idToLabels": dict(enumerate(["BACKGROUND", "UNLABELLED", *paths]))},
        "bounding_box_3d": {"data": boxes, "idToLabels": classes, "primPaths": paths},
        "camera_params": {
            "cameraModel": "pinhole",
            "cameraProjection": np.ravel(lens.frustum.ComputeProjectionMatrix()),
            "cameraViewTransform": np.ravel(lens.frustum.ComputeViewMatrix()),
            "renderProductResolution": np.array([width, height]),
            "metersPerSceneUnit": 1.0,
        },
    }


class Writer:
    def initialize(self, **options):
        self.__init__(**options)

    def attach(self, product):
        self.product = product
        writers.append(self)

    def detach(self):
        writers.remove(self)


class Annotator:
    def __init__(self, name, init_params=None, changes=()):
        self.name, self.init_params, self.changes = name, init_params, changes

    def augment_compose(self, changes, name):
        return Annotator(name, changes=changes)


def pose(prim, position_value, look_at_value=None, look_at_up_axis=(0, 0, 1), scale_value=(1, 1, 1)):
    placed = Gf.Matrix4d().SetTranslate(Gf.Vec3d(*position_value))
    if look_at_value is not None:
        placed = (
            Gf.Matrix4d()
            .SetLookAt(*(Gf.Vec3d(*it) for it in (position_value, look_at_value, look_at_up_axis)))
            .GetInverse()
        )
    UsdGeom.Xformable(prim).MakeMatrixXform().Set(Gf.Matrix4d().SetScale(Gf.Vec3d(*scale_value)) * placed)
    return prim


def attribute(prim, name, value):
    if prim.IsA(UsdShade.Material):  # OmniPBR's inputs are set through its material.
        kinds = {str: "asset", bool: "bool", float: "float", tuple: f"float{np.size(value)}"}
        prim = prim.GetChild("shader")
        prim.CreateAttribute(name, Sdf.ValueTypeNames.Find(kinds[type(value)]))
        assert not isinstance(value, str) or Image.open(value).size
    assert prim.GetAttribute(name).Set(value), name


def material(mdl, bind_prims, parent="/World", name="material", diffuse_color_constant=(0.2, 0.2, 0.2)):
    made = UsdShade.Material.Define(kit.stage, f"{parent}/{name}")
    shader = UsdShade.Shader.Define(kit.stage, f"{parent}/{name}/shader")
    made.CreateSurfaceOutput("mdl").ConnectToSource(shader.CreateOutput("out", Sdf.ValueTypeNames.Token))
    attribute(made.GetPrim(), "inputs:diffuse_color_constant", diffuse_color_constant)
    for prim in bind_prims:
        UsdShade.MaterialBindingAPI.Apply(prim).Bind(made)
    return made.GetPrim()


def cube(position, scale, parent, name):
    (made := UsdGeom.Cube.Define(kit.stage, f"{parent}/{name}")).CreateSizeAttr(1)
    return pose(made.GetPrim(), position, scale_value=scale)


def camera(position, look_at, clipping_range, parent, name):
    (made := UsdGeom.Camera.Define(kit.stage, f"{parent}/{name}")).CreateFocalLengthAttr(24)
    return pose(made.GetPrim(), position, look_at)


def semantics(prim, labels, mode):
    UsdSemantics.LabelsAPI.Apply(prim, "class").CreateLabelsAttr([labels["class"]])


def install():
    group, nothing = types.SimpleNamespace, lambda *_: None
    module("isaacsim.sensors.experimental.rtx", TiledCameraSensor=TiledCameraSensor)
    create = group(
        material=material, cube=cube, camera=camera, xform=lambda name: UsdGeom.Xform.Define(kit.stage, f"/{name}")
    )
    module(
        "omni.replicator.core",
        Writer=Writer,
        functional=group(create=create, modify=group(pose=pose, attribute=attribute, semantics=semantics)),
        orchestrator=group(step=step, set_capture_on_play=nothing, wait_until_complete=nothing),
        create=group(render_product=lambda camera, size: (camera, size)),
        annotators=group(
            get=Annotator, Augmentation=group(from_function=lambda function, **params: (function, params))
        ),
        writers=group(
            register_writer=lambda kind: registry.update({kind.__name__: kind}),
            get=lambda name: object.__new__(registry[name]),
        ),
    )
