"""Hand-eye calibration: the wrist camera's lens and mount, from views of a printed board."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from simgrasp import progress
from simgrasp.data.atomic import write_atomically
from simgrasp.data.folders import fresh_folder
from simgrasp.data.pictures import captioned, png, sheet
from simgrasp.errors import InputError, RefusedMoveError
from simgrasp.extras import need
from simgrasp.robot.access import open_robot
from simgrasp.robot.board import find_corners
from simgrasp.robot.config import BOARD, ClientConfig, ServeConfig
from simgrasp.robot.protocol import Description
from simgrasp.scene.camera import Camera
from simgrasp.scene.camera_files import write_camera
from simgrasp.scene.pose import DOWNWARDS, Pose, apart, make_pose, transform

VIEWS, FEWEST_VIEWS, MOST_RESIDUAL = 24, 8, 0.005
"""The last is the root mean square miss, in widths of the image, over which no file is written."""
CLEARANCE, TILT, ROLL, GLANCE = 0.1, np.radians(30), np.radians(30), 0.07
"""Of the views: the tool's least height [m], the largest angles, and how far [m] from the board's centre they aim."""


@dataclass(frozen=True, eq=False)
class View:
    """The board's corners in one frame."""

    world_from_tool: Pose
    points: np.ndarray
    pixels: np.ndarray
    rgb: np.ndarray


@dataclass(frozen=True, eq=False)
class Calibration:
    """What best explains all views."""

    camera: Camera
    tool_from_camera: Pose
    world_from_board: Pose
    scale: float
    """Of the print, as the arm's own moves measure it."""

    def project(self, view: View) -> np.ndarray:
        """Returns where it puts a view's corners."""
        camera_from_board = np.linalg.inv(view.world_from_tool @ self.tool_from_camera) @ self.world_from_board
        return self.camera.project(transform(camera_from_board, self.scale * view.points))


def calibrate(config: ClientConfig, out: Path | str | None = None, *, device: str = "cpu") -> dict[str, Any]:
    """Moves the camera around the board, and fills the new folder `out`. Returns what `--json` prints."""
    folder = fresh_folder(out, "calibration")
    with open_robot(config, ServeConfig(object=(BOARD,), miscalibrated=True), device) as (robot, about, moves):
        if not about.is_hardware:
            robot.stage("calibrate", (BOARD,), 0, 0, 0.0)
        views = _look_around(robot, about, folder if moves else None)
        if not moves:
            return {"moved": False, "camera": None}
        truth = (
            None
            if about.is_hardware
            else np.linalg.inv(robot.state().world_from_tool) @ robot.sense("wrist").world_from_camera
        )
    found = solve(views)
    residual = float(np.sqrt(np.mean(np.concatenate([((found.project(it) - it.pixels) ** 2).sum(1) for it in views]))))
    write_atomically(folder / "overlay.png", png(_overlay(found, views)))
    if residual > MOST_RESIDUAL * found.camera.width:
        raise InputError(
            f"No one mount fits: the corners are missed by {residual:.1f} pixels; see {folder / 'overlay.png'}. "
            "Did the board or the camera slip, is the board flat, and is --arm this arm?"
        )
    write_camera(folder / "camera.yaml", found.camera, found.tool_from_camera)
    return {
        "moved": True,
        "robot": "real" if about.is_hardware else "simulated",
        "camera": str(folder / "camera.yaml"),
        "overlay": str(folder / "overlay.png"),
        "views": len(views),
        "residual_px": residual,
        "print_scale": found.scale,
        "from_stated": _apart(found.tool_from_camera, about.tool_from_camera),
        "from_truth": None if truth is None else _apart(found.tool_from_camera, truth),
    }


