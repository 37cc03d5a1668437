"""The settings of the `objects` jobs."""

from dataclasses import dataclass
from typing import Literal

from simgrasp.settings import Mass, Unit

PUBLISHER = "https://ycb-benchmarks.s3.amazonaws.com/data/google"


@dataclass(frozen=True)
class AddConfig:
    """How a mesh becomes an object."""

    name: str | None = None
    """What --object will call it. The default is the file's name."""
    mass: Mass | None = None
    """In kilograms. It is needed unless a URDF or USD file gives one."""
    units: Literal["m", "cm", "mm", "in"] | None = None
    """Of the mesh's numbers. The default is what the format says, else metres."""
    up: Literal["x", "y", "z", "-x", "-y", "-z"] | None = None
    """The mesh's axis that points up. The default is what the format says, else z."""
    rest: Literal["saved", "flat", "side", "tall"] = "saved"
    """How it rests: on the stable face nearest to how it was saved, or with its shortest, middle or longest side up."""
    metallic: Unit | None = None
    """From 0 to 1, for the photoreal renderer. The default is the mesh's own, else it is randomized."""
    roughness: Unit | None = None
    """The same, from a mirror at 0 to chalk at 1."""
    gripper: str = "auto"
    """The hand to check it against. auto tries the default one, then the others; none skips the grasp."""
    physics: str = "auto"
    """The engine of the drop test and the grasp."""


@dataclass(frozen=True)
class FetchConfig:
    """Where a scan comes from."""

    mass: Mass | None = None
    """In kilograms. The default is the YCB list's, for the objects whose mass is built in."""
    source: str = PUBLISHER
    """The address of the folder that holds NAME_google_16k.tgz: the publisher's, or a mirror."""
