"""How widely episodes and images vary."""

from dataclasses import dataclass
from typing import Annotated

import msgspec

from simgrasp.settings import Share


@dataclass(frozen=True)
class RandomizeConfig:
    """What changes from one training episode to the next."""

    tables: bool = True
    """Texture, tint, scale and size of the table (paper)."""
    backdrops: bool = True
    """What lies beyond the table's edge (ours)."""
    lights: bool = True
    """Direction, strength and colour of the lights, and the gloss that they meet (ours)."""
    colors: Share = 0.15
    """Largest change in each colour channel of the object and the hand (ours)."""
    camera_shift: Annotated[float, msgspec.Meta(ge=0, le=0.02)] = 0.003
    """Largest error in the camera's mount, in metres (ours)."""
    camera_turn_deg: Annotated[float, msgspec.Meta(ge=0, le=20)] = 2.0
    """Largest error in the camera's aim (ours)."""
    tilt_deg: Annotated[float, msgspec.Meta(ge=0, le=20)] = 5.0
    """Largest tilt of the approach (ours)."""
    move_error: Share = 0.1
    """Largest relative error in each part of a move (ours)."""
    mass: Share = 0.3
    """Largest relative change in the object's mass (ours)."""
    friction: Share = 0.3
    """Largest relative change in the friction of the fingers and of the table (ours)."""


@dataclass(frozen=True)
class SensorConfig:
    """How far the camera's sensor may be from an ideal one."""

    exposure_stops: Annotated[float, msgspec.Meta(ge=0, le=4)] = 0.3
    """Largest error in the exposure (ours)."""
    white_balance: Share = 0.05
    """Largest relative error in the gains of red and blue (ours)."""
    noise: Share = 0.015
    """Largest standard deviation of a white pixel, as a share of white (ours)."""
    depth_noise: Annotated[float, msgspec.Meta(ge=0, le=0.1)] = 0.0
    """Largest standard deviation of a depth of 1 m, in metres; a Kinect has about 0.002 (ours)."""
    holes: Share = 0.0
    """Largest share of depths lost in patches; above zero, those at edges are lost too (ours)."""


IDEAL_SENSOR = SensorConfig(exposure_stops=0.0, white_balance=0.0, noise=0.0)


@dataclass(frozen=True)
class AugmentConfig:
    """How each image is changed whenever it is trained on. The paper has all four."""

    hue_deg: Annotated[float, msgspec.Meta(ge=0, le=180)] = 15.0
    """Largest turn of the hue (ours)."""
    saturation: Share = 0.3
    """Largest relative change in saturation (ours)."""
    brightness: Share = 0.3
    """Largest relative change in brightness (ours)."""
    blur: Annotated[float, msgspec.Meta(ge=1, le=3)] = 3.0
    """Largest size of the Gaussian kernel in pixels; 1 is no blur (paper)."""
