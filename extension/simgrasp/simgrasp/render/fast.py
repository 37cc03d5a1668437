"""The `fast` renderer: a batched rasterizer in Warp, with a shadow map. It needs no display or graphics API."""

import ctypes
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from simgrasp.errors import InputError
from simgrasp.render.atlas import pack_textures
from simgrasp.render.detail import Detail, Level
from simgrasp.render.kernels import records
from simgrasp.render.kernels.raster import measure, rasterize
from simgrasp.render.kernels.shade import LANES, shade
from simgrasp.render.lens import Cover, cover
from simgrasp.render.protocol import HIDDEN, Hits, samples_a_side
from simgrasp.scene.camera import Camera
from simgrasp.scene.color import BYTE_FROM_STEP, to_linear
from simgrasp.scene.model import Scene
from simgrasp.scene.pose import Pose, look_at, transform
from simgrasp.warp_setup import wp

LIGHT_DISTANCE = 60
"""From the key light to the bodies, in radii of the sphere around them."""
SAMPLES_AT_ONCE = {"cpu": 260_000, "cuda": 50_000_000}
"""On a CPU, few enough that one pass's buffers are still in the cache for the next."""
WHITE = np.full((1, 1, 3), 255, np.uint8)
"""The texture of a mesh that has none."""
STRIPES = {"cpu": 1, "cuda": 32}
"""Threads that share one mesh."""
DETAIL, SHADOW_DETAIL = 1.0, 2.5
"""The coarsest that a mesh may be drawn, in pixels and in texels of the shadow map."""


