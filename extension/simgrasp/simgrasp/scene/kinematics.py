"""Where an arm's tool is for given joints, and joints that bring it somewhere."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from simgrasp.scene.pose import Pose
from simgrasp.scene.robots import Robot

ROUNDS, DAMPING, LONGEST_STEP, TOLERANCE = 100, 0.01, 0.3, 1e-5


def chained(terms: Any, joints: Any, library: Any = np) -> list[Any]:
    """Returns the pose of each link of `Chain.terms`, in NumPy or in torch."""
    factors = library.stack([library.ones_like(joints), library.sin(joints), library.cos(joints), joints], -1)
    steps = (factors[..., None, :] @ terms).reshape(*joints.shape, 4, 4)
    poses = [steps[..., 0, :, :]]
    for index in range(1, len(terms)):
        poses.append(poses[-1] @ steps[..., index, :, :])
    return poses


@dataclass(frozen=True, eq=False)
class Chain:
    """The joints from a robot's base to its tool. Joint values are (..., joints), in the order of `names`."""

    names: tuple[str, ...]
    columns: list[int]
    """Their places among all of the robot's joints."""
    terms: np.ndarray
    """(joints, 4, 16): a link's pose in its parent is the sum of these, times 1, sin q, cos q and q."""
    twists: np.ndarray
    """(joints, 2, 3): each joint's axis of sliding and of turning, one of which is zero."""
    link_from_tool: Pose
    limits: np.ndarray
    """(2, joints)"""

    @classmethod
    def of(cls, robot: Robot, world_from_base: Pose) -> "Chain":
        """Returns the chain whose poses are in the world."""
        columns, link = list[int](), robot.tool_link
        while link:
            columns.insert(0, link - 1)
            link = robot.articulation.joints[link - 1].parent
        joints = [robot.articulation.joints[column] for column in columns]
        twists = np.array([np.outer((it.kind == "prismatic", it.kind == "revolute"), it.axis) for it in joints])
        turn, slide = np.zeros((2, len(joints), 4, 4))
        turn[:, :3, :3], slide[:, :3, 3] = np.cross(np.eye(3), twists[:, 1:]), twists[:, 0]
        origins = np.array([joint.parent_from_joint for joint in joints])
        origins[0] = world_from_base @ origins[0]
        terms = origins[:, None] @ np.stack([np.eye(4) + turn @ turn, turn, -turn @ turn, slide], 1)
        names, limits = tuple(joint.name for joint in joints), np.array([joint.limits for joint in joints]).T
        return cls(names, columns, terms.reshape(-1, 4, 16), twists, robot.link_from_tool, limits)

    def tool(self, joints: np.ndarray) -> Pose:
        """Returns `world_from_tool`."""
        return chained(self.terms, joints)[-1] @ self.link_from_tool

    def jacobian(self, joints: np.ndarray) -> tuple[Pose, np.ndarray]:
        """Returns `world_from_tool`, and (..., 6, joints): the tool's velocity and spin for each joint's speed."""
        links = np.stack(chained(self.terms, joints), -3)
        tool = links[..., -1, :, :] @ self.link_from_tool
        slides, turns = np.moveaxis(links[..., :3, :3] @ self.twists.swapaxes(1, 2), -1, 0)
        linear = slides + np.cross(turns, tool[..., None, :3, 3] - links[..., :3, 3])
        return tool, np.concatenate([linear, turns], -1).swapaxes(-1, -2)

    def solve(self, world_from_tool: Pose, start: np.ndarray) -> np.ndarray:
        """Returns the joints nearest to `start` that give the poses, by damped least squares, or NaN for none."""
        joints = np.broadcast_to(start, (*world_from_tool.shape[:-2], len(self.names))).copy()
        for _ in range(ROUNDS):
            tool, jacobian = self.jacobian(joints)
            error = pose_error(tool, world_from_tool)
            if (reached := np.abs(error).max(-1) < TOLERANCE).all():
                break
            for _ in range(2):  # A joint that presses on its limit leaves the work to the others.
                gram = jacobian @ jacobian.swapaxes(-1, -2) + DAMPING**2 * np.eye(6)
                step = (jacobian.swapaxes(-1, -2) @ np.linalg.solve(gram, error[..., None]))[..., 0]
                is_free = np.where(step < 0, joints > self.limits[0], joints < self.limits[1])
                jacobian = jacobian * is_free[..., None, :]
            step /= np.maximum(np.abs(step).max(-1, keepdims=True) / LONGEST_STEP, 1)
            joints = np.clip(joints + step * ~reached[..., None], *self.limits)
        return np.where(reached[..., None], joints, np.nan)


def pose_error(world_from_a: Pose, world_from_b: Pose) -> np.ndarray:
    """Returns (..., 6): the shift and the rotation vector from a to b, along the world's axes."""
    turn = world_from_b[..., :3, :3] @ world_from_a[..., :3, :3].swapaxes(-1, -2)
    vector = Rotation.from_matrix(turn.reshape(-1, 3, 3)).as_rotvec().reshape(turn.shape[:-1])
    return np.concatenate([(world_from_b - world_from_a)[..., :3, 3], vector], -1)
