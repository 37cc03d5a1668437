"""How an episode is judged and rewarded."""

import numpy as np

from simgrasp.grasp.config import RewardConfig
from simgrasp.scene.pose import Pose, angle_between, transform

MOVES = 5
ACTION_SCALE = np.array([0.05, 0.05, 0.05, np.pi / 4])
"""What an action of 1 means: metres along the tool's x, y and z, and radians about its z."""
LIFT = 0.10
LEAST_RISE = 0.08
MOST_SHIFT, MOST_TURN = 0.010, np.radians(10)
LEVER = 0.04
"""From the tool's axis to a fingertip [m]. It turns an angle into a distance."""
TOUCH, COLLISION = 0.5, 5.0
"""Forces on a finger [N]."""

CAUSES = {
    "toppled": "The hand knocked the object over before closing.",
    "collided": "A finger hit the object or the table, and the grasp came to nothing.",
    "missed": "The fingers closed without both touching the object.",
    "dropped": "The fingers gripped the object, and it slid out.",
    "shifted": "Lifted, but more than 10 mm to the side of where it stood.",
    "turned": "Lifted, but turned or tilted by more than 10 degrees.",
    "disturbed": "Lifted as it stood, but another object was moved by more than 10 mm.",
}

STEP = np.dtype([("offset", "f4", 4), ("displacement", "f4"), ("tip_force", "f4")])
"""What a move left: the move [m, rad] that would still reach the grasp, how far it pushed the objects [m],
and its peak force on a finger [N]."""
RESULT = np.dtype([("lifted", "?"), ("success", "?"), ("cause", "i1")])
"""`cause` is a place in `CAUSES`, or -1 for a success."""


def fingertip_distance(offset: np.ndarray) -> np.ndarray:
    """Returns how far [m] the fingertips are from their places in the grasp, as a root mean square."""
    return np.linalg.norm(offset * (1, 1, 1, LEVER), axis=-1)


def move_reward(steps: np.ndarray, weights: RewardConfig) -> np.ndarray:
    """Returns the three penalties of each `STEP`."""
    return -(
        weights.distance * fingertip_distance(steps["offset"])
        + weights.displacement * np.minimum(steps["displacement"], 0.03)
        + weights.tip_force * np.minimum(steps["tip_force"], 20)
    )


def grasp_reward(results: np.ndarray, weights: RewardConfig) -> np.ndarray:
    """Returns what each `RESULT` adds to the last move's reward."""
    return weights.lift * results["lifted"] + weights.success * results["success"]


def judge(
    poses: tuple[Pose, Pose, Pose],
    center: np.ndarray,
    approach_force: np.ndarray,
    grip: np.ndarray,
    hold: np.ndarray,
    others: np.ndarray | float = 0.0,
) -> np.ndarray:
    """Returns a `RESULT` for each episode.

    Args:
        poses: The object at the start, before the fingers close, and after the hold.
        center: Its centre of mass, in its own frame.
        approach_force: (N,) the peak force on a finger during the moves.
        grip: (N, fingers) the force on each finger once closed.
        hold: (N, fingers) the same after the hold.
        others: (N,) the farthest that another object has moved [m].
    """
    start, before, end = poses
    travel = transform(end, center) - transform(start, center)
    lifted = (travel[:, 2] >= LEAST_RISE) & (hold > TOUCH).all(1)
    failures = {
        "toppled": ~lifted & (before[:, 2, 2] < np.cos(np.radians(30))),
        "collided": ~lifted & (approach_force > COLLISION),
        "missed": ~lifted & ~(grip > TOUCH).all(1),
        "dropped": ~lifted,
        "shifted": ~(np.linalg.norm(travel[:, :2], axis=1) <= MOST_SHIFT),
        "turned": ~(angle_between(start, end) <= MOST_TURN),
        "disturbed": lifted & ~np.less_equal(others, MOST_SHIFT),
    }
    results = np.zeros(len(lifted), RESULT)
    results["cause"] = np.select([failures[cause] for cause in CAUSES], range(len(CAUSES)), -1)
    results["lifted"], results["success"] = lifted, results["cause"] < 0
    return results
