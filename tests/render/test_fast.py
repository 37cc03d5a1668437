import dataclasses

import numpy as np
import pytest
import trimesh

from simgrasp.errors import InputError
from simgrasp.render.fast import FastRenderer
from simgrasp.render.protocol import plain_looks
from simgrasp.scene.camera import Camera
from simgrasp.scene.model import Articulation, Body, Scene
from simgrasp.scene.objects import load_object
from simgrasp.scene.pose import look_at, make_pose, transform

CAMERA = Camera(96, 64, 80, 90, 41.3, 35.6)
WHITE = np.full((1, 4, 4, 3), 255, np.uint8)
NO_ROBOT = Articulation((Body("base", 1, np.zeros(3), np.eye(3)),), ())
DOWN = make_pose((0, 0, 0.5), (np.pi, 0, 0))


def srgb(linear):
    return 255 * (1.055 * linear ** (1 / 2.4) - 0.055)


def lit(**values):
    looks = plain_looks(1)
    for name, value in {
        "key_color": 0,
        "fill_color": 0,
        "ambient_color": 0,
        "specular": 0,
        "table_specular": 0,
    }.items():
        looks[name] = value
    for name, value in values.items():
        looks[name] = value
    return looks


def draw(body, eye, looks, pose=None, samples=4, surfaces=WHITE):
    renderer = FastRenderer(Scene(NO_ROBOT, (body,), ()), CAMERA, surfaces, samples_per_pixel=samples)
    view = np.array([[np.eye(4), np.eye(4) if pose is None else pose]]), eye[None], looks
    return renderer.render(*view)[0].astype(float), renderer.trace(*view).depth[0]


def rays(eye):
    v, u = np.mgrid[: CAMERA.height, : CAMERA.width]
    return np.stack([(u - CAMERA.cx) / CAMERA.fx, (v - CAMERA.cy) / CAMERA.fy, np.ones(u.shape)], -1) @ eye[:3, :3].T


def pixel(eye, point):
    x, y, z = transform(np.linalg.inv(eye), np.array(point))
    return round(CAMERA.fy * y / z + CAMERA.cy), round(CAMERA.fx * x / z + CAMERA.cx)


@pytest.mark.parametrize("seed", range(6))
def test_depth_agrees_with_another_ray_tracer(seed):
    rng, body = np.random.default_rng(seed), load_object("mustard-bottle")
    pose = make_pose((0, 0, 0.3), rng.normal(size=3))
    center, direction = transform(pose, np.array([0, 0, 0.1])), rng.normal(size=3)
    # The nearest views have triangles that cross the camera's plane.
    eye = look_at(
        center + direction / np.linalg.norm(direction) * (0.12 + 0.02 * seed), center + rng.normal(0, 0.03, 3)
    )
    _, depth = draw(body, eye, lit(table_half_size=0), pose, samples=1)
    mesh = trimesh.Trimesh(transform(pose, body.visuals[0].vertices), body.visuals[0].faces)
    directions = rays(eye).reshape(-1, 3)
    hits, which, _ = mesh.ray.intersects_location(0 * directions + eye[:3, 3], directions, multiple_hits=False)
    expected = np.zeros(len(directions))
    expected[which] = (hits - eye[:3, 3]) @ eye[:3, 2]
    assert len(which) > 200
    assert (np.abs(depth.ravel() - expected) > 1e-4).sum() <= 2


def test_a_face_that_passes_the_camera_is_drawn_whole(block):
    eye = look_at((0, 0, 0.15), (1, 0, 0))
    _, depth = draw(block((4, 4, 0.1)), eye, lit(table_half_size=0), samples=1)
    np.testing.assert_allclose(depth[35:], -0.05 / rays(eye)[35:, :, 2], rtol=1e-4)


@pytest.mark.parametrize("samples", [1, 4, 9])
def test_depth_unprojects_onto_the_table(block, samples):
    eye = look_at((0.1, 0.2, 0.4), (0, 0, 0))
    _, depth = draw(block((0.01,) * 3), eye, lit(table_half_size=5), make_pose((9, 0, 0)), samples)
    np.testing.assert_allclose((eye[:3, 3] + rays(eye) * depth[..., None])[..., 2], 0, atol=1e-5)


def test_beyond_the_table_is_the_backdrop_with_no_depth(block):
    rgb, depth = draw(block((0.01,) * 3), DOWN, lit(table_half_size=0.1, backdrop_tint=(0.5, 0, 0)))
    assert depth[0, 0] == 0
    np.testing.assert_allclose(rgb[0, 0], (srgb(0.5), 0, 0), atol=1)
    assert depth[pixel(DOWN, (0.09, 0.09, 0))] == pytest.approx(0.5)


