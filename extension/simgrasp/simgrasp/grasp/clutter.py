"""Stands other objects in the camera's view, near to the hand's way and clear of it and of each other."""

from typing import NamedTuple

import numpy as np

from simgrasp.grasp.layouts import Layout
from simgrasp.grasp.setup import Setup
from simgrasp.randomize.draws import Draws
from simgrasp.scene.camera import Camera
from simgrasp.scene.pose import UP, make_pose, transform, yaw_of

FEWEST, MOST, PLACES = 2, 4, 90
"""Other objects, and the places that are tried for them."""
CLEARANCE, SPREAD, LEAST_GAP = 0.015, 0.09, 0.005
"""They stand from `CLEARANCE` to `SPREAD` further [m] beyond the hand's reach around the asked object."""
WRIST = 0.3
"""How far [m] behind the tool the hand's way begins."""


class _Standing(NamedTuple):
    """One object an episode, at one place or at each of many."""

    body: np.ndarray
    yaw: np.ndarray
    """Both are (N, 1)."""
    places: np.ndarray
    """(N, places, 2)"""

    def gap(self, setup: Setup, points: np.ndarray) -> np.ndarray:
        """Returns how far its outline is from points, along the line from its centre."""
        x, y = np.moveaxis(points - self.places, -1, 0)
        return np.hypot(x, y) - setup.reach(self.body, np.arctan2(y, x) - self.yaw)


def add_clutter(setup: Setup, layout: Layout, rows: np.ndarray, draws: Draws, ways: Draws, fars: Draws) -> None:
    """Adds them to some rows of a layout. Each takes the first of the places at which it fits."""
    asked, movable = layout.asked[rows, None], len(setup.scene.objects) - bool(setup.riser)
    wanted = FEWEST + draws.index(MOST - FEWEST + 1)
    order = np.argsort(draws.uniform(0, 1, movable) + (np.arange(movable) == asked), 1)[:, :MOST]
    yaws, angles = draws.around(0, np.pi, MOST), ways.around(0, np.pi, PLACES)
    is_raised = layout.present[rows, -1:] & bool(setup.riser)  # A level camera sees the table only further off.
    away = setup.hand_radius + CLEARANCE + SPREAD * (1 + 2 * is_raised) * fars.uniform(0, 1, PLACES) ** 1.5
    toward = np.stack([np.cos(angles), np.sin(angles)], -1)

    world_from_object = layout.world_from_objects[rows, asked[:, 0]]
    tool, grasp = (world_from_object @ it[rows] for it in (layout.object_from_tool, layout.object_from_grasp))
    camera_from_world = np.linalg.inv(tool @ setup.gripper.tool_from_camera)[:, None]
    way = np.linspace(transform(tool, -WRIST * UP), grasp[:, :3, 3], 8)[..., None, :2]
    taken = [_Standing(asked, yaw_of(world_from_object)[:, None], np.zeros((len(rows), 1, 2)))]
    for body, yaw in zip(order.T[..., None], yaws.T[..., None], strict=True):
        near = setup.reach(body, angles + np.pi - yaw)
        new = _Standing(body, yaw, (away + near)[..., None] * toward)
        fits = (new.gap(setup, way) > setup.hand_radius + LEAST_GAP).all(0)
        for old in taken:
            apart = np.linalg.norm(new.places - old.places, axis=-1)
            fits &= new.gap(setup, old.places) + old.gap(setup, new.places) - apart > LEAST_GAP
        middles = np.dstack([(away + near / 2)[..., None] * toward, setup.heights[body] / 2 + 0 * near])
        fits &= _is_in_view(setup.camera, transform(camera_from_world, middles))
        placed = fits.any(1) & (layout.present[rows, :movable].sum(1) <= wanted)
        place, where = new.places[np.arange(len(rows)), fits.argmax(1)], (rows[placed], body[placed, 0])
        layout.present[where] = True
        layout.world_from_objects[where] = make_pose(np.insert(place, 2, 0, axis=1), yaw * UP)[placed]
        taken.append(_Standing(body, yaw, np.where(placed[:, None], place, 10.0)[:, None]))


def _is_in_view(camera: Camera, points: np.ndarray) -> np.ndarray:
    u, v, z = np.moveaxis(points @ camera.matrix.T, -1, 0)
    return (u > 0) & (u < camera.width * z) & (v > 0) & (v < camera.height * z)
