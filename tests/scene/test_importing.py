import io
import json

import numpy as np
import pytest
import trimesh
from PIL import Image
from scipy.spatial import KDTree

from simgrasp.errors import InputError
from simgrasp.scene import mesh_files
from simgrasp.scene.importing import import_shape
from simgrasp.scene.mesh import joined
from simgrasp.scene.pose import make_pose, scaling

SIDES = (0.1, 0.05, 0.08)
RED = (200, 20, 20)
Y_UP = make_pose(rotation_vector=(-np.pi / 2, 0, 0))


def box(textured=False):
    shape = trimesh.creation.box(SIDES).subdivide().subdivide()
    if textured:
        shape.visual = trimesh.visual.TextureVisuals(
            shape.vertices[:, :2] * 9 + 0.5, image=Image.new("RGB", (8, 8), RED)
        )
    return shape


def size(shape):
    return np.ptp(joined(shape.meshes).vertices, axis=0)


def volume(shape):
    mesh = joined(shape.meshes)
    return trimesh.Trimesh(mesh.vertices, mesh.faces, process=False).volume


@pytest.mark.parametrize("name", ["a.obj", "a.STL", "a.ply", "a.glb", "a.gltf", "a.dae"])
def test_each_format_gives_the_same_box(tmp_path, name):
    shape = box().apply_transform(make_pose((1, 2, 3), (0, 0, 0.4)))
    (shape.apply_transform(Y_UP) if name[2] in "gd" else shape).export(tmp_path / name, name[2:].lower())
    imported = import_shape(tmp_path / name)
    np.testing.assert_allclose(size(imported), SIDES, atol=1e-5)
    assert volume(imported) == pytest.approx(np.prod(SIDES), rel=1e-3)


def test_a_scan_in_millimetres_with_y_up_is_the_same_object(assets, tmp_path):
    source = assets / "ycb/008_pudding_box/textured.obj"
    trimesh.load_mesh(source, process=False).apply_transform(scaling(1000) @ Y_UP).export(tmp_path / "mm.obj")
    (first,), (second,) = import_shape(source).meshes, import_shape(tmp_path / "mm.obj", "mm", "y").meshes
    assert KDTree(first.vertices).query(second.vertices)[0].max() < 1e-6
    assert np.abs(first.texture.astype(int) - second.texture).mean() < 2


def test_an_implausible_size_is_asked_about_and_never_guessed(tmp_path):
    box().apply_scale(1000).export(tmp_path / "a.stl")
    with pytest.raises(InputError, match=r"100,000 x 50,000 x 80,000 mm.*--units mm makes it 100 x 50 x 80 mm"):
        import_shape(tmp_path / "a.stl")
    with pytest.raises(InputError, match="implausible"):
        import_shape(tmp_path / "a.stl", "in")
    asked = []
    imported = import_shape(tmp_path / "a.stl", ask=lambda question, choices: asked.append(choices) or "mm")
    assert asked == [["cm", "mm"]]
    np.testing.assert_allclose(size(imported), SIDES, atol=1e-6)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"rest": "flat"}, (0.1, 0.08, 0.05)),
        ({"rest": "side"}, (0.1, 0.05, 0.08)),
        ({"rest": "tall"}, (0.08, 0.05, 0.1)),
        ({"up": "-x"}, (0.08, 0.05, 0.1)),
    ],
)
def test_the_resting_pose_is_a_choice(tmp_path, options, expected):
    box().export(tmp_path / "a.stl")
    np.testing.assert_allclose(size(import_shape(tmp_path / "a.stl", **options)), expected, atol=1e-5)


@pytest.mark.parametrize("share", [0.3, 1])
def test_faces_that_are_wound_inwards_are_mended(tmp_path, share):
    shape = box()
    flipped = np.random.default_rng(0).random(len(shape.faces)) < share
    shape.faces = np.where(flipped[:, None], shape.faces[:, ::-1], shape.faces)
    shape.export(tmp_path / "a.stl")
    assert volume(import_shape(tmp_path / "a.stl")) == pytest.approx(np.prod(SIDES), rel=1e-3)


def test_an_objs_texture_is_found_as_people_leave_it_and_missed_by_name(tmp_path):
    box(textured=True).export(tmp_path / "a.obj")
    (material,), (image,) = tmp_path.glob("*.mtl"), tmp_path.glob("*.png")
    text = material.read_text().replace(image.name, rf"C:\Scans\my box\{image.name.upper()}")
    material.write_text("\ufeff" + text + "\nPm 0.9\nPr 0.2\n")
    (mesh,) = import_shape(tmp_path / "a.obj").meshes
    assert (mesh.texture == RED).all() and mesh.color == (1, 1, 1) and (mesh.metallic, mesh.roughness) == (0.9, 0.2)
    for damage, message in (
        (lambda: image.write_bytes(image.read_bytes()[:45]), r"\.PNG, which is damaged"),
        (image.unlink, r"\.PNG, which is missing"),
        (material.unlink, r"\.mtl, which is missing"),
    ):
        damage()
        with pytest.raises(InputError, match=message):
            import_shape(tmp_path / "a.obj")