def solve(views: list[View]) -> Calibration:
    """Fits the lens to the images alone, so that the arm's errors cannot bend it, and then the mount.

    Only the focal length is fitted again with it, since the images alone trade that against the distance.
    """
    if len(views) < FEWEST_VIEWS:
        raise InputError(
            f"The board showed in {len(views)} views, and {FEWEST_VIEWS} are needed. Lay it flat at the centre of the "
            "workspace, light it, and state the camera's rough mount in the gripper's YAML."
        )
    size, (points, pixels) = (
        views[0].rgb.shape[1::-1],
        ([getattr(it, key).astype("f4") for it in views] for key in ("points", "pixels")),
    )
    _, matrix, bent, turns, shifts = need("cv2").calibrateCamera(points, pixels, size, None, None)
    (fx, _, cx), (_, fy, cy), _ = matrix.tolist()
    camera = Camera(size[0], size[1], fx, fy, cx, cy, tuple(bent.ravel().tolist()))
    seen = make_pose(np.reshape(shifts, (-1, 3)), np.reshape(turns, (-1, 3)))
    tools = np.array([view.world_from_tool for view in views])
    # The tool and the camera turn about the same axes, each in its own frame.
    pairs = np.linalg.inv(tools[1:]) @ tools[0], seen[1:] @ np.linalg.inv(seen[0])
    turn = Rotation.align_vectors(*(Rotation.from_matrix(it[:, :3, :3]).as_rotvec() for it in pairs))[0]
    mount = make_pose(rotation_vector=turn.as_rotvec())

    def changed(numbers: np.ndarray) -> Calibration:
        board = tools[0] @ mount @ seen[0] @ make_pose(numbers[6:9], numbers[9:12])
        lens = replace(camera, fx=camera.fx * (1 + float(numbers[13])), fy=camera.fy * (1 + float(numbers[13])))
        return Calibration(lens, mount @ make_pose(numbers[:3], numbers[3:6]), board, float(np.exp(numbers[12])))

    def misses(numbers: np.ndarray) -> np.ndarray:
        guess = changed(numbers)
        return np.concatenate([guess.project(view) - view.pixels for view in views]).ravel()

    rough = least_squares(misses, np.zeros(14), x_scale=0.01).x
    return changed(least_squares(misses, rough, x_scale=0.01, loss="soft_l1").x)


def _look_around(robot: Any, about: Description, folder: Path | None) -> list[View]:
    """Each frame is stored with the tool's pose. A view that the limits forbid is left out."""
    views, center = [], about.world_from_ready[:3, 3] * (1, 1, 0)
    distance = 1.4 * CLEARANCE + np.linalg.norm(about.tool_from_camera[:3, 3])
    across = (about.world_from_ready @ about.tool_from_camera)[:3, 0]
    with progress.bar("Views", VIEWS) as advance:
        for number, angle in enumerate(np.linspace(0, 2 * np.pi, VIEWS, endpoint=False)):
            lean = TILT * (0.5 + 0.5 * (number % 2)) * np.array([np.cos(angle), np.sin(angle), 0])
            facing = make_pose(center + GLANCE * np.array([np.cos(5 * angle), np.sin(5 * angle), 0]), lean)
            roll = np.arctan2(across[1], across[0]) + ROLL * np.sin(3 * angle)
            eye = make_pose((0, 0, distance * (1 + 0.15 * (number % 3))), (0, 0, roll)) @ DOWNWARDS
            try:
                tool = robot.move_to(facing @ eye @ np.linalg.inv(about.tool_from_camera)).world_from_tool
            except RefusedMoveError as error:
                progress.say(f"View {number + 1} is left out. {error}")
                continue
            if folder:
                rgb = robot.frame("wrist").rgb
                write_atomically(folder / f"views/{number:02}.png", png(rgb))
                write_atomically(folder / f"views/{number:02}.json", json.dumps({"world_from_tool": tool.tolist()}))
                views += [View(tool, *corners, rgb)] if (corners := find_corners(rgb)) else []
            advance(1)
    return views


def _overlay(found: Calibration, views: list[View]) -> Image.Image:
    tiles = []
    for view in views[:: -(-len(views) // 6)]:
        pen, predicted = ImageDraw.Draw(image := Image.fromarray(view.rgb)), found.project(view)
        for (x, y), (u, v) in zip(view.pixels.tolist(), predicted.tolist(), strict=True):
            pen.circle((u, v), image.width / 130, outline="#00e070", width=1 + image.width // 640)
            pen.circle((x, y), image.width / 500, fill="#ff3020")
        image.thumbnail((640, 640))
        tiles.append(
            captioned(
                image,
                f"Seen (red) and predicted (green): {np.linalg.norm(predicted - view.pixels, axis=1).mean():.2f} px",
            )
        )
    return sheet(tiles, 2)


def _apart(a: Pose, b: Pose) -> dict[str, float]:
    shift, degrees = apart(a, b)
    return {"mm": 1000 * shift, "deg": degrees}
