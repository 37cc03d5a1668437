"""Where the objects stand as an episode begins, which of them is asked for, and where the hand starts."""

from dataclasses import dataclass

import numpy as np

from simgrasp.grasp.outcome import MOVES
from simgrasp.grasp.setup import Setup
from simgrasp.grasp.target import START_HEIGHT, START_SPREAD, START_TURN, GraspTarget, wrap
from simgrasp.physics.protocol import parked
from simgrasp.randomize.draws import Draws
from simgrasp.scene.pose import DOWNWARDS, UP, Pose, make_pose

HOVER = 0.008
"""How far [m] above an object the expert lines up."""


@dataclass
class Layout:
    """One row an episode."""

    asked: np.ndarray
    """The index of the object to take."""
    label: np.ndarray
    """What a policy is told: that index plus one, or 0 for whatever is ahead."""
    present: np.ndarray
    """(N, objects)"""
    world_from_objects: Pose
    object_from_grasp: Pose
    object_from_tool: Pose
    depth: np.ndarray
    """How far past the object's near end the fingertips belong."""
    ceiling: np.ndarray
    """The same for whatever the fingers must clear before they line up."""
    is_round: np.ndarray
    moves: np.ndarray
    """How many the episode gets."""

    def wrap(self, turn: np.ndarray) -> np.ndarray:
        """Returns the smallest turns [rad] that give the same grasps."""
        return np.where(self.is_round, 0.0, wrap(turn))


def draw_start(draws: Draws, targets: list[GraspTarget]) -> tuple[Pose, Pose, Pose]:
    """Returns `world_from_object`, at the origin, `object_from_grasp` and `object_from_tool`, as in the paper."""
    world_from_object, around = make_pose(rotation_vector=draws.around(0, np.pi, 1) * UP), draws.uniform()
    is_top, is_round, spins, depth = columns(targets, "is_top", "is_round", "spins", "depth")
    anywhere = 2 * np.pi * around - np.pi
    turn = is_top * np.where(is_round, anywhere, np.pi * (around >= 0.5)) + draws.around(0, START_TURN)
    height = depth + draws.uniform(*START_HEIGHT)
    grasp_from_start = make_pose(np.column_stack([draws.around(0, START_SPREAD, 2), height]), turn[:, None] * UP)
    grasps = make_pose(rotation_vector=(spins * anywhere)[:, None] * UP) @ [it.object_from_grasp for it in targets]
    return world_from_object, grasps, grasps @ grasp_from_start @ DOWNWARDS


def lay_out_one(setup: Setup, cases: Draws, starts: Draws, unnamed: float) -> tuple[Layout, np.ndarray]:
    """Returns episodes with one object each, of which a share is `unnamed`, and a number from 0 to 1 for each."""
    count, bodies, rows = len(setup.targets), len(setup.scene.objects), np.arange(len(cases))
    asked, kind, is_named = cases.index(count), cases.uniform(), cases.uniform() >= unnamed
    targets = [setup.targets[i][int(at * len(setup.targets[i]))] for i, at in zip(asked, cases.uniform(), strict=True)]
    world_from_object, grasps, tools = draw_start(starts, targets)
    depth, is_round, is_top = columns(targets, "depth", "is_round", "is_top")
    poses, present = np.tile(parked(bodies), (len(rows), 1, 1, 1)), np.zeros((len(rows), bodies), bool)
    if setup.riser:
        world_from_object[~is_top, 2, 3] = setup.riser
        approach = (world_from_object @ grasps)[~is_top, :3, 2]
        poses[~is_top, -1] = make_pose(rotation_vector=np.arctan2(approach[:, 1], approach[:, 0])[:, None] * UP)
        present[~is_top, -1] = True
    poses[rows, asked], present[rows, asked] = world_from_object, True
    label, moves = (asked + 1) * (is_named & (count > 1)), np.full(len(rows), MOVES)
    return Layout(asked, label, present, poses, grasps, tools, depth, depth.copy(), is_round, moves), kind


def columns(targets: list[GraspTarget], *names: str) -> list[np.ndarray]:
    """Returns an array for each of some fields."""
    return [np.array([getattr(target, name) for target in targets]) for name in names]
