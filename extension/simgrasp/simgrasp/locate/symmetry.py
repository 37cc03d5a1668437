"""How alike two shapes are, and so in how many yaws an object looks the same."""

import numpy as np
from scipy.spatial.transform import Rotation

from simgrasp.locate.studio import Meshes, vertices_of


def mismatch(first: np.ndarray, second: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """Returns how far the hulls of two sets of vertices part, in widths of the first, with the second at each yaw."""
    around, up = np.meshgrid(np.radians(np.arange(0, 360, 5)), np.radians([0, 35, 70]))
    directions = np.stack([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)], -1).reshape(-1, 3)
    first, second = (points[:: len(points) // 3000 + 1] for points in (first, second))
    turned = (Rotation.from_rotvec((0, 0, turn)).apply(second) for turn in turns)
    gaps = [np.abs((first @ directions.T).max(0) - (points @ directions.T).max(0)).max() for points in turned]
    return np.array(gaps) / np.ptp(first, axis=0).max()


def symmetry_of(meshes: Meshes) -> int:
    """Returns in how many yaws an object has the same shape, or 0 if it is round."""
    vertices, orders = vertices_of(meshes), (7, 6, 5, 4, 3, 2)
    same = mismatch(vertices, vertices, 2 * np.pi / np.array(orders)) < 0.04
    return 0 if same[0] else next((order for order, holds in zip(orders, same, strict=True) if holds), 1)
