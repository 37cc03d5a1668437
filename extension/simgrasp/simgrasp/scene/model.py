"""The scene that every back end builds itself from. Metres, radians, z up; the table is the plane z = 0."""

import itertools
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.spatial.transform import Rotation

from simgrasp.scene.mesh import Mesh
from simgrasp.scene.pose import Pose, make_pose, transform


@dataclass(frozen=True, eq=False)
class Box:
    """A box collider."""

    body_from_box: Pose
    size: np.ndarray

    @property
    def vertices(self) -> np.ndarray:
        """(8, 3) corners in the body's frame."""
        return transform(self.body_from_box, self.size * list(itertools.product((-0.5, 0.5), repeat=3)))


@dataclass(frozen=True, eq=False)
class Hull:
    """A collider that is the convex hull of `vertices` (V, 3), given in the body's frame."""

    vertices: np.ndarray


@dataclass(frozen=True, eq=False)
class Body:
    """A rigid body: a link of the robot or a free object."""

    name: str
    mass: float
    """[kg]"""
    center_of_mass: np.ndarray
    inertia: np.ndarray
    """(3, 3) [kg m^2] about the centre of mass, along the body's axes."""
    visuals: tuple[Mesh, ...] = ()
    colliders: tuple[Box | Hull, ...] = ()

    def moved(self, new_from_old: Pose) -> "Body":
        """Returns the body in another frame."""
        turn, visuals = new_from_old[:3, :3], tuple(mesh.moved(new_from_old) for mesh in self.visuals)
        colliders = tuple(
            Box(new_from_old @ it.body_from_box, it.size)
            if isinstance(it, Box)
            else Hull(transform(new_from_old, it.vertices))
            for it in self.colliders
        )
        center = transform(new_from_old, self.center_of_mass)
        return Body(self.name, self.mass, center, turn @ self.inertia @ turn.T, visuals, colliders)

    def fingerprint(self) -> bytes:
        """Returns its mass and shape, rounded, for a hash."""
        numbers = (np.array(self.mass), *(mesh.vertices for mesh in self.visuals))
        return b"".join(np.rint(part * 1e5).astype(np.int64).tobytes() for part in numbers)

    def corners(self) -> np.ndarray:
        """Returns (V, 3): the vertices of all of its colliders."""
        return np.concatenate([collider.vertices for collider in self.colliders])

    def bounds(self) -> np.ndarray:
        """Returns (2, 3): the least and the greatest corner of the box around what is drawn."""
        vertices = np.concatenate([mesh.vertices for mesh in self.visuals])
        return np.array([vertices.min(0), vertices.max(0)])

    def principal_inertia(self) -> tuple[np.ndarray, np.ndarray]:
        """Returns the principal moments, and their axes as a scalar-last quaternion."""
        moments, axes = np.linalg.eigh(self.inertia)
        return moments, Rotation.from_matrix(axes * np.linalg.det(axes)).as_quat()


Inertial = tuple[float, np.ndarray, np.ndarray]
"""A mass, its centre, and its inertia about that centre."""


def combined(parts: list[Inertial]) -> Inertial:
    """Returns the mass of rigidly joined parts, by the parallel axis theorem."""
    total = sum(mass for mass, _, _ in parts)
    center = sum((mass / total * position for mass, position, _ in parts), np.zeros(3))
    inertia = np.zeros((3, 3))
    for mass, position, own in parts:
        arm = position - center
        inertia += own + mass * (arm @ arm * np.eye(3) - np.outer(arm, arm))
    return total, center, inertia


@dataclass(frozen=True)
class Drive:
    """A force-limited position servo, in N and m or in N m and rad."""

    stiffness: float
    damping: float
    max_force: float
    armature: float
    """The inertia that the motor and its gears add to the joint."""


@dataclass(frozen=True)
class Mimic:
    """Holds a joint at `multiplier` times the position of the joint named `leader`, plus `offset`."""

    leader: str
    multiplier: float
    offset: float


@dataclass(frozen=True, eq=False)
class Joint:
    """A driven joint with one degree of freedom. At position 0 its frame is its child link's."""

    name: str
    kind: Literal["prismatic", "revolute"]
    parent: int
    """The index of the parent link."""
    parent_from_joint: Pose
    axis: np.ndarray
    limits: tuple[float, float]
    """Infinite for a joint that turns without end."""
    drive: Drive
    mimic: Mimic | None = None


@dataclass(frozen=True, eq=False)
class Articulation:
    """A tree of links on a fixed base. Link 0 is the base, and joint i moves link i + 1.

    Links do not collide with each other and do not feel gravity, as on an arm that compensates for it.
    """

    links: tuple[Body, ...]
    joints: tuple[Joint, ...]

    def link_poses(self, world_from_base: Pose, positions: np.ndarray) -> Pose:
        """Returns `world_from_link` (..., links, 4, 4) for joint positions (..., joints)."""
        poses = [np.broadcast_to(world_from_base, (*positions.shape[:-1], 4, 4))]
        for index, joint in enumerate(self.joints):
            motion = positions[..., index, None] * joint.axis
            moved = make_pose(motion) if joint.kind == "prismatic" else make_pose(rotation_vector=motion)
            poses.append(poses[joint.parent] @ joint.parent_from_joint @ moved)
        return np.stack(poses, -3)[..., : len(self.links), :, :]

    def rebased(self, new_from_base: Pose) -> "Articulation":
        """Returns the same mechanism with another frame for its base."""
        joints = tuple(
            joint if joint.parent else replace(joint, parent_from_joint=new_from_base @ joint.parent_from_joint)
            for joint in self.joints
        )
        return Articulation((self.links[0].moved(new_from_base), *self.links[1:]), joints)

    def with_mimics(self, positions: np.ndarray) -> np.ndarray:
        """Returns joint positions (..., joints) in which each mimic joint follows its leader."""
        names, positions = [joint.name for joint in self.joints], np.array(positions, float)
        for index, joint in enumerate(self.joints):
            if mimic := joint.mimic:
                positions[..., index] = mimic.multiplier * positions[..., names.index(mimic.leader)] + mimic.offset
        return positions


NO_ROBOT = Articulation((), ())


@dataclass(frozen=True, eq=False)
class Scene:
    """One robot, or `NO_ROBOT`, and any number of free objects on a table."""

    robot: Articulation
    objects: tuple[Body, ...]
    fingers: tuple[int, ...] = ()
    """The links whose contact forces are measured."""

    @property
    def bodies(self) -> tuple[Body, ...]:
        """The links, then the objects: the order of all body poses."""
        return self.robot.links + self.objects
