"""The Q-network. An image is encoded once; any number of actions is then scored by the small head alone."""

import itertools

import numpy as np
import torch
from torch import nn

from simgrasp.grasp.config import HEIGHT, WIDTH
from simgrasp.grasp.outcome import ACTION_SCALE, MOVES

CHANNELS, HIDDEN = (16, 32, 32), 128
VARIANCE_FLOOR = 100.0
"""In squared byte values. It keeps the noise of a nearly flat image from being amplified."""
AUXILIARY = 5
"""The distance to the grasp point, its x, y and z in the tool's frame, and the rotational offset."""
AUXILIARY_UNITS = np.array([0.05, 0.025, 0.025, 0.05, 0.4])
"""[m, m, m, m, rad] that bring them to about 1."""
AIM = 3.0
"""Magnifies what an action would leave of the way, since its last millimetres decide."""


def standardize(images: torch.Tensor) -> torch.Tensor:
    """Gives each image (N, H, W, 3) of byte values zero mean and about unit variance."""
    return nn.functional.layer_norm(images.float(), images.shape[1:], eps=VARIANCE_FLOOR)


class QNetwork(nn.Module):
    """The paper's layout, whose sizes it does not give: convolutions with dropout, joined with the action."""

    def __init__(self, width: int = 1, objects: int = 1, aims: bool = True) -> None:
        super().__init__()
        self.channels, hidden = [3, CHANNELS[0] * min(width, 2), *(width * it for it in CHANNELS[1:])], width * HIDDEN
        layers: list[nn.Module] = []
        for before, after in itertools.pairwise(self.channels):
            kernel = 3 if layers else 4
            layers += [
                nn.Conv2d(before, after, kernel, 2, 1, bias=False),
                nn.BatchNorm2d(after),
                nn.ReLU(True),
            ]
        self.convolutions = nn.Sequential(*layers)
        self.features = self.channels[-1] * (HEIGHT // 8) * (WIDTH // 8)
        # The identity keeps the layers' numbers in stored policies.
        self.embedding = nn.Sequential(nn.Identity(), nn.Linear(self.features, hidden), nn.LayerNorm(hidden), nn.ReLU())
        self.present = nn.Linear(hidden, AUXILIARY)
        # These three, summed, are one linear layer on the concatenated image, step and action.
        self.image = nn.Linear(hidden, HIDDEN)
        self.step = nn.Embedding(MOVES, HIDDEN)
        self.action = nn.Sequential(nn.Linear(4, 64), nn.ReLU(), nn.Linear(64, HIDDEN, bias=False))
        self.head = nn.Sequential(nn.ReLU(), nn.Linear(HIDDEN, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, 1 + AUXILIARY))
        nn.init.normal_(self.step.weight, std=0.1)
        self.aim = nn.Linear(4, 64, bias=False) if aims else None
        # Each object scales and shifts the last two convolutions' channels, and shifts the embedding.
        self._parts = [self.channels[2]] * 2 + [self.channels[3]] * 2 + [hidden]
        self.labels = nn.Parameter(0.2 * torch.randn(objects + 1, sum(self._parts))) if objects > 1 else None

    @staticmethod
    def shaped_like(weights: dict[str, torch.Tensor]) -> "QNetwork":
        """Returns a network that these weights fit."""
        objects = len(weights["labels"]) - 1 if "labels" in weights else 1
        return QNetwork(weights["image.weight"].shape[1] // HIDDEN, objects, "aim.weight" in weights)

    def encode(
        self,
        images: torch.Tensor,
        steps: torch.Tensor,
        labels: torch.Tensor | None = None,
        dropout: torch.Tensor | None = None,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Takes standardized images and their steps' numbers to codes, and to the present auxiliary targets.

        A label is an object's place in the policy's list, from 1, or 0 for whatever is ahead. `dropout`
        (N, features) multiplies what the convolutions give.
        """
        maps, shift = images.permute(0, 3, 1, 2), None  # Channels stay last in memory, which is faster.
        if self.labels is None:
            maps = self.convolutions(maps)
        else:
            *changes, shift = torch.split(self.labels[0 * steps if labels is None else labels], self._parts, 1)
            maps = self.convolutions[:3](maps)
            for layer, first in enumerate((3, 6)):
                maps = self.convolutions[first : first + 2](maps)
                scale, bias = (it.to(maps)[..., None, None] for it in changes[2 * layer :][:2])
                maps = torch.addcmul(bias, maps, 1 + scale).relu()
        features = maps.permute(0, 2, 3, 1).flatten(1)
        embedding = self.embedding[:2](features if dropout is None else features * dropout)
        embedding = self.embedding[2:](embedding if shift is None else embedding + shift)
        present = self.present(embedding)
        return torch.cat([self.image(embedding) + self.step(steps), present[:, 1:]], 1), present

    def score(self, codes: torch.Tensor, actions: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Takes codes (N, ...) and actions (N, K, 4) to Q (N, K) and the auxiliary targets after the move."""
        moves = self.action[0](actions)
        if self.aim is not None:
            left = codes[:, None, HIDDEN:] - actions * actions.new_tensor(ACTION_SCALE / AUXILIARY_UNITS[1:])
            moves = moves + self.aim(AIM * left)
        outputs = self.head(codes[:, None, :HIDDEN] + self.action[2](moves.relu()))
        return outputs[..., 0], outputs[..., 1:]

    def imitate(self, codes: torch.Tensor) -> torch.Tensor:
        """Returns actions (N, 4), from a network that has learned the expert's in place of Q."""
        return self.head(codes[:, :HIDDEN])[:, :4]
