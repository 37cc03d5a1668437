"""The Kit extension: an entry in the Tools menu that opens the panel."""

from pathlib import Path
from typing import Any

import isaacsim.core.experimental.utils.stage as stage_utils
import omni.ext
import omni.kit.app
from omni.kit.menu.utils import MenuHelperExtensionFull

TITLE, MENU = "simgrasp", "Tools/Robotics"


class SimgraspExtension(omni.ext.IExt, MenuHelperExtensionFull):
    """Kit makes one of these when the extension is enabled, and another after each hot reload."""

    def on_startup(self, ext_id: str) -> None:
        self._panel: Any = None
        self.menu_startup(self._open, TITLE, TITLE, MENU)

    def on_shutdown(self) -> None:
        self.menu_shutdown()
        if self._panel:
            self._panel.destroy()  # It stops its job, which can be resumed.
            self._panel = None

    def _open(self) -> Any:
        from simgrasp.panel.window import Host, Panel  # Only now, so that Isaac Sim starts no slower for us.

        kit: Any = omni.kit.app.get_app()  # Kit adds this method at run time.
        host = Host(kit.next_update_async, Path.home() / "simgrasp", _add_to_stage)
        self._panel = Panel(TITLE, host)
        return self._panel


def _add_to_stage(path: Path) -> None:
    """References a saved scene, so that nothing of the user's stage is lost."""
    stage_utils.add_reference_to_stage(str(path), stage_utils.generate_next_free_path("/World/simgrasp"))
