"""Pictures for people and for files."""

import colorsys
import io
from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

GUTTER = 4


def png(image: Image.Image | np.ndarray) -> bytes:
    """Returns a PNG's bytes. Packing harder takes several times as long, to save a tenth."""
    buffer = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


def webp(frames: Iterable[np.ndarray], milliseconds: int) -> bytes:
    """Returns a film that loops, and rests a second on its last frame."""
    first, *rest = (Image.fromarray(frame) for frame in frames)
    buffer, durations = io.BytesIO(), [milliseconds] * len(rest) + [1000]
    first.save(buffer, "WEBP", save_all=True, append_images=rest, duration=durations, loop=0, quality=80)
    return buffer.getvalue()


def distinct_color(index: int) -> tuple[int, int, int]:
    """Returns a bright colour that differs well from those of the next indices, and somewhat from the first 500."""
    red, green, blue = colorsys.hsv_to_rgb(index * 0.618034 % 1, 0.85 - 0.1 * (index % 3), 1.0)
    return round(255 * red), round(255 * green), round(255 * blue)


def write_text(image: Image.Image, place: tuple[float, float], text: str, size: int = 16) -> None:
    """Writes white on a dark outline, which reads on any picture."""
    ImageDraw.Draw(image).text(place, text, "white", ImageFont.load_default(size), stroke_width=2, stroke_fill="#222")


def captioned(image: Image.Image, text: str) -> Image.Image:
    """Returns a copy with a line of text at the top."""
    image = image.copy()
    write_text(image, (8, 6), text)
    return image


def sheet(tiles: Sequence[Image.Image], columns: int) -> Image.Image:
    """Returns tiles of one size in rows."""
    width, height, columns = tiles[0].width + GUTTER, tiles[0].height + GUTTER, min(columns, len(tiles))
    page = Image.new("RGB", (columns * width - GUTTER, -(-len(tiles) // columns) * height - GUTTER), "white")
    for index, tile in enumerate(tiles):
        page.paste(tile, (index % columns * width, index // columns * height))
    return page
