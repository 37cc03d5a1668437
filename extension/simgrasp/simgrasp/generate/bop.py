"""Writes BOP's format for 6D poses: millimetres, with each model's origin in the middle of its box."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import trimesh
from scipy.spatial import ConvexHull, distance

from simgrasp.data.pictures import png
from simgrasp.generate.writer import Files, Record, as_json
from simgrasp.render.protocol import NEAR
from simgrasp.scene.mesh import Mesh
from simgrasp.scene.model import Body
from simgrasp.scene.pose import Pose, make_pose, transform
from simgrasp.simulate.sensing import SCENERY, Reading

SCENE = 1000
"""Images in a folder."""
DEPTH_SCALE = 0.1
"""Millimetres for one step of a 16-bit depth. What is farther than that can hold has no reading."""
TABLES = ("scene_camera", "scene_gt", "scene_gt_info")


def frame_files(number: int, reading: Reading) -> tuple[Files, Record]:
    """See `Writer`."""
    folder, image, camera = f"train/{number // SCENE:06}", f"{number % SCENE:06}", reading.camera
    steps = np.rint(reading.depth * (1000 / DEPTH_SCALE))
    depth = np.where(steps < 2**16, steps, 0).astype(np.uint16)
    files = {f"{folder}/rgb/{image}.png": png(reading.rgb), f"{folder}/depth/{image}.png": png(depth)}
    poses, counts = [], []
    for index, label in enumerate(reading.labels):
        for kind, mask in ("mask", label.silhouette), ("mask_visib", label.mask):
            files[f"{folder}/{kind}/{image}_{index:06}.png"] = png(mask.view(np.uint8) * np.uint8(255))
        camera_from_model = label.camera_from_object @ make_pose(label.body.bounds().mean(0))
        poses.append({"obj_id": label.category - len(SCENERY) + 1, **_pose(camera_from_model, "m2c")})
        points = transform(label.camera_from_object, np.concatenate([mesh.vertices for mesh in label.body.visuals]))
        outline = camera.project(points[points[:, 2] > NEAR])
        whole, visible = (
            int(np.count_nonzero(label.silhouette)) + label.pixels_outside,
            int(np.count_nonzero(label.mask)),
        )
        counts.append(
            {
                "bbox_obj": _box(*np.ceil(outline.min(0)), *np.floor(outline.max(0))),
                "bbox_visib": _box(*label.box),
                "px_count_all": whole,
                "px_count_valid": int(np.count_nonzero(depth[label.silhouette])),
                "px_count_visib": visible,
                "visib_fract": visible / whole,
            }
        )
    view = {"cam_K": camera.matrix.ravel().tolist(), "depth_scale": DEPTH_SCALE}
    view |= _pose(np.linalg.inv(reading.world_from_camera), "w2c")
    lens = {key: getattr(camera, key) for key in ("width", "height", "fx", "fy", "cx", "cy")}
    return files, {"number": number, "camera": lens, **dict(zip(TABLES, (view, poses, counts), strict=True))}


def set_files(records: Iterable[Record], objects: Sequence[Body]) -> Iterator[tuple[str, bytes]]:
    """See `Writer`."""
    for scene, group in itertools.groupby(records, lambda record: record["number"] // SCENE):
        rows = list(group)
        for table in TABLES:
            yield f"train/{scene:06}/{table}.json", as_json({row["number"] % SCENE: row[table] for row in rows})
        if scene == 0:
            yield "camera.json", as_json(rows[0]["camera"] | {"depth_scale": DEPTH_SCALE})
    described = {}
    for number, body in enumerate(objects, 1):
        model = trimesh.util.concatenate([_colored(mesh) for mesh in body.visuals])
        model.vertices = 1000 * (model.vertices - body.bounds().mean(0))
        yield f"models/obj_{number:06}.ply", model.export(file_type="ply", vertex_normal=True)
        rim = model.vertices[ConvexHull(model.vertices).vertices]
        diameter = max(distance.cdist(part, rim).max() for part in np.array_split(rim, 1 + len(rim) // 256))
        box = zip(
            (f"{key}_{axis}" for key in ("min", "size") for axis in "xyz"),
            [*model.bounds[0], *model.extents],
            strict=True,
        )
        described[number] = {"diameter": diameter, **dict(box), "name": body.name}
    yield "models/models_info.json", as_json(described)


def _pose(pose: Pose, kind: str) -> Record:
    return {f"cam_R_{kind}": pose[:3, :3].ravel().tolist(), f"cam_t_{kind}": (1000 * pose[:3, 3]).tolist()}


def _box(left: float, top: float, right: float, bottom: float) -> list[int]:
    return [int(left), int(top), int(right - left + 1), int(bottom - top + 1)]


def _colored(mesh: Mesh) -> trimesh.Trimesh:
    """Returns the mesh with its texture sampled at the vertices."""
    split, _, uv = mesh.with_normals()
    colors = 255.0 * split.colors()
    if mesh.texture is not None:
        columns, rows = np.floor(uv * mesh.texture.shape[1::-1]).astype(int).T
        colors *= mesh.texture[::-1][rows % len(mesh.texture), columns % mesh.texture.shape[1]] / 255
    return trimesh.Trimesh(split.vertices, split.faces, vertex_colors=np.rint(colors).astype(np.uint8), process=False)
