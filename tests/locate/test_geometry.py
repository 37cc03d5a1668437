from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from simgrasp.errors import InputError
from simgrasp.locate import align
from simgrasp.locate.compose import Composer, Stock, synthetic_grounds
from simgrasp.locate.config import SceneConfig, TrainConfig
from simgrasp.locate.frames import Frame
from simgrasp.locate.photos import Photos
from simgrasp.locate.plate import find_blobs, make_plate
from simgrasp.locate.rig import grid_points, raised, stated_rig
from simgrasp.locate.sheet import solve_pose
from simgrasp.locate.splits import split
from simgrasp.locate.sprites import HEIGHT, Painter, cut_out
from simgrasp.locate.studio import Studio, load_meshes, vertices_of
from simgrasp.locate.symmetry import symmetry_of
from simgrasp.locate.top_view import TopView, crops, square
from simgrasp.scene.objects import load_object
from simgrasp.scene.pose import look_at

RIG = stated_rig(SceneConfig())


def test_the_grids_have_the_papers_counts():
    counts = [len(grid_points(RIG.workspace, 0.025, step)) for step in (0.05, 0.03, 0.02, 0.01, 0.005)]
    assert counts == [54, 150, 294, 1066, 4131]


def test_solids_have_their_sizes_and_symmetries():
    names = ["red-cube", "box-80x60x40-white", "blue-prism", "black-cylinder", "meat-can"]
    assert [symmetry_of(meshes) for meshes in load_meshes(names)] == [4, 2, 3, 0, 2]
    np.testing.assert_allclose(np.ptp(vertices_of(load_meshes(names)[1]), axis=0), (0.08, 0.06, 0.04))
    cube = load_object("red-cube")
    np.testing.assert_allclose(cube.inertia, np.eye(3) * 0.042 * 0.05**2 / 6, atol=1e-12)
    for name in "box-0x1x1-red", "box-9x9x9-reddish", "cylinder-9x9x9-red", "box-9x9-red":
        with pytest.raises(InputError, match=name):
            load_meshes([name])


def pixels_by_opencv(rig, xy, height):
    pose, lens = np.linalg.inv(rig.world_from_camera), rig.camera
    turn, bend = cv2.Rodrigues(pose[:3, :3])[0], np.array([*lens.distortion, 0, 0, 0, 0.0][:4])
    return cv2.projectPoints(raised(xy, height), turn, pose[:3, 3], lens.matrix, bend)[0][:, 0]


@pytest.mark.parametrize("seed", range(4))
def test_a_camera_is_found_from_any_side_despite_wrong_blobs(seed):
    rng = np.random.default_rng(seed)
    around, zoom = seed * np.pi / 2 + rng.uniform(), rng.uniform(0.8, 1.2)
    eye = raised(RIG.center + 0.5 * np.array([np.cos(around), np.sin(around)]), rng.uniform(0.4, 0.9))
    lens = replace(RIG.camera, fx=zoom * RIG.camera.fx, fy=zoom * RIG.camera.fy, distortion=(-0.04,))
    true = replace(RIG, camera=lens, world_from_camera=look_at(eye, raised(RIG.center + 0.03, 0.0)))
    xy, test = grid_points(RIG.workspace, 0.025, 0.1), rng.uniform(*RIG.workspace, (50, 2))
    blobs = np.stack(
        [pixels_by_opencv(true, xy, 0.02) + rng.normal(0, 0.2, xy.shape), rng.uniform(0, 480, xy.shape)], 1
    )
    blobs[3], blobs[8, 0] = blobs[3, ::-1].copy(), (5, 5)
    rig, pixels = align.solved(RIG, xy, 0.02, blobs, calibrated=False)
    assert np.linalg.norm(rig.on_plane(pixels_by_opencv(true, test, 0.02), 0.02) - test, axis=1).mean() < 0.001
    assert np.flatnonzero(~align.agreeing(rig, xy, 0.02, pixels, 0.01, list("abcdefghijklmnopqrst"))).tolist() == [8]


def test_labels_that_fit_no_camera_are_refused():
    xy = grid_points(RIG.workspace, 0.025, 0.1)
    blobs = RIG.project(xy, 0.02)[:, None]
    with pytest.raises(InputError, match="mirror image"):
        align.solved(RIG, xy * (1, -1) + (0, 0.3), 0.02, blobs, True)
    with pytest.raises(InputError, match="one line"):
        align.solved(RIG, xy[:5], 0.02, blobs[:5], True)
    shuffled = np.random.default_rng(0).permutation(xy)
    with pytest.raises(InputError, match="No one view"):
        rig, pixels = align.solved(RIG, shuffled, 0.02, blobs, True)
        align.agreeing(rig, shuffled, 0.02, pixels, 0.05, ["photo"] * len(xy))


