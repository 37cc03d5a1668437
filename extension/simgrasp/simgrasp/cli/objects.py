"""`simgrasp objects ...`"""

import sys
from dataclasses import dataclass
from typing import Annotated, Any

import tyro

from simgrasp import settings
from simgrasp.cli.parse import Command
from simgrasp.errors import InputError
from simgrasp.objects.config import AddConfig, FetchConfig


@dataclass(frozen=True)
class Add(Command, AddConfig):
    """`objects add`"""

    mesh: tyro.conf.Positional[Annotated[str, tyro.conf.arg(metavar="MESH")]] = ""
    """An OBJ, STL, PLY, glTF, GLB, COLLADA or USD file, or a URDF of one rigid link."""
    config: str | None = None
    """A YAML file of these settings. Flags win over it."""

    def run(self) -> dict[str, Any]:
        if not self.mesh:
            raise InputError("Name the mesh: simgrasp objects add MESH --name NAME --mass KG")
        from simgrasp.objects.add import add_object

        return add_object(self.mesh, settings.narrowed(self, AddConfig), ask=_ask if sys.stdin.isatty() else None)

    def summary(self, result: dict[str, Any]) -> str:
        drop, expert = result["drop"], result["expert"]
        lines = [
            f"Added     {_row(result)}",
            f"Drop      From 5 mm, it ends {drop['shift_mm']:.1f} mm and {drop['turn_deg']:.1f} degrees from its pose",
        ]
        if expert:
            lines.append(
                f"Expert    {expert['success_rate']:.0%} success and {expert['lift_rate']:.0%} lift in "
                f"{expert['episodes']} simulated grasps with {result['gripper']}"
            )
        lines.append(f"Preview   {result['preview']}")
        if expert and expert["success_rate"] >= 0.9:
            lines.append(f"Next      simgrasp grasp train --object {result['name']} --gripper {result['gripper']}")
        elif result["gripper"]:
            lines.append(
                "Next      No top grasp will train well like this. Check --mass, or try another --rest or --gripper."
            )
        return "\n".join(lines)


@dataclass(frozen=True)
class List(Command):
    """`objects list`"""

    gripper: str = "auto"
    """The hand whose fit is shown."""

    def run(self) -> dict[str, Any]:
        from simgrasp.objects.add import list_objects

        return list_objects(self.gripper)

    def summary(self, result: dict[str, Any]) -> str:
        width = max(len(row["name"]) for row in result["objects"])
        rows = (f"{row['kind']:<9} {_row(row, width)}" for row in result["objects"])
        return "\n".join([*rows, f"The directions are those from which the gripper {result['gripper']} fits."])


@dataclass(frozen=True)
class Fetch(Command, FetchConfig):
    """`objects fetch`"""

    name: tyro.conf.Positional[Annotated[str, tyro.conf.arg(metavar="NAME")]] = ""
    """A YCB object, such as 013_apple."""

    def run(self) -> dict[str, Any]:
        if not self.name:
            raise InputError("Name the scan: simgrasp objects fetch 010_potted_meat_can")
        from simgrasp.objects.fetch import fetch_object

        return fetch_object(self.name, settings.narrowed(self, FetchConfig))

    def summary(self, result: dict[str, Any]) -> str:
        return f"{_row(result)}\nFolder {result['folder']}"


def _row(row: dict[str, Any], width: int = 0) -> str:
    if "error" in row:
        return f"{row['name']:<{width}}  {row['error']}"
    size = " x ".join(f"{1000 * side:3.0f}" for side in row["size_m"])
    directions = ", ".join(row["graspable"]) or ("does not fit" if row["gripper"] else "")
    return f"{row['name']:<{width}}  {size} mm  {1000 * row['mass_kg']:4.0f} g  {directions}"


def _ask(question: str, choices: list[str]) -> str:
    from rich.prompt import Prompt
    from rich.text import Text

    from simgrasp.progress import console

    try:
        return Prompt.ask(Text(question), console=console, choices=choices)
    except EOFError:
        raise InputError("No unit was given. Add --units.") from None
