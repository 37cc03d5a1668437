"""Saves a scene as one .usdz that needs no other file."""

import tempfile
from pathlib import Path

import numpy as np
from pxr import Tf, UsdGeom, UsdSemantics, UsdUtils

from simgrasp.data.atomic import check_new, write_atomically
from simgrasp.physics.protocol import State
from simgrasp.render.props import finished, table_and_floor
from simgrasp.scene.camera import Camera
from simgrasp.scene.model import Scene
from simgrasp.scene.pose import Pose
from simgrasp.usd.looks import add_camera, add_lights, add_mesh
from simgrasp.usd.physics import build_stage, env_path


def save_stage(
    path: Path,
    scene: Scene,
    state: State,
    present: np.ndarray,
    look: np.ndarray,
    surfaces: np.ndarray,
    cameras: dict[str, tuple[Camera, Pose]],
) -> None:
    """Writes the stage that `physx` runs, with one look on it. `state` and `present` are of one environment."""
    check_new(path, ".usdz")
    stage, root, links = build_stage(scene, 1, state), env_path(0), len(scene.robot.links)
    UsdGeom.Scope.Define(stage, "/World/cameras")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for index, body in enumerate(scene.bodies):
            prim = f"{root}/robot/link{index}" if index < links else f"{root}/object{index - links}"
            if index >= links and not present[index - links]:
                stage.RemovePrim(prim)
                continue
            labels = UsdSemantics.LabelsAPI.Apply(stage.GetPrimAtPath(prim), "class")
            labels.CreateLabelsAttr(["robot" if index < links else body.name])
            for number, mesh in enumerate(body.visuals):
                add_mesh(stage, f"{prim}/visual{number}", *finished(mesh, look, index < links), folder)
        for name, mesh in zip(("tabletop", "floor"), table_and_floor(look, surfaces), strict=True):
            add_mesh(stage, f"{root}/{name}", mesh, np.ones(3), folder)
        add_lights(stage, look, folder)
        for name, (camera, pose) in cameras.items():
            add_camera(stage, f"/World/cameras/{Tf.MakeValidIdentifier(name)}", camera, pose)
        stage.GetRootLayer().Export(str(folder / "scene.usdc"))
        if not UsdUtils.CreateNewUsdzPackage(str(folder / "scene.usdc"), str(folder / "scene.usdz")):
            raise OSError(f"OpenUSD could not pack {path}.")
        write_atomically(path, (folder / "scene.usdz").read_bytes())
