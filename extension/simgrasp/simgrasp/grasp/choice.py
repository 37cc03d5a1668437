"""The layouts of the `choice` suite."""

import numpy as np

from simgrasp.grasp.config import Suite
from simgrasp.grasp.layouts import HOVER, Layout, columns
from simgrasp.grasp.outcome import ACTION_SCALE, MOVES
from simgrasp.grasp.setup import ANGLES, Setup
from simgrasp.grasp.target import START_HEIGHT, START_TURN, wrap
from simgrasp.physics.protocol import parked
from simgrasp.randomize.draws import Draws
from simgrasp.scene.pose import DOWNWARDS, UP, make_pose, transform, yaw_of

GAP, TURN = (0.04, 0.06), np.radians(25)
"""Between two objects' outlines [m], and between their line and the way the fingers close."""
LINED_UP = 0.4


def most_moves(setup: Setup, suite: Suite) -> int:
    """Returns the most moves that an episode of a suite gets."""
    if suite != "choice":
        return MOVES
    tops = [targets[0] for targets in setup.targets]
    way = max(it.top for it in tops) - min(it.top - it.depth for it in tops)
    return int(_moves(setup.reaches[: len(tops)].max() * 2 + GAP[1], way))


def _moves(across: np.ndarray, down: np.ndarray) -> np.ndarray:
    """Returns how many the expert needs to line up, and then to go down."""
    return np.maximum(np.ceil(across / ACTION_SCALE[0]) + np.ceil((down + HOVER) / ACTION_SCALE[2]), MOVES)


def lay_out_choice(
    setup: Setup, layout: Layout, rows: np.ndarray, draws: Draws, second: np.ndarray, is_training: bool
) -> None:
    """Two objects side by side across the image, and the hand midway, above the taller."""
    tops, each = [targets[0] for targets in setup.targets], np.arange(len(rows))
    pair = draws.index(len(tops))[:, None].repeat(2, 1)
    pair[:, 1] = (pair[:, 0] + 1 + draws.index(len(tops) - 1)) % len(tops)
    grasps, heights, depths, rounds = (
        it[pair] for it in columns(tops, "object_from_grasp", "top", "depth", "is_round")
    )
    hand, turns = draws.around(0, np.pi, 1), draws.around(0, START_TURN, 2) + np.pi * (draws.uniform(0, 1, 2) < 0.5)
    yaws = hand + np.where(rounds, draws.around(0, np.pi, 2), turns) - yaw_of(grasps)
    line = hand + np.pi / 2 + draws.around(0, TURN, 1)
    # Two convex outlines are as far apart as the widest strip that fits between them.
    across = line + ANGLES[np.cos(ANGLES) > 0.2]
    first, last = (
        setup.reach(pair[:, :1], across - yaws[:, :1]),
        setup.reach(pair[:, 1:], across + np.pi - yaws[:, 1:]),
    )
    apart = ((draws.uniform(*GAP, 1) + first + last) / np.cos(across - line)).min(1, keepdims=True)
    places = (apart * [-0.5, 0.5])[..., None] * np.stack([np.cos(line), np.sin(line), 0 * line], -1)
    poses = make_pose(places, yaws[..., None] * UP)
    height = heights.max(1) + setup.gripper.pad[1] + draws.uniform(*START_HEIGHT)
    world_from_tool = make_pose(height[:, None] * UP, hand * UP) @ DOWNWARDS
    world_from_grasp = (poses @ grasps)[each, second]
    ceiling = heights.max(1) - (heights - depths)[each, second]
    if is_training:  # Five moves may not get there, so some episodes start lined up and on their way down.
        lined = draws.uniform() < LINED_UP
        above = draws.uniform() * (ceiling - depths[each, second]) + depths[each, second] + START_HEIGHT[0]
        offset = np.column_stack([draws.around(0, 0.003, 2), above])
        turn = (hand[:, 0] - yaw_of(world_from_grasp))[:, None]
        turn = turn - np.where(rounds[each, second, None], 0, wrap(turn)) + draws.around(0, 0.1, 1)
        world_from_tool[lined] = (world_from_grasp @ make_pose(offset, turn * UP) @ DOWNWARDS)[lined]
    else:
        offset = transform(np.linalg.inv(world_from_tool), world_from_grasp[:, :3, 3])
        layout.moves[rows] = _moves(np.abs(offset[:, :2]).max(1), ceiling)
    layout.present[rows], layout.world_from_objects[rows] = False, parked(len(setup.scene.objects))
    layout.present[rows[:, None], pair], layout.world_from_objects[rows[:, None], pair] = True, poses
    layout.asked[rows], layout.label[rows] = pair[each, second], pair[each, second] + 1
    layout.object_from_grasp[rows] = grasps[each, second]
    layout.object_from_tool[rows] = np.linalg.inv(poses[each, second]) @ world_from_tool
    layout.depth[rows], layout.ceiling[rows], layout.is_round[rows] = (
        depths[each, second],
        ceiling,
        rounds[each, second],
    )
