"""A fixed camera over a workspace, and grids of points on it."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simgrasp.errors import InputError
from simgrasp.locate.config import SceneConfig
from simgrasp.scene.camera import Camera
from simgrasp.scene.camera_files import read_camera
from simgrasp.scene.pose import Pose, look_at

KINECT_SIZE = (640, 480)
ELEVATION = np.radians(40)
SPARE = np.radians(3)
"""How much more than the workspace a crop sees."""


@dataclass(frozen=True, eq=False)
class Rig:
    """The world is the frame of the labels, with the table at z = 0."""

    camera: Camera
    world_from_camera: Pose
    workspace: np.ndarray
    """(2, 2): the least x and y, then the greatest."""

    @property
    def eye(self) -> np.ndarray:
        """The camera's position."""
        return self.world_from_camera[:3, 3]

    @property
    def center(self) -> np.ndarray:
        """(2,) of the workspace."""
        return self.workspace.mean(0)

    @property
    def size(self) -> np.ndarray:
        """(2,) of the workspace."""
        return self.workspace[1] - self.workspace[0]

    def corners(self) -> np.ndarray:
        """Returns the workspace's (4, 2), anticlockwise."""
        return self.workspace[[[0, 0], [1, 0], [1, 1], [0, 1]], [0, 1]]

    def project(self, xy: np.ndarray, height: ArrayLike = 0.0) -> np.ndarray:
        """Returns the pixels of points (..., 2) at a height. Those out of sight stay outside the image."""
        points = (raised(xy, height) - self.eye) @ self.world_from_camera[:3, :3]
        lens = self.camera
        widest = 1.2 * np.linalg.norm(lens.rays(np.array([[0.0, 0], [lens.width, lens.height]]))[:, :2], axis=1).max()
        points[..., 2] = np.maximum(points[..., 2], np.hypot(points[..., 0], points[..., 1]) / widest + 1e-9)
        return lens.project(points)

    def on_plane(self, pixels: np.ndarray, height: float = 0.0) -> np.ndarray:
        """Returns the x and y at which the rays of pixels (..., 2) reach a height."""
        rays: np.ndarray = self.camera.rays(pixels) @ self.world_from_camera[:3, :3].T
        return self.eye[:2] + rays[..., :2] * (height - self.eye[2]) / np.minimum(rays[..., 2:], -1e-3)

    def pixel_size(self) -> float:
        """Returns the width [m] of a pixel at the workspace's centre."""
        return float(np.linalg.norm(self.eye - raised(self.center, 0.0))) / self.camera.fx

    def box(self, height: float, size: tuple[int, int] | None = None) -> tuple[int, int, int, int]:
        """Returns the left, top, right and bottom of the image's part that holds the workspace, up to a height."""
        whole = np.array([self.camera.width, self.camera.height])
        pixels = np.concatenate([self.project(self.corners(), z) for z in (0.0, height)]).clip(0, whole)
        needed = 8 * np.ceil((np.ptp(pixels, axis=0) + SPARE * self.camera.fx) / 8)
        sides = np.minimum(size or needed, whole).astype(int)
        first = np.rint((pixels.min(0) + pixels.max(0) - sides) / 2).astype(int).clip(0, whole - sides)
        return (*first.tolist(), *(first + sides).tolist())

    def cropped(self, box: tuple[int, int, int, int]) -> "Rig":
        """Returns the rig whose images are that part of this one's."""
        (left, top, right, bottom), lens = box, self.camera
        return replace(
            self, camera=replace(lens, width=right - left, height=bottom - top, cx=lens.cx - left, cy=lens.cy - top)
        )

    def resized(self, width: int, height: int) -> "Rig":
        """Returns the rig whose images are this one's, resized."""
        return replace(self, camera=self.camera.resized(width, height))

    def to_dict(self) -> dict[str, Any]:
        """Returns plain values, for `from_dict`."""
        pose, workspace = self.world_from_camera.tolist(), self.workspace.tolist()
        return {"camera": asdict(self.camera), "world_from_camera": pose, "workspace": workspace}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "Rig":
        """Undoes `to_dict`."""
        camera = Camera(**{**values["camera"], "distortion": tuple(values["camera"]["distortion"])})
        return cls(camera, np.array(values["world_from_camera"]), np.array(values["workspace"]))


