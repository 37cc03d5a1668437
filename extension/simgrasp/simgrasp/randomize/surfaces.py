"""Textures for tables and backdrops, in two sets that share nothing: one to train on and one held out."""

import functools
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from simgrasp import library
from simgrasp.errors import InputError

SIZE = 256
Pattern = Callable[[np.random.Generator], np.ndarray]
"""Returns (SIZE, SIZE) numbers from 0 to 1 that tile."""
_Y, _X = np.mgrid[:SIZE, :SIZE] / SIZE


def load_surfaces(held_out: bool) -> np.ndarray:
    """Returns (count, SIZE, SIZE, 3) sRGB bytes: our generated surfaces, then the library's photos.

    A photo's name alone decides its set, so adding photos never moves one from a set to the other.
    """
    photos = [
        path
        for path in library.find("textures/surfaces/[!.]*").values()
        if path.suffix.lower() in (".jpg", ".jpeg", ".png") and (zlib.crc32(path.stem.encode()) % 4 == 0) == held_out
    ]
    return np.stack([*(_held_out() if held_out else _training()), *map(_photo, photos)])


def _photo(path: Path) -> np.ndarray:
    try:
        with Image.open(path) as image:
            return np.asarray(image.convert("RGB").resize((SIZE, SIZE)))
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read the surface {path}: {error}. Replace or remove it.") from error


@functools.cache
def _training() -> list[np.ndarray]:
    rng = np.random.default_rng(1)
    surfaces = []
    for pattern in (_clouds, _streaks, _stripes, _checks) * 20:
        first = _color(rng)
        surfaces.append(_paint(pattern(rng), first, first + rng.uniform(0.1, 1) * (_color(rng) - first)))
    return surfaces + [_scraps(rng) for _ in range(16)]


@functools.cache
def _held_out() -> list[np.ndarray]:
    """Kinds of pattern that training has none of, from near white to near black."""
    rng = np.random.default_rng(2)
    surfaces = []
    for pattern in (_wood, _marble, _terrazzo, _tiles):
        for lightness in (0.95, 0.8, 0.6, 0.4, 0.25, 0.12):
            tint = (1, 0.76, 0.52) if pattern is _wood else rng.uniform(0.88, 1, 3)
            surfaces.append(_paint(pattern(rng), lightness * np.array(tint), 0.6 * lightness * np.array(tint)))
    return surfaces


def _color(rng: np.random.Generator) -> np.ndarray:
    gray = rng.uniform(0.03, 0.97)
    return gray + rng.uniform() * (rng.uniform(size=3) - gray)


def _paint(pattern: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    palette = np.rint(255 * np.linspace(first, second, 256)).astype(np.uint8)
    return palette[(pattern * 255).astype(np.uint8)]


def _noise(rng: np.random.Generator, falloff: float, stretch: float = 1.0) -> np.ndarray:
    frequency = np.hypot(np.fft.fftfreq(SIZE)[:, None], stretch * np.fft.rfftfreq(SIZE)) + 1 / SIZE
    field = np.fft.irfft2(np.exp(2j * np.pi * rng.random(frequency.shape)) / frequency**falloff)
    return (field - field.min()) / np.ptp(field)


def _clouds(rng: np.random.Generator) -> np.ndarray:
    return np.clip(0.5 + rng.uniform(1, 5) * (_noise(rng, rng.uniform(0.6, 2.5)) - 0.5), 0, 1)


def _streaks(rng: np.random.Generator) -> np.ndarray:
    return _noise(rng, rng.uniform(0.8, 1.6), stretch=rng.uniform(4, 20))


def _stripes(rng: np.random.Generator) -> np.ndarray:
    return np.clip(0.5 + rng.uniform(0.5, 5) * np.sin(2 * np.pi * rng.integers(2, 14) * _X), 0, 1)


def _checks(rng: np.random.Generator) -> np.ndarray:
    columns, rows = 2 * rng.integers(1, 8, 2)
    return ((_X * columns).astype(int) + (_Y * rows).astype(int)) % 2 * 0.8 + 0.2 * _noise(rng, 1)


def _scraps(rng: np.random.Generator) -> np.ndarray:
    """Coloured boxes and discs, which teach a policy to ignore things that are not its object."""
    image = Image.fromarray(_paint(_noise(rng, 1.5), _color(rng), _color(rng)))
    draw = ImageDraw.Draw(image)
    for _ in range(rng.integers(8, 50)):
        corner = rng.uniform(0, SIZE, 2)
        shape = draw.ellipse if rng.random() < 0.5 else draw.rectangle
        shape([*corner, *(corner + rng.uniform(5, 60, 2))], tuple(int(255 * value) for value in _color(rng)))
    return np.asarray(image)


def _wood(rng: np.random.Generator) -> np.ndarray:
    rings = (8 * _Y + 3 * _noise(rng, 2.5, stretch=4)) % 1
    return 0.7 * rings**2 + 0.3 * _noise(rng, 0.5, stretch=12)


def _marble(rng: np.random.Generator) -> np.ndarray:
    return (1 - np.abs(np.sin(2 * np.pi * (_X + _Y + 1.5 * _noise(rng, 1.9))))) ** 4


def _terrazzo(rng: np.random.Generator) -> np.ndarray:
    return (_noise(rng, 1.0) > 0.6) * _noise(rng, 1.5) ** 0.3


def _tiles(rng: np.random.Generator) -> np.ndarray:
    grout = (4 * _X % 1 < 0.05) | (4 * _Y % 1 < 0.05)
    return np.maximum(grout, 0.3 * _noise(rng, 1.5))
