"""Which back ends exist, which are installed, and how to build them. Each is imported only when it is used."""

import importlib
import importlib.util
import sys
from dataclasses import dataclass
from typing import Any

from simgrasp.errors import InputError, unknown
from simgrasp.isaac import app

ISAAC = "run this with the Python of Isaac Sim 6.2, on a machine with an RTX card (see docs/isaac.md)"


@dataclass(frozen=True)
class Backend:
    """One physics engine or renderer."""

    factory: str
    """`module:class`"""
    modules: tuple[str, ...]
    """What must be importable."""
    install: str

    def missing(self) -> list[str]:
        """Returns the modules that it needs and that are not installed."""
        return [module for module in self.modules if module not in sys.modules and not importlib.util.find_spec(module)]

    def load(self) -> Any:
        """Imports and returns its class."""
        if app.MODULE in self.modules:
            app.start()
        module, name = self.factory.split(":")
        return getattr(importlib.import_module(module), name)


# In the order of preference.
BACKENDS = {
    "physics": {
        "isaac": Backend("simgrasp.isaac.physics:IsaacPhysics", (app.MODULE,), ISAAC),
        "physx": Backend(
            "simgrasp.physics.physx:PhysxPhysics",
            ("ovphysx", "pxr", "physx_usd_schemas", "newton_usd_schemas"),
            "pip install '.[physx]' in a clone of simgrasp (under NVIDIA's licence; Linux and Windows only)",
        ),
        "mujoco": Backend("simgrasp.physics.mujoco:MujocoPhysics", ("mujoco",), "pip install mujoco"),
    },
    "renderer": {
        "fast": Backend("simgrasp.render.fast:FastRenderer", ("warp",), "pip install warp-lang"),
        "photoreal": Backend("simgrasp.render.photoreal:PhotorealRenderer", ("mitsuba",), "pip install mitsuba"),
        "rtx": Backend("simgrasp.isaac.rtx:RtxRenderer", (app.MODULE,), ISAAC),
    },
}


def resolve(kind: str, name: str) -> str:
    """Returns the name of an installed back end. `auto` is the first installed; no other name falls back."""
    backends = BACKENDS[kind]
    if name == "auto":
        name = next((key for key, backend in backends.items() if not backend.missing()), list(backends)[-1])
    if name not in backends:
        raise unknown(f"{kind} back end", name, backends)
    if missing := backends[name].missing():
        raise InputError(
            f"The {kind} back end {name!r} is not installed: it needs {', '.join(missing)}. "
            f"To get it: {backends[name].install}."
        )
    return name


def resolve_pair(physics: str, renderer: str) -> dict[str, Any]:
    """Returns an engine and a renderer that go together, under those two keys. `auto` is `rtx` with `isaac`."""
    physics = resolve("physics", physics)
    renderer = resolve("renderer", "rtx" if (physics, renderer) == ("isaac", "auto") else renderer)
    if renderer == "rtx" and physics != "isaac":
        raise InputError(
            f"The rtx renderer shares Isaac Sim's stage, so it needs --physics isaac. "
            f"With {physics}, use --renderer fast."
        )
    return {"physics": physics, "renderer": renderer}


def has_cuda() -> bool:
    """Returns whether both torch and Warp can use a GPU."""
    import torch

    return torch.cuda.is_available() and importlib.import_module("simgrasp.warp_setup").wp.is_cuda_available()


def check_device(device: str) -> None:
    """Refuses a device that this machine lacks."""
    if device not in ("cpu", "cuda"):
        raise unknown("device", device, ("cpu", "cuda"))
    if device == "cuda" and not has_cuda():
        raise InputError("--device cuda needs an NVIDIA GPU, its driver and a CUDA build of torch. Use --device cpu.")


def load(kind: str, name: str) -> Any:
    """Returns a back end's class."""
    return BACKENDS[kind][resolve(kind, name)].load()
