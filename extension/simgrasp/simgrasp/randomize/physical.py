"""Draws how each episode's robot and object differ from their models."""

from dataclasses import dataclass

import numpy as np

from simgrasp.physics.protocol import Parameters
from simgrasp.randomize.config import RandomizeConfig
from simgrasp.randomize.draws import Draws
from simgrasp.scene.pose import Pose, make_pose

FINGER_FRICTION, TABLE_FRICTION = 0.8, 0.5


@dataclass(frozen=True)
class Deviations:
    """One row an episode."""

    parameters: Parameters
    mount_from_camera: Pose
    upright_from_tilted: Pose
    """The tilt of the approach, about the tool's x and y."""
    move_scale: np.ndarray
    """(N, moves, 4) multiplies each action."""


def listed_parameters(count: int) -> Parameters:
    """Returns the listed masses and the evaluation's frictions."""
    return Parameters(np.ones(count), np.full(count, FINGER_FRICTION), np.full(count, TABLE_FRICTION))


def draw_parameters(draws: Draws, config: RandomizeConfig) -> Parameters:
    """Returns masses and frictions within the config's limits."""
    return Parameters(
        mass_scale=draws.around(1, config.mass),
        finger_friction=FINGER_FRICTION * draws.around(1, config.friction),
        table_friction=TABLE_FRICTION * draws.around(1, config.friction),
    )


def draw_deviations(draws: Draws, config: RandomizeConfig, moves: int) -> Deviations:
    """Returns deviations within the config's limits."""
    return Deviations(
        draw_parameters(draws, config),
        make_pose(draws.vector(config.camera_shift), draws.vector(np.radians(config.camera_turn_deg))),
        make_pose(rotation_vector=draws.vector(np.radians(config.tilt_deg), 2) @ np.eye(2, 3)),
        draws.around(1, config.move_error, moves, 4),
    )
