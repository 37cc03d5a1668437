"""A folder of labelled photos, checked and in memory."""

import hashlib
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from simgrasp.errors import InputError, unknown
from simgrasp.locate.config import MOST_PHOTOS, SceneConfig
from simgrasp.locate.frames import Frame, read_frame, working_size
from simgrasp.locate.labels import FILE, Label, read_labels
from simgrasp.locate.rig import workspace_of


@dataclass(frozen=True, eq=False)
class Photos:
    """Frames of one camera, at their working size."""

    files: list[str]
    frames: list[Frame]
    places: np.ndarray
    """(photos, objects, 3): x, y and yaw. All are NaN where the object is absent, and the yaw where it is unknown."""
    size: tuple[int, int]
    """Of the files."""

    def __len__(self) -> int:
        return len(self.files)

    def subset(self, indices: Sequence[int] | np.ndarray) -> "Photos":
        """Returns some of them."""
        files, frames = [self.files[i] for i in indices], [self.frames[i] for i in indices]
        return replace(self, files=files, frames=frames, places=self.places[list(indices)])

    def showing(self, index: int) -> np.ndarray:
        """Returns the indices of the photos that show an object."""
        return np.flatnonzero(np.isfinite(self.places[:, index, 0]))

    def digest(self) -> str:
        """Returns a hash of the pixels and labels."""
        digest = hashlib.sha256(np.nan_to_num(self.places, nan=1e9).round(7).tobytes())
        for frame in self.frames:
            digest.update(frame.rgb.tobytes() + (b"" if frame.depth is None else frame.depth.tobytes()))
        return digest.hexdigest()[:16]


def short_name(name: str) -> str:
    """Returns what an object is called in labels and file names: a path's or a scan's last part."""
    return Path(name).name


def file_name(name: str, number: int) -> str:
    """Returns that of an object's photo."""
    return f"{re.sub(r'[^A-Za-z0-9_]+', '-', short_name(name)).strip('-')}-{number:03}.png"


def read_photos(folder: Path, config: SceneConfig, leave_out: Sequence[str] = ()) -> Photos:
    """Returns the photos that a folder's labels name, in their order."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give one with photos and a {FILE}.")
    labels = [
        label
        for label in read_labels(_on_disk(folder, FILE) or folder / FILE)
        if Path(label.file).name not in leave_out and label.file not in leave_out
    ]
    files = {file: index for index, file in enumerate(dict.fromkeys(label.file for label in labels))}
    if not 0 < len(files) <= MOST_PHOTOS:
        raise InputError(f"{folder / FILE} leaves {len(files)} photos, and there must be from 1 to {MOST_PHOTOS}.")
    places = _places(folder / FILE, labels, files, config)
    paths = []
    for file in files:
        if (path := _on_disk(folder, file)) is None:
            raise InputError(f"{folder / FILE} names {file}, which is not in {folder}. Add it, or remove its row.")
        paths.append(path)
    frames, first = [], None
    for path in paths:
        frame = read_frame(path, config.depth_units if config.depth else None)
        first = first or frame
        if frame.size != first.size:
            sizes = ["{} x {}".format(*it.size) for it in (frame, first)]
            raise InputError(
                f"{path} is {sizes[0]}, and {paths[0].name} is {sizes[1]}. All must come from one fixed camera."
            )
        if (frame.depth is None) != (first.depth is None):
            lacking = path if frame.depth is None else paths[0]
            raise InputError(f"{lacking} has no depth file, and other photos have. Add it, or use --no-depth.")
        frames.append(frame.resized(working_size(frame.size)))
    return Photos(list(files), frames, places, (first or frame).size)


def _on_disk(folder: Path, file: str) -> Path | None:
    """Finds a file as Windows and macOS would, whatever its letter case."""
    path = folder / file
    if path.is_file():
        return path
    alike = [other for other in path.parent.glob("*") if other.name.casefold() == path.name.casefold()]
    return alike[0] if len(alike) == 1 else None


def _places(path: Path, labels: list[Label], files: dict[str, int], config: SceneConfig) -> np.ndarray:
    names = [short_name(name).casefold() for name in config.object]
    places, (low, high) = np.full((len(files), len(names), 3), np.nan), workspace_of(config)
    for label in labels:
        if math.isnan(label.x):
            continue
        name = short_name(label.object).casefold() or (names[0] if len(names) == 1 else "")
        if name not in names:
            raise unknown("object", label.object, names, f"It is that of {label.file} in {path}; see --object.")
        place = places[files[label.file], names.index(name)]
        if np.isfinite(place[0]) and not np.array_equal(place, (label.x, label.y, label.yaw), equal_nan=True):
            raise InputError(f"{path} gives {label.file} two places. Remove one.")
        place[:] = label.x, label.y, label.yaw
        if (place[:2] < low - 1e-6).any() or (place[:2] > high + 1e-6).any():
            raise InputError(
                f"{path} puts {label.file} at x = {label.x:g}, y = {label.y:g}, outside the workspace of x from "
                f"{low[0]:g} to {high[0]:g} and y from {low[1]:g} to {high[1]:g}. Labels are in metres. "
                "Correct it, or give --workspace X0 Y0 X1 Y1."
            )
    return places
