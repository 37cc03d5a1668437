"""The `isaac` engine: the scene's USD stage on Isaac Sim's PhysX, through the tensor views of `omni.physics`.

It has the settings of `physx`. Isaac Sim's own prim classes wrap these views, and
offer neither friction in a contact force nor a shape's material.
"""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import isaacsim.core.experimental.utils.app as app_utils
import isaacsim.core.experimental.utils.stage as stage_utils
import numpy as np
import warp as wp
from isaacsim.core.rendering_manager import RenderingManager
from isaacsim.core.simulation_manager import PhysxScene, SimulationManager
from omni.physics.tensors.api import ArticulationView, RigidBodyView, RigidContactView, SimulationView
from pxr import UsdGeom

from simgrasp.errors import InputError
from simgrasp.isaac import app
from simgrasp.physics.protocol import RATE
from simgrasp.physics.tensors import Quantity, TensorPhysics
from simgrasp.scene.model import Scene
from simgrasp.usd import physics as usd

WINDOW_PERIOD = RATE // 4
"""Steps between redraws of the window, if there is one."""


@dataclass
class _Tensor:
    get: Callable[[], wp.array]
    set: Callable[[wp.array, wp.array], None]

    def __post_init__(self) -> None:
        self._shape = self.get().shape
        self._all = wp.array(np.arange(self._shape[0]), dtype=wp.int32, device="cpu")

    def read(self) -> np.ndarray:
        return self.get().numpy().astype(float)

    def write(self, values: np.ndarray | float) -> None:
        self.set(wp.array(np.full(self._shape, values, np.float32), dtype=wp.float32, device="cpu"), self._all)


class _Kit:
    """Implements `Runtime`. Kit has one stage, so only one of these may be open."""

    is_open = False

    def __init__(self, scene: Scene, num_envs: int, device: str) -> None:
        if _Kit.is_open:
            raise InputError("Isaac Sim has one stage, and another simulator is using it. Close that one first.")
        if not app.is_ours() and _has_unsaved_prims():
            raise InputError("The isaac engine opens a stage of its own. Save or close the present one first.")
        self._folder, self._steps = tempfile.TemporaryDirectory(), 0
        path, stage = str(Path(self._folder.name) / "scene.usdc"), usd.build_stage(scene, num_envs)
        stage.GetRootLayer().Export(path)
        if not stage_utils.open_stage(path)[0]:
            raise OSError("Isaac Sim could not open the scene's stage. Its log says why.")
        if SimulationManager.get_active_physics_engine() != "physx":
            SimulationManager.switch_physics_engine("physx")
        SimulationManager.setup_simulation(dt=1 / RATE, device="cpu")  # That is where the tensors are.
        if device == "cuda":
            for settings in SimulationManager.get_physics_scenes():
                if isinstance(settings, PhysxScene):
                    settings.set_broadphase_type("GPU")
                    settings.set_enabled_gpu_dynamics(True)
        app_utils.play()
        SimulationManager.initialize_physics()  # Playing has done this, unless Kit was told not to simulate.
        view = SimulationManager.get_physics_simulation_view()
        if view is None:
            raise OSError("Isaac Sim could not start PhysX. Its log says why.")
        self._view: SimulationView = view
        _Kit.is_open = True

    def tensor(self, paths: list[str], quantity: Quantity) -> _Tensor:
        if quantity.value < Quantity.POSES.value:
            robots: ArticulationView = self._view.create_articulation_view(paths)
            pairs = {
                Quantity.BASE: (robots.get_root_transforms, robots.set_root_transforms),
                Quantity.JOINTS: (robots.get_dof_positions, robots.set_dof_positions),
                Quantity.JOINT_SPEEDS: (robots.get_dof_velocities, robots.set_dof_velocities),
                Quantity.TARGETS: (robots.get_dof_position_targets, robots.set_dof_position_targets),
                Quantity.EFFORTS: (robots.get_dof_actuation_forces, robots.set_dof_actuation_forces),
                Quantity.STIFFNESS: (robots.get_dof_stiffnesses, robots.set_dof_stiffnesses),
                Quantity.DAMPING: (robots.get_dof_dampings, robots.set_dof_dampings),
                Quantity.LINK_SURFACES: (robots.get_material_properties, robots.set_material_properties),
            }
        else:
            bodies: RigidBodyView = self._view.create_rigid_body_view(paths)
            pairs = {
                Quantity.POSES: (bodies.get_transforms, bodies.set_transforms),
                Quantity.SPEEDS: (bodies.get_velocities, bodies.set_velocities),
                Quantity.MASSES: (bodies.get_masses, bodies.set_masses),
                Quantity.INERTIAS: (bodies.get_inertias, bodies.set_inertias),
                Quantity.SURFACES: (bodies.get_material_properties, bodies.set_material_properties),
            }
        return _Tensor(*pairs[quantity])

    def joint_names(self, paths: list[str]) -> list[str]:
        robots: ArticulationView = self._view.create_articulation_view(paths)
        return list(robots.shared_metatype.dof_names)

    def contacts(self, paths: list[str]) -> Callable[[], np.ndarray]:
        fingers: RigidContactView = self._view.create_rigid_contact_view(paths)
        readers = fingers.get_net_normal_contact_forces, fingers.get_net_friction_contact_forces
        return lambda: np.sum([read(1 / RATE).numpy() for read in readers], axis=0)  # They divide impulses by this.

    def step(self) -> None:
        SimulationManager.step()
        self._steps += 1
        if not app.options.headless and self._steps % WINDOW_PERIOD == 0:
            RenderingManager.render()

    def close(self) -> None:
        app_utils.stop()
        stage_utils.create_new_stage()
        self._folder.cleanup()
        _Kit.is_open = False


def _has_unsaved_prims() -> bool:
    try:
        stage = stage_utils.get_current_stage(backend="usd")
    except ValueError:  # There is none.
        return False
    return stage.GetRootLayer().dirty and any(prim.IsA(UsdGeom.Gprim) for prim in stage.Traverse())


class IsaacPhysics(TensorPhysics):
    """Implements `Physics`."""

    def __init__(self, scene: Scene, num_envs: int, device: str = "cpu") -> None:
        super().__init__(scene, num_envs, _Kit(scene, num_envs, device))
