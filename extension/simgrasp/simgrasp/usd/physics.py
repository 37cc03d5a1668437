"""Authors a scene's physics as a USD stage, once for each environment."""

import numpy as np
import trimesh
from pxr import Gf, Sdf, Usd, UsdGeom, UsdPhysics, UsdShade, Vt
from scipy.spatial.transform import Rotation

from simgrasp.physics.protocol import GRAVITY, RATE, TORSION_RADIUS, State
from simgrasp.scene.model import Body, Box, Hull, Joint, Scene
from simgrasp.scene.pose import Pose, make_pose, to_xyzw

SPACING = 2.5
TABLE = Body("table", 10, np.zeros(3), np.eye(3), colliders=(Box(make_pose((0, 0, -0.1)), np.array([2, 2, 0.2])),))
POSITION_ITERATIONS, LIGHT_ITERATIONS, LIGHT = 8, 32, 0.05
"""With fewer than the second, a grip sinks millimetres into an object that is lighter than the third [kg]."""
CONTACT_OFFSET = 0.003
"""Shapes start to make contacts at twice this distance [m], more than the hand moves in a step."""
_TYPES = {bool: "bool", int: "int", float: "float", str: "token"}


def env_path(index: int) -> str:
    """Returns the prim that holds an environment's `robot`, `table` and `object0`..."""
    return f"/World/env{index}"


