"""Reaching: six accelerations bring the tool to rest at a target over the board, pointing down."""

from collections.abc import Callable

import numpy as np
from scipy.spatial.transform import Rotation

from simgrasp.arm.bench import Bench, draw_places
from simgrasp.arm.cell import Cell
from simgrasp.arm.config import ReachConfig
from simgrasp.errors import InputError
from simgrasp.randomize.draws import Streams
from simgrasp.scene.model import Body
from simgrasp.scene.pose import UP, Pose, angle_between, make_pose

PERIOD, STEPS = 0.1, 40
MOST_ACCELERATION, MOST_SPEED = 3.0, 1.0
"""Of each joint [rad/s^2, rad/s]. An action of 1 is the first."""
NEAR, ALIGNED, AT_REST = 0.010, np.radians(10), 0.02
"""A success ends within this distance [m] and angle, with every joint slower than the last [rad/s]."""
START_HEIGHTS, START_TILT, START_TURN = (0.12, 0.3), np.radians(20), np.radians(45)
HOVER = 0.04
"""A target lies this far above an object's top."""


def draw_episodes(cell: Cell, heights: tuple[float, float], streams: Streams) -> tuple[np.ndarray, np.ndarray]:
    """Returns the joints to start from (N, joints), and the targets' x, y, yaw and height (N, 4)."""
    draws = streams("reach")
    start, goal = draw_places(draws, cell.board, 2).swapaxes(0, 1)
    turn = np.column_stack([draws.vector(START_TILT, 2), draws.around(0, START_TURN)])
    poses = cell.above(np.column_stack([start[:, :2], draws.uniform(*START_HEIGHTS)]))
    return cell.solve(poses @ make_pose(rotation_vector=turn)), np.column_stack([goal, draws.uniform(*heights)])


def reach_errors(cell: Cell, joints: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the tool's distance [m] and angle [rad] from targets (N, 3)."""
    return _errors(cell, cell.chain.tool(joints), targets)


def _errors(cell: Cell, tool: Pose, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.linalg.norm(tool[:, :3, 3] - targets, axis=1), angle_between(tool, cell.above(UP))


def hover_height(config: ReachConfig, body: Body) -> float:
    """Returns the height of the target above an object."""
    if (height := max(body.bounds()[1, 2] + HOVER, config.heights[0])) > config.heights[1]:
        raise InputError(f"The target above {body.name} is {height:.3f} m high. Train with --heights that reach it.")
    return height


def judge_reach(cell: Cell, joints: np.ndarray, speeds: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Returns why each episode failed, or ''."""
    distance, angle = reach_errors(cell, joints, targets)
    failures = {"far": ~(distance <= NEAR), "turned": angle > ALIGNED, "moving": np.abs(speeds).max(1) > AT_REST}
    return np.select(list(failures.values()), list(failures), "")


class ReachTask:
    """Episodes that run in step. Without a bench, the joints follow their accelerations exactly."""

    def __init__(self, cell: Cell, config: ReachConfig, bench: Bench | None) -> None:
        self.cell, self.config, self.bench = cell, config, bench
        self.progress = 1.0
        """Of the training, from 0 to 1, which anneals equation 4."""

    def reset(self, joints: np.ndarray, targets: np.ndarray) -> None:
        """Starts from rest. The bench must have been reset to the same joints."""
        self.joints, self.targets, self.steps = joints, targets, 0
        self.speeds = self._commanded = np.zeros_like(joints)

    def observe(self) -> np.ndarray:
        """Returns the paper's state: the joints' angles, their speeds, and the target."""
        return np.concatenate([self.joints, self.speeds, self.targets], 1, dtype=np.float32)

    def step(self, actions: np.ndarray) -> np.ndarray:
        """Accelerates for one period by actions from -1 to 1, and returns the rewards."""
        if np.shape(actions) != self.joints.shape or not np.isfinite(actions).all():
            raise ValueError(f"Actions must be finite and of shape {self.joints.shape}, not {actions!r}.")
        before, actions = self._commanded, np.clip(actions, -1, 1)
        self._commanded = np.clip(before + MOST_ACCELERATION * PERIOD * actions, -MOST_SPEED, MOST_SPEED)
        if self.bench is None:
            self.joints, self.speeds = self.joints + PERIOD * (before + self._commanded) / 2, self._commanded
        else:
            self.bench.sim.control.acceleration((self._commanded - before) / PERIOD, self.cell.chain.names)
            self.bench.run(PERIOD)
            self.joints, self.speeds = self.bench.joints, self.bench.speeds
        self.steps += 1
        return self._paper_reward() if self.config.reward == "paper" else self._sharp_reward(actions)

    def play(self, act: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]) -> None:
        """Lets a policy, from joints, speeds and targets to accelerations, drive the episodes to their end."""
        while self.steps < STEPS:
            self.step(act(self.joints, self.speeds, self.targets) / MOST_ACCELERATION)

    def _paper_reward(self) -> np.ndarray:
        tool, wanted = self.cell.chain.tool(self.joints), self.cell.above(self.targets)
        now, goal = (Rotation.from_matrix(pose[:, :3, :3]).as_euler("xyz") for pose in (tool, wanted))
        k1, k2 = (np.interp(self.progress, (0, 1), ends) for ends in (self.config.k1, self.config.k2))
        angles = (now - goal + np.pi) % (2 * np.pi) - np.pi
        return k1 * ((tool[:, :3, 3] - self.targets) ** 2).sum(1) + k2 * (angles**2).sum(1)

    def _sharp_reward(self, actions: np.ndarray) -> np.ndarray:
        """A logarithm pays as much for halving a small error as a large one."""
        tool = self.cell.chain.tool(self.joints)
        distance, angle = _errors(self.cell, tool, self.targets)
        speed, dip = np.linalg.norm(self.speeds, axis=1), self.targets[:, 2] - tool[:, 2, 3]
        costs = np.log1p(distance / NEAR) + 0.6 * np.log1p(angle / 0.1) + 0.3 * speed + 0.3 * (actions**2).sum(1)
        return -0.1 * (costs + np.clip(dip / 0.03, 0, 2))