class FastRenderer:
    """Implements `Renderer`."""

    def __init__(
        self, scene: Scene, camera: Camera, surfaces: np.ndarray, *, samples_per_pixel: int = 4, device: str = "cpu"
    ) -> None:
        self._device, self._camera, self._side = device, camera, samples_a_side(samples_per_pixel)
        if samples_per_pixel > LANES:
            raise InputError(f"The fast renderer takes at most 81 samples a pixel, not {samples_per_pixel}.")
        self._detail, self._surfaces = Detail(scene), len(surfaces)
        self._lens = functools.cache(self._build_lens)
        self._buffer = functools.lru_cache(4)(lambda *shape, of: wp.empty(shape, wp.int64, device))

        textured = {part: mesh.texture for part, (_, mesh) in enumerate(self._detail.parts) if mesh.texture is not None}
        numbers = {part: len(surfaces) + index for index, part in enumerate(textured)}
        texels, index = pack_textures([*surfaces, *textured.values(), WHITE])
        atlas, levels = records.Atlas(), self._detail.levels
        atlas.texels, atlas.index = self._array(texels.view("<i4")[:, 0], int), self._array(index, wp.vec2i)
        atlas.to_linear = self._array(to_linear(np.arange(1024) / 1020), float)
        padded = self._detail.padded
        corners = padded([level.mesh.vertices[level.mesh.faces].reshape(-1, 9) for level in levels], np.zeros((1, 9)))
        faces = padded(
            [_faces(level, numbers.get(level.part, len(index) - 1)) for level in levels], _filled(records.Face, 1)
        )
        facets = [np.insert(level.mesh.face_normals(), 3, level.part, axis=1) for level in levels]
        self._blocks = self._array(corners.reshape(-1, records.BLOCK, 9).swapaxes(1, 2), records.Block)
        self._scene = records.Scene()
        self._scene.faces = self._array(faces.astype(_layout(records.Face)), records.Face)
        self._scene.facets = self._array(padded(facets, np.zeros((1, 4))), wp.vec4)
        self._scene.atlas, self._scene.to_srgb = atlas, self._array(BYTE_FROM_STEP, wp.uint8)
        self._scene.links, self._scene.side = len(scene.robot.links), self._side

    def render(self, world_from_bodies: Pose, world_from_camera: Pose, looks: np.ndarray) -> np.ndarray:
        world_from_bodies = self._checked(world_from_bodies, world_from_camera, looks)
        (lens, self._scene.lookup), count = self._lens(self._side), len(looks)
        light_from_world, texels, sizes = self._aim_light(world_from_bodies, world_from_camera, looks["key_direction"])
        image_from_bodies, views = _views(lens.pinhole, world_from_bodies, world_from_camera, looks)
        views["light_from_world"], views["shadow_texel"], views["shadow_last"] = light_from_world, texels, sizes - 1
        views["pixel_angle"] = (0.3 + 0.7 * self._side) / (self._side * self._camera.fx)
        light_from_bodies, size = light_from_world[:, None] @ world_from_bodies, (int(sizes.max()),) * 2
        levels = self._detail.choose(image_from_bodies, _size(lens), DETAIL / max(self._camera.fx, self._camera.fy))
        in_light = self._detail.choose(light_from_bodies, size, SHADOW_DETAIL * 2 / LIGHT_DISTANCE / sizes)
        # The shadow of a finer mesh than is drawn would speckle it.
        seen, lit = self._jobs(image_from_bodies, levels), self._jobs(light_from_bodies, np.maximum(levels, in_light))
        body_from_world = world_from_bodies.swapaxes(-1, -2) * (np.arange(4) < 3)[:, None]
        body_from_world[..., :3, 3] = -transform(body_from_world, world_from_bodies[..., :3, 3])
        given = _filled(records.Look, count, **{name: looks[name] for name in _layout(records.Look).names or ()})
        inputs = [self._scene, self._array(given, records.Look), self._array(views, records.View)]
        inputs.append(self._array(body_from_world, wp.mat44))
        rgb = wp.empty((count, self._camera.height, self._camera.width), wp.vec3ub, self._device)
        for part in self._chunks(count, lens):
            buffers = self._rasterize(seen, part, _size(lens), "camera"), self._rasterize(lit, part, size, "light")
            wp.launch(
                shade, (len(part), self._camera.height), [*inputs, part.start, *buffers, rgb], device=self._device
            )
        return rgb.numpy()

    def trace(self, world_from_bodies: Pose, world_from_camera: Pose, looks: np.ndarray) -> Hits:
        world_from_bodies = self._checked(world_from_bodies, world_from_camera, looks)
        (lens, lookup), shape = self._lens(1), (len(looks), self._camera.height, self._camera.width)
        image_from_bodies, views = _views(lens.pinhole, world_from_bodies, world_from_camera, looks)
        jobs = self._jobs(image_from_bodies, self._detail.choose(image_from_bodies, _size(lens), 0.0))
        depth, body = wp.empty(shape, float, self._device), wp.empty(shape, wp.int16, self._device)
        inputs = [self._scene.faces, lookup, self._array(views, records.View)]
        for part in self._chunks(len(looks), lens):
            buffer = self._rasterize(jobs, part, _size(lens), "camera")
            wp.launch(measure, (len(part), shape[1]), [*inputs, part.start, buffer, depth, body], device=self._device)
        return Hits(depth.numpy(), body.numpy())

    def _checked(self, world_from_bodies: Pose, world_from_camera: Pose, looks: np.ndarray) -> Pose:
        """Hides a body that an engine has lost. The kernels check no bounds, so other bad numbers are refused."""
        finite = all(np.isfinite(values).all() for values in (world_from_camera, structured_to_unstructured(looks)))
        surfaces = np.append(looks["table_surface"], looks["backdrop_surface"])
        if not (finite and looks["key_direction"].any(1).all() and np.isin(surfaces, range(self._surfaces)).all()):
            raise InputError(
                f"A camera's pose and a look must be finite, with a key_direction and surfaces below {self._surfaces}."
            )
        return np.where((np.abs(world_from_bodies) < 1e4).all((-1, -2), keepdims=True), world_from_bodies, HIDDEN)

    def _build_lens(self, side: int) -> tuple[Cover, wp.array]:
        lens = cover(self._camera, side)
        return lens, self._array(np.zeros((0, 0, 2)) if lens.lookup is None else lens.lookup, wp.vec2i)

    def _chunks(self, count: int, lens: Cover) -> Iterator[range]:
        step = max(1, SAMPLES_AT_ONCE[self._device] // np.prod(_size(lens)).item())
        return (range(start, min(start + step, count)) for start in range(0, count, step))

    def _jobs(self, image_from_bodies: Pose, levels: np.ndarray) -> wp.array:
        blocks, matrices = self._detail.blocks(levels), image_from_bodies[:, self._detail.bodies]
        jobs = _filled(records.Job, levels.shape, image_from_body=matrices, first=blocks[..., 0], end=blocks[..., 1])
        return self._array(jobs, records.Job)

    def _rasterize(self, jobs: wp.array, images: range, size: tuple[int, int], of: str) -> wp.array:
        buffer, stripes = self._buffer(len(images), size[1], size[0], of=of), STRIPES[self._device]
        buffer.zero_()
        inputs = [self._blocks, jobs, images.start, stripes, buffer]
        wp.launch(rasterize, (len(images), jobs.shape[1], stripes), inputs, device=self._device)
        return buffer

    def _aim_light(self, world_from_bodies: Pose, world_from_camera: Pose, directions: np.ndarray) -> tuple[Any, ...]:
        """Returns the key light's projections, then the width [m] and the count of its texels, about one a pixel."""
        poses, radii = world_from_bodies[:, self._detail.bodies], self._detail.radii
        centers, shown = transform(poses, self._detail.centers), poses[..., 3, 3] > 0
        low = (centers - radii[:, None]).min(1, where=shown[..., None], initial=1e3)
        middle = (low + (centers + radii[:, None]).max(1, where=shown[..., None], initial=-1e3)) / 2
        radius = (np.linalg.norm(centers - middle[:, None], axis=-1) + radii).max(1, where=shown, initial=0.01)
        world_from_light = look_at(middle + LIGHT_DISTANCE * radius[:, None] * directions, middle)
        pixel = np.linalg.norm(world_from_camera[:, :3, 3] - middle, axis=1) / self._camera.fx
        sizes = np.clip(32 * np.ceil(2 * radius / np.maximum(pixel, 1e-6) / 32), 96, shadow_size(self._camera))
        projection = np.tile(np.eye(4), (len(sizes), 1, 1))
        projection[:, [0, 1], [0, 1]] = (sizes[:, None] - 3) / 2 * np.sqrt(LIGHT_DISTANCE**2 - 1)
        projection[:, :2, 2] = (sizes[:, None] - 1) / 2
        return projection @ np.linalg.inv(world_from_light), 2 * radius / sizes, sizes

    def _array(self, values: np.ndarray, dtype: Any) -> wp.array:
        if not values.dtype.names:
            return wp.array(np.ascontiguousarray(values), dtype=dtype, device=self._device)
        # Warp takes long to check a record's layout, which here is its own.
        rows = wp.empty(values.shape, dtype, "cpu")
        ctypes.memmove(rows.ptr or 0, values.ctypes.data, values.nbytes)
        return rows.to(self._device)


def shadow_size(camera: Camera) -> int:
    """Returns the longest side of a shadow map: twice a small image's width, and once a large one's."""
    return int(np.clip(2 * camera.width, 96, np.clip(camera.width, 256, 2048)))


def _size(lens: Cover) -> tuple[int, int]:
    return lens.pinhole.width, lens.pinhole.height


def _views(pinhole: Camera, world_from_bodies: Pose, world_from_camera: Pose, looks: np.ndarray) -> tuple[Pose, Any]:
    """Returns each body's projection, and each image's `View` without its light."""
    image_from_world = np.linalg.inv(world_from_camera)
    image_from_world[:, :3] = pinhole.matrix @ image_from_world[:, :3]
    eye, rays = world_from_camera[:, :3, 3], np.linalg.inv(image_from_world[:, :3, :3])
    nearness = -rays[:, 2] / np.where(np.abs(eye[:, 2:]) < 1e-9, 1e-9, eye[:, 2:])
    x, y = (rays[:, axis] + eye[:, axis, None] * nearness for axis in (0, 1))
    cos, sin = np.cos(looks["table_angle"])[:, None], np.sin(looks["table_angle"])[:, None]
    table = np.stack([cos * x + sin * y, cos * y - sin * x, nearness], 1)
    fields = {"eye": eye, "ray_from_sample": rays, "table_from_sample": table}
    views = _filled(records.View, len(looks), table_half_size=looks["table_half_size"], **fields)
    return image_from_world[:, None] @ world_from_bodies, views


@functools.cache
def _layout(struct: Any) -> np.dtype:
    return np.dtype(struct.numpy_dtype())


def _filled(struct: Any, shape: int | tuple[int, ...], **fields: Any) -> np.ndarray:
    rows = np.zeros(shape, _layout(struct))
    for name, values in fields.items():
        rows[name] = values
    return rows


def _faces(level: Level, texture: int) -> np.ndarray:
    mesh = level.mesh
    uv = np.zeros((len(mesh.faces), 3, 2)) if mesh.uv is None else mesh.uv
    (a, b, c), areas = mesh.vertices[mesh.faces].transpose(1, 0, 2), mesh.area_vectors()
    dual = areas / np.maximum(2 * (areas**2).sum(1, keepdims=True), 1e-30)
    return _filled(
        records.Face,
        len(mesh.faces),
        origin=a,
        second=np.cross(c - a, dual),
        third=np.cross(dual, b - a),
        normals=mesh.corner_normals().transpose(0, 2, 1),
        colors=to_linear(mesh.colors())[mesh.faces].transpose(0, 2, 1),
        u=uv[..., 0],
        v=uv[..., 1],
        uv_per_metre=level.uv_per_metre,
        texture=texture,
        body=level.body,
    )
