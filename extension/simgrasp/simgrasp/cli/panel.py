"""`simgrasp panel`"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from simgrasp.cli.parse import Command
from simgrasp.errors import InputError
from simgrasp.isaac import app


@dataclass(frozen=True)
class Panel(Command):
    """`panel`"""

    def run(self) -> dict[str, Any]:
        if app.is_installed():
            raise InputError(
                "With Isaac Sim, the panel is in its Tools > Robotics menu. docs/isaac.md says how to enable it."
            )
        from simgrasp.panel.standalone import run_panel

        run_panel(Path.cwd())
        return {}

    def summary(self, result: dict[str, Any]) -> str:
        return "The panel was closed."
