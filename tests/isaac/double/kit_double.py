"""A double of Kit: the app, the stage, the timeline and the tensor views, with `ovphysx` for its PhysX.

It proves our side only. It keeps the traps that types cannot show: views exist only while the timeline plays, their
quaternions are scalar-last, contacts are impulses unless given dt, and closing the app ends the process.
`test_sources.py` holds its signatures to NVIDIA's.
"""

import os
import sys
import types

import numpy as np

kit = types.SimpleNamespace(stage=None, runtime=None, dt=1 / 60, settings={}, config=None)


def module(name, **members):
    parent, _, last = name.rpartition(".")
    made = sys.modules[name] = sys.modules.get(name) or types.ModuleType(name)
    made.__dict__.update({"__path__": []} | members)
    if parent:
        setattr(module(parent), last, made)
    return made


class SimulationApp:
    def __init__(self, launch_config=None, experience=""):
        assert "pxr" not in sys.modules, "USD was imported before Kit"
        assert len(sys.argv) <= 1, "Kit would parse our flags"
        print("Kit writes to standard output", flush=True)
        kit.config = launch_config
        import replicator_double

        create_new_stage()
        for name, members in MODULES.items():
            module(name, **{member.__name__: member for member in members})
        replicator_double.install()

    def close(self, wait_for_replicator=True, skip_cleanup=False, exit_code=0):
        print("Kit writes to standard output again", flush=True)
        os._exit(exit_code)


def create_new_stage(*, template=None):
    from pxr import Usd, UsdGeom

    stop()
    kit.stage = Usd.Stage.CreateInMemory()
    UsdGeom.SetStageUpAxis(kit.stage, "Z")
    UsdGeom.SetStageMetersPerUnit(kit.stage, 1)
    return kit.stage


def open_stage(usd_path):
    from pxr import Usd

    stop()
    kit.stage = Usd.Stage.Open(usd_path)
    return True, kit.stage


def get_current_stage(*, backend=None):
    return kit.stage


def add_reference_to_stage(usd_path, path, *, prim_type="Xform", variants=None):
    kit.stage.DefinePrim(path, prim_type).GetReferences().AddReference(usd_path)


def generate_next_free_path(path=None, *, prepend_default_prim=True):
    return generate_next_free_path(f"{path}_01") if kit.stage.GetPrimAtPath(path) else path


def play(*, commit=True):
    from simgrasp.physics.physx import Ovphysx

    kit.runtime = Ovphysx(kit.stage)
    SimulationManager.step(steps=2)


def stop(*, commit=True):
    if kit.runtime:
        kit.runtime.close()
    kit.runtime, kit.dt = None, 1 / 60


class SimulationManager:
    @classmethod
    def get_active_physics_engine(cls):
        return "physx"

    @classmethod
    def setup_simulation(cls, dt=None, device=None):
        assert kit.runtime is None and device == "cpu"
        kit.dt = dt

    @classmethod
    def initialize_physics(cls):
        assert kit.runtime

    @classmethod
    def get_physics_simulation_view(cls):
        return kit.runtime and SimulationView()

    @classmethod
    def step(cls, *, steps=1, callback=None, update_fabric=False):
        for _ in range(steps):
            kit.runtime.physx.step_sync(kit.dt)


class RenderingManager:
    @classmethod
    def render(cls):
        assert not kit.config["headless"]


class SimulationView:
    def create_articulation_view(self, pattern):
        return ArticulationView(pattern)

    def create_rigid_body_view(self, pattern):
        return RigidBodyView(pattern)

    def create_rigid_contact_view(self, pattern, filter_patterns=(), max_contact_data_count=0):
        return RigidContactView(pattern)


def view(name, prefix, **kinds):
    """Makes a class with `get_X()` and `set_X(data, indices)` for each of ovphysx's kinds of tensor."""

    def binding(self, kind):
        from ovphysx.types import TensorType

        assert self.runtime is kit.runtime, "The view outlived its timeline"
        if kind not in self.bindings:
            self.bindings[kind] = kit.runtime.physx.create_tensor_binding(
                prim_paths=self.paths, tensor_type=TensorType[prefix + kind]
            )
        return self.bindings[kind]

    def pair(kind):
        import warp as wp

        def get(self):
            values = np.zeros(binding(self, kind).shape, np.float32)
            binding(self, kind).read(values)
            return wp.array(values.reshape(len(values), *values.shape[1:] or [1]), dtype=wp.float32, device="cpu")

        def put(self, data, indices):
            assert (data.dtype, indices.dtype) == (wp.float32, wp.int32)
            assert indices.numpy().tolist() == list(range(len(self.paths)))
            binding(self, kind).write(data.numpy().reshape(binding(self, kind).shape))

        return get, put

    def start(self, paths):
        self.paths, self.runtime, self.bindings = paths, kit.runtime, {}

    methods = {
        f"{verb}_{key}": it for key, kind in kinds.items() for verb, it in zip(("get", "set"), pair(kind), strict=True)
    }
    metatype = (
        {"shared_metatype": property(lambda self: binding(self, "DOF_POSITION"))} if "dof_positions" in kinds else {}
    )
    return type(name, (), {"__init__": start, **methods, **metatype})


ArticulationView = view(
    "ArticulationView",
    "ARTICULATION_",
    root_transforms="ROOT_POSE",
    dof_positions="DOF_POSITION",
    dof_velocities="DOF_VELOCITY",
    dof_position_targets="DOF_POSITION_TARGET",
    dof_actuation_forces="DOF_ACTUATION_FORCE",
    dof_stiffnesses="DOF_STIFFNESS",
    dof_dampings="DOF_DAMPING",
    material_properties="SHAPE_FRICTION_AND_RESTITUTION",
)
RigidBodyView = view(
    "RigidBodyView",
    "RIGID_BODY_",
    transforms="POSE",
    velocities="VELOCITY",
    masses="MASS",
    inertias="INERTIA",
    material_properties="SHAPE_FRICTION_AND_RESTITUTION",
)


class RigidContactView:
    def __init__(self, paths):
        self._binding, self._count = kit.runtime.physx.create_contact_binding(sensor_patterns=paths), len(paths)

    def get_net_normal_contact_forces(self, dt):
        return self._impulses(self._binding.read_net_normal_forces, dt)

    def get_net_friction_contact_forces(self, dt):
        return self._impulses(self._binding.read_net_friction_forces, dt)

    def _impulses(self, read, dt):
        import warp as wp

        read(forces := np.zeros((self._count, 3), np.float32))
        return wp.array(forces * np.float32(kit.dt / dt), dtype=wp.float32, device="cpu")


def get_settings():
    return types.SimpleNamespace(set=kit.settings.__setitem__)


MODULES = {
    "carb.settings": [get_settings],
    "omni.usd": [],
    "omni.physics.tensors.api": [SimulationView, ArticulationView, RigidBodyView, RigidContactView],
    "isaacsim.simulation_app": [SimulationApp],
    "isaacsim.core.simulation_manager": [SimulationManager, type("PhysxScene", (), {})],
    "isaacsim.core.rendering_manager": [RenderingManager],
    "isaacsim.core.experimental.utils.app": [play, stop],
    "isaacsim.core.experimental.utils.stage": [
        create_new_stage,
        open_stage,
        get_current_stage,
        add_reference_to_stage,
        generate_next_free_path,
    ],
}
