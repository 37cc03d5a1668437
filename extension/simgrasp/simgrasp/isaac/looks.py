"""Applies our looks to prims of any stage, through Replicator's functional API."""

import functools
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import omni.replicator.core as rep
from PIL import Image
from pxr import Gf, Sdf, Usd, UsdGeom, UsdLux, UsdShade

from simgrasp import settings
from simgrasp.randomize.config import RandomizeConfig
from simgrasp.randomize.draws import streams
from simgrasp.randomize.looks import draw_looks
from simgrasp.randomize.physical import draw_deviations
from simgrasp.randomize.surfaces import load_surfaces
from simgrasp.render.props import FLOOR_PERIOD, table_roughness
from simgrasp.render.sky import FILL_SIZE
from simgrasp.scene.pose import OPENCV_FROM_OPENGL, Pose
from simgrasp.usd.looks import STOPS

LAMPS, CEILING, CEILING_HALF_SIZE = 3.0, 3.5, 3.5
"""[m] from the middle of the table to the key and the fill, and to the panel that gives the ambient light."""
CEILING_SHARE = 0.554
"""Of the table's sky that the panel fills, weighted by the cosine: the form factor of that square."""


class SurfaceFiles:
    """Surfaces as image files, for as long as this lives."""

    def __init__(self, surfaces: np.ndarray) -> None:
        self._surfaces, self.folder = surfaces, tempfile.TemporaryDirectory()
        self.path = functools.cache(self._write)

    def _write(self, index: int) -> str:
        path = Path(self.folder.name) / f"surface{index}.png"
        Image.fromarray(self._surfaces[index]).save(path)
        return path.as_posix()


class LookRig:
    """Lights of its own below `root`, around that prim's origin, and the materials of the prims that it is given.

    The lights are local, unlike a dome or a distant light, so each environment of a stage can have other ones.
    """

    def __init__(
        self,
        root: Usd.Prim,
        surfaces: SurfaceFiles,
        tables: Sequence[Usd.Prim],
        backdrops: Sequence[Usd.Prim],
        tinted: dict[str, Sequence[Usd.Prim]],
        unit: float = 1.0,
    ) -> None:
        stage, path, self._surfaces = root.GetStage(), root.GetPath(), surfaces
        self._unit = unit  # A metre, on the stage.
        self._lamps = {name: UsdLux.SphereLight.Define(stage, path.AppendChild(name)) for name in ("key", "fill")}
        self._ceiling = UsdLux.RectLight.Define(stage, path.AppendChild("ambient"))  # It shines down, along -z.
        self._ceiling.AddTranslateOp().Set(Gf.Vec3d(0, 0, CEILING * self._unit))
        for side in self._ceiling.CreateWidthAttr, self._ceiling.CreateHeightAttr:
            side(2 * CEILING_HALF_SIZE * self._unit)
        self._materials = {
            name: rep.functional.create.material(
                mdl="OmniPBR.mdl", bind_prims=list(prims), parent=str(path), name=f"{name}_material"
            )
            for name, prims in (("table", tables), ("backdrop", backdrops))
            if prims
        }
        self._colors = {name: _color_inputs(prims) for name, prims in tinted.items()}

    def apply(self, look: np.ndarray, brightness: float = 2.0**STOPS) -> None:
        """Applies one `LOOK`. `brightness` is the light, in the stage's units, that the camera sees as white."""
        change = rep.functional.modify.attribute
        for name, material in self._materials.items():
            is_table = name == "table"
            repeats = 1 / float(look["table_period"] if is_table else FLOOR_PERIOD) / self._unit
            change(material, "inputs:diffuse_texture", self._surfaces.path(int(look[f"{name}_surface"])))
            change(material, "inputs:diffuse_tint", tuple(look[f"{name}_tint"].tolist()))
            change(material, "inputs:project_uvw", True)  # So that a prim needs no texture coordinates.
            change(material, "inputs:world_or_object", True)
            change(material, "inputs:texture_scale", (repeats, repeats))
            change(material, "inputs:texture_rotate", float(np.degrees(look["table_angle"])) * is_table)
            change(material, "inputs:texture_translate", tuple(look["table_shift"].tolist()))
            change(material, "inputs:reflection_roughness_constant", table_roughness(look) if is_table else 0.8)
        for name, size in ("key", float(look["key_size"])), ("fill", FILL_SIZE):
            lamp, distance = self._lamps[name].GetPrim(), LAMPS * self._unit
            rep.functional.modify.pose(lamp, position_value=(distance * look[f"{name}_direction"]).tolist())
            # A ball that spans this angle gives the square of its sine of what a whole sky would.
            share = np.sin(min(size, 0.15))
            change(lamp, "inputs:radius", float(distance * share))
            _shine(lamp, look[f"{name}_color"] * brightness / share**2)
        _shine(self._ceiling.GetPrim(), look["ambient_color"] * brightness / CEILING_SHARE)
        for name, inputs in self._colors.items():
            for prim, attribute, color in inputs:
                change(
                    prim,
                    attribute,
                    tuple((color * np.array([*look[f"{name}_tint"].tolist(), 1])[: len(color)]).tolist()),
                )