def test_gltf_brings_its_material_maps_and_node_transforms(tmp_path):
    shape, maps = box(textured=True), Image.new("RGB", (4, 4), (0, 50, 250))
    shape.visual.material = trimesh.visual.material.PBRMaterial(
        baseColorTexture=Image.new("RGB", (8, 8), RED), metallicRoughnessTexture=maps, roughnessFactor=0.5
    )
    scene = trimesh.Scene()
    scene.add_geometry(shape, transform=Y_UP @ scaling((-2, 2, 2)))
    scene.export(tmp_path / "a.glb")
    imported = import_shape(tmp_path / "a.glb")
    (mesh,) = imported.meshes
    assert (
        (mesh.texture == RED).all() and (mesh.finish == (50, 250)).all() and (mesh.roughness, mesh.metallic) == (0.5, 1)
    )
    assert volume(imported) == pytest.approx(8 * np.prod(SIDES), rel=1e-3)

    scene.export(tmp_path / "b.gltf")
    document = json.loads((tmp_path / "b.gltf").read_text())
    document["images"][0] = {"uri": "gone.png"}
    (tmp_path / "b.gltf").write_text(json.dumps(document))
    with pytest.raises(InputError, match=r"gone\.png, which is missing"):
        import_shape(tmp_path / "b.gltf")


def test_a_plys_vertex_colours_are_kept(tmp_path):
    shape = box()
    shape.visual.vertex_colors = np.where(shape.vertices[:, 2:] > 0, RED, (0, 0, 255)).astype(np.uint8)
    shape.export(tmp_path / "a.ply")
    (mesh,) = import_shape(tmp_path / "a.ply").meshes
    np.testing.assert_allclose(255 * mesh.vertex_colors[mesh.vertices[:, 2].argmax()], RED)


def test_a_urdf_brings_its_scale_and_mass(tmp_path):
    box().apply_scale(1000).export(tmp_path / "a.stl")
    (tmp_path / "a.urdf").write_text(
        '<robot name="a"><link name="a"><inertial><mass value="0.25"/></inertial><visual><origin rpy="1.570796 0 0"/>'
        '<geometry><mesh filename="a.stl" scale="0.001 0.001 0.001"/></geometry></visual></link></robot>'
    )
    imported = import_shape(tmp_path / "a.urdf")
    assert imported.mass == 0.25
    np.testing.assert_allclose(size(imported), (0.1, 0.08, 0.05), atol=1e-5)


@pytest.mark.parametrize("kind", ["obj", "stl", "stl_ascii", "ply", "ply ascii", "glb", "dae"])
@pytest.mark.parametrize("kept", [0, 0.02, 0.5, 0.8, 0.97])
def test_a_truncated_file_is_refused(tmp_path, kind, kept):
    file, options = io.BytesIO(), {"encoding": "ascii"} if kind == "ply ascii" else {}
    trimesh.creation.icosphere(3, 0.03).export(file, kind.split()[0], **options)
    (path := tmp_path / f"a.{kind[:3]}").write_bytes(file.getvalue()[: int(kept * file.tell())])
    with pytest.raises(InputError, match="truncated"):
        import_shape(path)


def test_a_scan_with_no_underside_is_not_taken_for_truncated(tmp_path):
    shape = box()
    shape.update_faces(shape.face_normals[:, 2] > -0.5)
    shape.remove_unreferenced_vertices()
    shape.export(tmp_path / "a.obj")
    np.testing.assert_allclose(size(import_shape(tmp_path / "a.obj")), SIDES, atol=1e-6)


@pytest.mark.parametrize("kind", ["obj", "stl", "ply", "glb"])
def test_nan_vertices_and_too_many_faces_are_refused(tmp_path, monkeypatch, kind):
    shape = box()
    shape.vertices[5, 1] = np.nan
    with np.errstate(invalid="ignore"):
        shape.export(tmp_path / f"nan.{kind}")
    with pytest.raises(InputError, match="NaN"):
        import_shape(tmp_path / f"nan.{kind}")
    box().export(tmp_path / f"a.{kind}")
    monkeypatch.setattr(mesh_files, "MOST_FACES", 191)
    with pytest.raises(InputError, match="192 faces, over the limit of 191"):
        import_shape(tmp_path / f"a.{kind}")


def test_a_dense_mesh_is_reduced_and_keeps_its_shape(tmp_path):
    trimesh.creation.icosphere(7, 0.04).export(tmp_path / "a.ply")
    imported = import_shape(tmp_path / "a.ply")
    assert 20_000 < len(imported.meshes[0].faces) <= 100_000
    assert volume(imported) == pytest.approx(4 / 3 * np.pi * 0.04**3, rel=0.002)
