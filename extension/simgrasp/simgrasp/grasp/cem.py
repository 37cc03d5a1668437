"""The cross-entropy method, as a search for the action with the highest value."""

from collections.abc import Callable

import torch

from simgrasp.grasp.config import CemConfig
from simgrasp.grasp.network import QNetwork

FIRST_SPREAD = 0.5


def draw_noise(count: int, config: CemConfig, generator: torch.Generator | None = None) -> torch.Tensor:
    """Returns the standard normal numbers (rounds, count, candidates, 4) of `count` searches."""
    return torch.randn(config.rounds, count, config.candidates, 4, generator=generator)


def maximize(value: Callable[[torch.Tensor], torch.Tensor], noise: torch.Tensor, elites: int) -> torch.Tensor:
    """Refits a diagonal Gaussian to its best samples, once a round, and returns its last mean (N, 4).

    Args:
        value: Takes actions (N, K, 4) from -1 to 1 to their values (N, K).
        noise: From `draw_noise`.
        elites: How many of the best samples are kept.
    """
    mean, spread = torch.zeros_like(noise[0, :, :1]), torch.full_like(noise[0, :, :1], FIRST_SPREAD)
    for samples in noise:
        actions = (mean + spread * samples).clamp(-1, 1)
        best = actions.take_along_dim(value(actions).topk(elites, dim=1).indices[..., None], dim=1)
        spread, mean = torch.std_mean(best, dim=1, keepdim=True)
    return mean[:, 0]


@torch.no_grad()
def best_actions(network: QNetwork, codes: torch.Tensor, noise: torch.Tensor, elites: int) -> torch.Tensor:
    """Returns the actions (N, 4) that the network values most."""
    return maximize(lambda actions: network.score(codes, actions)[0], noise.to(codes.device), elites)
