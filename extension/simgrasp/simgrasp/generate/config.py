"""The settings of `generate`."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

import msgspec

from simgrasp.randomize.config import RandomizeConfig, SensorConfig
from simgrasp.settings import Seed

Objects = Annotated[int, msgspec.Meta(ge=1, le=30)]


@dataclass(frozen=True)
class GenerateConfig:
    """What a set of labelled images holds. Each frame is a scene of its own."""

    frames: Annotated[int, msgspec.Meta(ge=1, le=200_000)] = 100
    """How many images."""
    format: Literal["replicator", "coco", "bop"] = "replicator"
    """replicator is the layout of its BasicWriter."""
    object: Annotated[tuple[str, ...], msgspec.Meta(max_length=100)] = ()
    """Names from `simgrasp objects list`, or paths of meshes. The default is the four built-in objects."""
    fewest: Objects = 3
    """Objects dropped into a scene, at least. One repeats only when all others are there."""
    most: Objects = 6
    """And at most."""
    camera: str | None = None
    """A ROS or OpenCV calibration. The default is 640 x 480, 56 degrees wide."""
    width: Annotated[int, msgspec.Meta(ge=16, le=4096)] | None = None
    """Scales the camera's images to this width."""
    physics: str = "auto"
    """isaac, physx or mujoco; auto is the first of them that is installed."""
    renderer: str = "auto"
    """fast, photoreal or rtx; auto is rtx with isaac, and else fast."""
    samples_per_pixel: Literal[1, 4, 9, 16] = 4
    """Anti-aliasing. The photoreal renderer traces 16 paths for each."""
    seed: Seed = 0
    """Picks the scenes."""
    randomize: RandomizeConfig = field(default_factory=RandomizeConfig)
    sensor: SensorConfig = field(default_factory=SensorConfig)

    def __post_init__(self) -> None:
        if self.fewest > self.most:
            raise ValueError(f"--fewest is {self.fewest}, which is more than the {self.most} of --most")
