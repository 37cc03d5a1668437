"""A robot for free use: an arm, a hand on its carriage, or an arm with a hand."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from simgrasp import library
from simgrasp.errors import InputError, unknown
from simgrasp.scene.gripper_files import ROBOTS
from simgrasp.scene.grippers import CARRIAGE, Gripper, load_gripper
from simgrasp.scene.model import NO_ROBOT, Articulation, Body, combined
from simgrasp.scene.pose import Pose, make_pose
from simgrasp.scene.urdf import check_masses, find_frame, read_urdf

FLANGE = "tool0"
BAXTER_LEFT = {"s0": -0.08, "s1": -1.0, "e0": -1.19, "e1": 1.94, "w0": 0.67, "w1": 1.03, "w2": -0.5}
HOMES = {
    **{"shoulder_lift_joint": -1.8, "elbow_joint": 1.6, "wrist_1_joint": 0.2 - np.pi / 2, "wrist_2_joint": -np.pi / 2},
    **{f"left_{name}": angle for name, angle in BAXTER_LEFT.items()},
    **{f"right_{name}": angle if name[1] == "1" else -angle for name, angle in BAXTER_LEFT.items()},
}
"""A UR arm and a Baxter start bent, with their tools pointing down. At zero a UR would lie in the table."""
ABOVE_THE_TABLE = make_pose((0, 0, 0.3), (np.pi, 0, 0))


@dataclass(frozen=True, eq=False)
class Robot:
    """An articulation, with where its tool is and how it starts."""

    articulation: Articulation
    gripper: Gripper | None
    """Its joints are the articulation's last."""
    fingers: tuple[int, ...]
    tool_link: int
    link_from_tool: Pose
    world_from_base: Pose
    home: np.ndarray


def arm_files() -> dict[str, Path]:
    """Returns the URDF of each arm that has a name: ours, then the library's `robots/NAME/NAME.urdf`."""
    found = [path for path in library.find("robots/*/*.urdf").values() if path.stem == path.parent.name]
    return {"ur5": ROBOTS / "ur5.urdf"} | {f"{path.stem}/{path.stem}": path for path in found}


def load_robot(arm: str | None, gripper: str | None, flange: str | None = None, camera: str | None = None) -> Robot:
    """Loads either or both. `camera` replaces the hand's calibration file.

    The hand replaces the arm's link that has its root's name. Without one it sits on `flange`: by default `tool0`,
    or else the arm's last link.
    """
    hand = load_gripper(gripper, camera) if gripper else None
    if not arm:
        if hand is None:
            return Robot(NO_ROBOT, None, (), 0, np.eye(4), np.eye(4), np.zeros(0))
        palm_from_tool = np.linalg.inv(hand.robot.joints[CARRIAGE - 1].parent_from_joint)
        home = np.concatenate([np.zeros(CARRIAGE), hand.opened])
        return Robot(hand.robot, hand, hand.fingers, CARRIAGE, palm_from_tool, ABOVE_THE_TABLE, home)

    path = arm_files().get(arm, Path(arm))
    if not path.is_file():
        raise unknown("arm", arm, arm_files(), "Or give the path of a URDF.")
    root = hand.jaws.hand.links[0].name if hand and not flange else ""
    robot, frames = read_urdf(path, cut=root)
    held = frames[root][0] if root in frames else 0
    flange = root if held else flange
    check_masses(tuple(link for index, link in enumerate(robot.links) if index not in (0, held)), path)
    if not robot.joints:
        raise InputError(f"{path} has no joint that moves. To use it as an object: simgrasp objects add {path}")
    if robot.links[0].mass == 0:  # It is fixed to the world, but the engines want a mass.
        robot = replace(robot, links=(replace(robot.links[0], mass=1.0, inertia=0.01 * np.eye(3)), *robot.links[1:]))
    link, link_from_flange = find_frame(frames, flange or (FLANGE if FLANGE in frames else list(frames)[-1]), path)
    home = robot.with_mimics(np.array([np.clip(HOMES.get(joint.name, 0), *joint.limits) for joint in robot.joints]))
    if hand is None:
        return Robot(robot, None, (), link, link_from_flange, np.eye(4), home)
    if shared := {joint.name for joint in robot.joints} & {joint.name for joint in hand.jaws.hand.joints}:
        raise InputError(f"{path} and the gripper {hand.name} both have the joint {min(shared)}. Use only the arm.")
    fingers = tuple(len(robot.joints) + finger for finger in hand.jaws.fingers)
    link_from_tool = link_from_flange @ np.linalg.inv(hand.jaws.tool_from_palm)
    whole = _attach(robot, link, hand.jaws.hand.rebased(link_from_flange))
    return Robot(whole, hand, fingers, link, link_from_tool, np.eye(4), np.concatenate([home, hand.opened]))


def _attach(arm: Articulation, index: int, hand: Articulation) -> Articulation:
    """Merges the palm, given in the frame of the arm's link `index`, into that link."""
    link, palm, links = arm.links[index], hand.links[0], list(arm.links)
    mass = combined([(body.mass, body.center_of_mass, body.inertia) for body in (link, palm) if body.mass])
    links[index] = Body(link.name, *mass, link.visuals + palm.visuals, link.colliders + palm.colliders)
    joints = [replace(it, parent=it.parent + len(arm.joints) if it.parent else index) for it in hand.joints]
    return Articulation((*links, *hand.links[1:]), (*arm.joints, *joints))
