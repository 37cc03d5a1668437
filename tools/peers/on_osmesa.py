"""MuJoCo's OpenGL renderer on Mesa's software rasterizer, with its multisampling. It needs libosmesa6."""

import atexit

import mujoco
import numpy as np
from mujoco.osmesa import GLContext

from peers.mujoco_scene import build_spec, mocap
from simgrasp.render.fast import shadow_size
from simgrasp.scene.camera import Camera
from simgrasp.scene.model import Scene
from simgrasp.scene.pose import Pose


class Peer:
    """Draws one image after another."""

    def __init__(self, scene: Scene, camera: Camera, table: np.ndarray, samples_per_pixel: int, count: int) -> None:
        spec = build_spec(scene, camera, table)
        spec.visual.global_.offwidth, spec.visual.global_.offheight = camera.width, camera.height
        spec.visual.quality.offsamples = 0 if samples_per_pixel == 1 else samples_per_pixel
        spec.visual.quality.shadowsize, spec.visual.quality.numquads = (
            shadow_size(camera),
            1,
        )  # Its defaults are slower.
        spec.visual.map.shadowclip, spec.lights[0].pos = 0.4, -0.6 * spec.lights[0].dir
        self._model, self._gl = spec.compile(), GLContext(camera.width, camera.height)
        self._gl.make_current()
        atexit.register(self._gl.free)  # Later, its library is gone.
        self._data, self._scene = mujoco.MjData(self._model), mujoco.MjvScene(self._model, 1000)
        self._context = mujoco.MjrContext(self._model, mujoco.mjtFontScale.mjFONTSCALE_50)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        self._scene.flags[mujoco.mjtRndFlag.mjRND_REFLECTION] = self._scene.flags[mujoco.mjtRndFlag.mjRND_SKYBOX] = 0
        self._camera, self._view = mujoco.MjvCamera(), mujoco.MjrRect(0, 0, camera.width, camera.height)
        self._camera.type, self._camera.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, 0

    def render(self, world_from_bodies: Pose, world_from_camera: Pose, looks: np.ndarray) -> np.ndarray:
        self._gl.make_current()
        images, options = np.empty((len(looks), self._view.height, self._view.width, 3), np.uint8), mujoco.MjvOption()
        for image, positions, quaternions in zip(images, *mocap(world_from_bodies, world_from_camera), strict=True):
            self._data.mocap_pos, self._data.mocap_quat = positions, quaternions
            mujoco.mj_kinematics(self._model, self._data)
            mujoco.mj_camlight(self._model, self._data)
            mujoco.mjv_updateScene(
                self._model, self._data, options, None, self._camera, mujoco.mjtCatBit.mjCAT_ALL, self._scene
            )
            mujoco.mjr_render(self._view, self._scene, self._context)
            mujoco.mjr_readPixels(image, None, self._view, self._context)
        return images[:, ::-1]
