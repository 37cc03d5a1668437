import json
import shutil

import numpy as np
import pytest
import trimesh

from simgrasp import library
from simgrasp.errors import InputError
from simgrasp.scene import decompose
from simgrasp.scene.mesh import Mesh
from simgrasp.scene.objects import load_object
from simgrasp.scene.pose import make_pose, transform
from simgrasp.scene.resting import standing_pose

SCANS = {
    "meat-can": "010_potted_meat_can",
    "soup-can": "005_tomato_soup_can",
    "sugar-box": "004_sugar_box",
    "mustard-bottle": "006_mustard_bottle",
}


def surface(body):
    return trimesh.Trimesh(body.visuals[0].vertices, body.visuals[0].faces)


def solid(colliders):
    return trimesh.util.concatenate([trimesh.convex.convex_hull(piece.vertices) for piece in colliders])


@pytest.mark.parametrize("name", SCANS)
def test_a_stand_in_is_closed_and_filled_by_its_colliders(name):
    body = load_object(name)
    assert surface(body).is_watertight
    assert solid(body.colliders).volume == pytest.approx(surface(body).volume, rel=0.01)


@pytest.mark.parametrize(("name", "scan"), SCANS.items())
def test_a_scan_is_aligned_and_its_stand_in_has_its_size_and_mass(assets, name, scan):
    listed = json.loads((assets / "ycb/objects.json").read_text())[scan]
    body, stand_in = load_object(f"ycb/{scan}"), load_object(name)
    low, high = surface(body).bounds
    np.testing.assert_allclose([*(low + high)[:2], low[2]], 0, atol=1e-9)
    np.testing.assert_allclose(1000 * np.sort(high - low), listed["mesh_oriented_box_mm"], atol=3.5)
    np.testing.assert_allclose(surface(stand_in).extents, high - low, atol=0.0035)
    assert body.mass == stand_in.mass == listed["mass_kg"]


@pytest.mark.parametrize("scan", SCANS.values())
def test_colliders_are_within_two_millimetres_of_the_scan_where_fingers_close(assets, scan):
    body, rng = load_object(f"ycb/{scan}"), np.random.default_rng(0)
    mesh, colliders = surface(body), solid(body.colliders)
    length, _, height = mesh.extents
    height -= 0.002  # A ray that skims the rim would meet the filled dish of a can's lid.
    for side in (1, -1):
        starts = rng.uniform((-0.3 * length, side, max(0.01, height - 0.1)), (0.3 * length, side, height), (300, 3))
        rays = np.tile([0.0, -side, 0], (300, 1))
        touched = colliders.ray.intersects_location(starts, rays, multiple_hits=False)[0]
        assert len(touched) > 150
        assert trimesh.proximity.closest_point(mesh, touched)[1].max() < 0.002


@pytest.mark.parametrize("seed", range(5))
def test_a_leaning_turned_box_is_stood_up(seed):
    rng, box = np.random.default_rng(seed), trimesh.creation.box((0.09, 0.04, 0.17))
    pose = make_pose(rng.normal(size=3), (*rng.uniform(-0.1, 0.1, 2), 0)) @ make_pose(rotation_vector=(0, 0, seed))
    vertices = transform(pose, box.vertices)
    standing = transform(standing_pose(vertices, pose[:3, 3]), vertices)
    np.testing.assert_allclose([standing.min(0), standing.max(0)], [(-0.045, -0.02, 0), (0.045, 0.02, 0.17)], atol=1e-9)


def test_a_concave_mesh_with_a_hole_is_decomposed_once(monkeypatch):
    outline = [(0, 0), (0.04, 0), (0.04, 0.03), (0.015, 0.03), (0.015, 0.1), (0, 0.1)]
    shape = trimesh.creation.revolve(outline, sections=24)
    holed = Mesh(np.array(shape.vertices), np.array(shape.faces[3:]))
    pieces = decompose.decompose(holed)
    assert solid(pieces).volume == pytest.approx(shape.volume, rel=0.06)
    assert shape.convex_hull.volume > 1.5 * shape.volume
    with monkeypatch.context() as patch:
        patch.setattr(decompose, "_split", None)
        np.testing.assert_array_equal(decompose.decompose(holed)[0].vertices, pieces[0].vertices)
    for cached in library.home().glob("cache/*"):
        cached.write_bytes(cached.read_bytes()[:50])
    assert len(decompose.decompose(holed)) == len(pieces)


@pytest.mark.parametrize(
    ("lost", "message"),
    [("010_potted_meat_can/texture_map.jpg", "texture_map.jpg, which is missing"), ("objects.json", "mass_kg")],
)
def test_a_scan_that_lacks_a_file_is_refused(assets, tmp_path, monkeypatch, lost, message):
    (tmp_path / "ycb/010_potted_meat_can").mkdir(parents=True)
    for path in (assets / "ycb/objects.json", *assets.glob("ycb/010_potted_meat_can/*")):
        shutil.copyfile(path, tmp_path / path.relative_to(assets))
    (tmp_path / "ycb" / lost).unlink()
    monkeypatch.setenv("SIMGRASP_ASSETS", str(tmp_path))
    with pytest.raises(InputError, match=message):
        load_object("ycb/010_potted_meat_can")


def test_a_missing_scan_is_never_replaced_by_its_stand_in():
    with pytest.raises(InputError, match="SIMGRASP_ASSETS"):
        load_object("ycb/010_potted_meat_can")
