"""Pick and place: the green cube goes onto the red one, in the eight states of a state machine."""

from collections.abc import Callable

import numpy as np

from simgrasp.arm.bench import Bench, draw_places
from simgrasp.arm.cell import Cell
from simgrasp.arm.config import PlaceConfig
from simgrasp.errors import InputError
from simgrasp.randomize.draws import Streams, streams
from simgrasp.scene.pose import Pose, transform

CUBES, SIDES = ("green-cube", "red-cube"), (0.04, 0.05)
STATES = (
    # The cube that the tool is over, its height [m], whether the hand is closed, and the seconds that it takes.
    (0, 0.10, False, 0.7),
    (0, 0.02, False, 0.4),
    (0, 0.02, True, 0.4),
    (0, 0.12, True, 0.4),
    (1, 0.12, True, 0.9),
    (1, 0.072, True, 0.4),
    (1, 0.072, False, 0.3),
    (1, 0.14, False, 0.4),
)
SETTLE, APART, TRIES = 0.1, 0.11, 24
"""Seconds of each state in which the arm keeps still. The least distance [m] at which the open hand clears red."""
START_SPREAD, MOST_PUSH = 0.03, 0.01
Chooser = Callable[[int, np.ndarray], np.ndarray]
"""Takes a state's number and the robots' poses (N, joints + 1) to the poses that they should take next."""


def draw_layouts(cell: Cell, turn_deg: float, episodes: Streams) -> tuple[np.ndarray, np.ndarray]:
    """Returns the joints to start from, and the places (N, 2, 3) of green and red."""
    draws = episodes("place")
    green, reds = np.split(draw_places(draws, cell.board, 1 + TRIES), [1], 1)
    is_apart = np.linalg.norm((reds - green)[..., :2], axis=-1) >= APART
    if not is_apart.any(1).all():
        raise InputError(f"The cubes stand {APART} m or more apart, for which --board is too small.")
    red = reds[np.arange(len(reds)), is_apart.argmax(1), None]
    places = np.concatenate([green, red], 1) * (1, 1, turn_deg / 180)
    return cell.ready + draws.around(0, START_SPREAD, len(cell.ready)), places


def state_machine(cell: Cell, cubes: np.ndarray) -> np.ndarray:
    """Returns the pose (N, states, joints + 1) of each state, for cubes at (N, 2, 2)."""
    which, heights, closed, _ = np.array(STATES).T
    positions = np.insert(cubes[:, which.astype(int)], 2, heights, axis=2)
    return np.insert(cell.solve(cell.above(positions)), len(cell.ready), closed, axis=2)


def robot_pose(joints: np.ndarray, gaps: np.ndarray, widest: float) -> np.ndarray:
    """Returns the LSTM's pose of robots: their joints, then their grippers from 0 for open to 1 for closed."""
    return np.column_stack([joints, np.clip(1 - gaps / widest, 0, 1)])


def play_place(bench: Bench, choose: Chooser) -> np.ndarray:
    """Goes through the states. Returns the poses (N, states, joints + 1) from which each was chosen."""
    seen = []
    for number, (*_, seconds) in enumerate(STATES):
        seen.append(robot_pose(bench.joints, bench.gaps, bench.cell.hand.gap[1]))
        wanted = choose(number, seen[-1])
        bench.sim.control.position(wanted[:, :-1], bench.cell.chain.names, seconds=seconds - SETTLE)
        bench.sim.grip(wanted[:, -1] > 0.5, seconds - SETTLE)
        bench.run(seconds)
    return np.stack(seen, 1)


def judge_place(places: np.ndarray, poses: Pose, forces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns why each episode failed, or '', and green's distance [m] from red's axis.

    Args:
        places: (N, 2, 3): where green and red first stood.
        poses: (N, 2, 4, 4): where they are now.
        forces: (N, fingers, 3) on the hand now.
    """
    green, red = transform(poses, np.outer(SIDES, (0, 0, 0.5))).swapaxes(0, 1)
    moved = np.linalg.norm(np.stack([green, red], 1)[..., :2] - places[..., :2], axis=-1)
    offset, is_up = np.linalg.norm((green - red)[:, :2], axis=1), np.abs(green[:, 2] - SIDES[1] - SIDES[0] / 2) < 0.002
    failures = {
        "missed": moved[:, 0] < APART / 2,
        "held": np.linalg.norm(forces, axis=-1).max(1) > 0.1,
        "dropped": ~(is_up & (offset < SIDES[1] / 2)),
        "pushed": moved[:, 1] > MOST_PUSH,
    }
    return np.select(list(failures.values()), list(failures), ""), offset


def demonstrate(config: PlaceConfig, first: int, bench: Bench) -> dict[str, np.ndarray]:
    """Runs the state machine on the layouts from `first` on."""
    episodes = streams(config.seed, "data", range(first, first + bench.num_envs))
    joints, places = draw_layouts(bench.cell, config.turn_deg, episodes)
    bench.reset(joints, places)
    wanted = state_machine(bench.cell, places[..., :2])
    seen = play_place(bench, lambda number, _: wanted[:, number])
    stacked = judge_place(places, bench.sim.state.world_from_objects, bench.forces)[0] == ""
    return {"seen": seen, "cubes": places[..., :2].reshape(-1, 4), "wanted": wanted, "stacked": stacked}
