"""PyBullet's software renderer. It has one light and no anti-aliasing, so it draws larger and shrinks."""

import math
import tempfile
from pathlib import Path

import numpy as np
import pybullet
from PIL import Image

from simgrasp.render.props import table_and_floor
from simgrasp.render.protocol import NEAR, plain_looks
from simgrasp.scene.camera import Camera
from simgrasp.scene.mesh import Mesh
from simgrasp.scene.model import Scene
from simgrasp.scene.pose import OPENCV_FROM_OPENGL, Pose, to_xyzw


class Peer:
    """Draws one image after another."""

    def __init__(self, scene: Scene, camera: Camera, table: np.ndarray, samples_per_pixel: int, count: int) -> None:
        self._client = {"physicsClientId": pybullet.connect(pybullet.DIRECT)}
        self._side, self._camera = math.isqrt(samples_per_pixel), camera
        with tempfile.TemporaryDirectory() as folder:
            self._add(table_and_floor(plain_looks(1)[0], table[None])[0], Path(folder))
            meshes = [(index, mesh) for index, body in enumerate(scene.bodies) for mesh in body.visuals]
            self._bodies = [(index, self._add(mesh, Path(folder))) for index, mesh in meshes]
        focal, aperture, offset = (np.array(part) for part in camera.film_back())
        (left, bottom), (right, top) = (NEAR / focal * (offset + half * aperture) for half in (-0.5, 0.5))
        self._projection = pybullet.computeProjectionMatrix(left, right, bottom, top, NEAR, 10)

    def render(self, world_from_bodies: Pose, world_from_camera: Pose, looks: np.ndarray) -> np.ndarray:
        images = []
        for poses, turns, eye, look in zip(
            world_from_bodies, to_xyzw(world_from_bodies), world_from_camera, looks, strict=True
        ):
            for index, body in self._bodies:
                pybullet.resetBasePositionAndOrientation(body, poses[index, :3, 3], turns[index], **self._client)
            width, height, rgba, _, _ = pybullet.getCameraImage(
                self._side * self._camera.width,
                self._side * self._camera.height,
                np.linalg.inv(eye @ OPENCV_FROM_OPENGL).T.ravel().tolist(),
                self._projection,
                lightDirection=look["key_direction"].tolist(),
                shadow=1,
                flags=pybullet.ER_NO_SEGMENTATION_MASK,
                **self._client,
            )
            image = Image.fromarray(np.asarray(rgba, np.uint8).reshape(height, width, 4)[..., :3])
            images.append(image.reduce(self._side))
        return np.stack(images)

    def _add(self, mesh: Mesh, folder: Path) -> int:
        split, normals, uv = mesh.with_normals()
        arrays = {"vertices": split.vertices, "indices": split.faces.ravel(), "normals": normals, "uvs": uv}
        lists = {name: array.tolist() for name, array in arrays.items()}
        shape = pybullet.createVisualShape(pybullet.GEOM_MESH, rgbaColor=(*mesh.color, 1), **lists, **self._client)
        body = pybullet.createMultiBody(baseVisualShapeIndex=shape, **self._client)
        if mesh.texture is not None:
            Image.fromarray(mesh.texture).save(folder / f"{body}.png")
            texture = pybullet.loadTexture(str(folder / f"{body}.png"), **self._client)
            pybullet.changeVisualShape(body, -1, textureUniqueId=texture, **self._client)
        return body
