"""Where on an object the hand should close."""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import trimesh

from simgrasp.errors import InputError
from simgrasp.scene.grippers import Gripper
from simgrasp.scene.mesh import joined
from simgrasp.scene.model import Body
from simgrasp.scene.pose import DOWNWARDS, UP, Pose, make_pose, transform
from simgrasp.scene.resting import turning

START_SPREAD, START_HEIGHT, START_TURN = 0.025, (0.02, 0.045), np.pi / 4
"""The paper's starts: across the approach [m], before the object [m], and turned [rad]."""
PALM_CLEARANCE, TABLE_CLEARANCE = (0.005, 0.025), 0.008
"""Between the palm and the object: more for longer fingers. Between the fingertips and the table."""
OVERHANG = 0.006
"""The pads may close on a body that is this much [m] narrower than the rim above it."""
ROUND = 0.06
"""An object is round if its width changes by less than this share as it turns."""
ROOM = (0.002, 0.008)
"""A grasp is preferred if it is this much [m] wider than the closed jaws, and narrower than the open ones."""
SHIFTS, RAISES = (0, 0.01, -0.01, 0.02, -0.02, 0.035, -0.035), (0, 0.02, 0.04, 0.06)
"""Where else [m] the fingers may go if they do not fit at the centre of mass: along the object, and higher."""
TURNS = np.linspace(0, np.pi, 36, endpoint=False)


@dataclass(frozen=True, eq=False)
class GraspTarget:
    """A grasp from one direction."""

    object_from_grasp: Pose
    """Its origin is where the tool frame belongs. Its z points back along the approach; the fingers close along y."""
    top: float
    """The object's height."""
    depth: float
    """How far past the object's near end the open fingertips go."""
    width: float
    """Between the pads."""
    is_round: bool
    """Whether any turn of the hand gives the same grasp."""
    is_top: bool = True
    spins: bool = False
    """Whether it is a side grasp that may come from anywhere around the object."""

    def wrap(self, turn: np.ndarray) -> np.ndarray:
        """Returns the smallest turn [rad] that gives the same grasp as `turn`."""
        return 0 * turn if self.is_round else wrap(turn)

    def facing(self, heading: float) -> float:
        """Returns the object's yaw at which a hand with this heading makes this side grasp."""
        return heading - heading_of(self.object_from_grasp @ DOWNWARDS)

    def level(self, heading: float) -> Pose:
        """Returns the turn in the world of that hand."""
        pose = make_pose(rotation_vector=self.facing(heading) * UP) @ self.object_from_grasp @ DOWNWARDS
        pose[:3, 3] = 0
        return pose


def heading_of(world_from_tool: Pose) -> float:
    """Returns the angle about the world's z at which a level hand's fingers point."""
    return float(np.arctan2(world_from_tool[1, 2], world_from_tool[0, 2]))


def wrap(turn: np.ndarray) -> np.ndarray:
    """Returns the smallest turn [rad] that leaves two fingers as `turn` does."""
    return (turn + np.pi / 2) % np.pi - np.pi / 2


def find_grasps(body: Body, gripper: Gripper, direction: str) -> tuple[GraspTarget, ...]:
    """Returns the top grasp, those from the sides, or for `all` whichever of them fit, the top first."""
    if direction == "top":
        return (top_grasp(body, gripper),)
    sides = side_grasps(body, gripper)
    if direction == "all" and (not sides or "top" in graspable(body, gripper)):
        return top_grasp(body, gripper), *sides
    if not sides:
        raise InputError(f"The gripper {gripper.name} fits around no side of {body.name}. Choose another direction.")
    return sides


def side_grasps(body: Body, gripper: Gripper) -> tuple[GraspTarget, ...]:
    """Returns a grasp for each side that fits, with the fingers closing level with the table and the camera on top."""
    points, found = _surface(body), []
    for approach in (1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0):
        pose = turning(np.array(approach), (0, 0, 1))  # That side up.
        pose[2, 3] = -transform(pose, points)[:, 2].min()
        turned = transform(pose, points), transform(pose, body.center_of_mass)
        if grasp := _best(_candidates(*turned, gripper, [np.pi / 2 * abs(approach[1])]), gripper):
            frame = np.linalg.inv(pose) @ grasp.object_from_grasp
            is_inverted = (frame[2, 0] < 0) != (gripper.tool_from_camera[0, 3] < 0)
            frame = frame @ make_pose(rotation_vector=np.pi * is_inverted * UP)
            found.append(replace(grasp, object_from_grasp=frame, top=points[:, 2].max(), is_round=False, is_top=False))
    if found and _is_round(points):
        return (replace(found[0], spins=True),)
    return tuple([grasp for grasp in found if not is_tight(grasp, gripper)] or found)


def top_grasp(body: Body, gripper: Gripper) -> GraspTarget:
    """Puts the pads across the narrow side and level with the centre of mass, or as near as they fit."""
    points = _surface(body)
    if grasp := _best(_candidates(points, body.center_of_mass, gripper), gripper):
        return grasp
    width = next((it.width for _, it in _candidates(points, body.center_of_mass, gripper)), np.ptp(points[:, 1]))
    raise InputError(
        f"{body.name} is {1000 * width:.0f} mm wide where the fingers would close from the top, and the "
        f"gripper {gripper.name} holds {1000 * gripper.gap[0]:.0f} to {1000 * gripper.gap[1]:.0f} mm. "
        "Choose another object or gripper."
    )


