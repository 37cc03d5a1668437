"""What each suite changes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from simgrasp.errors import InputError
from simgrasp.grasp.choice import lay_out_choice
from simgrasp.grasp.clutter import add_clutter
from simgrasp.grasp.config import EvalConfig, Suite, TaskConfig
from simgrasp.grasp.layouts import Layout, lay_out_one
from simgrasp.grasp.setup import Setup
from simgrasp.isaac import app
from simgrasp.randomize import windows
from simgrasp.randomize.config import IDEAL_SENSOR, RandomizeConfig, SensorConfig
from simgrasp.randomize.draws import Streams
from simgrasp.randomize.looks import draw_finishes, draw_held_out_looks, draw_looks, make_harsh
from simgrasp.randomize.sensors import draw_sensors
from simgrasp.randomize.surfaces import load_surfaces
from simgrasp.render.protocol import LIGHTS
from simgrasp.scene.camera import BAXTER_DISTORTION, Camera

PHOTOREAL = ("transfer", "harsh-light")
UNNAMED = 0.15
"""The share of training episodes in which the object ahead of the hand is not named."""
EXACT = RandomizeConfig(camera_shift=0, camera_turn_deg=0, tilt_deg=0, move_error=0, mass=0, friction=0)
# Spelled out, so that no change to training's defaults can move the suite.
OFF = RandomizeConfig(camera_shift=0.003, camera_turn_deg=2, tilt_deg=5, move_error=0.1, mass=0.3, friction=0.3)
WEBCAM = SensorConfig(exposure_stops=0.5, white_balance=0.1, noise=0.02, depth_noise=0, holes=0)


@dataclass(frozen=True)
class Conditions:
    """One row an episode."""

    looks: np.ndarray
    sensors: np.ndarray
    deviations: RandomizeConfig
    """The limits of the physical deviations."""


def suite_surfaces(suite: Suite) -> np.ndarray:
    """Returns the textures that its looks choose from."""
    if suite == "training":
        return np.concatenate([load_surfaces(held_out=False), windows.load_windows()])
    return load_surfaces(held_out=True)


def draw_conditions(suite: Suite, config: TaskConfig, draws: Streams, surfaces: int) -> Conditions:
    """Returns how some episodes of a suite look, and how far their physics may be off."""
    if suite == "training":
        looks = draw_looks(draws("looks"), config.randomize, surfaces - windows.COUNT)
        windows.add_windows(draws("windows"), looks, surfaces - windows.COUNT, config.windows)
        if config.harsh:
            make_harsh(draws("harsh"), looks, config.harsh)
        return Conditions(looks, draw_sensors(draws("sensor"), config.sensor), config.randomize)
    looks = draw_held_out_looks(draws("looks"), surfaces)
    if suite not in PHOTOREAL:
        return Conditions(looks, draw_sensors(draws("sensor"), IDEAL_SENSOR), EXACT)
    draw_finishes(draws("finishes"), looks)
    sensors = draw_sensors(draws("sensor"), WEBCAM)
    if suite == "harsh-light":
        _make_harsh(draws, looks, sensors)
    return Conditions(looks, sensors, OFF)


def draw_layout(suite: Suite, config: TaskConfig, setup: Setup, draws: Streams, episodes: np.ndarray) -> Layout:
    """Returns the start of each numbered episode."""
    is_training = suite == "training"
    layout, kind = lay_out_one(setup, draws("case"), draws("start"), UNNAMED * is_training)
    clutter, choice = config.shares() if is_training else (suite == "clutter", suite == "choice")
    if len(rows := np.flatnonzero(kind < choice)):
        lay_out_choice(setup, layout, rows, draws("choice").of(rows), episodes[rows] % 2, is_training)
    if len(rows := np.flatnonzero(kind >= max(choice, 1 - clutter))):
        add_clutter(setup, layout, rows, *(draws(name).of(rows) for name in ("others", "way", "far")))
    return layout


def suite_camera(suite: Suite, camera: Camera) -> Camera:
    """No real lens is a pinhole, so the photoreal suites give one that claims to be the Baxter's distortion."""
    return replace(camera, distortion=BAXTER_DISTORTION) if suite in PHOTOREAL and camera.is_pinhole else camera


def suite_settings(config: EvalConfig, trained: TaskConfig) -> dict[str, Any]:
    """Returns the settings that a suite demands of a policy's task."""
    if config.suite == "training":
        return {}
    layouts = {name: float(config.suite == name) for name in ("clutter", "choice")}
    if config.suite == "choice":
        objects = replace(trained, object=config.object or trained.object).object_names()
        if len(set(objects)) < 2 or "side" in (config.direction, trained.direction):
            raise InputError("The choice suite needs a policy for two or more objects, from the top.")
        return layouts | {"direction": "top"}
    if config.suite not in PHOTOREAL:
        return layouts
    # PhysX is one solver, whichever runtime has it.
    other = "mujoco" if trained.physics != "mujoco" else "isaac" if app.is_installed() else "physx"
    same = config.physics and (config.physics == "mujoco") == (trained.physics == "mujoco")
    if same or config.renderer not in (None, "photoreal"):
        raise InputError(
            f"The {config.suite} suite runs on the photoreal renderer, and on another engine than the policy's "
            f"{trained.physics}. Leave out --physics and --renderer."
        )
    return layouts | {"physics": config.physics or other, "renderer": "photoreal"}


def _make_harsh(streams: Streams, looks: np.ndarray, sensors: np.ndarray) -> None:
    """Half of the episodes are dim, with a gain that makes up for part of it. The rest glare."""
    draws = streams("harsh")
    dim = draws.uniform() < 0.5
    level, gain, strength = draws.log_uniform(0.03, 0.08), 3, draws.uniform(3, 6, 1)
    for light in LIGHTS:
        looks[light][dim] *= level[dim, None]
    sensors["gain"][dim] *= gain
    sensors["noise"][dim] *= np.sqrt(gain)
    # Nearly overhead, so that the table and the object mirror the lamp into a camera that looks down.
    overhead = draws.vector(0.5, 2) @ np.eye(2, 3) + (0, 0, 1)
    looks["key_direction"][~dim] = (overhead / np.linalg.norm(overhead, axis=1, keepdims=True))[~dim]
    looks["key_color"][~dim] *= strength[~dim]
    looks["table_specular"][~dim] = 0.25
    sensors["gain"][~dim] *= 0.5
