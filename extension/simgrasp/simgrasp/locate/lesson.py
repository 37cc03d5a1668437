"""What a method is given to learn one object from."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from simgrasp import progress
from simgrasp.locate import align
from simgrasp.locate.config import TrainConfig
from simgrasp.locate.frames import Frame
from simgrasp.locate.photos import Photos
from simgrasp.locate.plate import find_blobs, make_plate
from simgrasp.locate.rig import Rig
from simgrasp.locate.studio import Meshes, height_of, radius_of


@dataclass(frozen=True, eq=False)
class Lesson:
    """A method that may not see real images leaves `photos`, `plate` and `aligned` alone."""

    config: TrainConfig
    objects: list[Meshes]
    index: int
    """Of the object to learn."""
    rig: Rig
    """As stated."""
    calibrated: bool
    """Whether its lens is known."""
    photos: Photos
    has_depth: bool
    device: str
    checkpoints: Iterator[Path] = field(default_factory=lambda: iter(()))
    """A file for each network that is trained, in turn."""

    @property
    def meshes(self) -> Meshes:
        """The object."""
        return self.objects[self.index]

    @cached_property
    def height(self) -> float:
        """The object's."""
        return height_of(self.meshes)

    @cached_property
    def plate(self) -> Frame:
        """The scene without objects."""
        return make_plate(self.photos.frames)

    @cached_property
    def aligned(self) -> tuple[Rig, Photos]:
        """The rig that fits what moved in the photos, and the photos that agree with it."""
        photos = self.photos.subset(self.photos.showing(self.index))
        xy, blobs = photos.places[:, self.index, :2], np.array([find_blobs(it, self.plate) for it in photos.frames])
        rig, pixels = align.solved(self.rig, xy, self.height / 2, blobs, self.calibrated)
        good = align.agreeing(rig, xy, self.height / 2, pixels, radius_of(self.meshes) + self.height, photos.files)
        if wrong := [file for file, is_good in zip(photos.files, good, strict=True) if not is_good]:
            progress.say(f"Not learned from, since the object does not show where it is labelled: {', '.join(wrong)}")
        return rig, photos.subset(np.flatnonzero(good))

    def rng(self, purpose: int) -> np.random.Generator:
        """Returns random numbers for one purpose."""
        return np.random.default_rng([self.config.seed, self.index, purpose])
