"""Films of episodes: the poses are kept during an evaluation, and drawn afterwards."""

from dataclasses import dataclass

import numpy as np

from simgrasp import backends
from simgrasp.grasp.outcome import CAUSES
from simgrasp.grasp.setup import Setup
from simgrasp.grasp.task import FILM_STRIDE, GraspTask
from simgrasp.physics.protocol import RATE
from simgrasp.scene.camera import Camera
from simgrasp.scene.pose import UP, Pose, look_at, transform

ZOOM = 4
"""The wrist camera's pixels are shown this many times as large."""
SHOWN = slice(None, -6, 2)
"""Every other state, less the end of the hold."""
FRAME_TIME = 2 * 2000 * FILM_STRIDE // RATE
"""[ms], for half speed."""


@dataclass(frozen=True)
class Film:
    """One episode as it was played."""

    episode: int
    cause: str | None
    """Why it failed, if it did."""
    look: np.ndarray
    world_from_bodies: Pose
    """(frames, bodies, 4, 4)"""
    world_from_camera: Pose
    """(frames, 4, 4)"""
    world_from_object: Pose
    """Of the asked one, at the start."""


def take_film(task: GraspTask, episodes: np.ndarray, results: np.ndarray) -> list[Film]:
    """Returns a film for each result, from a task that was reset with `film=True`."""
    views = [task.view(state) for state in task.film or ()]
    bodies, cameras = (np.stack(poses, 1) for poses in zip(*views, strict=True))
    causes = [None if result["success"] else list(CAUSES)[result["cause"]] for result in results]
    starts = task.asked((task.film or [task.state])[0])
    return [
        Film(int(episodes[i]), cause, task.looks[i], bodies[i], cameras[i], starts[i]) for i, cause in enumerate(causes)
    ]


class Projector:
    """Draws films from outside, above what the wrist camera saw."""

    def __init__(self, setup: Setup, surfaces: np.ndarray, samples_per_pixel: int) -> None:
        build, size = backends.load("renderer", "fast"), ZOOM * setup.camera.width
        camera = Camera(size, size, 1.6 * size, 1.6 * size, (size - 1) / 2, (size - 1) / 2)
        self._outside = build(setup.shown, camera, surfaces, samples_per_pixel=4)
        self._wrist = build(setup.coarse_scene(), setup.camera, surfaces, samples_per_pixel=samples_per_pixel)
        self._top = setup.heights[: len(setup.targets)].max() + setup.riser / 2

    def draw(self, film: Film, frames: slice = slice(None)) -> np.ndarray:
        """Returns (frames, H, W, 3) bytes."""
        bodies, span = film.world_from_bodies[frames], self._top + 0.24
        start, hand = film.world_from_object * [[1], [1], [0], [1]], film.world_from_camera[0, :3, 2]
        # A hand that comes from the side is seen from beside it.
        place = np.cross(hand, UP) * 1.45 + 0.5 * hand if hand[2] > -0.5 else transform(start, np.array([1.45, 0.6, 0]))
        eye = span * (place + UP)
        outside = np.tile(look_at(eye, (0, 0, 0.42 * span)), (len(bodies), 1, 1))
        looks = np.full(len(bodies), film.look)
        wrist = self._wrist.render(bodies, film.world_from_camera[frames], looks)
        return np.concatenate([self._outside.render(bodies, outside, looks), wrist.repeat(ZOOM, 1).repeat(ZOOM, 2)], 1)
