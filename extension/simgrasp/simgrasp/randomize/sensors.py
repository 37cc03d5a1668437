"""Draws each episode's sensor."""

import numpy as np

from simgrasp.randomize.config import SensorConfig
from simgrasp.randomize.draws import Draws
from simgrasp.render.sensor import SENSOR


def draw_sensors(draws: Draws, config: SensorConfig) -> np.ndarray:
    """Returns one `SENSOR` an episode. Each kind of noise is from half of its limit to all of it."""
    sensors = np.zeros(len(draws), SENSOR)
    balance = 1 + draws.around(0, config.white_balance, 3) * (1, 0, 1)
    sensors["gain"] = 2 ** draws.around(0, config.exposure_stops, 1) * balance
    for name in ("noise", "depth_noise", "holes"):
        sensors[name] = getattr(config, name) * draws.uniform(0.5, 1)
    sensors["seed"] = draws.index(2**32)
    return sensors
