"""The settings of the arm's jobs. The world is the frame of the locator's labels, with the table at z = 0."""

from dataclasses import dataclass
from typing import Annotated, Literal

import msgspec

from simgrasp.locate.config import Length, SceneConfig, Steps
from simgrasp.settings import NonNegative, Positive, Seed, Share

Episodes = Annotated[int, msgspec.Meta(ge=1, le=100_000)]
Degrees = Annotated[float, msgspec.Meta(ge=-360, le=360)]
Turn = Annotated[float, msgspec.Meta(ge=0, le=180)]
Weight = Annotated[float, msgspec.Meta(ge=-1e6, le=0)]
Height = Annotated[float, msgspec.Meta(ge=0.01, le=1)]


@dataclass(frozen=True)
class CellConfig:
    """The robot, and where it stands."""

    arm: str = "ur5"
    """ur5, a library arm such as baxter/baxter, or the path of a URDF (paper: a UR5)."""
    flange: str | None = None
    """The arm's link that holds the gripper. By default the gripper's own root link, or else tool0."""
    gripper: str = "auto"
    """As for grasping. auto is the Baxter's own on a Baxter, and else the Robotiq 2F-85 (paper)."""
    board: tuple[Length, Length, Length, Length] = SceneConfig.workspace
    """Where objects may stand: the least x and y, then the greatest (paper)."""
    base: tuple[Length, Length, Length, Degrees] | None = None
    """The x, y, z and heading in degrees of the robot's base. By default it faces the board from high y (ours)."""


@dataclass(frozen=True)
class ArmConfig(CellConfig):
    """What both trainings have."""

    physics: str = "auto"
    """isaac, physx or mujoco; auto is the first of them that is installed (ours)."""
    seed: Seed = 0
    episodes: Episodes = 500
    """Of the final evaluation (ours)."""


@dataclass(frozen=True)
class DdpgConfig:
    """skrl's DDPG. The paper gives none of these."""

    updates: Steps = 10_000
    """Gradient steps, one for each step of all environments."""
    envs: Annotated[int, msgspec.Meta(ge=1, le=4096)] = 32
    batch: Annotated[int, msgspec.Meta(ge=8, le=65_536)] = 256
    learning_rate: Positive = 2e-3
    """It falls evenly to zero."""
    discount: Share = 0.9
    polyak: Share = 0.03
    """The share of each network that its target takes on at each update."""
    noise: tuple[NonNegative, NonNegative] = (0.3, 0.05)
    """On actions, at the start and at the end."""


@dataclass(frozen=True)
class ReachConfig(ArmConfig):
    """`reach train`"""

    heights: tuple[Height, Height] = (0.06, 0.16)
    """The least and the greatest of the targets, above the table (ours; the paper's is fixed)."""
    reward: Literal["sharp", "paper"] = "sharp"
    """The logarithms of the distance and of the angle, with a penalty on speed (ours), or equation 4 (paper)."""
    k1: tuple[Weight, Weight] = (-1.0, -10.0)
    """Equation 4's weight of the squared distance, at the start and at the end of training (ours)."""
    k2: tuple[Weight, Weight] = (-1.0, -0.1)
    """And of the squared Euler angles (ours)."""
    error_input: bool = True
    """The networks also get the tool's error, worked out from the state (ours)."""
    dynamics: Literal["ideal", "physics"] = "ideal"
    """Train on joints that follow their accelerations exactly (ours), or on the engine (paper)."""
    agent: DdpgConfig = DdpgConfig()


@dataclass(frozen=True)
class PlaceConfig(ArmConfig):
    """`place train`"""

    demonstrations: Annotated[int, msgspec.Meta(ge=10, le=1_000_000)] = 7000
    """(paper)"""
    turn_deg: Turn = 10.0
    """How far the cubes may be turned from square. The LSTM is not told their yaw (ours)."""
    updates: Steps = 8000
    """Gradient steps of the LSTM (ours)."""


@dataclass(frozen=True)
class EvalConfig:
    """How an arm's policy is scored."""

    episodes: Episodes = 500
    seed: Seed = 0
    """Picks the episodes."""
    physics: str | None = None
    """The default is the engine that the policy was trained with."""
    locator: str | None = None
    """A simulated `locate` run. The policy gets the positions that it finds in photoreal images, arm in view."""
    turn_deg: Turn | None = None
    """For pick and place. The default is as in training."""