def env_origins(num_envs: int) -> np.ndarray:
    """Returns (N, 3): where each environment lies on the stage, in a square around the origin."""
    side = int(np.ceil(np.sqrt(num_envs)))
    row, column = np.divmod(np.arange(num_envs), side)
    return SPACING * np.stack([row - side // 2, column - side // 2, 0 * row], -1)


def build_stage(scene: Scene, num_envs: int, start: State | None = None, device: str = "cpu") -> Usd.Stage:
    """Returns the stage, in memory. Links are named `link0`... and joints `joint0`..., in the scene's order.

    `start` places the bodies, and has no axis for the environment.
    """
    stage = Usd.Stage.CreateInMemory()
    UsdGeom.SetStageUpAxis(stage, UsdGeom.Tokens.z)
    UsdGeom.SetStageMetersPerUnit(stage, 1.0)
    stage.SetDefaultPrim(UsdGeom.Xform.Define(stage, "/World").GetPrim())
    physics = UsdPhysics.Scene.Define(stage, "/World/physics")
    physics.CreateGravityDirectionAttr(Gf.Vec3f(0, 0, -1))
    physics.CreateGravityMagnitudeAttr(GRAVITY)
    _apply(
        physics.GetPrim(),
        "PhysxSceneAPI",
        "physxScene",
        timeStepsPerSecond=RATE,
        solverType="TGS",
        enableGPUDynamics=device == "cuda",  # States are still read back, so tensors stay on the CPU.
        broadphaseType="GPU" if device == "cuda" else "MBP",
        enableSceneQuerySupport=False,
    )
    apart = make_pose(np.arange(len(scene.objects))[:, None] * (0, 0, 1.5) + (0.6, 0, 0))
    _add_env(
        stage, env_path(0), scene, start or State(make_pose((0, 0, 0.6)), np.zeros(len(scene.robot.joints)), apart)
    )
    layer = stage.GetRootLayer()
    for index in range(1, num_envs):
        Sdf.CopySpec(layer, env_path(0), layer, env_path(index))
    for index, origin in enumerate(env_origins(num_envs)):
        place(stage.GetPrimAtPath(env_path(index)), make_pose(origin))
    return stage


def _add_env(stage: Usd.Stage, root: str, scene: Scene, start: State) -> None:
    UsdGeom.Xform.Define(stage, root)
    table = _add_body(stage, f"{root}/table", TABLE, np.eye(4))
    UsdPhysics.RigidBodyAPI(table).CreateKinematicEnabledAttr(True)
    squeezed = scene.fingers and any(body.mass < LIGHT for body in scene.objects)
    iterations = LIGHT_ITERATIONS if squeezed else POSITION_ITERATIONS
    solver = {"solverPositionIterationCount": iterations, "solverVelocityIterationCount": 0}
    for index, body in enumerate(scene.objects):
        prim = _add_body(stage, f"{root}/object{index}", body, start.world_from_objects[index])
        _apply(prim, "PhysxRigidBodyAPI", "physxRigidBody", angularDamping=0.0, sleepThreshold=0.0, **solver)
    if not scene.robot.links:
        return

    robot = UsdGeom.Xform.Define(stage, f"{root}/robot").GetPrim()
    UsdPhysics.ArticulationRootAPI.Apply(robot)
    _apply(
        robot,
        "PhysxArticulationAPI",
        "physxArticulation",
        enabledSelfCollisions=False,
        sleepThreshold=0.0,
        **solver,
    )
    links = [f"{root}/robot/link{index}" for index in range(len(scene.robot.links))]
    poses = scene.robot.link_poses(start.world_from_base, start.joints)
    for index, link in enumerate(scene.robot.links):
        prim = _add_body(stage, links[index], link, poses[index], torsion=TORSION_RADIUS)
        _apply(prim, "PhysxRigidBodyAPI", "physxRigidBody", disableGravity=True, angularDamping=0.0)
        if index in scene.fingers:
            _apply(prim, "PhysxContactReportAPI", "physxContactReport", threshold=0.0)
    UsdPhysics.FixedJoint.Define(stage, f"{root}/robot/mount").CreateBody1Rel().SetTargets([links[0]])
    paths = {joint.name: f"{root}/robot/joint{index}" for index, joint in enumerate(scene.robot.joints)}
    for index, joint in enumerate(scene.robot.joints):
        _add_joint(stage, paths, joint, links[joint.parent], links[index + 1], start.joints[index])


def _add_joint(stage: Usd.Stage, paths: dict[str, str], joint: Joint, parent: str, child: str, at: float) -> None:
    linear = joint.kind == "prismatic"
    unit = 1.0 if linear else float(np.degrees(1))  # USD's angles are in degrees.
    usd = (UsdPhysics.PrismaticJoint if linear else UsdPhysics.RevoluteJoint).Define(stage, paths[joint.name])
    child_from_axis = make_pose(rotation_vector=Rotation.align_vectors(joint.axis, (1, 0, 0))[0].as_rotvec())
    usd.CreateAxisAttr("X")
    usd.CreateBody0Rel().SetTargets([parent])
    usd.CreateBody1Rel().SetTargets([child])
    usd.CreateLocalPos0Attr(Gf.Vec3f(*joint.parent_from_joint[:3, 3]))
    usd.CreateLocalRot0Attr(_quaternion(to_xyzw(joint.parent_from_joint @ child_from_axis)))
    usd.CreateLocalRot1Attr(_quaternion(to_xyzw(child_from_axis)))
    if np.isfinite(joint.limits).all():
        usd.CreateLowerLimitAttr(joint.limits[0] * unit)
        usd.CreateUpperLimitAttr(joint.limits[1] * unit)
    prim = usd.GetPrim()
    axis = "linear" if linear else "angular"
    drive = UsdPhysics.DriveAPI.Apply(prim, axis)
    drive.CreateStiffnessAttr(joint.drive.stiffness / unit)
    drive.CreateDampingAttr(joint.drive.damping / unit)
    drive.CreateTargetPositionAttr(float(at * unit))
    _apply(prim, f"PhysicsJointStateAPI:{axis}", f"state:{axis}:physics", position=float(at * unit))
    drive.CreateMaxForceAttr(joint.drive.max_force)
    _apply(prim, f"PhysxJointAxisAPI:{axis}", f"physxJointAxis:{axis}", armature=float(joint.drive.armature))
    if mimic := joint.mimic:
        _apply(
            prim,
            "NewtonMimicAPI",
            "newton",
            mimicCoef0=float(mimic.offset * unit),
            mimicCoef1=float(mimic.multiplier),
        )
        prim.CreateRelationship("newton:mimicJoint", custom=False).SetTargets([paths[mimic.leader]])


def _add_body(stage: Usd.Stage, path: str, body: Body, pose: Pose, torsion: float = 0.0) -> Usd.Prim:
    prim = UsdGeom.Xform.Define(stage, path).GetPrim()
    place(prim, pose)
    UsdPhysics.RigidBodyAPI.Apply(prim)
    moments, axes_xyzw = body.principal_inertia()
    mass = UsdPhysics.MassAPI.Apply(prim)
    mass.CreateMassAttr(float(body.mass))
    mass.CreateCenterOfMassAttr(Gf.Vec3f(*body.center_of_mass))
    mass.CreateDiagonalInertiaAttr(Gf.Vec3f(*moments))
    mass.CreatePrincipalAxesAttr(_quaternion(axes_xyzw))
    if not body.colliders:
        return prim
    material = UsdShade.Material.Define(stage, f"{path}/surface")
    UsdPhysics.MaterialAPI.Apply(material.GetPrim())
    _apply(material.GetPrim(), "PhysxMaterialAPI", "physxMaterial", frictionCombineMode="max")
    for index, collider in enumerate(body.colliders):
        shape = _add_shape(stage, f"{path}/collider{index}", collider)
        UsdGeom.Imageable(shape).CreatePurposeAttr(UsdGeom.Tokens.guide)
        UsdPhysics.CollisionAPI.Apply(shape)
        UsdShade.MaterialBindingAPI.Apply(shape).Bind(material, materialPurpose="physics")
        _apply(
            shape,
            "PhysxCollisionAPI",
            "physxCollision",
            contactOffset=CONTACT_OFFSET,
            restOffset=0.0,
            minTorsionalPatchRadius=torsion,
        )
    return prim


def _add_shape(stage: Usd.Stage, path: str, collider: Box | Hull) -> Usd.Prim:
    if isinstance(collider, Box):
        cube = UsdGeom.Cube.Define(stage, path)
        cube.CreateSizeAttr(1.0)
        place(cube.GetPrim(), collider.body_from_box)
        cube.AddScaleOp().Set(Gf.Vec3f(*collider.size.astype(float)))
        return cube.GetPrim()
    hull = trimesh.convex.convex_hull(collider.vertices)
    mesh = UsdGeom.Mesh.Define(stage, path)
    mesh.CreatePointsAttr(Vt.Vec3fArray.FromNumpy(np.array(hull.vertices, np.float32)))
    mesh.CreateFaceVertexCountsAttr([3] * len(hull.faces))
    mesh.CreateFaceVertexIndicesAttr(hull.faces.ravel().tolist())
    UsdPhysics.MeshCollisionAPI.Apply(mesh.GetPrim()).CreateApproximationAttr("convexHull")
    return mesh.GetPrim()


def _apply(prim: Usd.Prim, schema: str, namespace: str, **values: bool | int | float | str) -> None:
    """Applies a schema by name, so that this USD need not have it registered."""
    prim.AddAppliedSchema(schema)
    for name, value in values.items():
        kind = "uint" if name == "timeStepsPerSecond" else _TYPES[type(value)]
        prim.CreateAttribute(f"{namespace}:{name}", Sdf.ValueTypeNames.Find(kind), custom=False).Set(value)


def place(prim: Usd.Prim, pose: Pose) -> None:
    """Gives a prim its pose in its parent."""
    xform = UsdGeom.Xformable(prim)
    xform.AddTranslateOp().Set(Gf.Vec3d(*pose[:3, 3]))
    xform.AddOrientOp().Set(_quaternion(to_xyzw(pose)))


def _quaternion(xyzw: np.ndarray) -> Gf.Quatf:
    return Gf.Quatf(xyzw[3], *xyzw[:3])
