"""skrl memories of whole episodes, with each frame held once, as bytes."""

from collections.abc import Sequence

import numpy as np
import torch
from skrl.memories.torch import Memory

from simgrasp.data.shards import Shard
from simgrasp.grasp.dataset import EPISODE


class EpisodeMemory(Memory):
    """The episodes of a dataset, and a ring of `capacity` more for an agent that is learning online."""

    def __init__(self, shards: Sequence[np.ndarray | Shard] | None = None, *, capacity: int = 0) -> None:
        super().__init__(memory_size=1, device="cpu")
        self._ring, self._added = np.zeros(capacity, EPISODE), 0
        self._shards = [*(shards or []), self._ring]
        self._starts = np.cumsum([0] + [len(shard) for shard in self._shards[:-1]])

    def __len__(self) -> int:
        return int(self._starts[-1]) + min(self._added, len(self._ring))

    def add_episodes(self, episodes: np.ndarray) -> None:
        """Adds `EPISODE`s to the ring, over its oldest. A memory without a ring keeps none."""
        if len(self._ring):
            self._ring[(self._added + np.arange(len(episodes))) % len(self._ring)] = episodes
            self._added += len(episodes)

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Returns `count` random `EPISODE`s."""
        chosen = rng.integers(len(self), size=count)
        owners = np.searchsorted(self._starts, chosen, side="right") - 1
        batch = np.empty(count, EPISODE)
        for row, (owner, index) in enumerate(zip(owners, chosen - self._starts[owners], strict=True)):
            batch[row : row + 1] = self._shards[owner][index : index + 1]
        return batch

    def sample(
        self, names: list[str], *, batch_size: int, mini_batches: int = 1, sequence_length: int = 1
    ) -> list[list[torch.Tensor]]:
        """skrl's interface: the named plain fields (`frames`, `actions`) of `batch_size` random episodes."""
        parts = np.array_split(self.draw(np.random.default_rng(), batch_size), mini_batches)
        return [[torch.from_numpy(part[name].copy()) for name in names] for part in parts]
