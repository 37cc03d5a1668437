import shutil

import numpy as np
import pytest
from PIL import Image

from simgrasp.errors import InputError
from simgrasp.scene.camera import Camera
from simgrasp.scene.importing import import_shape
from simgrasp.scene.mesh import joined
from simgrasp.scene.mesh_files import read_mesh_file
from simgrasp.scene.pose import look_at, transform
from simgrasp.simulate.simulator import Simulator

pytestmark = pytest.mark.usefixtures("pxr")
CAMERA, EYE = Camera(320, 200, 300, 280, 171.3, 90.6), look_at((1.2, 0.6, 0.7), (0.3, 0, 0.2))
PRISM = """#usda 1.0
(metersPerUnit = 0.01
upAxis = "Y")
def Xform "thing" (prepend apiSchemas = ["PhysicsMassAPI"]) {
    float physics:mass = 0.2
    float3 xformOp:scale = (2, 2, 2)
    uniform token[] xformOpOrder = ["xformOp:scale"]
    def Mesh "prism" (prepend apiSchemas = ["MaterialBindingAPI"]) {
        point3f[] points = [(4,0,1),(1,0,1),(1,0,3),(0,0,3),(0,0,0),(4,0,0),
                            (4,2,1),(1,2,1),(1,2,3),(0,2,3),(0,2,0),(4,2,0)]
        int[] faceVertexCounts = [6, 6, 4, 4, 4, 4, 4, 4]
        int[] faceVertexIndices = [0,1,2,3,4,5, 11,10,9,8,7,6, 1,0,6,7, 2,1,7,8, 3,2,8,9, 4,3,9,10, 5,4,10,11, 0,5,11,6]
        texCoord2f[] primvars:st = [(0.5, 0.5)] (interpolation = "constant")
        color3f[] primvars:displayColor = [(0, 1, 0)]
        def GeomSubset "top" (prepend apiSchemas = ["MaterialBindingAPI"]) {
            uniform token familyName = "materialBind"
            int[] indices = [1]
            rel material:binding = </thing/paint>
        }
    }
    def Cube "collider" {
        uniform token purpose = "guide"
    }
    def Material "paint" {
        token outputs:mdl:surface.connect = </thing/paint/shader.outputs:out>
        def Shader "shader" {
            asset inputs:diffuse_texture = @./red.png@
            float inputs:metallic_constant = 0.75
            token outputs:out
        }
    }
}
"""


def test_a_stage_brings_its_units_axis_mass_materials_and_concave_faces(tmp_path):
    (tmp_path / "a.usda").write_text(PRISM)
    with pytest.raises(InputError, match=r"red\.png, which is missing"):
        import_shape(tmp_path / "a.usda")
    Image.new("RGB", (4, 4), "red").save(tmp_path / "red.png")
    shape = import_shape(tmp_path / "a.usda")
    sides, top = shape.meshes
    assert shape.mass == pytest.approx(0.2)
    np.testing.assert_allclose(top.area_vectors().sum(0), (0, 0, 6 * 0.02**2), atol=1e-8)
    assert np.linalg.norm(top.area_vectors(), axis=1).sum() == pytest.approx(6 * 0.02**2, rel=1e-4)
    assert np.ptp(joined(shape.meshes).vertices[:, 2]) == pytest.approx(0.04)
    assert (top.texture == (255, 0, 0)).all() and top.metallic == 0.75
    np.testing.assert_allclose(sides.colors()[0], (0, 1, 0))


@pytest.mark.parametrize(("own", "wanted"), [(0.5, 0.5), (0, 0.3)])
def test_a_prims_mass_overrides_its_parts_and_else_they_add_up_with_instances(tmp_path, own, wanted):
    def prim(kind, name, mass, below=""):
        return f'def {kind} "{name}" (apiSchemas = ["PhysicsMassAPI"]) {{\nfloat physics:mass = {mass}\n{below}\n}}\n'

    parts = prim("Cube", "a", 0.1) + 'def Xform "b" (instanceable = true\nreferences = </part>) {}'
    stage = f'#usda 1.0\nclass "part" {{\n{prim("Sphere", "ball", 0.2)}}}\n{prim("Xform", "thing", own, parts)}'
    (tmp_path / "a.usda").write_text(stage)
    assert import_shape(tmp_path / "a.usda").mass == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PRISM[:600], "truncated"),
        ('#usda 1.0\ndef "a" (references = @gone.usd@) {}', "gone.usd"),
        ('#usda 1.0\ndef Xform "a" {}', "no triangles"),
        (PRISM.replace("0,5,11,6]", "0,5,11,60]"), "do not fit"),
    ],
    ids=range(4),
)
def test_a_broken_stage_is_refused(tmp_path, text, message):
    (tmp_path / "a.usda").write_text(text)
    with pytest.raises(InputError, match=message):
        import_shape(tmp_path / "a.usda")


def test_a_saved_stage_is_valid_alone_and_holds_the_scene(tmp_path):
    from pxr import Usd, UsdGeom, UsdLux, UsdValidation

    with Simulator(["meat-can", "soup-can"], arm="ur5", gripper="robotiq", physics="mujoco") as scene:
        scene.add_camera("front view", EYE, CAMERA)
        scene.randomize(1)
        scene.place_object(1, None)
        scene.save_usd(tmp_path / "scene.usdz")
        with pytest.raises(InputError, match="does not exist yet"):
            scene.save_usd(tmp_path / "scene.usdz")
    path = shutil.move(tmp_path / "scene.usdz", tmp_path / "moved.usdz")
    stage = Usd.Stage.Open(str(path))
    validators = UsdValidation.ValidationRegistry().GetOrLoadAllValidators()
    assert len(validators) > 20
    assert [error.GetMessage() for error in UsdValidation.ValidationContext(validators).Validate(stage)] == []

    meshes = read_mesh_file(path).meshes
    drawn = [
        mesh.moved(pose)
        for body, pose in zip(scene.scene.bodies[:-1], scene.body_poses()[0], strict=False)
        for mesh in body.visuals
    ]
    assert len(meshes) == len(drawn) + 2  # The table and the floor.
    np.testing.assert_allclose(joined(meshes[:-2]).vertices.max(0), joined(drawn).vertices.max(0), atol=1e-5)
    np.testing.assert_array_equal(meshes[0].texture, drawn[-1].texture)
    np.testing.assert_allclose(meshes[0].uv, drawn[-1].uv, atol=1e-5)

    frustum = UsdGeom.Camera(stage.GetPrimAtPath("/World/cameras/front_view")).GetCamera().frustum
    point = np.array([0.5, 0.2, 0.1])
    x, y, _ = (frustum.ComputeViewMatrix() * frustum.ComputeProjectionMatrix()).Transform(point.tolist())
    expected = CAMERA.project(transform(np.linalg.inv(EYE), point))
    np.testing.assert_allclose([(1 + x) * 160 - 0.5, (1 - y) * 100 - 0.5], expected, atol=0.01)
    key = UsdLux.DistantLight(stage.GetPrimAtPath("/World/lights/key")).ComputeLocalToWorldTransform(0)
    np.testing.assert_allclose(key.TransformDir((0, 0, 1)), scene.looks[0]["key_direction"], atol=1e-5)
