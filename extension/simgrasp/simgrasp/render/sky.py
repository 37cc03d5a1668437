"""A look's light as an HDR map: a room for its ambient light, with its key and fill as lamps."""

import functools

import numpy as np

from simgrasp import library
from simgrasp.render.mitsuba_setup import read_hdr

HEIGHT, WIDTH = 128, 256
FILL_SIZE = 0.4
"""The fill light's angular radius."""
_DOWN, _AROUND = np.meshgrid(np.linspace(0, np.pi, HEIGHT), (np.arange(WIDTH) + 0.5) * 2 * np.pi / WIDTH, indexing="ij")
DIRECTIONS = np.stack([np.sin(_DOWN) * np.sin(_AROUND), np.sin(_DOWN) * np.cos(_AROUND), np.cos(_DOWN)], -1)
"""Of each texel. Row 0 is straight up."""
SOLID_ANGLES = np.sin(_DOWN) * np.pi / (HEIGHT - 1) * 2 * np.pi / WIDTH


def load_rooms() -> list[np.ndarray]:
    """Returns our generated rooms, then the library's maps, each scaled to light the table as a white sky would."""
    files = [path for path in library.find("textures/hdri/[!.]*").values() if path.suffix.lower() in (".hdr", ".exr")]
    rooms = []
    for room in (*_generated(), *(read_hdr(path, (WIDTH, HEIGHT)) + 1e-6 for path in files)):
        on_table = np.einsum("hwc,hw->c", room, SOLID_ANGLES * DIRECTIONS[..., 2].clip(0)) / np.pi
        rooms.append((room / on_table).astype(np.float32))
    return rooms


def room_light(look: np.ndarray, rooms: list[np.ndarray]) -> np.ndarray:
    """Returns (HEIGHT, WIDTH, 3): the look's ambient light."""
    room = rooms[min(int(look["room"] * len(rooms)), len(rooms) - 1)]
    return np.roll(room, round(float(look["room_angle"]) / (2 * np.pi) * WIDTH), axis=1) * look["ambient_color"]


def sky_light(look: np.ndarray, rooms: list[np.ndarray]) -> np.ndarray:
    """Returns all of the look's light. A white table under it is as bright as `fast` draws it."""
    key = _lamp(look["key_direction"], float(look["key_size"]))[..., None] * look["key_color"]
    fill = _lamp(look["fill_direction"], FILL_SIZE)[..., None] * look["fill_color"]
    return room_light(look, rooms) + key + fill


def _lamp(direction: np.ndarray, radius: float) -> np.ndarray:
    glow = np.exp(4 * (DIRECTIONS @ direction - 1) / max(radius, 0.03) ** 2)
    return (glow * np.pi / (glow * SOLID_ANGLES).sum()).astype(np.float32)


@functools.cache
def _generated() -> list[np.ndarray]:
    """Painted walls, with panels in the ceiling and windows."""
    rng, rooms = np.random.default_rng(3), []
    on_cube = DIRECTIONS / np.abs(DIRECTIONS).max(-1, keepdims=True)
    wall = np.abs(on_cube).argmax(-1) + 3 * (on_cube.max(-1) < 0.999)
    for _ in range(6):
        room = (rng.uniform(0.3, 1, (6, 1)) * rng.uniform(0.8, 1, (6, 3)))[wall]
        for axis in (2,) * rng.integers(1, 5) + tuple(rng.integers(0, 2, rng.integers(0, 3))):
            center, window = rng.uniform(-0.7, 0.7, 3), axis < 2
            center[2], center[axis] = abs(center[2]), rng.choice([-1, 1]) if window else 1
            panel = (np.abs(on_cube - center) < rng.uniform(0.06, 0.35, 3)).all(-1)
            room[panel] = rng.uniform(4, 15) * np.array((0.85, 0.95, 1.1) if window else (1.05, 1, 0.85))
        rooms.append(room)
    return rooms
