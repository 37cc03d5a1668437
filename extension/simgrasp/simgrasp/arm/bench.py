"""Simulated copies of a cell, with objects on its board."""

from collections.abc import Sequence

import numpy as np

from simgrasp.arm.cell import MARGIN, Cell, load_cell
from simgrasp.arm.config import ArmConfig
from simgrasp.errors import InputError
from simgrasp.locate.studio import standing
from simgrasp.physics.protocol import State
from simgrasp.randomize.draws import Draws
from simgrasp.scene.model import Body
from simgrasp.simulate.simulator import Simulator

FILM_PERIOD, FILMED = 0.1, 4
"""Seconds between a film's states, and the environments that it shows."""
TABLE_REACH, BATCH = 0.95, 100


class Bench:
    """Joint values are those of the cell's chain. A place is an x, y and yaw, or NaN for an object that is away."""

    def __init__(self, cell: Cell, objects: Sequence[str | Body], num_envs: int, **options: str | int) -> None:
        """`options` are those of `Simulator`."""
        if np.abs(cell.board).max() > TABLE_REACH:
            raise InputError(f"The simulated table ends {TABLE_REACH} m from the origin, and --board lies beyond it.")
        self.cell, self.num_envs = cell, num_envs
        self.sim = Simulator(objects, arm=cell.robot, num_envs=num_envs, **options)  # type: ignore[arg-type]
        self.film: list[np.ndarray] | None = None
        self.reset(cell.ready, np.full((num_envs, len(objects), 3), np.nan))

    @property
    def joints(self) -> np.ndarray:
        """(N, joints)"""
        return self.sim.state.joints[:, self.cell.chain.columns]

    @property
    def speeds(self) -> np.ndarray:
        """(N, joints)"""
        return np.asarray(self.sim.state.joint_speeds)[:, self.cell.chain.columns]

    @property
    def gaps(self) -> np.ndarray:
        """(N,) between the pads [m]."""
        jaws = self.cell.hand.jaws
        stages, now = jaws.joints - jaws.joints[0], self.sim.state.joints[:, -jaws.joints.shape[1] :] - jaws.joints[0]
        return np.interp(now @ stages[-1], stages @ stages[-1], jaws.gaps).clip(0)

    def reset(
        self, joints: np.ndarray, places: np.ndarray, film: bool = False, raised: np.ndarray | float = 0.0
    ) -> None:
        """Puts the arm at rest with its hand open, and objects at places (N, objects, 3), each `raised` so high."""
        everything = np.tile(self.cell.robot.home, (self.num_envs, 1))
        everything[:, self.cell.chain.columns], self.sim.present[:] = joints, np.isfinite(places[..., 0])
        poses = standing(places)
        poses[..., 2, 3] += raised
        state = State(np.tile(self.cell.world_from_base, (self.num_envs, 1, 1)), everything, poses)
        self.sim.control.hold(state)
        self.sim.set_state(state)
        self.forces = np.zeros((self.num_envs, 2, 3))
        self.film = [self.sim.body_poses()[:FILMED]] if film else None

    def run(self, seconds: float) -> None:
        """Lets time pass. `forces` are then those on the fingers."""
        parts = 1 if self.film is None else round(seconds / FILM_PERIOD)
        for _ in range(parts):
            self.forces = self.sim.step(seconds / parts)
            if self.film is not None:
                self.film.append(self.sim.body_poses()[:FILMED])

    def close(self) -> None:
        """Frees the physics engine."""
        self.sim.close()


def load_bench(config: ArmConfig, objects: Sequence[str], episodes: int) -> Bench:
    """Returns a bench for playing some episodes in batches."""
    return Bench(load_cell(config), objects, min(episodes, BATCH), physics=config.physics)


def draw_places(draws: Draws, board: np.ndarray, count: int) -> np.ndarray:
    """Returns (N, count, 3), anywhere on the board and turned any way."""
    low, high = np.append(board[0] + MARGIN, -np.pi), np.append(board[1] - MARGIN, np.pi)
    return low + (high - low) * draws.uniform(0, 1, count, 3)
