"""Muon: momentum whose step for each weight matrix is made orthogonal.

torch's own version takes no convolutions, and works in bfloat16, which many CPUs only emulate.
"""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import torch

MOMENTUM = 0.95
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


def orthogonalize(matrix: torch.Tensor) -> torch.Tensor:
    """Returns a matrix with the same singular vectors, and singular values near 1."""
    tall = matrix.shape[0] > matrix.shape[1]
    wide = matrix.T if tall else matrix
    wide = wide / (wide.norm() + 1e-7)
    # Each step multiplies by a polynomial in the Gram matrix, so only the small side need be followed.
    gram, identity = wide @ wide.T, torch.eye(len(wide), device=wide.device)
    product = identity
    a, b, c = NEWTON_SCHULZ
    for _ in range(5):
        factor = torch.addmm(a * identity + b * gram, gram, gram, alpha=c)
        product, gram = factor @ product, factor @ gram @ factor
    return (product @ wide).T if tall else product @ wide


def is_hidden(weight: torch.Tensor) -> bool:
    """Returns whether a weight is a matrix that is large enough for Muon."""
    return weight.ndim > 1 and min(weight.flatten(1).shape) >= 16


class Muon(torch.optim.Optimizer):
    """Its steps are scaled to the size of Adam's, so the two can share a learning rate."""

    def __init__(
        self, parameters: Iterable[torch.nn.Parameter], lr: float, weight_decay: float, each: Callable = map
    ) -> None:
        """`each` is `map`, or that of a pool of threads."""
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})
        self._each = each

    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            list(self._each(functools.partial(self._move, group), sorted(group["params"], key=lambda it: -it.numel())))

    @torch.no_grad()
    def _move(self, group: dict[str, Any], weight: Any) -> None:
        momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
        momentum.lerp_(weight.grad, 1 - MOMENTUM)
        direction = orthogonalize(weight.grad.lerp(momentum, MOMENTUM).flatten(1))
        weight.mul_(1 - group["lr"] * group["weight_decay"])
        weight.sub_(direction.reshape(weight.shape), alpha=0.2 * group["lr"] * max(direction.shape) ** 0.5)
