"""Videos and ROS bags as sources. Each time that the scene comes to rest is one still."""

import io
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from simgrasp.errors import InputError, unknown
from simgrasp.extras import need
from simgrasp.locate.cameras import Source
from simgrasp.locate.config import MOST_PHOTOS, CaptureConfig
from simgrasp.locate.frames import Frame, with_depth
from simgrasp.locate.labels import Label
from simgrasp.locate.plate import exposure_gain
from simgrasp.scene.camera_files import camera_of

REST, CHANGE, CHANGED_PIXELS = 1.0, 20, 4
"""A still lasts `REST` seconds, in which fewer than `CHANGED_PIXELS` of 96 x 72 change by `CHANGE` of 255."""
COLORS = {"rgb8": [0, 1, 2], "bgr8": [2, 1, 0], "rgba8": [0, 1, 2], "bgra8": [2, 1, 0], "mono8": [0, 0, 0]}
DEPTHS = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}
Timed = Iterator[tuple[float, Frame]]


class Recording(Source):
    """Its stills are found when it is opened."""

    def __init__(self, path: Path, config: CaptureConfig) -> None:
        is_bag = path.is_dir() or path.suffix.lower() in (".bag", ".db3", ".mcap")
        self.path, self.position = path, 0
        self.stills = stills_of(self._bag(config) if is_bag else self._video())
        if not 0 < len(self.stills) <= MOST_PHOTOS + 1:
            raise InputError(
                f"{path} must come to rest for {REST:g} s from 1 to {MOST_PHOTOS + 1} times, and does not."
            )

    def look(self, wanted: Label | None) -> Frame:
        if self.position >= len(self.stills):
            raise InputError(f"{self.path} has no more than {len(self.stills)} stills.")
        return self.stills[self.position]

    def move_on(self) -> None:
        self.position += 1

    def _video(self) -> Timed:
        cv2 = need("cv2")
        video = cv2.VideoCapture(str(self.path.resolve()))
        try:
            if not video.isOpened():
                raise InputError(f"Cannot read {self.path} as a video.")
            while (read := video.read())[0]:
                yield video.get(cv2.CAP_PROP_POS_MSEC) / 1000, Frame(np.ascontiguousarray(read[1][..., ::-1]))
        finally:
            video.release()

    def _bag(self, config: CaptureConfig) -> Timed:
        highlevel, types = need("rosbags.highlevel"), need("rosbags.typesys")
        try:
            with highlevel.AnyReader([self.path], default_typestore=types.get_typestore(types.Stores.LATEST)) as bag:
                color, depth = _topics(bag.topics, config)
                info, latest = f"{color.removesuffix('/compressed').rpartition('/')[0]}/camera_info", None
                wanted = [it for it in bag.connections if it.topic in (color, depth, info)]
                for connection, nanoseconds, raw in bag.messages(wanted):
                    message = bag.deserialize(raw, connection.msgtype)
                    if connection.topic == info:
                        self.camera = self.camera or _lens(message, color)
                    elif connection.topic == depth:
                        latest = _image(message, connection.topic)
                    elif depth is None:
                        yield nanoseconds / 1e9, Frame(_image(message, color))
                    elif latest is not None:
                        yield nanoseconds / 1e9, with_depth(_image(message, color), latest, config.depth_units, depth)
        except InputError:
            raise
        except (highlevel.AnyReaderError, OSError, ValueError) as error:
            raise InputError(f"Cannot read {self.path} as a ROS bag: {error}") from error


def stills_of(frames: Iterable[tuple[float, Frame]]) -> list[Frame]:
    """Returns a frame from each rest that differs from the rest before."""
    stills: list[Frame] = []
    anchor, last, since, looked = None, None, 0.0, -np.inf
    for time, frame in frames:
        if time - looked < REST / 8:
            continue
        small, looked = Frame(frame.rgb).resized((96, 72)).rgb, time
        if anchor is None or _differ(small, anchor):
            anchor, since = small, time
        elif time - since >= 0.8 * REST and (last is None or _differ(small, last)):
            last = small
            stills.append(frame)
            if len(stills) > MOST_PHOTOS + 1:
                break
    return stills


def _differ(a: np.ndarray, b: np.ndarray) -> bool:
    evened = np.minimum(a * exposure_gain(a[::3, ::3], b[::3, ::3]), 255)
    return bool((np.abs(evened - b).max(-1) > CHANGE).sum() >= CHANGED_PIXELS)


def _topics(topics: dict[str, Any], config: CaptureConfig) -> tuple[str, str | None]:
    images = [name for name, it in topics.items() if (it.msgtype or "").endswith("Image")]
    for given in config.topic, config.depth_topic:
        if given and given not in images:
            raise unknown("image topic", given, images)
    colors = [config.topic] if config.topic else [it for it in images if "depth" not in it and "/infra" not in it]
    registered = [it for it in images if "depth" in it and ("aligned" in it or "registered" in it)]
    depths = [config.depth_topic] if config.depth_topic else [it for it in registered if "/compressed" not in it]
    if len(colors) != 1 or (config.depth and len(depths) > 1):
        raise InputError(
            f"Choose a --topic, and any --depth-topic, from the bag's images: {', '.join(images) or 'none'}."
        )
    return colors[0], depths[0] if depths and config.depth else None


def _image(message: Any, topic: str) -> np.ndarray:
    if hasattr(message, "format"):
        with Image.open(io.BytesIO(message.data.tobytes())) as image:
            return np.asarray(image if image.mode.startswith("I") else image.convert("RGB"))
    rows = message.data.reshape(message.height, message.step)
    if message.encoding in DEPTHS:
        kind = np.dtype(DEPTHS[message.encoding]).newbyteorder(">" if message.is_bigendian else "<")
        return rows[:, : message.width * kind.itemsize].copy().view(kind)
    if message.encoding not in COLORS:
        raise unknown(f"encoding of {topic}", message.encoding, [*COLORS, *DEPTHS])
    channels = len(message.encoding[:-1].replace("mono", "m"))
    return np.ascontiguousarray(
        rows[:, : message.width * channels].reshape(message.height, -1, channels)[..., COLORS[message.encoding]]
    )


def _lens(message: Any, topic: str) -> Any:
    """Returns None for a camera that was never calibrated. A rectified image has the lens of `P`."""
    fields = {key.lower().replace("_", ""): value for key, value in vars(message).items()}
    if "rect" in topic:
        fields["k"], fields["d"] = np.reshape(fields["p"], (3, 4))[:, :3], []
    roi = {key: str(value) for key, value in vars(fields["roi"]).items()}
    plain = {key: np.ravel(value).tolist() if key in ("k", "d") else str(value) for key, value in fields.items()}
    return camera_of({**plain, "roi": roi}) if np.any(fields["k"]) else None
