"""Every renderer is held to the same answers: OpenCV's projection, closed forms, and real frames."""

import dataclasses
import json

import cv2
import numpy as np
import pytest
import trimesh
from PIL import Image

from simgrasp import backends
from simgrasp.render.protocol import HIDDEN, NOTHING, TABLE, plain_looks
from simgrasp.scene.camera import Camera
from simgrasp.scene.color import LINEAR_FROM_BYTE
from simgrasp.scene.mesh import Mesh
from simgrasp.scene.mesh_files import read_mesh_file
from simgrasp.scene.model import NO_ROBOT, Scene
from simgrasp.scene.objects import make_body
from simgrasp.scene.pose import look_at, make_pose, transform

PINHOLE = Camera(96, 64, 80, 90, 41.3, 35.6)
LENSES = {
    "pinhole": PINHOLE,
    "barrel": dataclasses.replace(PINHOLE, distortion=(-0.3, 0.1, 0.004, -0.003, 0.01)),
    "fisheye": dataclasses.replace(PINHOLE, distortion=(0.05, -0.02, 0.01, 0.0), fisheye=True),
}
GRAY = np.full((1, 4, 4, 3), 188, np.uint8)  # Half of the light.
DOWN = make_pose((0, 0, 0.5), (np.pi, 0, 0))[None]


def build(renderer, bodies, camera=PINHOLE, surfaces=GRAY, **options):
    return backends.load("renderer", renderer)(Scene(NO_ROBOT, tuple(bodies)), camera, surfaces, **options)


def looks(**values):
    result = plain_looks(1)
    for name, value in {"key_color": 0, "fill_color": 0, "ambient_color": 0, "table_specular": 0, **values}.items():
        result[name] = value
    return result


def opencv_pixels(camera, points):
    project = cv2.fisheye.projectPoints if camera.fisheye else cv2.projectPoints
    return project(points[None], np.zeros(3), np.zeros(3), camera.matrix, np.array(camera.distortion))[0].reshape(-1, 2)


@pytest.mark.parametrize("lens", LENSES)
def test_things_appear_where_opencv_projects_them(renderer, lens):
    camera, ball = LENSES[lens], trimesh.creation.icosphere(2, 0.02)
    body = make_body("ball", (Mesh(np.array(ball.vertices), np.array(ball.faces)),), 1)
    points = np.array([(x, y, 0.5) for x in (-0.2, 0.02, 0.28) for y in (-0.15, 0.11)])
    view = make_pose(transform(DOWN[0] @ make_pose((0, 0, -0.2)), points))[None], DOWN @ make_pose((0, 0, -0.2))
    drawn, look = build(renderer, [body] * 6, camera), looks(ambient_color=1, table_tint=0, backdrop_tint=0)
    bodies, light = drawn.trace(*view, look).body[0], LINEAR_FROM_BYTE[drawn.render(*view, look)[0, ..., 1]]
    for index, expected in enumerate(opencv_pixels(camera, points)):
        np.testing.assert_allclose(camera.pixels()[bodies == index].mean(0), expected, atol=0.3)
        bright = np.minimum(light, 0.3) * (light > 0.08) * (np.linalg.norm(camera.pixels() - expected, axis=-1) < 7)
        np.testing.assert_allclose(np.tensordot(bright, camera.pixels()) / bright.sum(), expected, atol=0.4)


@pytest.mark.parametrize("lens", LENSES)
def test_depth_unprojects_onto_the_table(renderer, lens):
    camera, eye = LENSES[lens], look_at((0.05, 0.1, 0.4), (0, 0, 0))
    hits = build(renderer, [], camera).trace(np.zeros((1, 0, 4, 4)), eye[None], looks(table_half_size=5))
    assert (hits.body == TABLE).all()
    assert np.abs(transform(eye, camera.rays(camera.pixels()) * hits.depth[0, ..., None])[..., 2]).max() < 0.0008


def test_hidden_bodies_and_the_backdrop(renderer, block):
    drawn, look = build(renderer, [block((0.1,) * 3)] * 2), looks(table_half_size=0.15, key_color=1, ambient_color=0.1)
    poses = np.array([[HIDDEN, np.eye(4)], [HIDDEN, HIDDEN]])
    view = poses, DOWN.repeat(2, 0), look.repeat(2)
    hits, rgb = drawn.trace(*view), drawn.render(*view)
    assert [set(image.ravel()) for image in hits.body] == [{1, TABLE, NOTHING}, {TABLE, NOTHING}]
    np.testing.assert_allclose(hits.depth[:, [36, 0], [41, 0]], [[0.4, 0], [0.5, 0]], atol=1e-5)
    assert rgb[1, 20:50, 25:58].min() > 0.85 * rgb[1, 20:50, 25:58].max()  # No shadow is left behind.


def test_the_table_is_as_bright_as_lamberts_law_says_and_shadows_fall_where_geometry_says(renderer, block):
    look = looks(key_direction=(0.6, 0, 0.8), key_color=1, ambient_color=0.2, key_size=0.03)
    poses = make_pose([[(0, 0, 0.2)]])
    light = LINEAR_FROM_BYTE[build(renderer, [block((0.08, 0.08, 0.005))]).render(poses, DOWN, look)[0]]
    for x, y, expected in (-0.15, 0, 0.5 * 0.2), (0.2, 0, 0.5), (-0.15, 0.12, 0.5):
        column, row = PINHOLE.project(np.array([x, -y, 0.5])).round().astype(int)
        assert light[row - 1 : row + 2, column - 1 : column + 2].mean() == pytest.approx(
            expected, rel=0.15, abs=0.025
        )  # Gloss and bounces add some.


