"""Parallel-jaw hands with a wrist camera, on a four-axis carriage that stands in for the arm."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from simgrasp.errors import InputError
from simgrasp.scene.camera import BAXTER_CAMERA, Camera
from simgrasp.scene.camera_files import read_calibration
from simgrasp.scene.gripper_files import read_gripper_file, resolve_gripper
from simgrasp.scene.jaws import Jaws, measure_jaws
from simgrasp.scene.model import Articulation, Body, Drive, Joint
from simgrasp.scene.pose import Pose, from_rpy
from simgrasp.scene.urdf import check_masses, find_frame, read_urdf

CARRIAGE = 4
"""The first joints of a gripper's articulation: along x, y and z, then about z. Link 4 is the palm."""

# Armatures keep each servo's natural frequency well under the physics rate.
SLIDE = Drive(stiffness=8000, damping=300, max_force=80, armature=2.0)
WRIST = Drive(stiffness=80, damping=3, max_force=15, armature=0.03)
FINGER = Drive(stiffness=200, damping=6, max_force=1, armature=0.05)
"""At the pad, for each newton of the grip."""
SQUEEZE = 0.006
"""How far [m] past closed the fingers are sent, so that they press with their full force."""


@dataclass(frozen=True, eq=False)
class Gripper:
    """A hand on its carriage.

    The tool frame lies between the fingertips, with z along the fingers and y the way they close. With the
    carriage at zero it is the base's frame.
    """

    name: str
    jaws: Jaws
    """The hand alone."""
    robot: Articulation
    force: float
    """Of each finger [N]."""
    camera: Camera
    tool_from_camera: Pose

    @property
    def fingers(self) -> tuple[int, ...]:
        """The indices of the finger links in `robot`."""
        return tuple(CARRIAGE + finger for finger in self.jaws.fingers)

    @property
    def is_calibrated(self) -> bool:
        """Whether a file gave its camera's lens."""
        return self.camera is not BAXTER_CAMERA

    @property
    def opened(self) -> np.ndarray:
        """Positions of the hand's joints when it is open."""
        return self.jaws.joints[-1]

    @property
    def squeezed(self) -> np.ndarray:
        """Their targets for a grip."""
        closed = self.jaws.joints[0]
        return closed + (closed - self.opened) * 2 * SQUEEZE / np.ptp(self.jaws.gaps)

    @property
    def gap(self) -> tuple[float, float]:
        """Between the pads [m], closed and open."""
        return max(0.0, self.jaws.gaps[0]), self.jaws.gaps[-1]

    @property
    def pad(self) -> np.ndarray:
        """Where the open pads begin and the fingers end, along the tool's z [m]."""
        return self.jaws.pads[-1]


def load_gripper(name: str, camera: str | None = None) -> Gripper:
    """Reads a gripper, measures its jaws and mounts it on the carriage. `camera` replaces its calibration file."""
    name = resolve_gripper(name)
    file = read_gripper_file(name)
    path = Path(file.urdf)
    hand, frames = read_urdf(path, file.packages)

    def on_palm(link: str) -> Pose:
        index, palm_from_link = find_frame(frames, link, path)
        if index:
            raise InputError(f"{path}: {link} must be fixed to the root link. Cut the URDF at the hand.")
        return palm_from_link

    jaws = measure_jaws(hand, on_palm(file.tool) if file.tool else None, str(path))
    check_masses(hand.links, path)
    leader = next(joint for joint in jaws.hand.joints if joint.mimic is None)
    if file.force is None and leader.kind != "prismatic":
        raise InputError(f"The fingers of {name} turn on hinges, so its YAML needs `force`: newtons for each finger.")
    force = file.force or leader.drive.max_force
    jaws = replace(jaws, hand=_driven(jaws, force))
    palm_from_camera = on_palm(file.camera.link or hand.links[0].name) @ from_rpy(file.camera.xyz, file.camera.rpy)
    calibration = camera or file.camera.file
    lens, measured = read_calibration(calibration) if calibration else (BAXTER_CAMERA, None)
    mount = jaws.tool_from_palm @ palm_from_camera if measured is None else measured
    return Gripper(name, jaws, _on_carriage(jaws), force, lens, mount)


def _driven(jaws: Jaws, force: float) -> Articulation:
    """Shares the work of two fingers among all of the joints, so that the mimic constraints carry little."""
    share, joints = force * 2 / len(jaws.hand.joints), []
    for joint, ends in zip(jaws.hand.joints, jaws.joints[[0, -1]].T, strict=True):
        lever = round(float(np.ptp(jaws.gaps) / 2 / max(np.ptp(ends), 1e-3)), 9)
        squared = share * lever**2
        drive = Drive(FINGER.stiffness * squared, FINGER.damping * squared, share * lever, FINGER.armature * squared)
        limits = min(joint.limits[0], ends.min()), max(joint.limits[1], ends.max())
        joints.append(replace(joint, drive=drive, limits=limits))
    return replace(jaws.hand, joints=tuple(joints))


def _on_carriage(jaws: Jaws) -> Articulation:
    links = tuple(Body(name, 0.1, np.zeros(3), 1e-4 * np.eye(3)) for name in ("base", "x", "y", "z"))
    slides = [
        Joint(f"carriage_{name}", "prismatic", index, np.eye(4), np.eye(3)[index], (-1, 1), SLIDE)
        for index, name in enumerate("xyz")
    ]
    hand, tool_from_palm = jaws.hand, jaws.tool_from_palm
    if not np.allclose(tool_from_palm[:3, 2:], [[0, 0], [0, 0], [1, tool_from_palm[2, 3]]]):
        hand, tool_from_palm = hand.rebased(tool_from_palm), np.eye(4)  # A link turns about its own frame.
    wrist = Joint("carriage_turn", "revolute", 3, tool_from_palm, np.eye(3)[2], (-6, 6), WRIST)
    fingers = [replace(joint, parent=joint.parent + CARRIAGE) for joint in hand.joints]
    return Articulation(links + hand.links, (*slides, wrist, *fingers))
