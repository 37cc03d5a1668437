"""The grasping task as Gymnasium environments. Importing this module registers `Grasp-v0`."""

from typing import Any, ClassVar, get_args

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from simgrasp import settings
from simgrasp.errors import InputError, unknown
from simgrasp.grasp.config import HEIGHT, WIDTH, RewardConfig, Suite, TaskConfig
from simgrasp.grasp.outcome import MOVES, grasp_reward, move_reward
from simgrasp.grasp.setup import resolve
from simgrasp.grasp.suites import PHOTOREAL
from simgrasp.grasp.task import GraspTask

Observation = dict[str, Any]
METADATA = {"render_modes": ["rgb_array"], "render_fps": 5}


def make_spaces() -> tuple[spaces.Dict, spaces.Box]:
    """Returns one environment's observation space and action space."""
    image = spaces.Box(0, 255, (HEIGHT, WIDTH, 3), np.uint8)
    return spaces.Dict(image=image, step=spaces.Discrete(MOVES + 1)), spaces.Box(-1, 1, (4,), np.float32)


class GraspVectorEnv(VectorEnv):
    """Episodes that all end on their fifth step, and restart within it.

    The observation from after the lift is then in `info["final_obs"]`. Further keywords are the fields of
    `TaskConfig`.
    """

    metadata: ClassVar[dict[str, Any]] = {**METADATA, "autoreset_mode": AutoresetMode.SAME_STEP}

    def __init__(
        self,
        num_envs: int = 1,
        *,
        suite: Suite = "training",
        reward: RewardConfig | None = None,
        render_mode: str | None = None,
        device: str = "cpu",
        **task: Any,
    ) -> None:
        if suite not in get_args(Suite):
            raise unknown("suite", suite, get_args(Suite))
        if suite == "choice" or not isinstance(task.get("object", ""), str):
            raise InputError("An environment has one object, and so no choice. For several, use `grasp train`.")
        if suite == "clutter":
            task["clutter"] = 1.0
        if suite in PHOTOREAL:
            task["renderer"] = "photoreal"
        self.task = GraspTask(
            resolve(settings.updated(TaskConfig(), settings.to_dict(task)), device), num_envs, device=device
        )
        self.num_envs, self.render_mode = num_envs, render_mode
        self.single_observation_space, self.single_action_space = make_spaces()
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._suite, self._weights = suite, reward or RewardConfig()
        self._images: np.ndarray | None = None

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Observation, dict]:
        """Starts new episodes everywhere."""
        super().reset(seed=seed)
        self.task.reset(int(self.np_random.integers(2**32)), range(self.num_envs), suite=self._suite, stream="env")
        return self._observe(), {}

    def step(self, actions: np.ndarray) -> tuple[Observation, np.ndarray, np.ndarray, np.ndarray, dict]:
        """Moves; after the fifth move it also closes, lifts and restarts."""
        observation, reward, info = self.advance(actions)
        ended = np.full(self.num_envs, self.task.moves_made == MOVES)
        info = self._masked(info)
        if ended.all():
            final = np.array([_row(observation, index) for index in range(self.num_envs)], object)
            observation, _ = self.reset()
            info = self._masked({"final_obs": final, "final_info": info})
        return observation, reward, ended, np.zeros_like(ended), info

    def advance(self, actions: np.ndarray) -> tuple[Observation, np.ndarray, dict[str, np.ndarray]]:
        """Takes a step without restarting. `info` holds the simulator's state, which no policy should read."""
        if self._images is None or self.task.moves_made == MOVES:
            raise gymnasium.error.ResetNeeded("Call reset() before step().")
        info = {"offset_before": self.task.offset()}
        steps = self.task.move(np.asarray(actions))
        reward = move_reward(steps, self._weights)
        info |= {name: steps[name] for name in steps.dtype.names or ()}
        if self.task.moves_made == MOVES:
            results = self.task.grasp()
            reward += grasp_reward(results, self._weights)
            info |= {name: results[name] for name in results.dtype.names or ()}
        return self._observe(), reward, info

    def render(self) -> tuple[np.ndarray, ...] | None:
        """Returns the wrist cameras' latest images."""
        return tuple(self._images.copy()) if self.render_mode and self._images is not None else None

    def call(self, name: str, *args: Any, **kwargs: Any) -> Any:
        """Calls a method by name, as skrl does to render."""
        return getattr(self, name)(*args, **kwargs)

    def close_extras(self, **kwargs: Any) -> None:
        """Frees the physics engine."""
        self.task.close()

    def _observe(self) -> Observation:
        self._images = self.task.observe()
        return {"image": self._images.copy(), "step": np.full(self.num_envs, self.task.moves_made)}

    def _masked(self, info: dict[str, Any]) -> dict[str, Any]:
        return info | {f"_{key}": np.ones(self.num_envs, bool) for key in info}


class GraspEnv(gymnasium.Env):
    """One environment, with the keywords of `GraspVectorEnv`."""

    metadata = METADATA

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        self._envs = GraspVectorEnv(1, render_mode=render_mode, **options)
        self.observation_space, self.action_space = make_spaces()
        self.render_mode = render_mode

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Observation, dict]:
        """Starts a new episode."""
        super().reset(seed=seed)
        self._envs.np_random = self.np_random
        return _row(self._envs.reset()[0], 0), {}

    def step(self, action: np.ndarray) -> tuple[Observation, float, bool, bool, dict]:
        """Moves; after the fifth move it also closes and lifts."""
        observation, reward, info = self._envs.advance(np.asarray(action)[None])
        return (
            _row(observation, 0),
            float(reward[0]),
            self._envs.task.moves_made == MOVES,
            False,
            _row(info, 0),
        )

    def render(self) -> Any:
        """Returns the wrist camera's latest image."""
        images = self._envs.render()
        return images[0] if images else None

    def close(self) -> None:
        """Frees the physics engine."""
        self._envs.close()


def _row(batch: dict[str, np.ndarray], index: int) -> dict[str, Any]:
    return {key: values[index] for key, values in batch.items()}


gymnasium.register("Grasp-v0", f"{__name__}:GraspEnv", vector_entry_point=f"{__name__}:GraspVectorEnv")
