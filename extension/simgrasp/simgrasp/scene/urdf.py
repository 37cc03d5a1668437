"""Reads a URDF into an articulation, with links that are fixed to each other merged."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import trimesh
import yourdfpy

from simgrasp.errors import InputError, unknown
from simgrasp.scene.mesh import Mesh, joined
from simgrasp.scene.mesh_files import GRAY, read_mesh_file
from simgrasp.scene.model import Articulation, Body, Box, Drive, Hull, Joint, Mimic, combined
from simgrasp.scene.pose import Pose, scaling, transform
from simgrasp.scene.sidecars import decode_texture

Frames = dict[str, tuple[int, Pose]]
"""For each link of the file: the index of the merged link that holds it, and its pose in that link."""
EFFORT = 100.0
"""For a joint that states no limit [N or N m]."""


def read_urdf(path: Path, packages: Mapping[str, str] | None = None, cut: str = "") -> tuple[Articulation, Frames]:
    """Reads `path`. `packages` gives the folders of `package://` names. A link without <inertial> has no mass.

    If a link that moves is named `cut`, it is left empty, and all beyond it is left out.
    """
    robot = _parse(path)
    bases = {link.name for link in robot.links} - {joint.child for joint in robot.joints}
    if len(bases) != 1:
        raise InputError(f"{path} must have one root link, and has {sorted(bases)}.")
    pending = list(bases)
    frames: Frames = {pending[0]: (0, np.eye(4))}
    by_name, joints = {link.name: link for link in robot.links}, []
    while pending:
        parent = pending.pop(0)
        index, merged_from_parent = frames[parent]
        if index and parent == cut:
            by_name[cut] = yourdfpy.Link(cut)
            continue
        for joint in (joint for joint in robot.joints if joint.parent == parent):
            if joint.child in frames or joint.child not in by_name:
                raise InputError(f"{path}: the child of joint {joint.name} is missing, or has a parent already.")
            merged_from_joint = merged_from_parent @ _origin(joint)
            pending.append(joint.child)
            if joint.type == "fixed":
                frames[joint.child] = index, merged_from_joint
            else:
                joints.append(_joint(joint, index, merged_from_joint, path))
                frames[joint.child] = len(joints), np.eye(4)
    if loose := [joint.name for joint in robot.joints if joint.parent not in (by_name if cut in frames else frames)]:
        raise InputError(f"{path}: the parent of joint {loose[0]} is missing, or not joined to the root link.")
    reader = _Shapes(path, packages or {}, {material.name: material for material in robot.materials})
    links = tuple(
        _merge([(by_name[name], pose) for name, (owner, pose) in frames.items() if owner == index], reader)
        for index in range(len(joints) + 1)
    )
    return Articulation(links, tuple(_follow_the_first_leader(joint, joints, path) for joint in joints)), frames


def find_frame(frames: Frames, name: str, path: Path) -> tuple[int, Pose]:
    """Returns the entry of a link that the user named."""
    if name not in frames:
        raise unknown(f"link of {path.name}", name, frames)
    return frames[name]


def check_masses(links: tuple[Body, ...], path: Path) -> None:
    """Refuses links that must move and cannot."""
    for link in links:
        if not 0 < link.mass < np.inf:
            raise InputError(f"{path}: link {link.name} needs an <inertial> with a mass.")


def _parse(path: Path) -> yourdfpy.Robot:
    try:
        root = ElementTree.parse(path).getroot()  # yourdfpy would carry on with what it can read of a broken file.
        if any("xacro" in element.tag for element in root.iter()):
            raise ValueError("it holds xacro macros. Expand them first, with `xacro FILE > robot.urdf`")
        return yourdfpy.URDF.load(str(path), build_scene_graph=False, load_meshes=False).robot
    except (OSError, SyntaxError, KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path} is not a valid URDF: {error}") from error


def _joint(joint: yourdfpy.Joint, parent: int, parent_from_joint: Pose, path: Path) -> Joint:
    if joint.type == "continuous":
        limits = -np.inf, np.inf
    elif joint.type in ("prismatic", "revolute") and joint.limit:
        limits = joint.limit.lower or 0.0, joint.limit.upper or 0.0
    else:
        raise InputError(f"{path}: joint {joint.name} must be fixed, continuous, or prismatic or revolute with limits.")
    if not (limits[0] < limits[1] and np.linalg.norm(joint.axis) > 0):
        raise InputError(f"{path}: joint {joint.name} needs an axis, and a lower limit below its upper one.")
    # A servo as stiff as the physics rate allows. The armature is about that of a geared motor of this strength.
    effort = (joint.limit and joint.limit.effort) or EFFORT
    drive = Drive(60 * effort, 2.4 * effort, effort, armature=0.016 * effort)
    mimic = joint.mimic and Mimic(joint.mimic.joint, joint.mimic.multiplier, joint.mimic.offset)
    axis = joint.axis / np.linalg.norm(joint.axis)
    if joint.type == "prismatic":
        return Joint(joint.name, "prismatic", parent, parent_from_joint, axis, limits, drive, mimic)
    return Joint(joint.name, "revolute", parent, parent_from_joint, axis, limits, drive, mimic)


def _follow_the_first_leader(joint: Joint, joints: list[Joint], path: Path) -> Joint:
    """Resolves a mimic of a mimic."""
    by_name, mimic = {other.name: other for other in joints}, joint.mimic
    for _ in joints:
        if mimic is None or mimic.leader not in by_name or (above := by_name[mimic.leader].mimic) is None:
            break
        mimic = Mimic(above.leader, mimic.multiplier * above.multiplier, mimic.multiplier * above.offset + mimic.offset)
    if mimic and (mimic.leader not in by_name or by_name[mimic.leader].mimic):
        raise InputError(f"{path}: joint {joint.name} mimics {mimic.leader}, which is not a driven joint.")
    return replace(joint, mimic=mimic)


@dataclass(frozen=True)
class _Shapes:
    """Reads the geometry and materials that one URDF names."""

    urdf: Path
    packages: Mapping[str, str]
    materials: dict[str, yourdfpy.Material]

    def visuals(self, visual: yourdfpy.Visual) -> list[Mesh]:
        """A mesh's own colours win over the URDF's, as in RViz."""
        meshes, material = self.meshes(visual.geometry), visual.material
        if material and not (material.color or material.texture):
            material = self.materials.get(material.name)
        for index, mesh in enumerate(meshes):
            if material and material.texture and mesh.texture is None and mesh.uv is not None:
                file = self.find(material.texture.filename, "texture")
                texture = decode_texture(file.read_bytes(), file.name, self.urdf)
                meshes[index] = replace(mesh, color=(1.0, 1.0, 1.0), texture=texture)
            elif material and material.color and mesh.color == GRAY:
                meshes[index] = replace(mesh, color=tuple(material.color.rgba[:3].tolist()))
        return meshes

    def meshes(self, geometry: yourdfpy.Geometry) -> list[Mesh]:
        if geometry.mesh:
            # As in ROS, a file's unit counts and its up axis does not.
            file = read_mesh_file(self.find(geometry.mesh.filename, "mesh"))
            scale = (file.unit or 1.0) * np.asarray(1.0 if geometry.mesh.scale is None else geometry.mesh.scale)
            return [mesh.moved(scaling(scale)) for mesh in file.meshes]
        if geometry.box:
            shape = trimesh.creation.box(geometry.box.size)
        elif geometry.cylinder:
            shape = trimesh.creation.cylinder(geometry.cylinder.radius, geometry.cylinder.length, sections=20)
        elif geometry.sphere:
            shape = trimesh.creation.icosphere(2, geometry.sphere.radius)
        else:
            raise InputError(f"{self.urdf} has a <geometry> that is no box, cylinder, sphere or mesh.")
        return [Mesh(np.array(shape.vertices), np.array(shape.faces), GRAY)]

    def find(self, name: str, kind: str) -> Path:
        """Tries `packages`, the folders around the URDF, then those in ROS's own variables."""
        folder, way_out = self.urdf.absolute().parent, ""
        places = [folder / name.removeprefix("file://").replace("\\", "/")]
        if name.startswith("package://"):
            package, _, rest = name.removeprefix("package://").partition("/")
            listed = os.pathsep.join(os.environ.get(key, "") for key in ("ROS_PACKAGE_PATH", "AMENT_PREFIX_PATH"))
            around = [folder, *folder.parents]
            roots = [
                *around,
                *(Path(entry) / sub for entry in listed.split(os.pathsep) if entry for sub in ("", "share")),
            ]
            # The last two are for a package whose folder has another name, as a downloaded archive's has.
            places = [*(root / package / rest for root in roots), *(root / rest for root in around[:2])]
            places = [folder / self.packages[package] / rest] if package in self.packages else places
            way_out = f" Keep the URDF inside {package}, or add that package's parent folder to ROS_PACKAGE_PATH."
        if found := next((place for place in places if place.is_file()), None):
            return found
        raise InputError(f"{self.urdf} needs the {kind} {name}, which is missing.{way_out}")


