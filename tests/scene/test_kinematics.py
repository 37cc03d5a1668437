import numpy as np
import pytest
import yourdfpy

from simgrasp.scene.kinematics import Chain, pose_error
from simgrasp.scene.pose import make_pose
from simgrasp.scene.robots import load_robot

RNG = np.random.default_rng(0)


def test_the_ur5_follows_its_makers_dh_parameters():
    chain, joints = Chain.of(load_robot("ur5", None), np.eye(4)), RNG.uniform(-3, 3, (20, 6))
    a, d = (0, -0.425, -0.39225, 0, 0, 0), (0.089159, 0, 0, 0.10915, 0.09465, 0.0823)
    pose = make_pose(rotation_vector=(0, 0, np.pi))  # The controller's base, in ROS's base_link.
    for angle, length, offset, twist in zip(joints.T, a, d, np.pi / 2 * np.array([1, 0, 0, 1, -1, 0]), strict=True):
        pose = pose @ make_pose((0, 0, offset), np.outer(angle, (0, 0, 1))) @ make_pose((length, 0, 0), (twist, 0, 0))
    np.testing.assert_allclose(chain.tool(joints), pose, atol=1e-6)


def test_a_hand_replaces_the_baxters_own_where_yourdfpy_has_it(assets):
    robot = load_robot("baxter/baxter", "baxter/baxter_gripper_narrow_slot3")
    chain, theirs = (
        Chain.of(robot, np.eye(4)),
        yourdfpy.URDF.load(assets / "robots/baxter/baxter.urdf", load_meshes=False),
    )
    assert len(chain.names) == 7 and len(robot.articulation.joints) == 19
    theirs.update_cfg(dict(zip(chain.names, joints := RNG.uniform(*chain.limits), strict=True)))
    np.testing.assert_allclose(chain.tool(joints), theirs.get_transform("left_gripper"), atol=1e-6)


@pytest.mark.parametrize("arm", ["ur5", None])  # The second is a hand on three slides and a turn.
def test_the_jacobian_is_the_finite_difference_and_solving_undoes_the_chain(arm):
    robot = load_robot(arm, "robotiq")
    chain = Chain.of(robot, make_pose((0.1, 0.2, 0.3), (0.3, -0.2, 1)))
    home = robot.home[chain.columns]
    joints = home + RNG.uniform(-0.5, 0.5, (50, len(home)))
    tool, jacobian = chain.jacobian(joints)
    for index, step in enumerate(1e-6 * np.eye(len(home))):
        np.testing.assert_allclose(pose_error(tool, chain.tool(joints + step)) / 1e-6, jacobian[..., index], atol=1e-4)
    np.testing.assert_allclose(chain.solve(tool, home), joints, atol=1e-3)
    assert np.isnan(chain.solve(make_pose((5, 0, 0)), home)).all()
