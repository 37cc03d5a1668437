"""Draws frames with their labels: each mask's outline, its box and name, and its cuboid."""

import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from simgrasp.data.pictures import distinct_color, png, sheet, write_text
from simgrasp.render.protocol import NEAR
from simgrasp.simulate.sensing import Reading

WIDTH, COLUMNS = 480, 4
EDGES = np.array([(a, b) for a, b in itertools.combinations(range(8), 2) if (a ^ b).bit_count() == 1])
STEPS = np.linspace(0, 1, 16)[:, None]


def contact_sheet(readings: Sequence[Reading]) -> bytes:
    """Returns a PNG."""
    return png(sheet([_tile(reading) for reading in readings], COLUMNS))


def _tile(reading: Reading) -> Image.Image:
    camera = reading.camera.resized(WIDTH, max(1, round(WIDTH * reading.camera.height / reading.camera.width)))
    size, scale = (camera.width, camera.height), WIDTH / reading.camera.width
    pixels = np.array(Image.fromarray(reading.rgb).resize(size))
    for label in reading.labels:
        mask = np.asarray(Image.fromarray(label.mask).resize(size))
        pixels[mask & ~ndimage.binary_erosion(mask, iterations=2)] = distinct_color(label.instance)
    image = Image.fromarray(pixels)
    draw, widest = ImageDraw.Draw(image, "RGBA"), np.abs(camera.rays(np.array([(0, 0), size]))[:, :2]).max()
    for label in reading.labels:
        for start, end in label.cuboid[EDGES]:
            edge = start + (end - start) * STEPS  # A lens bends it.
            seen = edge[(edge[:, 2] > NEAR) & (np.abs(edge[:, :2]).max(1) < 1.1 * widest * edge[:, 2])]
            draw.line(camera.project(seen).ravel().tolist(), (255, 255, 255, 150))
        box = (np.add(label.box, (0, 0, 1, 1)) * scale).tolist()
        draw.rectangle(box, outline=distinct_color(label.instance))
        write_text(image, (box[0] + 2, box[1]), Path(label.name).name, 12)
    return image
