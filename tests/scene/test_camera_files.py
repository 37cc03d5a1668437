import cv2
import numpy as np
import pytest
import yaml

from simgrasp.errors import InputError
from simgrasp.scene.camera import Camera
from simgrasp.scene.camera_files import read_camera

K, D = [403.15, 0, 331.31, 0, 403.94, 205.82, 0, 0, 1], [0.0291, -0.0837, -0.0011, 0.0026, 0.0325]
EXPECTED = Camera(640, 400, 403.15, 403.94, 331.31, 205.82, tuple(D))
MESSAGE = {"height": 400, "width": 640, "distortion_model": "plumb_bob", "D": D, "K": K, "binning_x": 0, "binning_y": 0}
FILE = {
    "image_width": 640,
    "image_height": 400,
    "camera_matrix": {"rows": 3, "cols": 3, "data": K},
    "distortion_coefficients": {"rows": 1, "cols": 5, "data": D},
}


@pytest.fixture
def read(tmp_path):
    def run(content):
        (tmp_path / "camera.yaml").write_text(content if isinstance(content, str) else yaml.safe_dump(content))
        return read_camera(tmp_path / "camera.yaml")

    return run


def test_ros_files_and_messages(read):
    assert read(FILE) == read(MESSAGE) == read({key.lower(): value for key, value in MESSAGE.items()}) == EXPECTED
    assert read("\ufeff" + (yaml.safe_dump(MESSAGE, default_flow_style=None) + "---\n") * 3 + "K: [1, ") == EXPECTED


def test_a_region_shifts_the_centre_and_binning_scales_it(read):
    # As a Baxter reports its 640 x 400 mode: K is the whole sensor's.
    whole = {**MESSAGE, "K": np.add(K, [0, 0, 320, 0, 0, 200, 0, 0, 0]).tolist(), "width": 1280, "height": 800}
    cropped = {**whole, "roi": {"x_offset": 320, "y_offset": 200, "height": 400, "width": 640, "do_rectify": False}}
    np.testing.assert_allclose(read(cropped).matrix, EXPECTED.matrix)
    binned = read({**cropped, "binning_x": 2, "binning_y": 2})
    assert (binned.width, binned.height, binned.fx) == (320, 200, 403.15 / 2)


def test_a_real_kinects_message(assets):
    camera = read_camera(assets / "real/formats/ros_kinect/depth_camera_info.yaml")
    assert camera == Camera(640, 480, 570.3422241210938, 570.3422241210938, 314.5, 235.5)


@pytest.mark.parametrize("suffix", ["yml", "xml", "json"])
def test_what_opencv_writes(tmp_path, suffix):
    storage = cv2.FileStorage(str(tmp_path / f"camera.{suffix}"), cv2.FILE_STORAGE_WRITE)
    values = {
        "image_width": 640,
        "image_height": 400,
        "cameraMatrix": np.reshape(K, (3, 3)),
        "distCoeffs": np.array([D]),
    }
    for key, value in {"calibration_time": "Mon 4 Jan: noon", **values}.items():
        storage.write(key, value)
    storage.release()
    assert read_camera(tmp_path / f"camera.{suffix}") == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({**MESSAGE, "K": [0] * 9}, "not calibrated"),
        ({**MESSAGE, "K": np.reshape(K, (3, 3)).T.tolist()}, "transposed"),
        ({**MESSAGE, "D": [0.1, "..."]}, "`d` is not a list of numbers"),
        ({**MESSAGE, "D": [-3, 0, 0, 0]}, "folds the image"),
        ({**MESSAGE, "distortion_model": "omni"}, "'omni'"),
        ({"camera_matrix": K}, "image_width"),
        ({**MESSAGE, "width": 10**6}, "from 1 to 8192"),
        ("400 0 320\n0 400 200\n0 0 1\n", "camera_matrix"),
        ("<opencv_storage><image_width>", "no element found"),
        ("", "camera_matrix"),
    ],
)
def test_a_bad_file_is_refused_by_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize("count", [4, 5, 8, 12, "fisheye"])
def test_lenses_project_as_in_opencv_and_rays_undo_them(count):
    rng, fisheye = np.random.default_rng(1), count == "fisheye"
    scale = (
        np.full(4, 0.03)
        if fisheye
        else np.array([0.1, 0.05, 0.003, 0.003, 0.01, 0.05, 0.01, 0.01, *[0.002] * 4])[:count]
    )
    camera = Camera(640, 400, 403.0, 410, 331, 205, tuple(scale * rng.uniform(-1, 1, len(scale))), fisheye)
    pixels = rng.uniform(0, (640, 400), (200, 2))
    points = camera.rays(pixels) * rng.uniform(0.2, 2, (200, 1))
    project = cv2.fisheye.projectPoints if fisheye else cv2.projectPoints
    theirs = project(points[None], np.zeros(3), np.zeros(3), camera.matrix, np.array(camera.distortion))[0]
    np.testing.assert_allclose(camera.project(points), theirs.reshape(-1, 2), atol=1e-6)
    np.testing.assert_allclose(camera.project(points), pixels, atol=0.01)
