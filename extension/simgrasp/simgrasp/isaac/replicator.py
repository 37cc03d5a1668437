"""For your own Replicator scripts: our looks, our augmentation, and our dataset formats as a registered Writer."""

import dataclasses
from pathlib import Path
from typing import Any

import isaacsim.core.experimental.utils.stage as stage_utils
import numpy as np
import omni.replicator.core as rep
from pxr import UsdGeom

from simgrasp import settings
from simgrasp.data.atomic import write_atomically
from simgrasp.errors import InputError, unknown
from simgrasp.generate.contact_sheet import contact_sheet
from simgrasp.generate.job import BATCH, SHEET, WRITERS
from simgrasp.generate.writer import Record
from simgrasp.isaac.looks import LookRandomizer
from simgrasp.randomize.config import AugmentConfig
from simgrasp.render.fast import FastRenderer
from simgrasp.render.protocol import plain_looks
from simgrasp.scene.camera import Camera
from simgrasp.scene.model import NO_ROBOT, Body, Scene
from simgrasp.scene.pose import OPENCV_FROM_OPENGL, Pose, scaling
from simgrasp.simulate.sensing import SCENERY, Label, Reading, trace_alone
from simgrasp.usd.read import TIME, read_prim

__all__ = ["LookRandomizer", "SimgraspWriter", "augmentation"]


def augmentation(config: AugmentConfig | None = None, seed: int = 0) -> Any:
    """Returns our random hue, saturation, brightness and blur, to augment an `rgb` annotator with."""
    limits = dataclasses.asdict(settings.updated(config or AugmentConfig()))
    return rep.annotators.Augmentation.from_function(simgrasp_augment, seed=seed, **limits)


def simgrasp_augment(
    data_in: np.ndarray, seed: int, hue_deg: float, saturation: float, brightness: float, blur: float
) -> np.ndarray:
    """Changes one RGBA image. Replicator may run this apart from its module, so it imports what it needs."""
    import zlib

    import numpy as np

    from simgrasp.randomize.augment import augment, draw_augmentation
    from simgrasp.randomize.config import AugmentConfig

    rng = np.random.default_rng([seed, zlib.crc32(data_in.tobytes())])  # Each image gets a change of its own.
    change = draw_augmentation(rng, AugmentConfig(hue_deg, saturation, brightness, blur), 1)
    return np.concatenate([augment(data_in[None, ..., :3], change)[0], data_in[..., 3:]], -1)


