"""What `rtx` draws: for each image, a closed room on Kit's stage with a copy of the scene's meshes and a camera.

The copies are posed directly and are no physics bodies. So an image cannot lag behind a reset, and no room's light
reaches another.
"""

import itertools
from pathlib import Path

import numpy as np
import trimesh
from pxr import Gf, Sdf, Usd, UsdGeom, Vt

from simgrasp.isaac.looks import LookRig, SurfaceFiles
from simgrasp.render.props import FLOOR_DEPTH, QUAD, finished, table_and_floor
from simgrasp.render.protocol import NOTHING, TABLE, plain_looks
from simgrasp.scene.camera import Camera
from simgrasp.scene.mesh import Mesh
from simgrasp.scene.model import Scene
from simgrasp.scene.pose import OPENCV_FROM_OPENGL, Pose, make_pose
from simgrasp.usd.looks import add_camera, add_mesh, add_surface
from simgrasp.usd.physics import env_origins

HALF_SIZE, SPREAD = 4.0, 4
"""Of a room [m], and how many times as far apart as the physics' environments the rooms are."""


class Booths:
    """`count` rooms below a new prim."""

    def __init__(self, stage: Usd.Stage, scene: Scene, pinhole: Camera, surfaces: np.ndarray, count: int) -> None:
        self.stage, self._surfaces, self._files = stage, surfaces, SurfaceFiles(surfaces)
        layer_number = next(n for n in itertools.count() if not stage.GetPrimAtPath(f"/World/booths{n}"))
        self.root = f"/World/booths{layer_number}"
        self._paths, links = [f"{self.root}/booth{index}" for index in range(count)], len(scene.robot.links)
        UsdGeom.Xform.Define(stage, self.root).AddTranslateOp().Set(Gf.Vec3d(0, 0, 10 * layer_number))
        self._author(self._paths[0], scene, pinhole)
        layer = stage.GetEditTarget().GetLayer()
        for path in self._paths[1:]:
            Sdf.CopySpec(layer, self._paths[0], layer, path)

        self._rigs, self._movers, self._tables = [], [], []
        for path, origin in zip(self._paths, SPREAD * env_origins(count), strict=True):
            room, table, walls, camera = (
                stage.GetPrimAtPath(path + name) for name in ("", "/table", "/walls", "/camera")
            )
            UsdGeom.Xformable(room).AddTranslateOp().Set(Gf.Vec3d(*origin))
            bodies = [stage.GetPrimAtPath(f"{path}/body{index}") for index in range(len(scene.bodies))]
            self._rigs.append(
                LookRig(room, self._files, [table], [walls], {"robot": bodies[:links], "object": bodies[links:]})
            )
            self._movers.append([UsdGeom.Xformable(prim) for prim in (*bodies, camera)])
            self._tables.append(UsdGeom.Mesh(table))
        self._looks = [b""] * count
        for rig in self._rigs:  # Rooms that a small batch leaves out are drawn too.
            rig.apply(plain_looks(1)[0])

    @property
    def cameras(self) -> list[str]:
        """The path of each room's camera."""
        return [f"{path}/camera" for path in self._paths]

    def arrange(self, world_from_bodies: Pose, world_from_camera: Pose, looks: np.ndarray, brightness: float) -> None:
        """Sets up the first rooms, one for each look."""
        for index, (poses, eye, look) in enumerate(zip(world_from_bodies, world_from_camera, looks, strict=True)):
            for mover, pose in zip(self._movers[index], (*poses, eye @ OPENCV_FROM_OPENGL), strict=True):
                mover.GetVisibilityAttr().Set("inherited" if pose[3, 3] else "invisible")
                if pose[3, 3]:
                    mover.MakeMatrixXform().Set(Gf.Matrix4d(pose.T.tolist()))
            if (key := look.tobytes() + repr(brightness).encode()) != self._looks[index]:  # It lasts an episode.
                self._looks[index] = key
                corners = table_and_floor(look, self._surfaces)[0].vertices.astype(np.float32)
                self._tables[index].GetPointsAttr().Set(Vt.Vec3fArray.FromNumpy(corners))
                self._tables[index].GetExtentAttr().Set(
                    Vt.Vec3fArray.FromNumpy(np.array([corners.min(0), corners.max(0)]))
                )
                self._rigs[index].apply(look, brightness)

    def body_of(self, path: str) -> int:
        """Returns what `Hits.body` calls the mesh at a path."""
        name = path.removeprefix(f"{self.root}/").split("/")[1:2] or [""]
        return (
            int(name[0].removeprefix("body")) if name[0].startswith("body") else TABLE if name == ["table"] else NOTHING
        )

    def _author(self, path: str, scene: Scene, pinhole: Camera) -> None:
        UsdGeom.Xform.Define(self.stage, path)
        folder, look, links = self._files.folder.name, plain_looks(1)[0], len(scene.robot.links)
        for index, body in enumerate(scene.bodies):
            UsdGeom.Xform.Define(self.stage, f"{path}/body{index}")
            for number, mesh in enumerate(body.visuals):
                add_mesh(
                    self.stage,
                    f"{path}/body{index}/visual{number}",
                    *finished(mesh, look, index < links),
                    Path(folder),
                    Path(folder).as_posix(),
                )
        box = trimesh.creation.box((2 * HALF_SIZE, 2 * HALF_SIZE, HALF_SIZE + FLOOR_DEPTH))
        walls = Mesh(np.array(box.vertices), np.array(box.faces)).inside_out()
        add_surface(self.stage, f"{path}/walls", walls.moved(make_pose((0, 0, (HALF_SIZE - FLOOR_DEPTH) / 2))))
        add_surface(self.stage, f"{path}/table", Mesh(table_and_floor(look, self._surfaces)[0].vertices, QUAD))
        add_camera(self.stage, f"{path}/camera", pinhole, np.eye(4))
        UsdGeom.Camera.Get(self.stage, f"{path}/camera").GetExposureAttr().Clear()  # `rtx` meters for itself.
