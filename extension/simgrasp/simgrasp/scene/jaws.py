"""Measures a parallel-jaw hand from its links: which are the fingers, which way they close, and how far."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import ConvexHull

from simgrasp.errors import InputError
from simgrasp.scene.model import Articulation, Mimic
from simgrasp.scene.pose import Pose, make_pose, transform

STAGES = 9
TOOL_SETBACK = 0.005
"""A measured tool frame lies this far [m] behind the open fingertips."""


@dataclass(frozen=True, eq=False)
class Jaws:
    """A hand at `STAGES` openings, from closed to open. Lengths [m] are in the tool frame."""

    hand: Articulation
    """With one leading joint, which all others mimic."""
    tool_from_palm: Pose
    fingers: tuple[int, int]
    """The two links that hold the pads."""
    joints: np.ndarray
    """(STAGES, joints)"""
    gaps: np.ndarray
    """(STAGES,) between the pads."""
    pads: np.ndarray
    """(STAGES, 2): the z at which the pads begin and the fingers end. A linkage moves them as it closes."""
    pad_width: float
    """Along x."""

    def at(self, gap: float, stages: np.ndarray) -> np.ndarray:
        """Returns `joints` or `pads` for any gap."""
        return np.array([np.interp(gap, self.gaps, column) for column in stages.T])

    def reach(self, gap: float, ys: np.ndarray) -> np.ndarray:
        """Returns the greatest z of the hand at each y, as seen along x, leaving out the ends of the fingers."""
        reach, pads_begin = np.full(len(ys), -np.inf), self.at(gap, self.pads)[0]
        for index, shapes in enumerate(_shapes(self.hand, self.tool_from_palm, self.at(gap, self.joints))):
            for shape in shapes:
                if index in self.fingers and shape[:, 2].max() > pads_begin:
                    continue
                ny, nz, offset = ConvexHull(shape[:, 1:], qhull_options="QJ").equations.T
                up = nz > 1e-6
                far = (-(offset[up] + ny[up] * ys[:, None]) / nz[up]).min(1)
                reach = np.maximum(reach, np.where((shape[:, 1].min() <= ys) & (ys <= shape[:, 1].max()), far, -np.inf))
        return reach


def measure_jaws(hand: Articulation, palm_from_tool: Pose | None, name: str) -> Jaws:
    """Measures a hand. Without a tool frame, the fingers are taken to point along the nearest axis of the palm."""
    limits = np.array([joint.limits for joint in hand.joints]).reshape(-1, 2)
    leaders = [index for index, joint in enumerate(hand.joints) if joint.mimic is None]
    solid = [index for index, link in enumerate(hand.links) if index and link.colliders]
    if len(solid) < 2 or len(leaders) > 2 or not np.isfinite(limits[leaders]).all():
        raise InputError(
            f"{name} is no parallel-jaw hand: it needs two moving fingers with <collision>s, and one or two "
            "driven joints with limits, which any others mimic. Cut the URDF at the hand, without the arm."
        )
    middle = np.zeros(len(limits))
    middle[leaders] = limits[leaders].mean(1)

    def clouds(joints: np.ndarray) -> list[np.ndarray]:
        shapes = _shapes(hand, np.eye(4), hand.with_mimics(joints))
        return [np.concatenate(shapes[index]) for index in solid]

    outward = np.concatenate(clouds(middle)).mean(0)
    z = np.eye(3)[np.abs(outward).argmax()] * np.sign(outward) if palm_from_tool is None else palm_from_tool[:3, 2]
    first, second = sorted(np.argsort([(cloud @ z).max() for cloud in clouds(middle)])[-2:])

    def span(joints: np.ndarray) -> np.ndarray:
        placed = clouds(joints)
        return placed[first].mean(0) - placed[second].mean(0)

    closed, opened = middle.copy(), middle.copy()
    for index in leaders:
        spans = [span(np.where(np.arange(len(middle)) == index, end, middle)) for end in limits[index]]
        closed[index], opened[index] = limits[index, np.argsort(np.linalg.norm(spans, axis=1))]
    y = span(opened) - span(closed)
    y -= (y @ z) * z
    if np.linalg.norm(y) < 0.002:
        raise InputError(f"The fingers of {name} do not close. If they point another way, name a `tool` link.")
    tool = np.eye(4) if palm_from_tool is None else palm_from_tool.copy()
    nearest = tool[:3, np.abs(y @ tool[:3, :3]).argmax()]
    side = np.sign(y @ nearest)  # Of the first finger.
    y = (side * y / np.linalg.norm(y)).round(9)
    tool[:3, :3] = np.stack([np.cross(y, z), y, z], -1)

    hand = _coupled(hand, leaders, closed, opened)
    fingers, joints = (solid[first], solid[second]), hand.with_mimics(np.linspace(closed, opened, STAGES))
    stages = [_shapes(hand, np.linalg.inv(tool), row) for row in joints]
    # (stage, finger, least or greatest, axis)
    pads = np.array([[_pad(shapes[fingers[0]], side), _pad(shapes[fingers[1]], -side)] for shapes in stages])
    faces = pads[:, 0, int(side < 0), 1], pads[:, 1, int(side > 0), 1]
    center = np.array(
        [pads[-1, ..., 0].mean(), (faces[0][-1] + faces[1][-1]) / 2, pads[-1, ..., 2].max() - TOOL_SETBACK]
    )
    center = center.round(6) * (palm_from_tool is None)
    along = np.stack([pads[:, :, 0, 2].max(1), pads[:, :, 1, 2].max(1)], -1) - center[2]
    gaps, width = side * (faces[0] - faces[1]), np.ptp(pads[-1, 0, :, 0])
    return Jaws(hand, np.linalg.inv(tool @ make_pose(center)), fingers, joints, gaps, along, width)


def _shapes(hand: Articulation, frame_from_palm: Pose, joints: np.ndarray) -> list[list[np.ndarray]]:
    """Returns the vertices of each collider of each link."""
    poses = hand.link_poses(frame_from_palm, joints)
    return [
        [transform(pose, it.vertices) for it in link.colliders] for pose, link in zip(poses, hand.links, strict=True)
    ]


def _pad(shapes: list[np.ndarray], side: float) -> np.ndarray:
    """Returns the bounds (2, 3) of a finger's innermost face near its tip, stretched to that tip."""
    tip = max(shape[:, 2].max() for shape in shapes)
    pad = min((shape for shape in shapes if shape[:, 2].max() > tip - 0.01), key=lambda it: (side * it[:, 1]).min())
    face = pad[side * pad[:, 1] < (side * pad[:, 1]).min() + 0.001]
    return np.array([face.min(0), (*face.max(0)[:2], tip)])


def _coupled(hand: Articulation, leaders: list[int], closed: np.ndarray, opened: np.ndarray) -> Articulation:
    """Makes a second driven finger follow the first, as one motor would."""
    if len(leaders) == 1:
        return hand
    first, second = leaders
    scale = (opened - closed)[second] / (opened - closed)[first]
    shift, joints = closed[second] - scale * closed[first], list(hand.joints)
    for index, joint in enumerate(hand.joints):
        own = joint.mimic or Mimic(joint.name, 1, 0)
        if own.leader == hand.joints[second].name:
            mimic = Mimic(hand.joints[first].name, own.multiplier * scale, own.multiplier * shift + own.offset)
            joints[index] = replace(joint, mimic=mimic)
    return replace(hand, joints=tuple(joints))
