"""Rests an object on the table: on z = 0, centred, with its narrow side along y."""

import numpy as np
import trimesh
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from simgrasp.scene.pose import Pose, make_pose, transform


def standing_pose(vertices: np.ndarray, center_of_mass: np.ndarray) -> Pose:
    """Returns the pose that rests an object on the stable face that is nearest to facing down."""
    planes = ConvexHull(vertices).equations
    normals, offsets = planes[:, :3], planes[:, 3]
    below = center_of_mass - (normals @ center_of_mass + offsets)[:, None] * normals
    # It can rest on a face if the point below its centre of mass lies in that face, and so on the hull.
    lowest_first = np.argsort(normals[:, 2])
    base = next(normals[face] for face in lowest_first if (normals @ below[face] + offsets).max() < 1e-9)
    pose = turning(base, (0, 0, -1))
    flat, _ = trimesh.bounds.oriented_bounds_2D(transform(pose, vertices)[:, :2])
    pose = make_pose(rotation_vector=(0, 0, np.arctan2(flat[1, 0], flat[0, 0]))) @ pose
    standing = transform(pose, vertices)
    low, high = standing.min(0), standing.max(0)
    return make_pose(-np.array([*(low + high)[:2] / 2, low[2]])) @ pose


def turning(old: np.ndarray, new: tuple[float, float, float]) -> Pose:
    """Returns the smallest turn that takes one direction to another."""
    return make_pose(rotation_vector=Rotation.align_vectors(new, old)[0].as_rotvec())


def box_axes(vertices: np.ndarray) -> np.ndarray:
    """Returns the axes (3, 3) of the smallest box around the points, shortest first, none pointing down."""
    box_from_points, sides = trimesh.bounds.oriented_bounds(vertices)
    axes = box_from_points[np.argsort(sides), :3]
    return axes * np.where(axes @ (1e-3, 2e-3, 1) < 0, -1, 1)[:, None]