class SimgraspWriter(rep.Writer):
    """Writes `coco`, `bop` or `replicator`, with a contact sheet, for the prims that have a `class` label.

    Each render product's image is a frame. The files for the whole set are written by `detach`.
    """

    def __init__(self, output_dir: str, format: str = "coco", augment: Any = None) -> None:
        self._folder = Path(output_dir)
        if format not in WRITERS:
            raise unknown("format", format, WRITERS)
        if self._folder.exists() and any(self._folder.iterdir()):
            raise InputError(f"{self._folder} holds other files. Choose a new or empty output_dir.")
        rgb = rep.annotators.get("rgb")
        self.data_structure = "renderProduct"
        self.annotators = [
            rgb if augment is None else rgb.augment_compose([augment], name="rgb"),
            rep.annotators.get("instance_segmentation", init_params={"colorize": False}),
            *(rep.annotators.get(name) for name in ("distance_to_image_plane", "bounding_box_3d", "camera_params")),
        ]
        self._format, self._classes = WRITERS[format], dict[str, Body]()
        self._records, self._shown = list[Record](), list[Reading]()
        self._shapes: dict[tuple, tuple[Body, FastRenderer]] = {}

    def write(self, data: dict[str, Any]) -> None:
        """Replicator calls this after each capture."""
        for annotators in data["renderProducts"].values():
            reading = self._reading(annotators)
            files, record = self._format.frame_files(len(self._records), reading)
            for name, content in files.items():
                write_atomically(self._folder / name, content)
            self._records.append(record)
            self._shown += [reading] * (len(self._shown) < BATCH)

    def detach(self) -> None:
        """Finishes the set."""
        super().detach()
        if self._records:
            for name, content in self._format.set_files(self._records, list(self._classes.values())):
                write_atomically(self._folder / name, content)
            write_atomically(self._folder / SHEET, contact_sheet(self._shown))

    def _reading(self, data: dict[str, Any]) -> Reading:
        camera, eye, metres = _camera(data["camera_params"])
        numbers, boxes = data["instance_segmentation"], data["bounding_box_3d"]
        by_path = {path: int(number) for number, path in numbers["idToLabels"].items()}
        seen, names = (
            np.reshape(numbers["data"], (camera.height, camera.width)),
            {int(k): v for k, v in boxes["idToLabels"].items()},
        )
        depth = np.nan_to_num(np.reshape(data["distance_to_image_plane"]["data"], seen.shape) * metres, posinf=0)
        instances, classes, labels = np.zeros(seen.shape, np.int16), (depth > 0).astype(np.int16), list[Label]()
        for box, path in zip(boxes["data"], boxes["primPaths"], strict=True):
            mask, name = seen == by_path.get(path, -1), names[int(box["semanticId"])].get("class")
            if name and mask.any():
                pose, body, renderer = self._shape(path, name, scaling(metres) @ box["transform"].T, camera)
                self._classes.setdefault(name, body)
                instances[mask], classes[mask] = len(labels) + 1, len(SCENERY) + list(self._classes).index(name)
                whole, outside = trace_alone(renderer, camera, (pose[None, None], eye[None], plain_looks(1)), 0)
                described = len(labels) + 1, body, int(classes[mask][0]), mask, whole | mask, outside
                labels.append(Label(*described, pose, np.linalg.inv(eye) @ pose))
        rgb = np.array(data["rgb"]["data"][..., :3])
        return Reading(rgb, depth, instances, classes, (*SCENERY, *self._classes), labels, camera, eye)

    def _shape(self, path: str, name: str, placed: np.ndarray, camera: Camera) -> tuple[Pose, Body, FastRenderer]:
        """Splits a prim's transform into a pose and a scale, and returns the first with its meshes at the second."""
        scale = np.linalg.norm(placed[:3, :3], axis=0) * np.sign(np.linalg.det(placed))
        pose, key = placed @ scaling(1 / scale), (path, name, camera, *np.float16(scale).tolist())
        if key not in self._shapes:
            prim = stage_utils.get_current_stage(backend="usd").GetPrimAtPath(path)
            own = scaling(scale) @ np.linalg.inv(UsdGeom.Xformable(prim).ComputeLocalToWorldTransform(TIME)).T
            body = Body(name, 1, np.zeros(3), np.eye(3), tuple(mesh.moved(own) for mesh in read_prim(prim, Path(path))))
            self._shapes[key] = body, FastRenderer(Scene(NO_ROBOT, (body,)), camera, np.zeros((1, 1, 1, 3), np.uint8))
        return pose, *self._shapes[key]


def _camera(params: dict[str, Any]) -> tuple[Camera, Pose, float]:
    """Returns the camera, its pose in metres, and the stage's unit."""
    if params["cameraModel"] != "pinhole":
        raise InputError(f"SimgraspWriter takes pinhole cameras, not {params['cameraModel']}.")
    (width, height), metres = map(int, params["renderProductResolution"]), float(params["metersPerSceneUnit"])
    clip = np.reshape(params["cameraProjection"], (4, 4)).astype(float)
    cx, cy = (1 - clip[2, 0]) * width / 2 - 0.5, (1 + clip[2, 1]) * height / 2 - 0.5
    eye = np.linalg.inv(np.reshape(params["cameraViewTransform"], (4, 4))).T @ OPENCV_FROM_OPENGL
    eye[:3, 3] *= metres
    return Camera(width, height, clip[0, 0] * width / 2, clip[1, 1] * height / 2, cx, cy), eye, metres


rep.writers.register_writer(SimgraspWriter)
