"""Draws a twin over a photo."""

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from simgrasp.locate.frames import Frame
from simgrasp.locate.rig import Rig

LINE = (0, 255, 120)


def pasted(frame: Frame, twin: Frame, mask: np.ndarray) -> Frame:
    """Returns the frame with the twin's objects in it."""
    depth = None if frame.depth is None or twin.depth is None else np.where(mask, twin.depth, frame.depth)
    return Frame(np.where(mask[..., None], twin.rgb, frame.rgb), depth)


def overlay(
    frame: Frame, rig: Rig, twin: Frame | None = None, mask: np.ndarray | None = None, cover: float = 0.4
) -> Image.Image:
    """Returns the frame with the workspace's edge, and the twin's object showing through inside its outline."""
    rgb = frame.rgb.copy()
    if twin is not None and mask is not None:
        rgb[mask] = (1 - cover) * rgb[mask] + cover * twin.rgb[mask]
        rgb[ndimage.binary_dilation(mask, iterations=1 + len(rgb) // 700) & ~mask] = LINE
    image, corners = Image.fromarray(rgb), rig.corners()
    edge = np.concatenate([np.linspace(a, b, 20) for a, b in zip(corners, np.roll(corners, -1, 0), strict=True)])
    ImageDraw.Draw(image).line((rig.project(edge) + 0.5).ravel().tolist(), "#5AA2FF")
    return image
