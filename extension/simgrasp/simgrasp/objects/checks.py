"""The physical checks of a new object: does it rest, and can a hand that knows where it is lift it?"""

from dataclasses import dataclass

import numpy as np

from simgrasp.errors import InputError
from simgrasp.grasp.config import TaskConfig
from simgrasp.grasp.outcome import MOVES
from simgrasp.grasp.scripted import expert
from simgrasp.grasp.setup import Setup
from simgrasp.grasp.target import top_grasp
from simgrasp.grasp.task import GraspTask
from simgrasp.scene.grippers import Gripper
from simgrasp.scene.model import Body, Scene
from simgrasp.scene.pose import Pose, angle_between, make_pose, transform
from simgrasp.simulate.simulator import Simulator

DROP, SETTLE, EPISODES = 0.005, 2.0, 20
TOPPLED = 0.002, np.radians(10)
"""An object has fallen over if its centre of mass sank [m] and it turned by more than these. One that rolls has not."""


@dataclass(frozen=True)
class ExpertGrasp:
    """How the expert did, and its first episode after the hold."""

    rates: dict[str, float]
    setup: Setup
    world_from_bodies: Pose
    world_from_camera: Pose
    wrist_image: np.ndarray


def drop_test(body: Body, physics: str) -> dict[str, float]:
    """Drops the object from 5 mm, and returns how far from its resting pose it ends."""
    with Simulator([body], physics=physics) as simulator:
        simulator.place_object(0, make_pose((0, 0, DROP)))
        simulator.step(SETTLE)
        pose = simulator.state.world_from_objects[0, 0]
    travel, turn = transform(pose, body.center_of_mass) - body.center_of_mass, angle_between(pose, np.eye(4))
    if -travel[2] > TOPPLED[0] and turn > TOPPLED[1]:
        raise InputError(
            f"{body.name} falls over in the drop test, by {np.degrees(turn):.0f} degrees. "
            "Check --up, or choose another --rest, such as flat."
        )
    return {"shift_mm": 1000 * float(np.linalg.norm(travel)), "turn_deg": float(np.degrees(turn))}


def expert_grasp(body: Body, gripper: Gripper, physics: str) -> ExpertGrasp:
    """Plays `held-out` episodes with the expert."""
    setup = Setup(Scene(gripper.robot, (body,), gripper.fingers), gripper, ((top_grasp(body, gripper),),))
    task = GraspTask(TaskConfig(physics=physics), EPISODES, setup=setup)
    try:
        task.reset(0, range(EPISODES), suite="held-out", stream="import")
        image = task.observe()[0]
        for _ in range(MOVES):
            task.move(expert(task))
        results = task.grasp()
    finally:
        task.close()
    rates = {"episodes": EPISODES, "success_rate": results["success"].mean(), "lift_rate": results["lifted"].mean()}
    bodies, cameras = task.view(task.state)
    return ExpertGrasp(rates, setup, bodies[0], cameras[0], image)
