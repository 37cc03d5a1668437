import numpy as np
import pytest

from simgrasp.render.fast import FastRenderer
from simgrasp.render.protocol import plain_looks
from simgrasp.render.sensor import READ_NOISE, SENSOR, exposed, noisy_colors, noisy_depth
from simgrasp.scene.camera import Camera
from simgrasp.scene.color import LINEAR_FROM_BYTE
from simgrasp.scene.model import NO_ROBOT, Scene
from simgrasp.scene.pose import make_pose

CAMERA = Camera(200, 100, 400, 400, 99.5, 49.5)


def sensor(gain=1, noise=0, depth_noise=0, holes=0, seed=0):
    return np.array([(gain, noise, depth_noise, holes, seed)], SENSOR)


def test_exposure_and_white_balance_scale_the_table_and_the_backdrop():
    renderer, looks = FastRenderer(Scene(NO_ROBOT, ()), CAMERA, np.full((1, 4, 4, 3), 120, np.uint8)), plain_looks(1)
    looks["table_half_size"] = 0.05
    view, gain = (np.zeros((1, 0, 4, 4)), make_pose([(0, 0, 0.5)], (np.pi, 0, 0))), (2, 1, 0.5)
    plain, changed = (LINEAR_FROM_BYTE[renderer.render(*view, it)] for it in (looks, exposed(looks, sensor(gain))))
    np.testing.assert_allclose(changed / plain, np.broadcast_to(gain, plain.shape), rtol=0.05)


@pytest.mark.parametrize("byte", [60, 200])
def test_noise_goes_with_the_root_of_the_light(byte):
    image = np.full((1, 100, 200, 3), byte, np.uint8)
    light = LINEAR_FROM_BYTE[noisy_colors(image, sensor(noise=0.03))]
    assert light.mean() == pytest.approx(LINEAR_FROM_BYTE[byte], rel=0.01)
    assert light.std() == pytest.approx(0.03 * np.sqrt(LINEAR_FROM_BYTE[byte] + READ_NOISE**2), rel=0.05)
    np.testing.assert_array_equal(noisy_colors(image, sensor()), image)
    first, again, later = (noisy_colors(image, sensor(noise=0.03), frame) for frame in (0, 0, 1))
    assert (first == again).all() and (first != later).mean() > 0.5


def test_depth_noise_goes_with_the_square_and_holes_come_in_patches_and_at_edges():
    depth = np.repeat(np.float32([0.5, 2, 0]), [80, 80, 40]) * np.ones((1, 100, 1), np.float32)
    noisy = noisy_depth(depth, CAMERA, sensor(depth_noise=0.002))[0]
    np.testing.assert_allclose([noisy[:, :80].std(), noisy[:, 80:160].std()], [0.0005, 0.008], rtol=0.05)
    assert not noisy[:, 160:].any()
    lost = noisy_depth(depth, CAMERA, sensor(holes=0.1))[0] == 0
    assert lost[:, 80].all()
    assert lost[:, :160].mean() == pytest.approx(0.1, abs=0.04)
    assert (lost[1:, :80] & lost[:-1, :80]).sum() > 0.7 * lost[:, :80].sum()
