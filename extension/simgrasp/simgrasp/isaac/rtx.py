"""The `rtx` renderer: one tiled render of all cameras, larger than asked for, then averaged down."""

import math
from collections.abc import Iterator
from typing import Any

import carb.settings
import isaacsim.core.experimental.utils.stage as stage_utils
import numpy as np
import omni.replicator.core as rep
from isaacsim.sensors.experimental.rtx import TiledCameraSensor
from pxr import Usd

from simgrasp.isaac.booths import Booths
from simgrasp.render.lens import centered_cover
from simgrasp.render.protocol import HIDDEN, NOTHING, Hits, plain_looks, samples_a_side
from simgrasp.scene.camera import Camera
from simgrasp.scene.color import LINEAR_FROM_BYTE
from simgrasp.scene.model import Scene
from simgrasp.scene.pose import Pose, make_pose
from simgrasp.usd.looks import STOPS

NARROWEST, MOST_TILES, MOST_SAMPLES = 256, 64, 8_000_000
"""The least width of a tile, and the most tiles and samples in one render."""
SUBFRAMES, WARM_UP = 8, 30
"""Frames drawn of each still scene, so that the denoisers forget the last. The most captures before any data."""
SETTINGS = {
    "/rtx/post/aa/op": 0,
    "/rtx/post/tonemap/op": 1,  # Linear, so that light adds up as in the other renderers.
    "/rtx/post/histogram/enabled": False,  # No automatic exposure.
    "/rtx/sceneDb/ambientLightIntensity": 0.0,
}
GRAY, METERINGS = 0.25, 8


class RtxRenderer:
    """Implements `Renderer`. It builds on Kit's present stage when first used, and again if that stage is replaced."""

    def __init__(
        self, scene: Scene, camera: Camera, surfaces: np.ndarray, *, samples_per_pixel: int = 4, device: str = "cpu"
    ) -> None:
        self._side = max(samples_a_side(samples_per_pixel), math.ceil(NARROWEST / camera.width))
        self._samples, self._centers = centered_cover(camera, self._side)
        self._scene, self._surfaces = scene, np.concatenate([surfaces, np.full_like(surfaces[:1], 255)])
        self._stage: Usd.Stage | None = None

    def render(self, world_from_bodies: Pose, world_from_camera: Pose, looks: np.ndarray) -> np.ndarray:
        images = []
        for count in self._captures(world_from_bodies, world_from_camera, looks):
            tiles = self._read("rgb")[0][:count]
            images += [self._samples.average(LINEAR_FROM_BYTE[tile], self._side) for tile in tiles]
        return np.stack(images)

    def trace(self, world_from_bodies: Pose, world_from_camera: Pose, looks: np.ndarray) -> Hits:
        depths, bodies = [], []
        for count in self._captures(world_from_bodies, world_from_camera, looks):
            (depth, _), (numbers, info) = self._read("distance_to_image_plane"), self._read("instance_id_segmentation")
            by_number = {int(number): self._booths.body_of(path) for number, path in info["idToLabels"].items()}
            for far, seen in zip(depth[:count, ..., 0], numbers[:count, ..., 0], strict=True):
                present, which = np.unique(self._centers.pick(seen), return_inverse=True)
                bodies.append(np.array([by_number.get(int(number), NOTHING) for number in present], np.int16)[which])
                depths.append(np.where(bodies[-1] == NOTHING, np.float32(0), self._centers.pick(far)))
        return Hits(np.stack(depths), np.stack(bodies))

    def _captures(self, world_from_bodies: Pose, world_from_camera: Pose, looks: np.ndarray) -> Iterator[int]:
        """Draws the images a sensor's worth at a time, and yields how many there are each time."""
        stage = stage_utils.get_current_stage(backend="usd")
        if self._stage != stage:
            self._build(stage, len(looks))
        for first in range(0, len(looks), len(self._sensor)):
            part = slice(first, first + len(self._sensor))
            self._capture(world_from_bodies[part], world_from_camera[part], looks[part])
            yield len(looks[part])

    def _build(self, stage: Usd.Stage, wanted: int) -> None:
        for key, value in SETTINGS.items():
            carb.settings.get_settings().set(key, value)
        rep.orchestrator.set_capture_on_play(False)
        pinhole = self._samples.pinhole
        count = max(1, min(wanted, MOST_TILES, MOST_SAMPLES // (pinhole.width * pinhole.height)))
        self._booths = Booths(stage, self._scene, pinhole, self._surfaces, count)
        self._sensor = TiledCameraSensor(
            self._booths.cameras,
            resolution=(pinhole.height, pinhole.width),
            annotators=["rgb", "distance_to_image_plane", "instance_id_segmentation"],
        )
        self._brightness = 2.0**STOPS
        self._meter()
        self._stage = stage

    def _meter(self) -> None:
        """Finds the light that RTX draws as white, which depends on its camera model, by looking at a grey table."""
        look, hidden = plain_looks(1), np.tile(HIDDEN, (1, len(self._scene.bodies), 1, 1))
        look["table_surface"], look["table_tint"], look["table_specular"] = len(self._surfaces) - 1, GRAY, 0
        look["table_half_size"] = 3
        lit = sum(look[f"{name}_color"] * look[f"{name}_direction"][:, 2:] for name in ("key", "fill"))
        wanted = GRAY * float((lit + look["ambient_color"]).mean())
        for _ in range(METERINGS):
            self._capture(hidden, make_pose([(0, 0, 0.3)], (np.pi, 0, 0)), look)
            seen = float(LINEAR_FROM_BYTE[self._read("rgb")[0][0]].mean())
            if abs(seen / wanted - 1) < 0.03:
                return
            self._brightness *= wanted / max(seen, wanted / 30)
        raise OSError(
            "RTX's images do not follow the light. It needs an RTX card; an A100 or H100 is none. Use --renderer fast."
        )

    def _capture(self, world_from_bodies: Pose, world_from_camera: Pose, looks: np.ndarray) -> None:
        self._booths.arrange(world_from_bodies, world_from_camera, looks, self._brightness)
        for _ in range(WARM_UP):
            # No time passes, and the timeline plays on, so the physics is left as it was.
            rep.orchestrator.step(rt_subframes=SUBFRAMES, delta_time=0.0, pause_timeline=False)
            if self._sensor.get_data("rgb")[0] is not None:
                return
        raise OSError(f"RTX gave no image in {WARM_UP} captures. Isaac Sim's log says why.")

    def _read(self, annotator: str) -> tuple[np.ndarray, dict[str, Any]]:
        data, info = self._sensor.get_data(annotator)
        if data is None:
            raise OSError(f"RTX gave no {annotator}. Isaac Sim's log says why.")
        return data.numpy(), info
