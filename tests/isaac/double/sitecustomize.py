"""With this folder on PYTHONPATH, Python seems to have Isaac Sim. Like the real one, its modules need a started app."""

import importlib.machinery
import sys
import types


def __getattr__(name):
    if name != "SimulationApp":
        raise AttributeError(name)
    import kit_double

    return kit_double.SimulationApp


isaacsim = sys.modules["isaacsim"] = types.ModuleType("isaacsim")
isaacsim.__spec__, isaacsim.__path__, isaacsim.__getattr__ = (
    importlib.machinery.ModuleSpec("isaacsim", None),
    [],
    __getattr__,
)
