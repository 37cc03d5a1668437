"""The `physx` engine: the scene's USD stage on NVIDIA's `ovphysx`.

It uses tensor bindings. They are deprecated, but the session API that replaces them hands out one array for
each joint, which is far too slow for writing drive targets at every step.
"""

import contextlib
import ctypes
import functools
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from importlib import metadata
from pathlib import Path

import numpy as np
import ovphysx
import ovstage
from ovphysx.types import GlobalConfigKey, LogLevel, TensorType
from pxr import Usd

from simgrasp.errors import InputError
from simgrasp.physics.protocol import RATE
from simgrasp.physics.tensors import Quantity, TensorPhysics
from simgrasp.scene.model import Scene
from simgrasp.usd import physics as usd

PR_SET_TIMERSLACK, PR_GET_TIMERSLACK = 29, 30
OVERSLEEP = 2_000_000
"""[ns]"""
KINDS = {
    Quantity.BASE: TensorType.ARTICULATION_ROOT_POSE,
    Quantity.JOINTS: TensorType.ARTICULATION_DOF_POSITION,
    Quantity.JOINT_SPEEDS: TensorType.ARTICULATION_DOF_VELOCITY,
    Quantity.TARGETS: TensorType.ARTICULATION_DOF_POSITION_TARGET,
    Quantity.EFFORTS: TensorType.ARTICULATION_DOF_ACTUATION_FORCE,
    Quantity.STIFFNESS: TensorType.ARTICULATION_DOF_STIFFNESS,
    Quantity.DAMPING: TensorType.ARTICULATION_DOF_DAMPING,
    Quantity.LINK_SURFACES: TensorType.ARTICULATION_SHAPE_FRICTION_AND_RESTITUTION,
    Quantity.POSES: TensorType.RIGID_BODY_POSE,
    Quantity.SPEEDS: TensorType.RIGID_BODY_VELOCITY,
    Quantity.MASSES: TensorType.RIGID_BODY_MASS,
    Quantity.INERTIAS: TensorType.RIGID_BODY_INERTIA,
    Quantity.SURFACES: TensorType.RIGID_BODY_SHAPE_FRICTION_AND_RESTITUTION,
}


@functools.cache
def _configure(device: str) -> None:
    """Sets what holds for the whole process, before its first stage."""
    if _configure.cache_info().currsize:
        raise InputError("PhysX keeps to one device in a process. Give every simulator the same one.")
    warnings.filterwarnings("ignore", ".*(tensor|contact).binding", DeprecationWarning)
    ovphysx.set_global_config(GlobalConfigKey.LOG_LEVEL, LogLevel.ERROR)
    ovphysx.set_global_config(GlobalConfigKey.CPU_ONLY, device == "cpu")
    ovphysx.set_global_config(GlobalConfigKey.NUM_THREADS, 0)  # Workers are processes.
    schemas = metadata.distribution("physx-usd-schemas").locate_file("physx_usd_schemas")
    folders = [f"{schemas}/{name}/resources" for name in ("PhysxSchema", "OmniUsdPhysicsDeformableSchema")]
    ovstage.population.register_usd_schemas([*folders, str(ovphysx.newton_schema_root())])


@contextlib.contextmanager
def _drowsy_threads() -> Iterator[None]:
    """Lets the threads that start meanwhile oversleep, which they inherit on Linux.

    One of PhysX's looks for work after every microsecond of sleep, which would slow all else in the process.
    """
    prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else lambda *_: 0
    before = prctl(PR_GET_TIMERSLACK)
    prctl(PR_SET_TIMERSLACK, ctypes.c_ulong(OVERSLEEP))
    try:
        yield
    finally:
        prctl(PR_SET_TIMERSLACK, ctypes.c_ulong(before))


class _Tensor:
    def __init__(self, physx: ovphysx.PhysX, paths: list[str], kind: TensorType) -> None:
        self.binding = physx.create_tensor_binding(prim_paths=paths, tensor_type=kind)
        self._buffer = np.zeros(self.binding.shape, np.float32)

    def read(self) -> np.ndarray:
        self.binding.read(self._buffer)
        return self._buffer.astype(float)

    def write(self, values: np.ndarray | float) -> None:
        self._buffer[:] = values
        self.binding.write(self._buffer)


class Ovphysx:
    """Implements `Runtime`."""

    @_drowsy_threads()
    def __init__(self, stage: Usd.Stage, device: str = "cpu") -> None:
        _configure(device)
        self.physx, self._stage = ovphysx.PhysX(), ovstage.Stage("simgrasp")
        with tempfile.TemporaryDirectory() as folder:
            path = str(Path(folder) / "scene.usdc")
            stage.GetRootLayer().Export(path)
            ovstage.population.open_usd(self._stage, path, ordinal=1, domains=ovstage.PopulationDomain.ALL)
        self._stage.advance_write_floor(ordinal=1).wait()
        self.physx.wait_task(self.physx.attach_ovstage(self._stage, read_ordinal=1))
        self.physx.warmup()

    def tensor(self, paths: list[str], quantity: Quantity) -> _Tensor:
        return _Tensor(self.physx, paths, KINDS[quantity])

    def joint_names(self, paths: list[str]) -> list[str]:
        return self.tensor(paths, Quantity.JOINTS).binding.dof_names

    def contacts(self, paths: list[str]) -> Callable[[], np.ndarray]:
        binding = self.physx.create_contact_binding(sensor_patterns=paths)
        normal, friction = np.zeros((2, len(paths), 3), np.float32)

        def read() -> np.ndarray:
            binding.read_net_normal_forces(normal)
            binding.read_net_friction_forces(friction)
            return normal + friction

        return read

    def step(self) -> None:
        self.physx.step_sync(1 / RATE)

    def close(self) -> None:
        self.physx.wait_task(self.physx.detach_ovstage())
        self._stage.destroy()
        self.physx.destroy()


class PhysxPhysics(TensorPhysics):
    """Implements `Physics`."""

    def __init__(self, scene: Scene, num_envs: int, device: str = "cpu") -> None:
        super().__init__(scene, num_envs, Ovphysx(usd.build_stage(scene, num_envs, device=device), device))
