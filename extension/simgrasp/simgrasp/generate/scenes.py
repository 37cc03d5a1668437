"""Arranges scenes: picks objects, drops them, waits until they lie still, and aims the camera."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from simgrasp.generate.config import GenerateConfig
from simgrasp.scene.camera import Camera
from simgrasp.scene.model import Body
from simgrasp.scene.pose import Pose, angle_between, look_at, make_pose, transform
from simgrasp.simulate.simulator import Simulator

CAMERA, GAP = "camera", 0.003
ROUND, ROUNDS = 0.25, (2, 16, 24, 32)
"""Seconds between looks at a scene. After the first number of rounds it is braked in each, since nothing else
stops a can from rolling. After each of the others, what still moves is taken away."""
STILL = 0.0005, np.radians(0.5)
"""How far an object that starts a round at rest may move in it."""
WIDEST = 0.9
"""[m] from the middle. The engines' table ends at 1 m."""


def arrange(simulator: Simulator, config: GenerateConfig, camera: Camera, first: int) -> None:
    """Sets up the scenes numbered from `first`, one in each environment."""
    bodies, rngs = (
        simulator.scene.objects,
        [np.random.default_rng([config.seed, first + i]) for i in range(simulator.num_envs)],
    )
    poses = np.tile(np.eye(4), (len(rngs), len(bodies), 1, 1))
    simulator.randomize(config.seed, config.randomize, first)
    simulator.present[:] = False
    for env, rng in enumerate(rngs):
        # The scene lists every object once, then every object again.
        order = np.argsort(np.arange(len(bodies)) // len(config.object) + rng.random(len(bodies)))
        chosen = order[: rng.integers(config.fewest, config.most + 1)]
        simulator.present[env, chosen] = True
        poses[env, chosen] = _starting_poses([bodies[index] for index in chosen], rng)
    simulator.set_state(replace(simulator.state, world_from_objects=poses, object_speeds=0.0))
    _settle(simulator)

    eyes = []
    for env, rng in enumerate(rngs):
        poses, shown = simulator.state.world_from_objects[env], np.flatnonzero(simulator.present[env])
        points = np.concatenate([np.zeros((1, 3)), *(transform(poses[i], bodies[i].corners()) for i in shown)])
        eyes.append(_aim(points, camera, rng))
    simulator.place_camera(CAMERA, np.array(eyes))


def _starting_poses(bodies: Sequence[Body], rng: np.random.Generator) -> Pose:
    """From tidy to heaped: each object is upright or tumbled, and goes to the lowest of a few places."""
    tidiness, tries = rng.uniform(-0.3, 1.3), rng.integers(2, 24)
    spread = min(
        0.5, rng.uniform(0.5, 1) * np.sqrt(sum(np.ptp(body.corners(), axis=0).max() ** 2 for body in bodies)) / 2
    )
    poses, boxes = [], np.zeros((0, 2, 3))
    for body in bodies:
        upright, tumbled = rng.uniform(-np.pi, np.pi) * np.eye(3)[2], Rotation.from_quat(rng.normal(size=4)).as_rotvec()
        turn = make_pose(rotation_vector=upright if rng.random() < tidiness else tumbled)
        corners = transform(turn, body.corners())
        low, high = corners.min(0), corners.max(0)
        shifts = np.insert(rng.uniform(-spread, spread, (tries, 2)) - (low + high)[:2] / 2, 2, 0, axis=1)
        over = (shifts[:, None] + low < boxes[:, 1] + GAP) & (shifts[:, None] + high > boxes[:, 0] - GAP)
        shifts[:, 2] = (over[..., :2].all(-1) * boxes[:, 1, 2]).max(1, initial=0) + GAP - low[2]
        shift = shifts[shifts[:, 2].argmin()]
        poses.append(make_pose(shift) @ turn)
        boxes = np.append(boxes, [[low + shift, high + shift]], axis=0)
    return np.array(poses)


def _settle(simulator: Simulator) -> None:
    """Keeps each scene as it first lay still, so that it does not depend on the others of its batch."""
    rested, done = simulator.state.world_from_objects.copy(), np.zeros(simulator.num_envs, bool)
    centers = np.array([body.center_of_mass for body in simulator.scene.objects])
    for count in range(1, ROUNDS[-1] + 1):
        before = simulator.state.world_from_objects
        simulator.step(ROUND)
        if count < ROUNDS[0]:
            continue
        after = simulator.state.world_from_objects
        places = transform(after, centers)
        shift = np.linalg.norm(places - transform(before, centers), axis=-1)
        moving = simulator.present & ~((shift < STILL[0]) & (angle_between(before, after) < STILL[1]))
        lost = ~(np.abs(places) < WIDEST).all(-1) | (moving & (count in ROUNDS[1:]))
        rested[~done] = after[~done]
        simulator.present[~done] &= ~lost[~done]
        done |= ~moving.any(1)
        simulator.set_state(replace(simulator.state, world_from_objects=rested, object_speeds=0.0))
        if done.all():
            break


def _aim(points: np.ndarray, camera: Camera, rng: np.random.Generator) -> Pose:
    """Looks at the heap from 20 to 85 degrees above the table, from near enough that some objects are cut off."""
    middle = (points.min(0) + points.max(0)) / 2
    radius = max(np.linalg.norm(points - middle, axis=1).max(), 0.01)
    slope = min(camera.width / camera.fx, camera.height / camera.fy) / 2
    distance = max(rng.uniform(0.7, 1.3) * radius / slope, 1.2 * radius + 0.03)
    azimuth, elevation = rng.uniform(-np.pi, np.pi), np.radians(rng.uniform(20, 85))
    away = np.array([np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)])
    eye = look_at(middle + distance * away, middle + 0.15 * radius * rng.uniform(-1, 1, 3))
    return eye @ make_pose(rotation_vector=(0, 0, np.radians(rng.uniform(-10, 10))))
