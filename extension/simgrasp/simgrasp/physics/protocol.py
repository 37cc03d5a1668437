"""What a physics engine offers. Every array's first axis is the environment."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from simgrasp.scene.pose import Pose, make_pose

RATE = 120
"""Steps a second."""
GRAVITY = 9.81
TORSION_RADIUS = 0.004
"""The lever [m] of friction about a finger's contact normal: half of what a 16 mm pad could give."""
GONE = -5.0
"""An object below this height [m] is out of the scene."""


def parked(count: int) -> Pose:
    """Returns poses for objects that are not in use: far below the table, where they fall side by side."""
    return make_pose((2 * GONE - 2 * np.arange(count))[:, None] * (0, 0, 1))


@dataclass(frozen=True)
class State:
    """Where everything is. Arrays may have further leading axes, such as time."""

    world_from_base: Pose
    """(N, 4, 4)"""
    joints: np.ndarray
    """(N, joints) [m or rad]"""
    world_from_objects: Pose
    """(N, objects, 4, 4)"""
    joint_speeds: np.ndarray | float = 0.0
    """(N, joints)"""
    object_speeds: np.ndarray | float = 0.0
    """(N, objects, 6) along the world's axes: the velocity of the centre of mass, then the angular velocity."""


@dataclass(frozen=True)
class Parameters:
    """The physical numbers that may change between episodes."""

    mass_scale: np.ndarray
    """(N,) multiplies the objects' masses and inertias."""
    finger_friction: np.ndarray
    """(N,) between the robot and an object."""
    table_friction: np.ndarray
    """(N,) between the table and an object."""

    @property
    def object_friction(self) -> np.ndarray:
        """(N,) for the objects' own surfaces. A pair takes the larger coefficient, so this never counts."""
        return np.minimum(self.finger_friction, self.table_friction)


class Physics(Protocol):
    """Independent copies of one scene, built as `Engine(scene, num_envs, device)`."""

    def reset(self, state: State, parameters: Parameters) -> None:
        """Places everything, and sets it moving."""

    def set_gains(self, stiffness: np.ndarray, damping: np.ndarray) -> None:
        """Replaces the gains (joints,) of the drives in all environments."""

    def step(self, targets: np.ndarray, efforts: np.ndarray | None = None) -> np.ndarray:
        """Takes one step for each row of the drives' position targets (N, steps, joints).

        `efforts`, of the same shape, act on the joints besides the drives [N or N m].

        Returns:
            (N, steps, fingers, 3): the whole contact force on each finger [N], friction included, along
            the world's axes.
        """

    def state(self) -> State:
        """Returns the present state."""

    def close(self) -> None:
        """Frees the engine."""
