"""A scene for MuJoCo's two renderers: each body, and then the camera, is a mocap body."""

import mujoco
import numpy as np

from simgrasp.render.protocol import plain_looks
from simgrasp.scene.camera import Camera
from simgrasp.scene.mesh import Mesh
from simgrasp.scene.model import Scene
from simgrasp.scene.pose import OPENCV_FROM_OPENGL, Pose, to_xyzw


def build_spec(scene: Scene, camera: Camera, table: np.ndarray) -> mujoco.MjSpec:
    """Returns the scene under the plain look."""
    spec, look = mujoco.MjSpec(), plain_looks(1)[0]
    spec.visual.headlight.active = False
    material = _material(spec, table)
    material.texrepeat, material.texuniform = (2.5, 2.5), True
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0.6, 0.6, 1), material=material.name)
    for name in ("key", "fill"):
        spec.worldbody.add_light(
            type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL,
            dir=-look[f"{name}_direction"],
            diffuse=look[f"{name}_color"],
            ambient=look["ambient_color"] / 2,
            castshadow=name == "key",
        )
    for body in scene.bodies:
        node = spec.worldbody.add_body(mocap=True)
        for mesh in body.visuals:
            _add_mesh(spec, node, mesh)
    size = camera.width, camera.height
    spec.worldbody.add_body(mocap=True).add_camera(
        resolution=size,
        sensor_size=np.array(size) * 1e-4,
        focal_pixel=(camera.fx, camera.fy),
        principal_pixel=((camera.width - 1) / 2 - camera.cx, (camera.height - 1) / 2 - camera.cy),
    )
    spec.stat.extent, spec.visual.map.znear = 1, 0.015
    return spec


def mocap(world_from_bodies: Pose, world_from_camera: Pose) -> tuple[np.ndarray, np.ndarray]:
    """Returns the positions and the quaternions of each image's mocap bodies."""
    poses = np.concatenate([world_from_bodies, (world_from_camera @ OPENCV_FROM_OPENGL)[:, None]], 1)
    return poses[..., :3, 3].astype(np.float32), np.roll(to_xyzw(poses), 1, axis=-1).astype(np.float32)


def _material(spec: mujoco.MjSpec, image: np.ndarray) -> mujoco.MjsMaterial:
    name, (height, width, _) = f"material{len(spec.materials)}", image.shape
    texture = spec.add_texture(name=name, type=mujoco.mjtTexture.mjTEXTURE_2D, width=width, height=height, nchannel=3)
    texture.data = image[::-1].tobytes()
    material = spec.add_material(name=name, specular=0.25)
    material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = name
    return material


def _add_mesh(spec: mujoco.MjSpec, node: mujoco.MjsBody, mesh: Mesh) -> None:
    if len(mesh.vertices) < 4:
        return
    asset = spec.add_mesh(
        name=f"mesh{len(spec.meshes)}",
        uservert=mesh.vertices.ravel(),
        userface=mesh.faces.ravel(),
        inertia=mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL,
    )
    geom = node.add_geom(
        type=mujoco.mjtGeom.mjGEOM_MESH, meshname=asset.name, rgba=(*mesh.color, 1), contype=0, conaffinity=0
    )
    if mesh.texture is not None and mesh.uv is not None:
        asset.usertexcoord, asset.userfacetexcoord = mesh.uv.ravel(), np.arange(mesh.faces.size)
        geom.material = _material(spec, mesh.texture).name
