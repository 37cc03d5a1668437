"""Policies that use no image: the expert, and the collector's biased random policy."""

from collections.abc import Callable

import numpy as np

from simgrasp.grasp.config import ExploreConfig
from simgrasp.grasp.layouts import HOVER
from simgrasp.grasp.outcome import ACTION_SCALE, MOVES, fingertip_distance
from simgrasp.grasp.task import GraspTask

Controller = Callable[[GraspTask], np.ndarray]
"""Returns the next actions (N, 4)."""
ALIGNED = 0.006


def expert(task: GraspTask) -> np.ndarray:
    """Knows where the object is. It lines up above the object, then goes down."""
    offset = task.offset()
    # It lines up above the taller of two objects, and again above its own.
    above = offset[:, 2] - np.where(offset[:, 2] > task.layout.ceiling, task.layout.ceiling, task.layout.depth)
    waiting = (above > 0) & (fingertip_distance(offset * (1, 1, 0, 1)) > ALIGNED)
    offset[waiting, 2] = above[waiting] - HOVER
    return np.clip(offset / ACTION_SCALE, -1, 1)


def biased_random(task: GraspTask, config: ExploreConfig) -> Callable[[np.ndarray], np.ndarray]:
    """Returns what turns the expert's next actions into noisy ones, in the episodes that `task` has just started."""
    draws = task.draws("explore")
    noise = draws.log_uniform(config.least_noise, config.most_noise)[:, None, None] * draws.normal(MOVES, 4)
    gain = draws.uniform(0.6, 1.1, MOVES, 1)
    unbiased, anywhere = draws.uniform(0, 1, MOVES, 1) < config.uniform_share, draws.around(0, 1, MOVES, 4)

    def disturb(actions: np.ndarray) -> np.ndarray:
        move = task.moves_made
        return np.clip(np.where(unbiased[:, move], anywhere[:, move], gain[:, move] * actions + noise[:, move]), -1, 1)

    return disturb
