"""MuJoCo Warp's batch ray tracer."""

import math

import mujoco_warp
import numpy as np

from peers.mujoco_scene import build_spec, mocap
from simgrasp.scene.camera import Camera
from simgrasp.scene.model import Scene
from simgrasp.scene.pose import Pose
from simgrasp.warp_setup import wp


class Peer:
    """Draws batches of one size."""

    def __init__(self, scene: Scene, camera: Camera, table: np.ndarray, samples_per_pixel: int, count: int) -> None:
        model = build_spec(scene, camera, table).compile()
        self._model, self._data = mujoco_warp.put_model(model), mujoco_warp.make_data(model, nworld=count)
        self._context = mujoco_warp.create_render_context(
            model,
            nworld=count,
            cam_res=(camera.width, camera.height),
            render_rgb=True,
            render_depth=False,
            use_shadows=True,
            shadow_light_fraction=0.0,
            samples_per_pixel=math.isqrt(samples_per_pixel),  # It counts along each axis.
        )
        self._rgb = wp.zeros((count, camera.height, camera.width), wp.vec3)

    def render(self, world_from_bodies: Pose, world_from_camera: Pose, looks: np.ndarray) -> np.ndarray:
        positions, quaternions = mocap(world_from_bodies, world_from_camera)
        self._data.mocap_pos.assign(positions)
        self._data.mocap_quat.assign(quaternions)
        mujoco_warp.kinematics(self._model, self._data)
        mujoco_warp.camlight(self._model, self._data)
        mujoco_warp.refit_bvh(self._model, self._data, self._context)
        mujoco_warp.render(self._model, self._data, self._context)
        mujoco_warp.get_rgb(self._context, 0, self._rgb)
        return (255 * self._rgb.numpy()).astype(np.uint8)
