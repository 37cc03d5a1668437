"""Draws how each episode looks."""

import numpy as np

from simgrasp.randomize.config import RandomizeConfig
from simgrasp.randomize.draws import Draws
from simgrasp.render.protocol import LIGHTS, plain_looks


def draw_looks(draws: Draws, config: RandomizeConfig, surfaces: int) -> np.ndarray:
    """Returns one `LOOK` an episode, choosing among `surfaces` textures."""
    looks = plain_looks(len(draws))
    if config.tables:
        looks["table_surface"] = draws.index(surfaces)
        looks["table_tint"] = draws.uniform(0.6, 1.2, 1) * draws.around(1, 0.2, 3)
        looks["table_period"] = draws.log_uniform(0.15, 0.9)
        looks["table_angle"] = draws.around(0, np.pi)
        looks["table_shift"] = draws.uniform(0, 1, 2)
        looks["table_half_size"] = draws.uniform(0.12, 0.8, 2)
    if config.backdrops:
        looks["backdrop_surface"] = draws.index(surfaces)
        looks["backdrop_tint"] = draws.uniform(0.1, 1.0, 1) * draws.around(1, 0.3, 3)
    if config.lights:
        white = draws.log_uniform(0.55, 1.5)[:, None] * (1 + draws.around(0, 0.2, 1) * (1, 0, -1))
        looks["key_direction"] = _direction(draws, lowest_deg=25)
        looks["key_color"] = white * draws.uniform(0.1, 1.1, 1) * draws.around(1, 0.08, 3)
        looks["fill_direction"] = _direction(draws, lowest_deg=5)
        looks["fill_color"] = white * draws.uniform(0, 0.35, 1) * draws.around(1, 0.15, 3)
        looks["ambient_color"] = white * draws.uniform(0.15, 0.7, 1)
        looks["specular"] = draws.uniform(0, 0.8)
        looks["table_specular"] = draws.uniform(0, 0.5) ** 2
        looks["shininess"] = draws.log_uniform(8, 150)
    looks["object_tint"] = draws.around(1, config.colors, 3)
    looks["robot_tint"] = draws.around(1, config.colors, 3)
    if config.lights:
        looks["key_size"] = draws.log_uniform(0.03, 0.3)
        draw_finishes(draws, looks)
    return looks


def make_harsh(draws: Draws, looks: np.ndarray, share: float) -> None:
    """Dims the lights of some looks, and gives as many a key light that is far too strong, over a glossy table."""
    kind = draws.uniform()
    dim, glare = kind < share / 2, kind > 1 - share / 2
    level = draws.log_uniform(0.05, 0.6)
    for light in LIGHTS:
        looks[light][dim] *= level[dim, None]
    looks["key_color"][glare] *= draws.log_uniform(1.5, 8)[glare, None]
    looks["key_direction"][glare] = _direction(draws, lowest_deg=50)[glare]
    looks["table_specular"][glare] = draws.uniform(0, 1)[glare] ** 2
    looks["specular"][glare] = draws.uniform(0, 1.5)[glare]


def draw_held_out_looks(draws: Draws, surfaces: int) -> np.ndarray:
    """Returns looks with the plain, fixed light, in which only the surfaces of the table and the backdrop change."""
    looks = plain_looks(len(draws))
    looks["table_surface"] = draws.index(surfaces)
    looks["table_shift"] = draws.uniform(0, 1, 2)
    looks["backdrop_surface"] = draws.index(surfaces)
    return looks


def draw_finishes(draws: Draws, looks: np.ndarray) -> None:
    """Sets the room that surfaces mirror, and the metal and gloss of objects whose material does not say."""
    looks["room"], looks["room_angle"] = draws.uniform(), draws.around(0, np.pi)
    looks["metallic"], looks["roughness"] = draws.uniform() ** 3, draws.uniform(0.2, 0.7)


def _direction(draws: Draws, lowest_deg: float) -> np.ndarray:
    azimuth, elevation = draws.around(0, np.pi), np.radians(draws.uniform(lowest_deg, 85))
    level = np.cos(elevation)
    return np.stack([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)], -1)
