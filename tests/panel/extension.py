"""Starts, uses, ends and reloads the extension: its window on `ovui`, and the rest of Kit doubled."""

import asyncio
import importlib
import sys
import types
from pathlib import Path

import omni.ui as ui
from isaacsim import SimulationApp
from kit_double import kit, module

menu = {}


class MenuHelperExtensionFull:
    def menu_startup(self, create, window_name, label, group):
        menu[f"{group}/{label}"] = create

    def menu_shutdown(self):
        menu.clear()


async def main():
    for round_number in (1, 2):
        extension = importlib.import_module("simgrasp.isaac.extension").SimgraspExtension()
        extension.on_startup("simgrasp-0")
        panel = menu["Tools/Robotics/simgrasp"]()
        panel.engine.offer(["mujoco"])
        panel.load.call_clicked_fn()
        while panel.job.running:
            await ui.next_frame()
        assert panel.status.text.startswith("Loaded"), panel.status.text
        assert sum(prim.GetName() == "object0" for prim in kit.stage.Traverse()) == round_number
        panel.load.call_clicked_fn()
        job = panel.job
        extension.on_shutdown()
        await ui.next_frame()
        await ui.next_frame()
        assert not menu and not job.running and len(asyncio.all_tasks()) == 1
        for name in [name for name in sys.modules if name.startswith(("simgrasp.panel", "simgrasp.isaac.extension"))]:
            del sys.modules[name]
    assert (Path.home() / "simgrasp/runs/scene-2.usdz").is_file()
    print("Done")


async def reported():
    try:
        await main()
    except Exception as error:
        sys.excepthook(type(error), error, error.__traceback__)


SimulationApp({})
module("omni.ext", IExt=type("IExt", (), {}))
module("omni.kit.app", get_app=lambda: types.SimpleNamespace(next_update_async=ui.next_frame))
module("omni.kit.menu.utils", MenuHelperExtensionFull=MenuHelperExtensionFull)
ui.init(max_fps=20)
ui.run(reported())
