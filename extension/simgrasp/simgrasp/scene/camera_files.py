"""Reads a camera from ROS's `camera_info`, as a file or a printed message, or from OpenCV's calibration files."""

import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import yaml

from simgrasp.data.atomic import write_atomically
from simgrasp.errors import InputError
from simgrasp.scene.camera import WIDEST, Camera
from simgrasp.scene.pose import Pose, checked_poses

LARGEST_FILE, LONGEST_SIDE = 20_000_000, 8192
# Keys are compared in lower case, without underscores.
MATRIX = ("k", "cameramatrix", "mtx", "intrinsicmatrix")
DISTORTION = ("d", "distortioncoefficients", "distcoeffs", "distcoeff", "dist", "distortion")
FISHEYES, PINHOLES = ("equidistant", "fisheye"), ("", "plumbbob", "rationalpolynomial", "pinhole")


def read_camera(path: Path | str) -> Camera:
    """Returns the camera that took the raw, unrectified images."""
    return read_calibration(path)[0]


def read_calibration(path: Path | str) -> tuple[Camera, Pose | None]:
    """Returns that, and the file's `tool_from_camera` if it has one."""
    path = Path(path)
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise ValueError(f"it is over the limit of {LARGEST_FILE // 10**6} MB")
        camera = camera_of(fields := _fields(path.read_text("utf-8-sig")))
    except (OSError, ValueError, TypeError, yaml.YAMLError, ElementTree.ParseError) as error:
        raise InputError(
            f"Cannot read the camera {path}: {str(error).rstrip('.')}. Give a ROS camera_info file, a printed "
            "CameraInfo message, or an OpenCV calibration in YAML, XML or JSON."
        ) from error
    try:
        numbers = _numbers(fields, "toolfromcamera")
        return camera, checked_poses(numbers.reshape(4, 4), 1)[0] if numbers.size else None
    except ValueError as error:
        raise InputError(f"The tool_from_camera in {path} must be the 16 numbers of a rigid pose.") from error


def write_camera(path: Path, camera: Camera, tool_from_camera: Pose) -> None:
    """Writes ROS's `camera_info`, with the mount as a further key."""

    def matrix(values: np.ndarray) -> dict[str, Any]:
        return {"rows": len(values), "cols": values.shape[1], "data": values.round(9).ravel().tolist()}

    fields = {"image_width": camera.width, "image_height": camera.height, "camera_name": "wrist"} | {
        "camera_matrix": matrix(camera.matrix),
        "distortion_model": "plumb_bob",
        "distortion_coefficients": matrix(np.array([(*camera.distortion, *[0.0] * 5)[:5]])),
        "rectification_matrix": matrix(np.eye(3)),
        "projection_matrix": matrix(camera.matrix @ np.eye(3, 4)),
        "tool_from_camera": matrix(tool_from_camera),
    }
    write_atomically(path, yaml.safe_dump(fields, sort_keys=False, default_flow_style=None, width=120))


def _fields(text: str) -> dict[str, Any]:
    if text.lstrip().startswith("<"):
        document = _from_xml(ElementTree.fromstring(text.lstrip()))
    else:
        # OpenCV's first line is not YAML. `rostopic echo` prints many messages, of which the first will do.
        documents = yaml.load_all(re.sub(r"^%YAML.*", "", text, flags=re.M).expandtabs(), yaml.BaseLoader)
        document = next((document for document in documents if isinstance(document, dict)), None)
    return _by_key(document)


def _from_xml(element: ElementTree.Element) -> Any:
    return {child.tag: _from_xml(child) for child in element} if len(element) else element.text or ""


def _by_key(mapping: Any) -> dict[str, Any]:
    return {_plain(key): value for key, value in mapping.items()} if isinstance(mapping, dict) else {}


def _plain(word: str) -> str:
    return word.strip().lower().replace("_", "")


def _numbers(fields: dict[str, Any], *keys: str) -> np.ndarray:
    """Returns the numbers under the first of the keys that is there, however they are nested."""
    key = next((key for key in keys if key in fields), None)
    value = fields[key] if key else ""
    value = _by_key(value).get("data", value)
    try:
        return np.array(re.findall(r"[^\s,'()\[\]]+", str(value) if isinstance(value, list) else value), float)
    except (ValueError, TypeError):
        raise ValueError(f"its `{key}` is not a list of numbers") from None


def _whole(fields: dict[str, Any], *keys: str) -> int:
    return int(np.clip(_numbers(fields, *keys).sum(), -1e9, 1e9))


def camera_of(fields: dict[str, Any]) -> Camera:
    """Returns the camera of a calibration's keys, in lower case and without underscores, or raises `ValueError`."""
    matrix, distortion = _numbers(fields, *MATRIX), _numbers(fields, *DISTORTION)
    if len(matrix) != 9:
        raise ValueError("it has no `K` or `camera_matrix` of nine numbers")
    fx, skew, cx, _, fy, cy = matrix[:6].tolist()
    if not np.isfinite([*matrix, *distortion]).all() or min(fx, fy) <= 0:
        raise ValueError("its focal lengths are zero or its numbers not finite, so the camera is not calibrated")
    if matrix[[3, 6, 7]].any() or abs(skew) > 0.002 * fx:
        raise ValueError("its matrix is transposed or skewed, and must read fx 0 cx, 0 fy cy, 0 0 1")
    size = _numbers(fields, "imagesize", "resolution").astype(int).tolist()
    width, height = size or (_whole(fields, "width", "imagewidth"), _whole(fields, "height", "imageheight"))
    region = _by_key(fields.get("roi"))
    width, height = _whole(region, "width") or width, _whole(region, "height") or height
    if not (0 < width <= LONGEST_SIDE and 0 < height <= LONGEST_SIDE):
        raise ValueError(f"it needs an `image_width` and an `image_height` from 1 to {LONGEST_SIDE}")

    model = _plain(str(fields.get("distortionmodel", "")))
    fisheye = model in FISHEYES or bool(_whole(fields, "fisheyemodel"))
    if model not in FISHEYES + PINHOLES:
        raise ValueError(f"its distortion model {model!r} is not plumb_bob, rational_polynomial or equidistant")
    if len(distortion) not in (0, 4, 5, 8, 12, 14) or distortion[4 if fisheye else 12 :].any():
        raise ValueError(f"its {len(distortion)} distortion coefficients fit no model, or describe a tilted sensor")
    cx, cy = cx - _whole(region, "xoffset"), cy - _whole(region, "yoffset")
    camera = Camera(width, height, fx, fy, cx, cy, tuple(np.trim_zeros(distortion, "b").tolist()), fisheye)
    _check_lens(camera.resized(32, 32))
    across, down = max(1, _whole(fields, "binningx")), max(1, _whole(fields, "binningy"))
    return camera if across == down == 1 else camera.resized(width // across, height // down)


def _check_lens(camera: Camera) -> None:
    rays = camera.rays(camera.pixels())
    missed = np.linalg.norm(camera.project(rays) - camera.pixels(), axis=-1) > 0.1
    if (missed | (np.linalg.norm(rays[..., :2], axis=-1) > np.tan(WIDEST))).mean() > 0.03:
        raise ValueError(
            f"it sees over {np.degrees(WIDEST):.0f} degrees off its axis, or its distortion folds the image over. "
            "Crop the image, or calibrate again with views that reach its corners"
        )
