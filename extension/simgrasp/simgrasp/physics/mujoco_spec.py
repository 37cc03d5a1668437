"""Describes a scene to MuJoCo."""

import mujoco
import numpy as np

from simgrasp.physics.protocol import GRAVITY, RATE
from simgrasp.scene.model import Body, Box, Hull, Joint, Scene
from simgrasp.scene.pose import Pose, to_xyzw

# Two geoms collide when one's type has a bit of the other's affinity.
ROBOT, PIECE, FOOT, TABLE = 1, 2, 4, 8
AFFINITY = {ROBOT: PIECE | TABLE, PIECE: ROBOT | PIECE, FOOT: TABLE, TABLE: ROBOT | FOOT}
# Damped enough to stop an impact in one step, and soft enough not to bounce a round object out of the hand.
# A 20 N grip sinks in by a fraction of a millimetre.
SOLREF = (2 / RATE, 1.5)
SOLIMP = (0.99, 0.999, 0.001, 0.5, 2)


def build_spec(scene: Scene) -> mujoco.MjSpec:
    """Returns the scene's colliders, joints and sensors, with bodies named `link0`... and `object0`..."""
    spec = mujoco.MjSpec()
    spec.compiler.degree = False
    spec.memory = (8 + 2 * len(scene.objects)) << 20
    spec.option.timestep = 1 / RATE
    spec.option.gravity = (0, 0, -GRAVITY)
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    # An elliptic cone with stiff friction keeps a held object from creeping.
    spec.option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
    spec.option.impratio = 10
    spec.option.tolerance, spec.option.ccd_tolerance = 1e-6, 1e-5
    # A slab, since MuJoCo 3.12 gives a mesh on a plane too few contacts to rest on.
    _add_geom(spec.worldbody, TABLE, type=mujoco.mjtGeom.mjGEOM_BOX, size=(1, 1, 0.1), pos=(0, 0, -0.1))

    links = [spec.worldbody.add_body(name="link0")]
    for index, joint in enumerate(scene.robot.joints, start=1):
        pose = pack(joint.parent_from_joint)
        links.append(links[joint.parent].add_body(name=f"link{index}", pos=pose[:3], quat=pose[3:], gravcomp=1))
        _add_joint(spec, links[-1], joint)
    for node, link in zip(links, scene.robot.links, strict=False):
        _fill(spec, node, link, ROBOT)
    for index, body in enumerate(scene.objects):
        node = spec.worldbody.add_body(name=f"object{index}")
        node.add_freejoint()
        _fill(spec, node, body, PIECE)
        # A flat table can only touch the hull, and one hull makes fewer contacts than its pieces.
        _add_collider(spec, node, Hull(body.corners()), FOOT)
    for finger in scene.fingers:
        spec.add_sensor(
            type=mujoco.mjtSensor.mjSENS_CONTACT,
            reftype=mujoco.mjtObj.mjOBJ_BODY,
            refname=f"link{finger}",
            intprm=(1 << mujoco.mjtConDataField.mjCONDATA_FORCE.value, 3, 1),  # One net force.
        )
    return spec


def _add_joint(spec: mujoco.MjSpec, node: mujoco.MjsBody, joint: Joint) -> None:
    kind = mujoco.mjtJoint.mjJNT_SLIDE if joint.kind == "prismatic" else mujoco.mjtJoint.mjJNT_HINGE
    drive = joint.drive
    node.add_joint(
        name=joint.name,
        type=kind,
        axis=joint.axis,
        range=joint.limits if np.isfinite(joint.limits).all() else (0, 0),
        armature=drive.armature,
        solref_limit=SOLREF,
        solimp_limit=SOLIMP,
    )
    forces = -drive.max_force, drive.max_force
    servo = spec.add_actuator(target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT, forcerange=forces)
    servo.set_to_position(kp=drive.stiffness, kv=drive.damping)
    if joint.mimic:
        coupling = spec.add_equality(
            type=mujoco.mjtEq.mjEQ_JOINT,
            name1=joint.name,
            name2=joint.mimic.leader,
            solref=SOLREF,
            solimp=SOLIMP,
        )
        coupling.data[:5] = joint.mimic.offset, joint.mimic.multiplier, 0, 0, 0


def _fill(spec: mujoco.MjSpec, node: mujoco.MjsBody, body: Body, kind: int) -> None:
    moments, axes_xyzw = body.principal_inertia()
    node.explicitinertial = True
    node.mass, node.ipos, node.inertia = body.mass, body.center_of_mass, moments
    node.iquat = np.roll(axes_xyzw, 1)
    for collider in body.colliders:
        _add_collider(spec, node, collider, kind)


def _add_collider(spec: mujoco.MjSpec, node: mujoco.MjsBody, collider: Box | Hull, kind: int) -> None:
    if isinstance(collider, Box):
        pose = pack(collider.body_from_box)
        _add_geom(node, kind, type=mujoco.mjtGeom.mjGEOM_BOX, size=collider.size / 2, pos=pose[:3], quat=pose[3:])
    else:
        mesh = spec.add_mesh(name=f"hull{len(spec.meshes)}", uservert=collider.vertices.ravel())
        _add_geom(node, kind, type=mujoco.mjtGeom.mjGEOM_MESH, meshname=mesh.name)


def _add_geom(node: mujoco.MjsBody, kind: int, **shape: object) -> None:
    dimensions = 4 if kind == ROBOT else 3  # The fourth is torsion.
    node.add_geom(
        contype=kind,
        conaffinity=AFFINITY[kind],
        condim=dimensions,
        solref=SOLREF,
        solimp=SOLIMP,
        group=3,
        **shape,
    )


def pack(pose: Pose) -> np.ndarray:
    """Returns the position, then the scalar-first quaternion."""
    return np.concatenate([pose[..., :3, 3], np.roll(to_xyzw(pose), 1, axis=-1)], -1)