def is_tight(grasp: GraspTarget, gripper: Gripper) -> bool:
    """Returns whether the object is so near to either end of the jaws' travel that a policy will often miss."""
    return _room(grasp, gripper) <= 1


def graspable(body: Body, gripper: Gripper) -> list[str]:
    """Returns the directions from which the open fingers pass around the object, and the closed ones reach it."""
    top = _best(_candidates(_surface(body), body.center_of_mass, gripper), gripper)
    return [name for name, fits in (("top", top), ("side", side_grasps(body, gripper))) if fits]


def _best(candidates: Iterator[tuple[bool, GraspTarget]], gripper: Gripper) -> GraspTarget | None:
    tight = None
    for central, grasp in candidates:
        if tight and not central:  # A tight grasp at the centre of mass beats a loose one away from it.
            break
        if not is_tight(grasp, gripper):
            return grasp
        tight = tight or (grasp if _room(grasp, gripper) > 0 else None)
    return tight


def _widths(points: np.ndarray) -> np.ndarray:
    return np.ptp(points[:, :2] @ [-np.sin(TURNS), np.cos(TURNS)], axis=0)


def _is_round(points: np.ndarray) -> bool:
    return bool(np.ptp(widths := _widths(points)) < ROUND * widths.max())


def _surface(body: Body) -> np.ndarray:
    mesh = joined(body.visuals)
    sampled, _ = trimesh.sample.sample_surface(
        trimesh.Trimesh(mesh.vertices, mesh.faces, process=False), 20_000, seed=0
    )
    return np.concatenate([sampled, mesh.vertices[:: 1 + len(mesh.vertices) // 20_000]])


def _room(grasp: GraspTarget, gripper: Gripper) -> float:
    """Returns the lesser margin to the jaws' two ends, as a share of `ROOM`."""
    return min((grasp.width - gripper.gap[0]) / ROOM[0], (gripper.gap[1] - grasp.width) / ROOM[1])


def _candidates(
    points: np.ndarray, center: np.ndarray, gripper: Gripper, turns: list[float] | None = None
) -> Iterator[tuple[bool, GraspTarget]]:
    """Yields grasps from the most wanted on, fitting or not, each after whether it is at the centre of mass."""
    jaws, top = gripper.jaws, points[:, 2].max()
    widths, is_round = _widths(points), _is_round(points)
    if turns is None:  # A squeeze is stable where the width is least.
        least = (widths <= np.roll(widths, 1)) & (widths <= np.roll(widths, -1)) & (np.abs(np.sin(TURNS)) > 0.3)
        turns = [0.0, *([] if is_round else TURNS[least][np.argsort(widths[least])][:3])]
    places = [(shift, higher) for shift in SHIFTS[: 1 if is_round else None] for higher in RAISES]
    for (shift, higher), turn in itertools.product(sorted(places, key=lambda it: abs(it[0]) + it[1] / 2), turns):
        object_from_turned = make_pose((*center[:2], 0), (0, 0, turn)) @ make_pose((shift, 0, 0))
        x, y, z = ((points - object_from_turned[:3, 3]) @ object_from_turned[:3, :3]).T
        between, near = np.abs(x) < jaws.pad_width / 2, np.abs(x) < 0.04
        tips = center[2] - np.ptp(gripper.pad) / 2
        for _ in range(2):  # The width sets how deep the hand can go, and the depth sets the width.
            passed = between & (z > tips)
            if not passed.any():
                break
            middle, width = (y[passed].min() + y[passed].max()) / 2, np.ptp(y[passed])
            pad = jaws.at(width, jaws.pads)
            lowest = _lowest(gripper, width, y[near] - middle, z[near], top)
            height = max(center[2] + pad.mean(), lowest, pad[1] + min(TABLE_CLEARANCE, top / 4)) + higher
            tips = height - pad[1]
        else:
            # On sides that slope, along the object or towards its top, a squeeze pushes it out.
            left, right, above = (_extent(y[passed & part]) for part in (x < 0, x >= 0, z > tips + 0.004))
            central, upright = not (shift or higher), width - above < 0.004
            parallel, deep = abs(left - right) < 0.12 * jaws.pad_width, z[passed].max() - tips > min(0.015, top / 2)
            if (upright or tips < center[2]) and (central or (parallel and deep)):
                pose = object_from_turned @ make_pose((0, middle, height))
                yield central, GraspTarget(pose, top, top + gripper.pad[1] - height, width, is_round)


def _extent(values: np.ndarray) -> float:
    return np.ptp(values) if len(values) else 0.0


def _lowest(gripper: Gripper, width: float, y: np.ndarray, z: np.ndarray, top: float) -> float:
    """Returns the least height of the tool at which the hand, open or gripping, clears the points between its pads."""
    ys, reach = _reach(gripper, round(np.clip(width, *gripper.gap), 3))
    inside, heights = np.abs(y) <= ys[-1], np.zeros(len(ys))
    np.maximum.at(heights, np.rint((y[inside] - ys[0]) / (ys[1] - ys[0])).astype(int), z[inside])
    touching = (heights + reach).max()
    return touching + np.clip(0.4 * (top + gripper.pad[1] - touching - 0.03), *PALM_CLEARANCE)


@functools.lru_cache(maxsize=128)
def _reach(gripper: Gripper, gap: float) -> tuple[np.ndarray, np.ndarray]:
    ys, closing = np.linspace(-1, 1, 41) * (gap / 2 + 0.001), (gripper.gap[1], gap, gap - OVERHANG)
    return ys, np.max([gripper.jaws.reach(stage, ys) for stage in closing], axis=0)
