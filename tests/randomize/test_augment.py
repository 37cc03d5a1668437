import colorsys

import numpy as np
import pytest
from PIL import Image, ImageEnhance
from scipy.ndimage import gaussian_filter

from simgrasp.randomize.augment import Augmentation, augment, draw_augmentation
from simgrasp.randomize.config import AugmentConfig

IMAGE = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)


def changed(image=IMAGE, hue=0.0, saturation=1.0, brightness=1.0, blur=1.0):
    return augment(image[None], Augmentation(*np.array([[hue], [saturation], [brightness], [blur]])))[0].astype(int)


def test_no_change_changes_nothing():
    change = draw_augmentation(np.random.default_rng(0), AugmentConfig(0, 0, 0, 1), 1)
    np.testing.assert_array_equal(augment(IMAGE[None], change)[0], IMAGE)


@pytest.mark.parametrize("degrees", [-15, 40, 120])
def test_hue_turns_as_in_hsv(degrees):
    before = IMAGE // 2 + 64
    hsv = [
        np.array([colorsys.rgb_to_hsv(*p) for p in x.reshape(-1, 3) / 255])
        for x in (before, changed(before, np.radians(degrees)))
    ]
    turned = ((hsv[1][:, 0] - hsv[0][:, 0]) * 360 + 180) % 360 - 180
    np.testing.assert_allclose(turned[hsv[0][:, 1] > 0.3], degrees, atol=4)


@pytest.mark.parametrize("factor", [0.6, 1.3])
def test_saturation_and_brightness_agree_with_pillow(factor):
    image = Image.fromarray(IMAGE)
    np.testing.assert_allclose(changed(saturation=factor), ImageEnhance.Color(image).enhance(factor), atol=1)
    np.testing.assert_allclose(changed(brightness=factor), ImageEnhance.Brightness(image).enhance(factor), atol=1)


@pytest.mark.parametrize(("size", "sigma"), [(2, 0.4), (3, 0.8)])
def test_blur_agrees_with_scipy(size, sigma):
    expected = gaussian_filter(IMAGE.astype(float), sigma, radius=1, axes=(0, 1), mode="nearest")
    np.testing.assert_allclose(changed(blur=size), expected, atol=0.51)
