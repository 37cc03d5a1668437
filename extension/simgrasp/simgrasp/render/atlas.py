"""Packs textures, with their mipmaps, into one array."""

from collections.abc import Iterable

import numpy as np
from PIL import Image

LARGEST = 1024


def pack_textures(textures: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Resizes each texture to a square with a power of two for its side, and halves it down to one texel.

    Returns:
        The texels (count, 4) as bytes, bottom row first, and for each texture its first texel and the
        base-2 logarithm of its side.
    """
    levels, index, start = [], [], 0
    for texture in textures:
        power = int(np.ceil(np.log2(min(max(texture.shape[:2]), LARGEST))))
        index.append((start, power))
        image = Image.fromarray(texture[::-1]).resize((1 << power, 1 << power)).convert("RGBX")
        for _ in range(power + 1):
            levels.append(np.asarray(image).reshape(-1, 4))
            start += len(levels[-1])
            image = image.reduce(2)
    return np.concatenate(levels), np.array(index, np.int32)
