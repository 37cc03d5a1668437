"""A capture's folder: the photos that have been taken, their labels, and their twins."""

import itertools
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from simgrasp.data.atomic import write_atomically
from simgrasp.data.pictures import captioned, png, sheet
from simgrasp.errors import InputError
from simgrasp.locate.config import SceneConfig
from simgrasp.locate.frames import Frame, depth_file, read_frame, working_size, write_frame
from simgrasp.locate.labels import FILE, Label, read_labels, write_labels
from simgrasp.locate.overlay import overlay
from simgrasp.locate.photos import short_name
from simgrasp.locate.record import Record, read_record, write_record
from simgrasp.locate.studio import Studio, load_meshes

CHECK, SHOWN = "overlays.png", 12


class Pairs:
    """A photo that is on the disk counts as taken, so a stop at any moment loses none."""

    def __init__(self, folder: Path, config: SceneConfig, plan: list[Label], stated: Record, device: str) -> None:
        self.folder, self.objects, self._config, self._device = folder, load_meshes(config.object), config, device
        edited = {it.file: it for it in self._rows()}
        self.plan = [edited.get(label.file, label) for label in plan]
        self.keep(read_record(folder) or stated)
        self._write_labels()

    def keep(self, record: Record) -> None:
        """Takes what is now known of the camera."""
        write_record(self.folder, record)
        self.record, self._twin = record, dict[Label, tuple[Frame, np.ndarray]]()
        self._studio = Studio(record.rig, self.objects, self._config.renderer, self._device)

    def taken(self) -> list[Label]:
        """Returns the labels of the photos that are there."""
        return [label for label in self.plan if (self.folder / label.file).exists()]

    def take(self, label: Label, frame: Frame) -> None:
        """Stores a pair. An earlier photo of that point moves into `redone/`."""
        path = self.folder / label.file
        self._fitted(frame)
        if path.exists():
            spare = next(it for n in itertools.count(1) if not (it := self.folder / "redone" / str(n)).exists())
            spare.mkdir(parents=True)
            for old in filter(None, (path, depth_file(path))):
                old.rename(spare / old.name)
        write_frame(path, frame if self._config.depth else replace(frame, depth=None))
        self._write_labels()
        write_frame(self.folder / "twins" / label.file, self.twin(label)[0])

    def twin(self, label: Label) -> tuple[Frame, np.ndarray]:
        """Returns the twin of a point, and its object's mask."""
        if label not in self._twin:
            here = [short_name(name) == label.object for name in self._config.object]
            frames, masks = self._studio.draw(np.where(np.c_[here], (label.x, label.y, label.yaw), np.nan)[None])
            self._twin = {label: (frames[0], masks[0])}
        return self._twin[label]

    def overlaid(self, frame: Frame, label: Label | None, cover: float = 0.4) -> Image.Image:
        """Returns a frame with a point's twin laid over it."""
        twin, mask = self.twin(label) if label else (None, None)
        return overlay(self._fitted(frame), self.record.rig, twin, mask, cover)

    def finish(self) -> Path:
        """Draws every twin from the last pose, and a sheet of some over their photos."""
        tiles, taken = [], self.taken()
        for number, label in enumerate(taken):
            write_frame(self.folder / "twins" / label.file, self.twin(label)[0])
            if number % -(-len(taken) // SHOWN) == 0:
                tiles.append(self.overlaid(read_frame(self.folder / label.file, None), label, cover=0))
                tiles[-1].thumbnail((480, 480))
                tiles[-1] = captioned(tiles[-1], label.file)
        write_atomically(self.folder / CHECK, png(sheet(tiles, 3)))
        return self.folder / CHECK

    def _fitted(self, frame: Frame) -> Frame:
        lens = self.record.rig.camera
        if working_size(frame.size) != (lens.width, lens.height):
            raise InputError(
                f"The source now gives {frame.size[0]} x {frame.size[1]} images, unlike those in {self.folder}. "
                "Restore it, or choose another --out."
            )
        return frame.resized((lens.width, lens.height))

    def _rows(self) -> list[Label]:
        return read_labels(self.folder / FILE) if (self.folder / FILE).exists() else []

    def _write_labels(self) -> None:
        """Gives each taken photo a row, and leaves the rows that the user has edited or added."""
        rows, taken = self._rows(), self.taken()
        gone, listed = {it.file for it in self.plan} - {it.file for it in taken}, {it.file for it in rows}
        added, order = [it for it in taken if it.file not in listed], {it.file: n for n, it in enumerate(self.plan)}
        if (added or gone & listed) and (kept := [it for it in rows if it.file not in gone] + added):
            write_labels(self.folder / FILE, sorted(kept, key=lambda it: order.get(it.file, len(order))))
