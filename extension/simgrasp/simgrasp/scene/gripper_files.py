"""Grippers by name or by path, and the few lines of YAML that describe one."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated

import msgspec

from simgrasp import library, settings
from simgrasp.errors import InputError, unknown

ROBOTS = library.BUILT_IN / "robots"
BUILT_IN = ("baxter", "robotiq")
REAL_BAXTER = "baxter/baxter_gripper_narrow_slot3"
KNOWN = {"baxter/baxter_gripper_*.urdf": "baxter", "*/robotiq_2f85.urdf": "robotiq", "*/franka_hand.urdf": "franka"}
"""Makers' URDFs, each with the built-in YAML that describes it."""
YAML = (".yaml", ".yml")
Coordinate = Annotated[float, msgspec.Meta(ge=-7, le=7)]
Vector = tuple[Coordinate, Coordinate, Coordinate]


@dataclass(frozen=True)
class Mount:
    """Where the wrist camera is. Its frame is optical: x right, y down, z forward."""

    link: str | None = None
    """A link that is fixed to the hand's root. The default is the root."""
    xyz: Vector = (0.0, 0.0, 0.0)
    rpy: Vector = (0.0, 0.0, 0.0)
    file: str | None = None
    """Its calibration. The default is the Baxter's camera."""


@dataclass(frozen=True)
class GripperFile:
    """A gripper's YAML. Paths are relative to it."""

    urdf: str = ""
    camera: Mount = field(default_factory=Mount)
    force: Annotated[float, msgspec.Meta(ge=1, le=500)] | None = None
    """Of each finger [N]. The default is a sliding finger's effort limit."""
    tool: str | None = None
    """A link between the fingertips, with z along the fingers. By default it is measured."""
    packages: dict[str, str] | None = None
    """The folder of each name in `package://`."""


def gripper_files() -> dict[str, Path]:
    """Returns the YAML or the known URDF of each gripper that has a name."""
    found = {name: ROBOTS / f"{name}.yaml" for name in BUILT_IN}
    for pattern in (*KNOWN, "*/*.gripper.yaml"):
        for key, path in library.find(f"robots/{pattern}").items():
            folder, stem = key.split("/")[1], path.stem.removesuffix(".gripper")
            found.setdefault(stem if stem == folder else f"{folder}/{stem}", path)
    return found


def resolve_gripper(name: str) -> str:
    """Checks a name, or makes a path absolute. `auto` is the real Baxter hand where it is found, else ours."""
    files = gripper_files()
    if name == "auto":
        return REAL_BAXTER if REAL_BAXTER in files else "baxter"
    if name in files:
        return name
    if Path(name).suffix.lower() not in (*YAML, ".urdf"):
        raise unknown("gripper", name, files, f"Or give the path of a gripper's YAML. {library.HINT}")
    if not Path(name).is_file():
        raise InputError(f"The gripper {name} is missing.")
    return str(Path(name).resolve())


def is_described_by_us(name: str) -> bool:
    """Returns whether a resolved gripper's force and camera come with simgrasp, and so cannot be edited."""
    return name in BUILT_IN or gripper_files().get(name, Path(name)).suffix.lower() == ".urdf"


def read_gripper_file(name: str) -> GripperFile:
    """Returns the description of a resolved gripper, with absolute paths."""
    path = gripper_files().get(name, Path(name))
    if path.suffix.lower() == ".urdf":
        known = next((kind for pattern, kind in KNOWN.items() if path.match(Path(pattern).name)), None)
        if known is None:
            raise InputError(
                f"{path} does not say where the wrist camera is. Give --gripper a YAML file such as:\n"
                f"  urdf: {path.name}\n  force: 40\n  camera: {{xyz: [0.06, 0, 0.03], rpy: [0.4, 0, -1.571]}}"
            )
        return replace(read_gripper_file(str(ROBOTS / f"{known}.yaml")), urdf=str(path))
    try:
        file = settings.updated(GripperFile(), settings.read_yaml(path))
    except InputError as error:
        raise InputError(f"In the gripper {path}: {error}") from error
    if not file.urdf or file.camera == Mount(file=file.camera.file):
        raise InputError(f"{path} needs `urdf`, and a `camera` with a `link` or with `xyz` and `rpy`.")

    def absolute(relative: str) -> str:
        return str(path.parent / Path(relative).expanduser())

    camera = replace(file.camera, file=file.camera.file and absolute(file.camera.file))
    packages = {package: absolute(folder) for package, folder in (file.packages or {}).items()}
    return replace(file, urdf=absolute(file.urdf), camera=camera, packages=packages)
