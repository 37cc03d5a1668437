"""Windows and lamps behind the object, which are many times as bright as anything that they light."""

import functools

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from simgrasp.randomize.draws import Draws
from simgrasp.randomize.surfaces import SIZE
from simgrasp.scene.color import to_bytes

COUNT = 96
WALLS = 0.05
"""About how much light a wall has in a texture, where a window has up to 1."""


@functools.cache
def load_windows() -> np.ndarray:
    """Returns (COUNT, SIZE, SIZE, 3) sRGB bytes: dark walls with bright shapes."""
    rng = np.random.default_rng(4)
    return np.stack([_room(rng) for _ in range(COUNT)])


def add_windows(draws: Draws, looks: np.ndarray, first: int, share: float) -> None:
    """Gives a share of looks such a backdrop. `first` is the index of these among the renderer's surfaces."""
    chosen = draws.uniform() < share
    looks["backdrop_surface"][chosen] = first + draws.index(COUNT)[chosen]
    looks["backdrop_tint"][chosen] = draws.around(1, 0.15, 3)[chosen]
    looks["backdrop_light"][chosen] *= draws.log_uniform(0.15, 1.5)[chosen, None] / WALLS
    # Against the light, or where it is metal, the object is darker.
    looks["object_tint"][chosen] *= draws.uniform(0.3, 1.1)[chosen, None]


def _room(rng: np.random.Generator) -> np.ndarray:
    def color(light: float) -> tuple[int, ...]:
        return tuple(to_bytes(light * rng.uniform(0.7, 1, 3)).tolist())

    def shape(size: float, light: float) -> None:
        corners = rng.uniform(0, side, 2) + size * np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * rng.uniform(0.2, 1, 2)
        corners += rng.normal(0, size / 12, corners.shape)
        for shift in (0, 0), (side, 0), (0, side), (side, side):  # So that it tiles.
            draw.polygon((corners - shift).ravel().tolist(), color(light))

    side = SIZE // 2
    image = Image.new("RGB", (side, side), color(WALLS))
    draw = ImageDraw.Draw(image)
    for _ in range(rng.integers(2, 30)):
        shape(rng.uniform(0.1, 0.7) * side, WALLS * np.exp(rng.uniform(-2, 0.7)))
    largest = np.exp(rng.uniform(np.log(0.08), np.log(0.6)))
    for _ in range(round(rng.uniform(0.5, 1.5) / largest)):
        shape(rng.uniform(0.4, 1) * largest * side, rng.uniform(0.2, 1))
    return np.asarray(image.filter(ImageFilter.GaussianBlur(rng.uniform(0, 1.5))).resize((SIZE, SIZE)))
