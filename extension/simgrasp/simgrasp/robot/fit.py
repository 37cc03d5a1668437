"""Refuses a policy that was trained for another robot, gripper or camera."""

from pathlib import Path

import numpy as np
import torch

from simgrasp.arm.policies import ArmPolicy
from simgrasp.errors import InputError
from simgrasp.grasp.policy import PolicyCard
from simgrasp.robot.protocol import Description, State
from simgrasp.scene.pose import Pose, apart

LENS_DEG, MOUNT_SHIFT, MOUNT_DEG = 2.0, 0.003, 1.0
"""How far a pixel's ray may point from where it did in training, and the mount lie beyond training's own errors."""
TOOL_SHIFT, TOOL_DEG = 0.003, 1.0
RETRAIN = "Train with the robot's --gripper, and the --camera that `simgrasp calibrate` writes."


def check_grasp(card: PolicyCard, robot: Description) -> None:
    """Checks the hand, and its camera's lens and mount."""
    _check_gripper(card.task.gripper, robot)
    if "wrist" not in robot.cameras or robot.wrist is None:
        raise InputError("This needs a robot that is served with a --wrist-source, and its calibration as --camera.")
    ours, theirs = (it.rays(it.pixels()) for it in (card.camera.resized(8, 8), robot.wrist.resized(8, 8)))
    cosines = (ours * theirs).sum(-1) / np.linalg.norm(ours, axis=-1) / np.linalg.norm(theirs, axis=-1)
    if (degrees := np.degrees(np.arccos(cosines.min().clip(-1, 1)))) > LENS_DEG:
        raise InputError(f"The policy is for another camera: its rays are up to {degrees:.1f} degrees off. {RETRAIN}")
    (shift, degrees), trained = apart(np.array(card.tool_from_camera), robot.tool_from_camera), card.task.randomize
    if shift > trained.camera_shift + MOUNT_SHIFT or degrees > trained.camera_turn_deg + MOUNT_DEG:
        raise InputError(
            f"The policy is for a camera {1000 * shift:.0f} mm and {degrees:.1f} degrees from this one. {RETRAIN}"
        )


def check_arm(policy: ArmPolicy, robot: Description, state: State) -> Pose:
    """Checks the joints and the hand. Returns the pose of the robot's world in that of the policy's training."""
    _check_gripper(policy.config.gripper, robot)
    if policy.arm.joints != robot.joints:
        raise InputError(f"The policy is for the arm {policy.config.arm}, and this is {robot.arm}, with other joints.")
    trained_from_world = np.array(policy.arm.world_from_base) @ np.linalg.inv(robot.world_from_base)
    tool = policy.tool(torch.tensor(state.joints, dtype=torch.float32)).numpy()
    shift, degrees = apart(tool, trained_from_world @ state.world_from_tool)
    if shift > TOOL_SHIFT or degrees > TOOL_DEG:
        raise InputError(
            f"The policy is for the arm {policy.config.arm}, whose tool would be {1000 * shift:.0f} mm and "
            f"{degrees:.0f} degrees from this one's. Train with the robot's --arm and --gripper."
        )
    if abs(trained_from_world[2, 3]) > TOOL_SHIFT or trained_from_world[2, 2] < np.cos(np.radians(TOOL_DEG)):
        raise InputError("The policy is for a table at another height. Train with the robot's --base.")
    return trained_from_world


def _check_gripper(trained: str, robot: Description) -> None:
    """A file's folder differs from machine to machine."""
    ours, theirs = (Path(name).name if Path(name).is_absolute() else name for name in (trained, robot.gripper))
    if ours != theirs:
        raise InputError(f"The policy is for the gripper {ours}, and the robot has {theirs}. Train with its --gripper.")
