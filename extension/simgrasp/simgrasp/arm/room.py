"""The room of a simulated locator's photos, with the robot standing in it."""

import functools
from dataclasses import replace

import numpy as np

from simgrasp.arm.bench import Bench
from simgrasp.errors import InputError
from simgrasp.locate.config import TrainConfig
from simgrasp.locate.frames import Frame
from simgrasp.locate.stand_in import StandIn
from simgrasp.scene.camera import Camera
from simgrasp.scene.pose import Pose, make_pose
from simgrasp.scene.shapes import outline, solid


class Room:
    """Its images are path traced. The board's top is the simulated table, and the robot stands on a post."""

    def __init__(self, locator: TrainConfig, bench: Bench, device: str = "cpu") -> None:
        if locator.real is not None:
            raise InputError("A simulation needs a locator that was trained without --real, in the simulated room.")
        if not np.allclose(locator.workspace, bench.cell.config.board):
            raise InputError(f"The locator's workspace is {locator.workspace}, and --board {bench.cell.config.board}.")
        self._bench, self._stand_in = bench, StandIn(locator, device)
        self.camera, self.world_from_camera = self._stand_in.rig.camera, self._stand_in.rig.world_from_camera
        post = solid(outline("cylinder", np.array([0.16])), 1.0, (0.3, 0.3, 0.32)).moved(make_pose((0, 0, -1)))
        bodies = [*(body.visuals for body in bench.sim.scene.bodies), (post,)]
        self._studio = functools.cache(
            lambda it: self._stand_in.furnish(replace(self._stand_in.rig, camera=it), bodies)
        )

    def photograph(self, name: str, env: int = 0, view: tuple[Camera, Pose] | None = None) -> Frame:
        """Returns a frame from the locator's camera, or from another. Its noise depends on `name`."""
        camera, world_from_camera = view or (self.camera, self.world_from_camera)
        poses = np.concatenate([self._bench.sim.body_poses()[env], self._bench.cell.world_from_base[None]])
        return self._stand_in.shoot(self._studio(camera), poses, world_from_camera, name)