def test_anti_aliasing_measures_coverage(block):
    rng, body, looks = np.random.default_rng(0), block((0.03, 0.02, 0.001)), lit(ambient_color=1, table_tint=0)
    area = 0.03 * 0.02 * CAMERA.fx * CAMERA.fy / 0.499**2
    poses = [make_pose((*rng.uniform(-0.01, 0.01, 2), 0), (0, 0, rng.uniform(0, 3))) for _ in range(12)]
    errors = {}
    for samples in (1, 16):
        images = [draw(body, DOWN, looks, pose, samples)[0][..., 0] / 255 for pose in poses]
        errors[samples] = np.mean([abs((((image + 0.055) / 1.055) ** 2.4)[image > 0].sum() - area) for image in images])
    assert errors[16] < 0.02 * area < errors[1]


def test_light_follows_lamberts_law_and_shadows_fall_where_geometry_says(block):
    looks = lit(key_direction=(0.6, 0, 0.8), key_color=0.7, ambient_color=0.1)
    rgb, _ = draw(block((0.06, 0.06, 0.01)), DOWN, looks, make_pose((0, 0, 0.12)))
    for point, light in {
        (-0.09, 0, 0): 0.1,  # 0.12 m down a slope of 0.6 / 0.8.
        (-0.14, 0, 0): 0.66,
        (-0.09, 0.05, 0): 0.66,
        (0.09, 0, 0): 0.66,
        (0, 0, 0.13): 0.66,
    }.items():
        np.testing.assert_allclose(rgb[pixel(DOWN, point)], srgb(light), atol=1.5)


def test_the_highlight_is_at_the_mirror_point(block):
    looks = lit(key_direction=(0.28, 0, 0.96), key_color=0.8, table_tint=0, table_specular=1, shininess=400)
    rgb, _ = draw(block((0.01,) * 3), DOWN, looks, make_pose((9, 0, 0)))
    brightest = np.argwhere(rgb[..., 0] == rgb.max()).mean(0)
    np.testing.assert_allclose(brightest, pixel(DOWN, (0.5 * 0.28 / 0.96, 0, 0)), atol=1)


def test_textures_are_upright_and_keep_their_colours(block):
    colors = np.array([[(200, 30, 30), (30, 200, 30)], [(30, 30, 200), (128, 128, 128)]], np.uint8)
    body = block((0.2, 0.2, 0.01))
    mesh = body.visuals[0]
    mesh = dataclasses.replace(
        mesh, texture=colors.repeat(32, 0).repeat(32, 1), uv=mesh.vertices[mesh.faces, :2] * 5 + 0.5
    )
    rgb, _ = draw(dataclasses.replace(body, visuals=(mesh,)), DOWN, lit(ambient_color=1))
    seen = [[rgb[pixel(DOWN, (x, y, 0.01))] for x in (-0.05, 0.05)] for y in (0.05, -0.05)]
    np.testing.assert_allclose(seen, colors, atol=3)


def test_a_fine_texture_does_not_alias(block):
    checks = (np.indices((256, 256)).sum(0) % 2 * 255).astype(np.uint8)[None, ..., None].repeat(3, -1)
    rgb, _ = draw(block((0.01,) * 3), DOWN, lit(ambient_color=1), make_pose((9, 0, 0)), surfaces=checks)
    assert np.ptp(rgb) <= 2


def test_an_image_depends_on_neither_its_batch_nor_the_call_before():
    rng = np.random.default_rng(0)
    renderer = FastRenderer(Scene(NO_ROBOT, (load_object("meat-can"),), ()), CAMERA, WHITE)
    poses, eyes = make_pose(rng.uniform(0, 0.1, (21, 2, 3)), rng.normal(size=(21, 2, 3))), np.tile(DOWN, (21, 1, 1))
    together = renderer.render(poses, eyes, plain_looks(21))
    for index in (20, 0, 9):
        np.testing.assert_array_equal(renderer.render(poses[[index]], eyes[:1], plain_looks(1))[0], together[index])
    assert (together[0] != together[9]).any()


def test_bad_numbers_are_hidden_or_refused_and_never_reach_a_kernel(block):
    body = block((0.1,) * 3)
    assert draw(body, DOWN, lit(), np.full((4, 4), np.nan))[1].min() == pytest.approx(0.5)
    for eye, looks in (np.nan * DOWN, lit()), (DOWN, lit(key_direction=np.nan)), (DOWN, lit(table_surface=1)):
        with pytest.raises(InputError, match="must be finite"):
            draw(body, eye, looks)
