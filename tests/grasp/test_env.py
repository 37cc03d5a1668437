from contextlib import closing

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers.vector import DictInfoToList, RecordEpisodeStatistics
from skrl.agents.torch import ExperimentCfg
from skrl.agents.torch.ddpg import DDPG, DDPG_CFG
from skrl.envs.wrappers.torch import wrap_env
from skrl.memories.torch import RandomMemory
from skrl.models.torch import DeterministicMixin, Model
from skrl.trainers.torch import SequentialTrainer, SequentialTrainerCfg

from simgrasp.errors import InputError
from simgrasp.grasp.agent import DdqnCem, DdqnCemCfg
from simgrasp.grasp.config import AgentConfig
from simgrasp.grasp.memory import EpisodeMemory
from simgrasp.grasp.scripted import expert

NAME = "simgrasp.grasp.env:Grasp-v0"


class Linear(DeterministicMixin, Model):
    def __init__(self, inputs, outputs, key, spaces):
        Model.__init__(self, **spaces)
        DeterministicMixin.__init__(self)
        self.layer, self.key = torch.nn.Linear(inputs, outputs), key

    def compute(self, inputs, role=""):
        return self.layer(inputs[self.key] / 255).tanh(), {}


def trainer(env, agent, steps):
    cfg = SequentialTrainerCfg(timesteps=steps, disable_progressbar=True, close_environment_at_exit=False)
    return SequentialTrainer(cfg=cfg, env=env, agents=agent)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("engine", ["physx", "mujoco"], indirect=True)  # They make a second, which Kit cannot hold.
def test_gymnasiums_checks(engine):
    with closing(gymnasium.make(NAME, physics=engine)) as env:
        check_env(env.unwrapped)


def test_the_vector_env_keeps_the_last_observation_and_restarts():
    raw = gymnasium.make_vec(NAME, 3, physics="mujoco", suite="held-out")
    envs = DictInfoToList(RecordEpisodeStatistics(raw))
    observation, _ = envs.reset(seed=0)
    first, total = observation["image"], 0
    for move in range(5):
        assert observation in envs.observation_space
        assert (observation["step"] == move).all()
        observation, reward, terminated, truncated, infos = envs.step(expert(raw.task))
        total += reward
        assert (terminated == (move == 4)).all()
        assert not truncated.any()
    np.testing.assert_allclose(reward, 1, atol=0.01)
    np.testing.assert_allclose([info["episode"]["r"] for info in infos], total)
    assert [(info["final_obs"]["step"], info["final_info"]["success"]) for info in infos] == [(5, True)] * 3
    assert not observation["step"].any()
    assert (observation["image"] != first).any()
    np.testing.assert_array_equal(envs.reset(seed=0)[0]["image"], first)


def test_misuse_is_refused():
    with pytest.raises(InputError, match="Did you mean 'object'"):
        gymnasium.make_vec(NAME, 1, objet="meat-can")
    envs = gymnasium.make_vec(NAME, 1, physics="mujoco", randomize={"tilt_deg": 0})
    with pytest.raises(gymnasium.error.ResetNeeded):
        envs.step(np.zeros((1, 4)))
    envs.reset()
    with pytest.raises(ValueError, match="finite"):
        envs.step(np.full((1, 4), np.nan))


def test_a_stock_agent_learns_under_a_stock_trainer(tmp_path):
    env = wrap_env(gymnasium.make_vec(NAME, 4, physics="mujoco"))
    spaces = {"observation_space": env.observation_space, "action_space": env.action_space, "device": "cpu"}

    models = {name: Linear(64 * 40 * 3 + 1, 4, "observations", spaces) for name in ("policy", "target_policy")}
    models |= {name: Linear(4, 1, "taken_actions", spaces) for name in ("critic", "target_critic")}
    memory = RandomMemory(memory_size=10, num_envs=4, device="cpu")
    cfg = DDPG_CFG(batch_size=4, experiment=ExperimentCfg(directory=str(tmp_path), write_interval=0))
    before = torch.nn.utils.parameters_to_vector(models["critic"].parameters())
    trainer(env, DDPG(models=models, memory=memory, cfg=cfg, **spaces), 10).train()
    assert memory.get_tensor_by_name("terminated").flatten(1).all(1).tolist() == ([False] * 4 + [True]) * 2
    assert not torch.equal(before, torch.nn.utils.parameters_to_vector(models["critic"].parameters()))


def test_our_agent_learns_online_under_a_stock_trainer(tmp_path):
    env, memory = wrap_env(gymnasium.make_vec(NAME, 4, physics="mujoco")), EpisodeMemory(capacity=6)
    experiment = ExperimentCfg(directory=str(tmp_path), experiment_name="online", checkpoint_interval=10)
    agent = DdqnCem(memory=memory, cfg=DdqnCemCfg(experiment=experiment, learner=AgentConfig(batch_episodes=2)))
    trainer(env, agent, 10).train()
    assert (len(memory), agent.updates) == (6, 6)
    ((frames, actions),) = memory.sample(["frames", "actions"], batch_size=3)
    assert frames.dtype == torch.uint8
    assert frames.flatten(2).any(2).all()
    assert actions.all()
    assert DdqnCem(memory=memory).load(tmp_path / "online/checkpoints/agent_10.safetensors")["updates"] == 6
