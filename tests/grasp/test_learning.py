import itertools

import numpy as np
import pytest
import torch

from simgrasp.grasp import cem
from simgrasp.grasp.agent import DdqnCem, DdqnCemCfg
from simgrasp.grasp.config import AgentConfig
from simgrasp.grasp.dataset import EPISODE
from simgrasp.grasp.memory import EpisodeMemory
from simgrasp.learning import threads
from simgrasp.muon import Muon, orthogonalize


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def agent_with(threads=1, **learner):
    rng, episodes = np.random.default_rng(0), np.zeros(8, EPISODE)
    episodes["frames"] = rng.integers(0, 256, episodes["frames"].shape)
    episodes["actions"] = rng.uniform(-1, 1, episodes["actions"].shape)
    episodes["result"]["lifted"] = episodes["result"]["success"] = True
    agent = DdqnCem(
        memory=EpisodeMemory([episodes]),
        cfg=DdqnCemCfg(learner=AgentConfig(**{"batch_episodes": 2} | learner), threads=threads),
    )
    agent.write_interval = 0
    return agent


def test_the_papers_search_finds_the_peak_of_a_bowl():
    peaks, search = torch.rand(200, 4) - 0.5, AgentConfig().test_cem
    assert (search.candidates, search.elites, search.rounds) == (64, 6, 3)
    found = cem.maximize(lambda a: -(a - peaks[:, None]).square().sum(-1), cem.draw_noise(200, search), search.elites)
    assert (found - peaks).abs().mean() < 0.04


def test_the_search_stays_within_bounds():
    found = cem.maximize(lambda a: a.sum(-1), cem.draw_noise(50, AgentConfig().test_cem), 6)
    assert found.max() <= 1
    assert found.mean() > 0.8


@pytest.mark.parametrize("shape", [(16, 48), (128, 64), (128, 1280)])
def test_orthogonalizing_keeps_singular_vectors_and_evens_their_values(shape):
    matrix = torch.randn(shape) * torch.linspace(0.1, 1, shape[1])
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    inner = left.T @ orthogonalize(matrix) @ right.T
    assert ((inner.diag() > 0.65) & (inner.diag() < 1.25)).all()
    assert (inner - inner.diag().diag()).abs().max() < 0.01


def test_muon_steps_as_torchs_does():
    ours, theirs = (torch.nn.Parameter(torch.ones(16, 40)) for _ in range(2))
    optimizers = Muon([ours], 0.1, 0.2), torch.optim.Muon([theirs], 0.1, 0.2, adjust_lr_fn="match_rms_adamw")
    for _ in range(3):
        ours.grad = theirs.grad = torch.randn(16, 40)
        for optimizer in optimizers:
            optimizer.step()
    torch.testing.assert_close(ours, theirs, atol=0.004, rtol=0)


def test_the_online_network_picks_and_the_target_network_values(monkeypatch):
    agent = agent_with(discount=0.5)
    monkeypatch.setattr(agent.network, "score", lambda codes, a: (-(a[..., 0] - 0.4).abs(), None))
    monkeypatch.setattr(agent.target, "score", lambda codes, a: (-10 * a[..., 0], None))
    count = 100
    steps = torch.arange(5).repeat(count)
    targets = agent.targets(
        torch.ones(count, 5), torch.zeros(5 * count, 40, 64, 3), torch.zeros(5 * count, 1), steps, 0 * steps
    )
    assert targets[:, :4].mean() == pytest.approx(1 + 0.5 * -4, abs=0.15)
    assert (targets[:, 4] == 1).all()


def test_values_reach_the_discounted_return():
    agent = agent_with(discount=0.5, target_period=10, dropout=0, learning_rate=0.008, aim=False)
    for update in range(150):
        agent.update(timestep=update, timesteps=150)
    episode = agent.memory.draw(np.random.default_rng(0), 1)[0]
    flat = np.column_stack([episode["frames"].reshape(5, -1), np.arange(5)])
    inputs = {"observations": torch.tensor(flat).float(), "taken_actions": torch.tensor(episode["actions"])}
    values, _ = agent.models["critic"].eval().act(inputs)
    np.testing.assert_allclose(values.detach()[:, 0], 0.5 ** np.arange(4, -1, -1), atol=0.08)


def test_a_restored_agent_repeats_an_unbroken_one(tmp_path):
    unbroken, restored = agent_with(target_period=4), agent_with(target_period=4)
    for update in range(7):
        unbroken.update(timestep=update, timesteps=7)
        if update == 2:
            unbroken.save(tmp_path / "agent")
    restored.load(tmp_path / "agent")
    for update in range(3, 7):
        restored.update(timestep=update, timesteps=7)
    for name in ("network", "target"):
        torch.testing.assert_close(*(getattr(a, name).state_dict() for a in (unbroken, restored)), atol=0, rtol=0)


def test_the_weights_do_not_depend_on_the_threads():
    agents = [agent_with(count, batch_episodes=26) for count in (1, 3)]
    with threads(1):
        for agent, update in itertools.product(agents, range(3)):
            agent.update(timestep=update, timesteps=3)
    torch.testing.assert_close(*(agent.network.state_dict() for agent in agents), atol=0, rtol=0)


def test_the_memory_draws_evenly_from_shards_and_ring():
    episodes = np.zeros(9, EPISODE)
    episodes["start_offset"][:, 0] = np.arange(9)
    memory = EpisodeMemory([episodes[:3], episodes[3:4]], capacity=3)
    memory.add_episodes(episodes[4:6])
    memory.add_episodes(episodes[6:])
    counts = np.bincount(memory.draw(np.random.default_rng(0), 700)["start_offset"][:, 0].astype(int))
    np.testing.assert_allclose(counts, [100] * 4 + [0] * 2 + [100] * 3, atol=30)
