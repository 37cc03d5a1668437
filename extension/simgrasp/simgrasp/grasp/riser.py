"""The block that an object stands on for a side grasp, where the hand would otherwise meet the table."""

from dataclasses import replace

import numpy as np

from simgrasp.grasp.target import START_SPREAD, GraspTarget
from simgrasp.scene.model import Body, Box
from simgrasp.scene.pose import make_pose, transform
from simgrasp.scene.shapes import outline, read_color, solid

MARGIN = 0.035
"""Below the lowest start [m], for a tilted approach."""
MASS = 20.0
"""[kg], all of it low down, as if it were clamped to the table."""
COLORS = ("f0f0ec", "202022", "8a8a8e", "b08a58", "5a3c22", "a83028", "2c7a3c", "28489c", "d8c040", "c8b89c")
HELD_OUT = "6f8496"
"""Training never sees this one."""


def riser_height(targets: list[GraspTarget], hand_radius: float) -> float:
    """Returns the height [m] that lets the hand make each of the side grasps, which is 0 if none needs one."""
    lowest = min((it.object_from_grasp[2, 3] for it in targets if not it.is_top), default=np.inf)
    return round(max(hand_radius + START_SPREAD + MARGIN - lowest, 0.0) + 0.0049, 2)


def make_risers(height: float, cases: list[tuple[Body, GraspTarget]]) -> tuple[Body, ...]:
    """Returns it in each colour, with the held-out one first. Its x is along the approach."""
    size = np.zeros(2)
    for body, target in cases:
        if not target.is_top:
            along = transform(np.linalg.inv(target.object_from_grasp), body.corners())
            middle = np.linalg.inv(target.object_from_grasp)[:3, 3]
            size = np.maximum(size, 2 * np.abs(along - middle).max(0)[[2, 1]])
    box = Box(make_pose((0, 0, height / 2)), np.append(size, height))
    riser = Body("riser", MASS, np.array([0, 0, height / 10]), MASS * 1e-3 * np.eye(3), (), (box,))
    colors = map(read_color, (HELD_OUT, *COLORS))
    return tuple(replace(riser, visuals=(solid(outline("box", size), height, color),)) for color in colors)


def riser_size(riser: Body, times: str) -> str:
    """Returns its length along the approach, its width and its height in millimetres."""
    return times.join(f"{1000 * side:.0f}" for side in np.ptp(riser.bounds(), axis=0))


def riser_name(riser: Body) -> str:
    """Returns a built-in solid like it, for a simulated robot's table."""
    return f"box-{riser_size(riser, 'x')}-{HELD_OUT}"
