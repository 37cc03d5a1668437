import contextlib

import gymnasium
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from simgrasp.arm.bench import load_bench
from simgrasp.arm.cell import resolve_cell
from simgrasp.arm.config import PlaceConfig
from simgrasp.arm.place_task import CUBES, demonstrate, judge_place
from simgrasp.locate.studio import standing
from simgrasp.scene.pose import make_pose


def reaching(**options):
    return contextlib.closing(gymnasium.make_vec("simgrasp.arm.env:Reach-v0", num_envs=2, **options))


def test_an_engine_follows_the_accelerations_as_the_closed_form_says(engine):
    actions = np.array([[0.3, -0.2, 0.1, 0.2, -0.3, 0.4], [-0.3, -0.1, -0.1, 0, 0.3, -0.4]])
    for dynamics, tolerance in ("ideal", 1e-6), ("physics", 0.03):
        with reaching(dynamics=dynamics, physics=engine) as envs:
            start = envs.reset(seed=0)[0]
            for _ in range(5):
                state = envs.step(actions)[0]
        np.testing.assert_allclose(state[:, :6] - start[:, :6], 3 * actions * 0.5**2 / 2, atol=tolerance / 3)
        np.testing.assert_allclose(state[:, 6:12], 3 * actions * 0.5, atol=tolerance)


def test_the_papers_reward_is_equation_4_with_annealed_weights():
    with reaching(reward="paper", k1=(-1, -9), k2=(-2, -0.5)) as envs:
        envs.reset(seed=1)
        task = envs.task
        for task.progress, k1, k2 in (0, -1, -2), (0.5, -5, -1.25), (1, -9, -0.5):
            state, rewards, *_ = envs.step(np.zeros((2, 6)))
            tool, down = task.cell.chain.tool(state[:, :6]), task.cell.chain.tool(task.cell.ready)
            now, wanted = (Rotation.from_matrix(it[..., :3, :3]).as_euler("xyz") for it in (tool, down))
            squares = (
                ((tool[:, :3, 3] - state[:, 12:]) ** 2).sum(1),
                (np.angle(np.exp(1j * (now - wanted))) ** 2).sum(1),
            )
            np.testing.assert_allclose(rewards, k1 * squares[0] + k2 * squares[1], rtol=1e-4)


def test_episodes_are_cut_off_together_and_no_joint_passes_its_top_speed():
    with reaching() as envs:
        with pytest.raises(gymnasium.error.ResetNeeded):
            envs.step(np.zeros((2, 6)))
        envs.reset(seed=0)
        with pytest.raises(ValueError, match="finite"):
            envs.step(np.full((2, 6), np.nan))
        cuts = [(last := envs.step(np.ones((2, 6))))[3].all() for _ in range(40)]
    state, _, terminated, _, info = last
    assert cuts == [False] * 39 + [True] and not terminated.any() and not info["final_info"]["success"].any()
    assert (info["final_obs"][:, 6:12] == 1).all() and not state[:, 6:12].any() and state in envs.observation_space


def test_the_state_machine_stacks_by_contact(engine):
    config = resolve_cell(PlaceConfig(physics=engine))
    with contextlib.closing(load_bench(config, CUBES, 3)) as bench:
        shown = demonstrate(config, 0, bench)
        green, red = bench.sim.state.world_from_objects[..., :3, 3].swapaxes(0, 1)
    np.testing.assert_allclose(green - red, [(0, 0, 0.05)] * 3, atol=0.006)
    assert shown["stacked"].all() and shown["seen"].shape == shown["wanted"].shape == (3, 8, 7)
    np.testing.assert_allclose(shown["seen"][:, 4, -1], 1 - 40 / 85, atol=0.04)  # The hand is as wide as the cube.


@pytest.mark.parametrize(
    ("green", "red", "force", "cause"),
    [
        ((0.3, 0.2, 0.05), (0.3, 0.2, 0), 0, ""),
        ((0.1, 0.1, 0), (0.3, 0.2, 0), 0, "missed"),
        ((0.3, 0.2, 0.05), (0.3, 0.2, 0), 5, "held"),
        ((0.35, 0.2, 0), (0.3, 0.2, 0), 0, "dropped"),
        ((0.32, 0.2, 0.05), (0.32, 0.2, 0), 0, "pushed"),
    ],
)
def test_a_stack_is_judged_by_where_the_cubes_rest(green, red, force, cause):
    places = np.array([[(0.1, 0.1, 0), (0.3, 0.2, 0)]])
    assert judge_place(places, make_pose([[green, red]]), np.full((1, 2, 3), force))[0] == [cause]
    assert judge_place(places, standing(places), np.zeros((1, 2, 3)))[0] == ["missed"]