def raised(xy: np.ndarray, height: ArrayLike) -> np.ndarray:
    """Returns points (..., 2) as (..., 3)."""
    return np.concatenate([xy, np.broadcast_to(height, xy.shape[:-1])[..., None]], -1)


def workspace_of(config: SceneConfig) -> np.ndarray:
    """Returns the checked (2, 2)."""
    workspace = np.reshape(config.workspace, (2, 2)).astype(float)
    if (workspace[1] - workspace[0] < 2 * config.margin + 0.01).any():
        raise InputError(
            f"--workspace is the least x and y, then the greatest, in metres, with room for two margins of "
            f"{config.margin}. {config.workspace} is not."
        )
    return workspace


def stated_rig(config: SceneConfig, size: tuple[int, int] | None = None, camera: Camera | None = None) -> Rig:
    """Returns the rig as the user states it, for images of a size. `camera` is what their source says of itself."""
    workspace = workspace_of(config)
    if config.camera:
        camera = read_camera(config.camera)
        if size and abs(size[0] * camera.height / (size[1] * camera.width) - 1) > 0.01:
            raise InputError(
                f"{config.camera} is for {camera.width} x {camera.height} images, and these are {size[0]} x {size[1]}."
            )
    elif camera is None:
        width, height = size or KINECT_SIZE
        focal = max(width, height) / 2 / np.tan(np.radians(config.fov_deg) / 2)
        camera = Camera(width, height, float(focal), float(focal), (width - 1) / 2, (height - 1) / 2)
    camera = camera.resized(*size) if size else camera
    aim = np.array(config.aim or raised(workspace.mean(0), 0.0))
    distance = 2 * (workspace[1] - workspace[0]).max() * camera.fx / camera.width
    eye = np.array(config.eye or aim + distance * np.array([0, -np.cos(ELEVATION), np.sin(ELEVATION)]))
    if eye[2] <= max(aim[2], 0) + 0.01:
        raise InputError(f"--eye must be above the table, which is at z = 0, and above --aim. {config.eye} is not.")
    return Rig(camera, look_at(eye, aim), workspace)


def grid_shape(workspace: np.ndarray, margin: float, step: float) -> np.ndarray:
    """Returns how many points `grid_points` has along x and along y."""
    return np.ceil((workspace[1] - workspace[0] - 2 * margin) / step - 1e-6).astype(int) + 1


def grid_lines(workspace: np.ndarray, margin: float, step: float) -> list[np.ndarray]:
    """Returns the x and the y of a grid whose points are at most `step` apart."""
    ends = workspace + np.array([[margin], [-margin]])
    return [
        np.linspace(a, b, count)
        for a, b, count in zip(ends[0], ends[1], grid_shape(workspace, margin, step), strict=True)
    ]


def grid_points(workspace: np.ndarray, margin: float, step: float) -> np.ndarray:
    """Returns its (N, 2) points, in rows that run to and fro."""
    xs, ys = grid_lines(workspace, margin, step)
    return np.array([(x, y) for row, y in enumerate(ys) for x in xs[:: -1 if row % 2 else 1]])


def spread_out(points: np.ndarray, count: int) -> np.ndarray:
    """Returns the sorted indices of `count` points, each as far as can be from those before."""
    chosen = [0]
    while len(chosen) < min(count, len(points)):
        chosen.append(int(np.linalg.norm(points[:, None] - points[chosen], axis=-1).min(1).argmax()))
    return np.sort(chosen)
