from contextlib import closing

import numpy as np
import pytest

from simgrasp.errors import InputError
from simgrasp.grasp.config import RewardConfig, TaskConfig
from simgrasp.grasp.outcome import CAUSES, MOVES, RESULT, STEP, grasp_reward, judge, move_reward
from simgrasp.grasp.scripted import expert
from simgrasp.grasp.setup import load_setup
from simgrasp.grasp.task import GraspTask
from simgrasp.scene.pose import make_pose


@pytest.fixture
def task(engine):
    with closing(GraspTask(TaskConfig(physics=engine), 20)) as task:
        task.reset(0, range(20), suite="held-out")
        yield task


def camera(task):
    return task.view(task.state)[1]


def test_episodes_start_as_in_the_paper():
    task = GraspTask(TaskConfig(physics="mujoco"), 300)
    task.reset(0, range(300), suite="held-out")
    object_from_tool = np.linalg.inv(task.state.world_from_objects[:, 0]) @ task.state.world_from_base
    height = object_from_tool[:, 2, 3] - task.setup.gripper.pad[1] - 0.083
    for values, low, high in [
        (object_from_tool[:, :2, 3], -0.025, 0.025),
        (height, 0.02, 0.045),
        (np.degrees(task.offset()[:, 3]), -45, 45),
    ]:
        np.testing.assert_allclose([values.min(), values.max()], [low, high], atol=0.02 * (high - low))


def test_actions_are_in_the_grippers_frame(task):
    mount = task.setup.gripper.tool_from_camera
    for action in ([0.5, -0.2, -1, 1], [1, 0, 0, -0.5], [0, 7, 0, 0]):
        before = camera(task) @ np.linalg.inv(mount)
        task.move(np.tile(action, (20, 1)))
        x, y, z, turn = np.clip(action, -1, 1)
        moved, expected = np.linalg.inv(before) @ camera(task) @ np.linalg.inv(mount), 0.05 * np.array([x, y, z])
        np.testing.assert_allclose(moved[:, :3, 3] - expected, 0, atol=0.0015)
        np.testing.assert_allclose(np.arctan2(moved[:, 1, 0], moved[:, 0, 0]), turn * np.pi / 4, atol=0.025)


def assert_expert_succeeds(config):
    with closing(GraspTask(config, 20)) as task:
        task.reset(0, range(20), suite="held-out")
        steps = np.array([task.move(expert(task)) for _ in range(MOVES)])
        assert task.grasp()["success"].all()
    assert steps["tip_force"].max() == 0
    assert np.abs(steps["offset"][-1]).max() < 0.002


@pytest.mark.parametrize("name", ["meat-can", "soup-can", "sugar-box", "mustard-bottle"])
def test_the_expert_always_succeeds(engine, name):
    assert_expert_succeeds(TaskConfig(object=name, physics=engine))


@pytest.mark.parametrize("name", ["ycb/010_potted_meat_can", "ycb/006_mustard_bottle"])
def test_the_expert_always_succeeds_on_scans_with_the_real_hand(assets, engine, name):
    assert_expert_succeeds(TaskConfig(object=name, physics=engine))


def test_closing_on_air_is_a_miss(task):
    for _ in range(MOVES):
        task.move(np.zeros((20, 4)))
    assert {list(CAUSES)[cause] for cause in task.grasp()["cause"]} == {"missed"}


def test_a_finger_that_lands_on_the_lid_is_felt_and_stays_there(task):
    beside = np.array([0, 0.03, 0, 0])
    for _ in range(2):
        task.move(np.clip((task.offset() + beside) / [0.05, 0.05, np.inf, np.pi / 4], -1, 1))
    steps = np.array([task.move(np.tile([0, 0, 1], (20, 1)) @ np.eye(3, 4)) for _ in range(3)])
    assert (steps["tip_force"][-1] > 20).all()
    assert (steps["offset"][-1, :, 2] > 0.055).all()
    assert not task.grasp()["lifted"].any()


def test_the_first_image_after_a_reset_shows_the_new_scene(task):
    first = task.observe()
    task.reset(1, range(20), suite="held-out")
    other = task.observe()
    task.move(expert(task))
    task.reset(0, range(20), suite="held-out")
    np.testing.assert_array_equal(task.observe(), first)
    assert (other != first).mean() > 0.5


@pytest.mark.parametrize("real", [False, True])
def test_both_fingers_show_where_the_real_camera_would_see_them(request, real):
    if real:
        request.getfixturevalue("assets")
    task = GraspTask(TaskConfig(physics="mujoco"), 1)
    task.reset(0, [0], suite="held-out")
    rgb, hits = task.observe(), task._renderer("held-out").trace(*task.view(task.state), task.looks)
    for side in (1, -1):
        # A point on a finger's shank in the hand's frame, through the published pose and intrinsics at 640 x 400.
        x, y, z = np.array([0, side * 0.046, 0.125]) - (0.03825, 0.012, 0.015355)
        column, row = int((331.31 - 403.15 * y / z) / 10), int((205.82 + 403.94 * x / z) / 10)
        assert hits.depth[0, row, column] == pytest.approx(z, abs=0.02)
        assert rgb[0, row, column].max() < 110


def test_the_rotation_target_respects_symmetry():
    turns = np.radians([10, 170, -100])
    np.testing.assert_allclose(np.degrees(load_setup(TaskConfig()).target.wrap(turns)), [10, -10, 80])
    assert not load_setup(TaskConfig(object="soup-can")).target.wrap(turns).any()


def test_an_object_that_does_not_fit_the_jaws_is_refused(assets):
    with pytest.raises(InputError, match=r"8\d mm wide .* holds 35 to 77 mm"):
        load_setup(TaskConfig(object="ycb/007_tuna_fish_can"))


@pytest.mark.parametrize(
    ("position", "turn_deg", "force", "held", "cause"),
    [
        ((0.006, 0.007, 0.1), 9.9, 0, True, None),
        ((0.008, 0.007, 0.1), 0, 0, True, "shifted"),
        ((0, 0, 0.1), 10.1, 0, True, "turned"),
        ((0, 0, 0.05), 0, 0, True, "dropped"),
        ((0, 0, 0.1), 0, 0, False, "missed"),
        ((0, 0, 0), 0, 30, False, "collided"),
        ((np.nan, 0, 0.1), 0, 0, True, "shifted"),
    ],
)
def test_episodes_are_judged_at_the_stated_limits(position, turn_deg, force, held, cause):
    start, end = np.eye(4)[None], make_pose([position], (np.radians(turn_deg), 0, 0))
    fingers = np.array([[20, 20 * held]])
    (result,) = judge((start, start, end), np.zeros(3), np.array([force]), fingers, fingers)
    assert result["success"] == (cause is None)
    assert result["lifted"] == (cause in (None, "shifted", "turned"))
    assert [*CAUSES, None][result["cause"]] == cause


def test_the_reward_has_all_four_terms():
    weights = RewardConfig(lift=1, success=2, distance=3, displacement=5, tip_force=7)
    steps = np.array([((0.03, 0, 0, 1), 0, 0), ((0, 0, 0, 0), 0.01, 0), ((0, 0, 0, 0), 0, 2), ((0,) * 4, 9, 99)], STEP)
    np.testing.assert_allclose(move_reward(steps, weights), [-0.15, -0.05, -14, -140.15], rtol=1e-6)
    assert grasp_reward(np.array([(0, 0, 2), (1, 0, 4), (1, 1, -1)], RESULT), weights).tolist() == [0, 1, 3]