class LookRandomizer:
    """Randomizes your own z-up stage as simgrasp's training does. Call `randomize` before each capture.

    Args:
        root: The path of a new prim for the lights. They aim at its origin, so move it to the middle of your table.
        tables: Prims that get a random surface, in place of their material.
        backdrops: The same, with another surface.
        objects: Prims whose UsdPreviewSurface or OmniPBR materials are tinted.
        camera: A camera, without a turned parent, that is moved a little from where it is now.
    """

    def __init__(
        self,
        stage: Usd.Stage,
        *,
        root: str = "/World/simgrasp_looks",
        tables: Sequence[Usd.Prim] = (),
        backdrops: Sequence[Usd.Prim] = (),
        objects: Sequence[Usd.Prim] = (),
        camera: Usd.Prim | None = None,
        config: RandomizeConfig | None = None,
        seed: int = 0,
    ) -> None:
        self._config, self._seed, surfaces = settings.updated(config or RandomizeConfig()), seed, load_surfaces(False)
        self._count, self._camera, self._metres = len(surfaces), camera, UsdGeom.GetStageMetersPerUnit(stage)
        self.root = UsdGeom.Xform.Define(stage, root).GetPrim()
        self._rig = LookRig(self.root, SurfaceFiles(surfaces), tables, backdrops, {"object": objects}, 1 / self._metres)
        if camera:
            self._mount: Pose = np.array(UsdGeom.Xformable(camera).GetLocalTransformation()).T @ OPENCV_FROM_OPENGL

    def randomize(self, frame: int) -> np.ndarray:
        """Applies the look that the seed gives this frame, and returns it."""
        draws = streams(self._seed, "replicator", [frame])
        (look,) = draw_looks(draws("looks"), self._config, self._count)
        self._rig.apply(look)
        if self._camera:
            (error,) = draw_deviations(draws("deviations"), self._config, 1).mount_from_camera
            error[:3, 3] /= self._metres
            _, down, forward, eye = (self._mount @ error)[:3].T
            aim, up = (eye + forward).tolist(), (-down).tolist()
            rep.functional.modify.pose(self._camera, position_value=eye.tolist(), look_at_value=aim, look_at_up_axis=up)
        return look


def _shine(light: Usd.Prim, color: np.ndarray) -> None:
    rep.functional.modify.attribute(light, "inputs:intensity", float(color.max()))
    rep.functional.modify.attribute(light, "inputs:color", tuple((color / max(color.max(), 1e-9)).tolist()))


def _color_inputs(prims: Sequence[Usd.Prim]) -> list[tuple[Usd.Prim, str, np.ndarray]]:
    """Returns each shader input that scales the colour of a mesh below the prims, with its present value."""
    found: dict[Any, tuple[Usd.Prim, str, np.ndarray]] = {}
    for prim in (below for root in prims for below in Usd.PrimRange(root) if below.IsA(UsdGeom.Gprim)):
        material, _ = UsdShade.MaterialBindingAPI(prim).ComputeBoundMaterial()
        if not material:
            continue
        if shader := material.ComputeSurfaceSource()[0]:
            socket = shader.GetInput("diffuseColor")
            if socket and socket.HasConnectedSource():
                shader = UsdShade.Shader(socket.GetConnectedSource()[0].GetPrim())
                is_texture = shader.GetShaderId() == "UsdUVTexture"
                socket = shader.CreateInput("scale", Sdf.ValueTypeNames.Float4) if is_texture else None
        else:
            shader = material.ComputeSurfaceSource("mdl")[0]
            socket = shader and shader.CreateInput("diffuse_tint", Sdf.ValueTypeNames.Color3f)
        if socket:
            color = np.array(socket.Get() or np.ones(len(socket.GetTypeName().defaultValue)))
            found[shader.GetPath()] = shader.GetPrim(), socket.GetFullName(), color
    return list(found.values())
