"""Starts and ends Isaac Sim. Importing `isaacsim` would start it, so this module does that only when asked."""

import importlib.util
import os
import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING

from simgrasp.errors import InputError
from simgrasp.streams import redirected

if TYPE_CHECKING:
    from isaacsim.simulation_app import SimulationApp

MODULE = "isaacsim"


@dataclass
class Options:
    """Set these before anything uses Isaac Sim."""

    headless: bool = True


options = Options()
_app: "SimulationApp | None" = None


def is_installed() -> bool:
    """Returns whether this Python has Isaac Sim."""
    return MODULE in sys.modules or importlib.util.find_spec(MODULE) is not None


def is_running() -> bool:
    """Returns whether Kit runs in this process, whoever started it."""
    return _app is not None or "omni.usd" in sys.modules


def is_ours() -> bool:
    """Returns whether `start` started it."""
    return _app is not None


def start() -> None:
    """Starts Kit, unless it runs. Isaac Sim itself asks the user to accept its licence."""
    global _app
    if is_running():
        return
    if not is_installed():
        raise InputError("This needs Isaac Sim 6.2. Run it with Isaac Sim's Python (see docs/isaac.md).")
    if not options.headless and sys.platform == "linux" and not os.environ.get("DISPLAY"):
        raise InputError("Isaac Sim cannot open its window, since DISPLAY is not set. Add --headless.")
    arguments, sys.argv = sys.argv, sys.argv[:1]  # Kit would take our flags for its own.
    try:
        if TYPE_CHECKING:
            from isaacsim.simulation_app import SimulationApp
        else:
            from isaacsim import SimulationApp

        config = {
            "headless": options.headless,
            "disable_viewport_updates": options.headless,
            "anti_aliasing": 0,  # The default, DLSS, blurs small images and leaves ghosts of the last.
            "multi_gpu": False,
            "active_cuda_gpus": [0],  # The first in CUDA_VISIBLE_DEVICES, which Kit otherwise ignores.
            "sync_loads": True,
        }
        _app = SimulationApp(config)
    finally:
        sys.argv = arguments


def close(status: int = 0) -> None:
    """Closes a Kit that `start` started. That ends the process at once, with `status`, so save everything first."""
    global _app
    if _app is not None:
        app, _app = _app, None
        with redirected(1, 2):  # It flushes our result, and keeps Kit's last words out of it.
            app.close(exit_code=status)
