import numpy as np
import pytest
import trimesh

from simgrasp.scene.camera import Camera
from simgrasp.scene.mesh import Mesh
from simgrasp.scene.pose import angle_between, from_xyzw, look_at, make_pose, to_xyzw, transform


def test_poses_agree_with_trimesh_and_survive_quaternions():
    rng = np.random.default_rng(0)
    positions, vectors = rng.normal(size=(20, 3)), rng.uniform(-1.5, 1.5, (20, 3))
    poses = make_pose(positions, vectors)
    for pose, vector in zip(poses, vectors, strict=True):
        expected = trimesh.transformations.rotation_matrix(np.linalg.norm(vector), vector)
        np.testing.assert_allclose(pose[:3, :3], expected[:3, :3], atol=1e-12)
        assert abs(to_xyzw(pose)[3]) == pytest.approx(np.cos(np.linalg.norm(vector) / 2))
    np.testing.assert_allclose(from_xyzw(positions, to_xyzw(poses)), poses, atol=1e-12)
    np.testing.assert_allclose(angle_between(poses, np.eye(4)), np.linalg.norm(vectors, axis=1))


def test_a_camera_looks_along_z_with_y_down():
    camera_from_world = np.linalg.inv(look_at((2, 0, 1), (0, 0, 1)))
    np.testing.assert_allclose(transform(camera_from_world, np.array([0, 0.3, 1.5])), (0.3, -0.5, 2), atol=1e-5)


def test_resizing_keeps_the_rays_through_the_images_edges():
    large = Camera(640, 400, 403.15, 403.94, 331.31, 205.82)
    small = large.resized(64, 40)
    assert (-0.5 - small.cx) / small.fx == pytest.approx((-0.5 - large.cx) / large.fx)
    assert (39.5 - small.cy) / small.fy == pytest.approx((399.5 - large.cy) / large.fy)


def test_coarsening_keeps_the_surface_and_its_edges():
    box = trimesh.creation.box((0.1, 0.05, 0.08)).apply_translation((0.001,) * 3).subdivide_to_size(0.002)
    coarse = Mesh(np.array(box.vertices), np.array(box.faces)).coarsened(0.004)
    assert len(coarse.faces) < len(box.faces) / 5
    assert trimesh.Trimesh(coarse.vertices, coarse.faces).volume == pytest.approx(0.1 * 0.05 * 0.08, rel=0.005)


def test_normals_are_smooth_on_a_sphere_and_flat_on_a_box():
    ball, box = trimesh.creation.icosphere(2), trimesh.creation.box()
    np.testing.assert_allclose(Mesh(ball.vertices, ball.faces).corner_normals(), ball.triangles, atol=0.03)
    np.testing.assert_allclose(Mesh(box.vertices, box.faces).corner_normals()[:, 1], box.face_normals)