@pytest.mark.parametrize("paper", ["a4", "letter", "whole"])
def test_the_printed_sheet_gives_the_pose(photograph_sheet, paper):
    true = replace(RIG, world_from_camera=look_at((0.6, 0.45, 0.45), (0.22, 0.16, 0)))
    frame = photograph_sheet(SceneConfig(), true, paper)
    rig, xy = solve_pose(frame, SceneConfig(), RIG, calibrated=True), grid_points(RIG.workspace, 0.025, 0.05)
    assert np.linalg.norm(rig.eye - true.eye) < 0.004
    assert np.abs(rig.on_plane(true.project(xy, 0.025), 0.025) - xy).max() < 0.001
    if paper == "a4":
        with pytest.raises(InputError, match="marker"):
            solve_pose(frame, SceneConfig(workspace=(0, 0, 0.46, 0.3)), RIG, calibrated=True)


@pytest.fixture
def scene(renderer):
    """The view of a cube at a few places, under an exposure that changes."""
    meshes, places = load_meshes(["red-cube"]), raised(grid_points(RIG.workspace, 0.06, 0.2), 0.3)
    rig = RIG.cropped(RIG.box(0.05)).resized(212, 104)
    frames = Studio(rig, meshes, renderer, samples_per_pixel=1).draw(places[:, None])[0]
    frames = [Frame((it.rgb * (1 - 0.05 * n)).astype(np.uint8), it.depth) for n, it in enumerate(frames)]
    return TopView(rig, 0.05, 0.0035, make_plate(frames)), frames, places, meshes[0]


def test_a_sprite_is_where_the_whole_frame_shows_its_object(scene, renderer):
    view, frames, places, meshes = scene
    sprites = Painter(meshes, [], renderer, "cpu", 0).twins(view, places[:2])
    for frame, place, sprite in zip(frames, places, sprites.layers, strict=False):
        crop = crops(view.of(frame), torch.tensor(view.to_cells(place[None, :2])).float(), 60)[0]
        for height in crop[3], sprite[HEIGHT][0]:
            assert height.max() == pytest.approx(1, abs=0.03)
        red, drawn = crop[0] > 1.6 * crop[1], sprite[HEIGHT][0] > 0.02
        assert (square(60)[red].mean(0) - square(60)[drawn].mean(0)).norm() < 1
        assert np.linalg.norm(find_blobs(frame, view.plate)[0] - view.rig.project(place[:2], 0.025)) < 4


@pytest.mark.parametrize("renderer", ["fast"], indirect=True)
def test_composed_images_have_their_object_where_their_labels_say(scene):
    view, frames, places, meshes = scene
    painter, rng = Painter(meshes, [], "fast", "cpu", 0), np.random.default_rng(0)
    tops = [view.of(frame) for frame in frames]
    real = cut_out(view, tops, places, painter.twins(view, places))
    empty = view.of(view.plate)
    cells = view.to_cells(places[:, :2])
    stock = Stock(synthetic_grounds(rng, 2), painter.targets(view, 8, np.ones(3)), None, real, [empty], cells)
    batch = Composer(replace(stock, grounds=[empty]), rng)(60)
    rgb = batch.views[batch.present > 0, :3]
    red = (rgb[:, 0] > 1.7 * rgb[:, 1])[..., None]
    centers = (red * square(48)).sum((1, 2)) / red.sum((1, 2))
    misses = centers - batch.offsets[batch.present > 0]  # Perspective moves a silhouette's centre by about a cell.
    assert misses.median(0).values.norm() < 1.5 and (misses - misses.median(0).values).norm(dim=1).median() < 0.6


def test_no_scored_photo_is_learned_from():
    places = raised(grid_points(RIG.workspace, 0.025, 0.05), 0.0)[:, None]
    photos = Photos([""] * 54, [None] * 54, places, (640, 480))
    for settings, sizes in ({}, [10]), ({"hold_out": "columns"}, [6] * 7), ({"pairs": 12, "draws": 3}, [42] * 3):
        scored = split(photos, TrainConfig(**settings), RIG, has_test=False).scored
        assert [len(held) for _, held in scored] == sizes and len({tuple(held) for _, held in scored}) == len(sizes)
        assert all(sorted([*learned, *held]) == list(range(54)) for learned, held in scored)
    columns = split(photos, TrainConfig(hold_out="columns"), RIG, has_test=False).scored
    np.testing.assert_allclose([np.unique(places[held, 0, 0]) for _, held in columns], np.c_[0.075:0.38:0.05])
