"""Control and sensing through `Simulator`, on every engine and renderer, against closed forms."""

import numpy as np
import pytest

from simgrasp.errors import InputError
from simgrasp.physics.protocol import GRAVITY, RATE
from simgrasp.scene.camera import Camera
from simgrasp.scene.pose import look_at, make_pose, transform
from simgrasp.simulate.simulator import Simulator

EFFORT, MASS = 50, 2.0
MOVED = MASS + 0.016 * EFFORT
"""With the drive's armature."""


@pytest.fixture
def simulator(engine):
    made = []
    yield lambda *args, **options: made.append(Simulator(*args, physics=engine, **options)) or made[-1]
    for item in made:
        item.close()


@pytest.fixture
def slider(simulator, tmp_path):
    """A mass on a rail along x, which carries a wheel that turns without end."""
    link = '<link name="{}"><inertial><mass value="{}"/><inertia ixx=".01" iyy=".01" izz=".01"/></inertial></link>'
    joint = (
        '<joint name="{0}" type="{1}"><parent link="{2}"/><child link="{0}"/><axis xyz="1 0 0"/><limit {3}/></joint>'
    )
    (tmp_path / "rail.urdf").write_text(
        f'<robot name="rail"><link name="base"/>{link.format("slide", MASS - 0.5)}{link.format("wheel", 0.5)}'
        + joint.format("slide", "prismatic", "base", f'lower="-1" upper="1" effort="{EFFORT}"')
        + joint.format("wheel", "continuous", "slide", 'effort="5"')
        + "</robot>"
    )
    return simulator(arm=str(tmp_path / "rail.urdf"), num_envs=2)


def test_effort_follows_newtons_law_up_to_the_limit_and_the_servo_takes_over_where_it_ends(slider):
    slider.control.effort([[3.0], [500.0]], ["slide"])
    slider.control.position(1.0, ["wheel"])
    slider.step(0.25)
    np.testing.assert_allclose(slider.state.joint_speeds[:, 0], np.array([3, EFFORT]) / MOVED * 0.25, rtol=0.02)
    slider.control.effort(0, ["slide"])
    slider.step(0.05)
    assert slider.state.joint_speeds[0, 0] == pytest.approx(3 / MOVED * 0.25, rel=0.02)
    slider.control.velocity(0, ["slide"])
    before = slider.state.joints[0, 0]
    slider.step(1)
    np.testing.assert_allclose(slider.state.joints[0], (before, 1), atol=0.002)


def test_velocity_and_acceleration(slider):
    slider.control.velocity([[0.3, 8], [-0.1, -8]])
    slider.step(0.5)
    start = slider.state.joints
    slider.step(1)
    np.testing.assert_allclose(slider.state.joints - start, [[0.3, 8], [-0.1, -8]], rtol=0.01)
    np.testing.assert_allclose(slider.state.joint_speeds, [[0.3, 8], [-0.1, -8]], rtol=0.02)
    start = slider.state.joints[:, 0]
    slider.control.acceleration(-0.4, ["slide"])
    slider.step(1)
    np.testing.assert_allclose(slider.state.joints[:, 0] - start, np.array([0.3, -0.1]) - 0.2, atol=0.003)
    slider.step(4)
    np.testing.assert_allclose(slider.state.joints[:, 0], -1, atol=0.002)


def test_a_trajectory_passes_its_waypoints_on_time(slider):
    slider.control.trajectory([0.5, 1.0, 2.0], [[0.1, 1], [0.3, -1], [-0.2, 0]])
    for seconds, expected in (0.5, (0.1, 1)), (0.5, (0.3, -1)), (1.0, (-0.2, 0)), (0.5, (-0.2, 0)):
        slider.step(seconds)
        assert (np.abs(slider.state.joints - expected) < (0.004, 0.02)).all()


def test_the_gains_are_those_of_a_spring_and_a_damper(slider):
    slider.control.set_gains(p=20, d=0, joints=["slide"])
    slider.control.position(0.1, ["slide"])
    slider.step(np.pi * np.sqrt(MOVED / 20))  # Half a period.
    assert slider.state.joints[0, 0] == pytest.approx(0.2, abs=0.003)
    slider.place_robot(joints=0)
    slider.control.set_gains(d=2 * np.sqrt(20 * MOVED), joints=["slide"])
    slider.control.position(0.1, ["slide"])
    slider.step(0.75)
    phase = np.sqrt(20 / MOVED) * 0.75
    assert slider.state.joints[0, 0] == pytest.approx(0.1 * (1 - (1 + phase) * np.exp(-phase)), abs=0.002)


