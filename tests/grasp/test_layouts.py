from contextlib import closing

import numpy as np
import pytest
from shapely import MultiPoint

from simgrasp.errors import InputError
from simgrasp.grasp.config import TaskConfig
from simgrasp.grasp.outcome import CAUSES
from simgrasp.grasp.scripted import expert
from simgrasp.grasp.setup import load_setup
from simgrasp.grasp.task import GraspTask
from simgrasp.scene.pose import transform

FOUR = ("meat-can", "soup-can", "sugar-box", "mustard-bottle")


@pytest.fixture(scope="module")
def task():
    return GraspTask(TaskConfig(FOUR, "all", physics="mujoco"), 60)


def outline(task, env, index):
    return MultiPoint(
        transform(task.state.world_from_objects[env, index], task.setup.scene.objects[index].corners())[:, :2]
    ).convex_hull


def seen(task, suite):
    """Returns (N, objects) pixels."""
    bodies = task._renderer(suite).trace(*task.view(task.state), task.looks).body - len(task.setup.scene.robot.links)
    return (bodies[..., None] == np.arange(5)).sum((1, 2))


@pytest.mark.parametrize("suite", ["held-out", "clutter", "choice"])
def test_the_expert_takes_the_asked_object_and_no_other(engine, suite):
    with closing(GraspTask(TaskConfig(FOUR, "all", physics=engine), 16)) as task:
        task.reset(0, range(16), suite=suite)
        for _ in range(task.moves):
            task.move(expert(task))
        assert task.grasp()["success"].all()
        rise = task.state.world_from_objects[..., 2, 3] - task.layout.world_from_objects[..., 2, 3]
        np.testing.assert_array_equal(rise > 0.08, np.arange(6) == task.layout.asked[:, None])


@pytest.mark.parametrize(("name", "directions"), [("meat-can", 2), ("soup-can", 60)])
def test_side_grasps_are_level_with_the_camera_on_top_and_clear_of_the_table(name, directions):
    task = GraspTask(TaskConfig(name, "side", physics="mujoco"), 60)
    task.reset(0, range(60), suite="held-out")
    tool, (bodies, camera) = task.state.world_from_base, task.view(task.state)
    np.testing.assert_allclose(tool[:, 2, 2], 0, atol=1e-9)
    assert (camera[:, 2, 3] > tool[:, 2, 3]).all()
    assert len(np.unique((np.linalg.inv(task.asked(task.state)) @ tool)[:, :2, 2].round(6) + 0.0, axis=0)) == directions
    for index, link in enumerate(task.setup.scene.robot.links):
        assert not link.colliders or transform(bodies[:, index, None], link.corners())[..., 2].min() > 0.03


def test_clutter_has_two_to_four_others_in_view_that_touch_nothing(task):
    task.reset(1, range(60), suite="clutter")
    present = task.layout.present[:, :5]
    assert set(present.sum(1)) == {3, 4, 5}
    assert (seen(task, "clutter")[present] > 0).mean() > 0.9  # One may hide another.
    for env, row in enumerate(present):
        shapes = [outline(task, env, index) for index in np.flatnonzero(row)]
        assert min(a.distance(b) for a in shapes for b in shapes if a is not b) > 0.002


def test_a_choice_is_the_same_layout_twice_with_the_hand_midway_above_the_taller(task):
    task.reset(2, range(60), suite="choice")
    layout, tool = task.layout, task.state.world_from_base
    np.testing.assert_allclose(tool[::2], tool[1::2], atol=1e-9)
    np.testing.assert_array_equal(*(layout.world_from_objects[first::2] for first in (0, 1)))
    assert (layout.asked[::2] != layout.asked[1::2]).all() and (seen(task, "choice")[layout.present[:, :5]] > 5).all()
    for env, (a, b) in enumerate(map(np.flatnonzero, layout.present)):
        assert 0.038 < outline(task, env, a).distance(outline(task, env, b)) < 0.062
        np.testing.assert_allclose(layout.world_from_objects[env, [a, b], :2, 3].mean(0), tool[env, :2, 3], atol=1e-9)
        assert 0.02 <= tool[env, 2, 3] - task.setup.gripper.pad[1] - task.setup.heights[[a, b]].max() <= 0.045


def test_moving_another_object_is_a_failure(task):
    task.reset(2, range(60), suite="choice")
    others = task.layout.present & (np.arange(6) != task.layout.asked[:, None])
    task._start.world_from_objects[others, 0, 3] += np.repeat([0.009, 0.011], 30)  # As if it had been pushed since.
    for _ in range(task.moves):
        task.move(expert(task))
    assert [[*CAUSES, None][cause] for cause in task.grasp()["cause"]] == [None] * 30 + ["disturbed"] * 30


def test_an_episode_does_not_depend_on_its_batch(task):
    task.reset(3, range(60))
    frames, alone = task.observe(), GraspTask(task.config, 1, setup=task.setup)
    assert set(task.layout.label) == {0, 1, 2, 3, 4}
    for episode in range(0, 60, 6):
        alone.reset(3, [episode])
        np.testing.assert_array_equal(alone.observe()[0], frames[episode])


def test_a_direction_that_does_not_fit_is_refused():
    with pytest.raises(InputError, match="fits around no side"):
        load_setup(TaskConfig("box-200x200x50-white", "side"))