def _merge(parts: list[tuple[yourdfpy.Link, Pose]], shapes: _Shapes) -> Body:
    visuals: list[Mesh] = []
    colliders: list[Box | Hull] = []
    masses = []
    for link, body_from_link in parts:
        for visual in link.visuals:
            visuals += [mesh.moved(body_from_link @ _origin(visual)) for mesh in shapes.visuals(visual)]
        for collision in link.collisions:
            pose = body_from_link @ _origin(collision)
            if collision.geometry.box:
                colliders.append(Box(pose, collision.geometry.box.size))
            else:
                colliders.append(Hull(transform(pose, joined(shapes.meshes(collision.geometry)).vertices)))
        if link.inertial and link.inertial.mass:
            pose = body_from_link @ _origin(link.inertial)
            own = np.zeros((3, 3)) if link.inertial.inertia is None else link.inertial.inertia
            masses.append((link.inertial.mass, pose[:3, 3], pose[:3, :3] @ own @ pose[:3, :3].T))
    total, center, inertia = combined(masses)
    if colliders and total > 0:  # Placeholders, as in the Baxter's fingers, exceed what a body of this size could have.
        reach = max(np.linalg.norm(collider.vertices - center, axis=1).max() for collider in colliders)
        inertia /= max(1, np.linalg.norm(inertia, 2) / (total * reach**2))
    least, middle, most = np.linalg.eigvalsh(inertia)
    if least <= 0 or least + middle < most:  # No real body has these, and MuJoCo refuses them.
        inertia = max(most, 1e-5 * total) * np.eye(3)
    return Body(parts[0][0].name, total, center, inertia, tuple(visuals), tuple(colliders))


def _origin(element: yourdfpy.Joint | yourdfpy.Visual | yourdfpy.Collision | yourdfpy.Inertial) -> Pose:
    return np.eye(4) if element.origin is None else element.origin
