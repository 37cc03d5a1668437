"""Reaching as a Gymnasium vector environment. Importing this module registers `Reach-v0`."""

from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from simgrasp import settings
from simgrasp.arm.bench import Bench
from simgrasp.arm.cell import load_cell, resolve_cell
from simgrasp.arm.config import ReachConfig
from simgrasp.arm.reach_task import STEPS, ReachTask, draw_episodes, judge_reach
from simgrasp.randomize.draws import streams


class ReachVectorEnv(VectorEnv):
    """Episodes that are all cut off after 40 steps, and restart within that step.

    The last observation is then in `info["final_obs"]`. Further keywords are the fields of `ReachConfig`.
    """

    metadata: ClassVar[dict[str, Any]] = {"autoreset_mode": AutoresetMode.SAME_STEP}

    def __init__(self, num_envs: int = 1, **options: Any) -> None:
        config = resolve_cell(settings.updated(ReachConfig(), settings.to_dict(options)))
        cell, self.num_envs = load_cell(config), num_envs
        bench = Bench(cell, (), num_envs, physics=config.physics) if config.dynamics == "physics" else None
        self.task, self._is_started = ReachTask(cell, config, bench), False
        self.single_observation_space = spaces.Box(-np.inf, np.inf, (2 * len(cell.ready) + 3,), np.float32)
        self.single_action_space = spaces.Box(-1, 1, cell.ready.shape, np.float32)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict]:
        """Starts new episodes everywhere."""
        super().reset(seed=seed)
        task, draws = self.task, streams(int(self.np_random.integers(2**32)), "env", range(self.num_envs))
        joints, goals = draw_episodes(task.cell, task.config.heights, draws)
        if task.bench:
            task.bench.reset(joints, np.zeros((self.num_envs, 0, 3)))
        task.reset(joints, goals[:, [0, 1, 3]])
        self._is_started = True
        return task.observe(), {}

    def step(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict]:
        """Accelerates for 0.1 s."""
        if not self._is_started:
            raise gymnasium.error.ResetNeeded("Call reset() before step().")
        task, rewards = self.task, self.task.step(np.asarray(actions))
        observation, ended, info = task.observe(), np.full(self.num_envs, task.steps == STEPS), {}
        if ended.all():
            success = judge_reach(task.cell, task.joints, task.speeds, task.targets) == ""
            info = {"final_obs": observation, "final_info": {"success": success, "_success": ended}}
            observation, info = self.reset()[0], info | {f"_{key}": ended for key in info}
        return observation, rewards, np.zeros_like(ended), ended, info

    def close_extras(self, **kwargs: Any) -> None:
        """Frees the physics engine."""
        if self.task.bench:
            self.task.bench.close()


gymnasium.register("Reach-v0", vector_entry_point=f"{__name__}:ReachVectorEnv")