def test_the_integral_gain_removes_the_sag_under_a_load(simulator, block):
    hand = simulator([block((0.06, 0.06, 0.06), 1.0)], gripper="baxter")
    hand.place_robot(make_pose((0, 0, 0.015), (np.pi, 0, 0)))
    hand.grip()
    hand.step(0.5)
    hand.control.set_gains(p=1000, d=100, joints=["carriage_z"])
    hand.control.position(-0.1, ["carriage_z"], seconds=1)
    hand.step(2)
    assert hand.state.joints[0, 2] == pytest.approx(-0.1 + GRAVITY / 1000, abs=5e-4)
    hand.control.set_gains(i=3000, joints=["carriage_z"])
    hand.step(2)
    assert hand.state.joints[0, 2] == pytest.approx(-0.1, abs=3e-4)


@pytest.mark.parametrize("gripper", ["robotiq", "robotiq_2f85", "franka_hand", "baxter/baxter_gripper_wide_slot1"])
def test_each_hand_holds_a_weight_with_its_stated_force(assets, simulator, block, gripper):
    width = 0.08 if "wide" in gripper else 0.06
    hand = simulator([block((0.05, width, 0.06), 0.5)], gripper=gripper)
    hand.place_robot(make_pose((0, 0, 0.045), (np.pi, 0, 0)))
    hand.grip(seconds=0.5)
    hand.step(0.7)
    hand.control.position(-0.1, ["carriage_z"], seconds=0.5)
    hand.step(1.5)
    forces = np.mean([hand.step()[0] for _ in range(30)], axis=0)
    assert hand.state.world_from_objects[0, 0, 2, 3] == pytest.approx(0.1, abs=0.004)
    assert forces[:, 2].sum() == pytest.approx(-0.5 * GRAVITY, rel=0.05)
    np.testing.assert_allclose(np.abs(forces[:, 1]), hand.robot.gripper.force, rtol=0.1)
    np.testing.assert_allclose(hand.state.joints, hand.scene.robot.with_mimics(hand.state.joints), atol=0.01)