def test_textures_and_vertex_colours_are_upright(renderer, block):
    colors = np.array([[(200, 30, 30), (30, 200, 30)], [(30, 30, 200), (200, 200, 30)]], np.uint8)
    body = block((0.2, 0.2, 0.01), roughness=1.0, metallic=0.0)
    mesh, flat = body.visuals[0], body.visuals[0].vertices[:, :2]
    textured = dataclasses.replace(mesh, texture=colors.repeat(32, 0).repeat(32, 1), uv=flat[mesh.faces] * 5 + 0.5)
    painted = dataclasses.replace(mesh, vertex_colors=colors[(flat[:, 1] < 0) * 1, (flat[:, 0] > 0) * 1] / 255)
    for visual in textured, painted:
        drawn = build(renderer, [dataclasses.replace(body, visuals=(visual,))])
        rgb = drawn.render(np.eye(4)[None, None], DOWN, looks(ambient_color=1))[0]
        seen = np.array([[rgb[row, column] for column in (27, 56)] for row in (19, 52)])
        np.testing.assert_array_equal(seen > 120, colors > 120)


def test_an_image_depends_on_neither_its_batch_nor_the_call_before(renderer, block):
    rng, drawn = np.random.default_rng(0), build(renderer, [block((0.1, 0.05, 0.08))])
    poses, look = make_pose(rng.uniform(0, 0.1, (3, 1, 3)), rng.normal(size=(3, 1, 3))), plain_looks(3)
    look["object_tint"], look["metallic"] = rng.uniform(0.2, 1, (3, 3)), (0, 1, 0.5)
    together = drawn.render(poses, DOWN.repeat(3, 0), look).astype(int)
    for index in (1, 0):
        change = np.abs(drawn.render(poses[[index]], DOWN, look[[index]])[0] - together[index])
        assert np.quantile(change, 0.99) <= 8 if renderer == "rtx" else change.max() <= 1  # RTX's noise is unseeded.
    assert np.abs(together[0] - together[1]).max() > 30


@pytest.mark.parametrize("other", ["photoreal", pytest.param("rtx", marks=pytest.mark.isaac)])
def test_real_frames_agree_with_fast_and_another_renderer(assets, other):
    folder, errors, overlaps, between = assets / "real/ycb_video", {}, {}, []
    frames = json.loads((folder / "labels.json").read_text())["frames"]
    names = sorted(
        {item["name"] for frame in frames for item in frame["objects"]} & {p.name for p in assets.glob("ycb/*")}
    )
    bodies = [make_body(name, read_mesh_file(assets / "ycb" / name / "textured.obj").meshes, 1) for name in names]
    built = {}
    for frame in frames:
        (fx, _, cx), (_, fy, cy), _ = frame["K"]
        camera, stem = Camera(640, 480, fx, fy, cx, cy), folder / frame["scene"] / frame["frame"]
        measured, labelled = (np.asarray(Image.open(f"{stem}-{kind}.png")) for kind in ("depth", "label"))
        items, poses = [item for item in frame["objects"] if item["name"] in names], np.zeros((1, len(names), 4, 4))
        for item in items:
            poses[0, names.index(item["name"])] = item["camera_from_google16k_mesh"]
        view, masks = (np.eye(4)[None], looks(table_half_size=0)), []
        for renderer in ("fast", other):
            drawn = built[renderer, camera] = built.get((renderer, camera)) or build(renderer, bodies, camera)
            hits = drawn.trace(poses, *view)
            for item in items:
                index = names.index(item["name"])
                ours, theirs = hits.body[0] == index, labelled == item["label"]
                both = ours & theirs & (measured > 0)
                errors.setdefault(renderer, []).append(np.median(np.abs(hits.depth[0] - measured / 10_000)[both]))
                # Unhidden, by the dataset's own labels: no other object's label lies on its silhouette.
                alone = drawn.trace(poses * (np.arange(len(names)) == index)[:, None, None], *view).body[0] == index
                if ((labelled[alone] != item["label"]) & (labelled[alone] > 0)).mean() < 0.02:
                    overlaps.setdefault(renderer, []).append((ours & theirs).sum() / (ours | theirs).sum())
                masks.append(ours)
        between += [(a & b).sum() / (a | b).sum() for a, b in zip(masks, masks[len(items) :], strict=False)]
    for renderer in errors:
        print(f"{renderer}: {len(errors[renderer])} medians of depth [m], at most {max(errors[renderer]):.4f}")
        print(f"{renderer}: {len(overlaps[renderer])} unhidden masks, overlap at least {min(overlaps[renderer]):.3f}")
        assert max(errors[renderer]) < 0.005
        assert len(overlaps[renderer]) >= 10
        assert min(overlaps[renderer]) > 0.85
    print(f"The renderers' masks overlap by at least {min(between):.4f}")
    assert min(between) > 0.98
