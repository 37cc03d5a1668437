"""The baseline that learns nothing: what differs from the empty scene, through a homography fitted to the labels."""

from functools import cached_property

import numpy as np
from PIL import Image, ImageDraw
from scipy.spatial import ConvexHull

from simgrasp.locate.frames import Frame
from simgrasp.locate.lesson import Lesson
from simgrasp.locate.model import Model, Sighting
from simgrasp.locate.plate import find_blobs
from simgrasp.locate.rig import Rig


class SubtractionModel(Model):
    """Its header has the `rig`, whose pose and lens stand for the homography, and the object's `height`."""

    @cached_property
    def _rig(self) -> Rig:
        return Rig.from_dict(self.header["rig"])

    @cached_property
    def _within(self) -> np.ndarray:
        rig, height = self._rig, self.header["height"]
        corners = rig.corners() + height * np.sign(rig.corners() - rig.center)
        pixels = np.concatenate([rig.project(corners, z) for z in (0, height)])
        mask = Image.new("1", (rig.camera.width, rig.camera.height))
        ImageDraw.Draw(mask).polygon(pixels[ConvexHull(pixels).vertices].ravel().tolist(), 1)
        return np.asarray(mask)

    def locate(self, frame: Frame) -> Sighting:
        blob = find_blobs(frame, self.plate() or frame, self._within)[0]
        if np.isnan(blob).any():
            return Sighting(self._rig.center[0].item(), self._rig.center[1].item(), confidence=0.0)
        return Sighting(*self._rig.on_plane(blob, self.header["height"] / 2).tolist())


def train_subtraction(lesson: Lesson) -> SubtractionModel:
    """Keeps the plate, and the rig that fits the photos' blobs."""
    model = SubtractionModel({"rig": lesson.aligned[0].to_dict(), "height": lesson.height})
    model.keep_plate(Frame(lesson.plate.rgb))
    return model