@pytest.mark.parametrize("arm", ["ur5", "ur5/ur5"])
def test_an_arm_carries_its_hand_and_what_it_holds(assets, simulator, block, arm):
    robot = simulator([block((0.05, 0.05, 0.05), 0.3)], arm=arm, gripper="robotiq")
    tool = robot.world_from_tool[0]
    np.testing.assert_allclose(tool[:3, 2], (0, 0, -1), atol=1e-6)
    robot.grip(seconds=0.2)
    for _ in range(RATE // 2):  # The block is kept in mid-air until the fingers have it.
        robot.place_object(0, tool @ make_pose((0, 0, -0.01)))
        robot.step()
    robot.control.position([1.0], ["shoulder_pan_joint"], seconds=1.5)
    robot.step(2)
    turned = make_pose(rotation_vector=(0, 0, 1)) @ tool
    np.testing.assert_allclose(robot.world_from_tool[0], turned, atol=0.003)
    np.testing.assert_allclose(
        robot.state.world_from_objects[0, 0, :3, 3], transform(turned, np.array([0, 0, -0.01])), atol=0.004
    )


def test_moving_one_thing_leaves_the_others_moving(simulator, block):
    scene = simulator([block((0.05, 0.05, 0.2))] * 2, gripper="baxter")
    scene.place_object(0, make_pose((0.5, 0, 2), (1, 0, 0)))
    scene.state.object_speeds[0, 0] = 0.2, 0, 0, 0, 0, 3
    scene.set_state(scene.state)
    center = scene.scene.objects[0].center_of_mass
    start = transform(scene.state.world_from_objects[0, 0], center)
    scene.step(0.2)
    scene.place_object(1, make_pose((-0.3, 0.1, 0)))
    scene.place_robot(make_pose((0, 0.4, 0.5)))
    scene.step(0.2)
    travel = transform(scene.state.world_from_objects[0, 0], center) - start
    assert (np.abs(travel - (0.08, 0, -GRAVITY * 0.4**2 / 2)) < (0.003, 0.003, 0.02)).all()
    np.testing.assert_allclose(scene.state.world_from_objects[0, 1, :3, 3], (-0.3, 0.1, 0), atol=5e-4)
    np.testing.assert_allclose(scene.world_from_tool[0, :3, 3], (0, 0.4, 0.5), atol=1e-4)


def test_readings_match_the_geometry_and_follow_what_moves(renderer, engine_for_renderer, block):
    camera, down = Camera(100, 80, 200, 200, 49.5, 39.5), make_pose((0, 0, 1.1), (np.pi, 0, 0))
    with Simulator(
        [block((0.2, 0.1, 0.1))] * 2 + ["soup-can"], physics=engine_for_renderer, renderer=renderer
    ) as scene:
        scene.add_camera("top", down, camera)
        for index, pose in enumerate([make_pose(), make_pose((0.1, 0, 0.5)), None]):
            scene.place_object(index, pose)
        reading = scene.sense("top")
        low, high = reading.labels
        # The tops are 1 m and 0.5 m away. The nearer covers the other's right half, and leaves the image.
        assert (low.box, high.box) == ((30, 30, 49, 49), (50, 20, 99, 59))
        assert (low.occlusion, high.occlusion, low.pixels_outside) == (0.5, 0, 0)
        assert high.pixels_outside == pytest.approx(30 * 40, rel=0.1)
        rows, columns = [40, 40, 5], [40, 60, 5]
        np.testing.assert_allclose(reading.depth[rows, columns], (1, 0.5, 1.1), atol=1e-5)
        assert reading.instances[rows, columns].tolist() == [1, 2, 0]
        assert [reading.class_names[i] for i in reading.classes[rows, columns]] == ["block", "block", "table"]
        np.testing.assert_allclose(camera.project(low.cuboid).min(0), (29.5, 29.5))
        np.testing.assert_allclose(high.camera_from_object[:3, 3], (0.1, 0, 0.6), atol=1e-9)

        scene.place_object(1, None)
        scene.place_object(2, make_pose((0, 0.15, 0)))
        scene.place_camera("top", make_pose((0.1, 0, 0)) @ down)
        reading = scene.sense("top")
        assert [label.name for label in reading.labels] == ["block", "soup-can"]
        assert reading.labels[0].box[:4:2] == (10, 49)


def test_the_wrist_camera_rides_on_the_hand_and_sees_it():
    with Simulator(["meat-can"], arm="ur5", gripper="robotiq", physics="mujoco") as scene:
        first = scene.sense("wrist")
        scene.control.position(0.3, ["shoulder_pan_joint"], seconds=0.3)
        scene.step(0.6)
        second = scene.sense("wrist")
    np.testing.assert_allclose(
        second.world_from_camera, make_pose((0, 0, 0), (0, 0, 0.3)) @ first.world_from_camera, atol=0.003
    )
    hand = [reading.classes == reading.class_names.index("robot") for reading in (first, second)]
    assert hand[0].mean() > 0.03 and (hand[0] == hand[1]).mean() > 0.995
    assert [label.name for label in first.labels] == ["meat-can"]


def test_a_randomized_table_reaches_under_every_object():
    with Simulator(["soup-can"], physics="mujoco", num_envs=6) as scene:
        scene.randomize(3)
        scene.place_object(0, make_pose((0.6, 0.5, 0)))
        scene.add_camera("near", look_at((0.6, 0.5, 0.4), (0.6, 0.5, 0)), Camera(32, 32, 40, 40, 15.5, 15.5))
        assert all(scene.sense("near", env).depth[12:20, 12:20].all() for env in range(6))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda scene: scene.control.position([0, 1]), "Expected 5 finite numbers"),
        (lambda scene: scene.control.velocity(np.nan), "finite"),
        (lambda scene: scene.control.effort(1, ["right_slide"]), "Unknown driven joint"),
        (lambda scene: scene.control.trajectory([1, 1], [0, 0]), "rising times"),
        (lambda scene: scene.control.set_gains(p=0), "above zero"),
        (lambda scene: scene.place_object(0, 2 * np.eye(4)), "rigid"),
        (lambda scene: scene.place_object(1, look_at((1, 1, 1), (0, 0, 0))), "no object 1"),
        (lambda scene: scene.sense("top"), "Choose from: wrist"),
        (lambda scene: scene.step(0), "shortest step"),
    ],
)
def test_bad_calls_are_refused_and_change_nothing(call, message):
    with Simulator(["meat-can"], gripper="baxter", physics="mujoco") as scene:
        with pytest.raises(InputError, match=message):
            call(scene)
        scene.step(0.1)
        np.testing.assert_allclose(scene.state.joints[0], scene.robot.home, atol=1e-4)
