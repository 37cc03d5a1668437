"""Random numbers that depend on an episode's own seed and never on the batch around it."""

import functools
import zlib
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from scipy.special import ndtri

CAPACITY = 96


class Draws:
    """A stream of numbers for each episode. Every method returns one row an episode."""

    def __init__(self, seed: int, purpose: str, episodes: Iterable[int]) -> None:
        self._seed, self._purpose, self._episodes, self._used = seed, purpose, list(episodes), 0

    def __len__(self) -> int:
        return len(self._episodes)

    @functools.cached_property
    def _numbers(self) -> np.ndarray:
        stream = zlib.crc32(self._purpose.encode())
        return np.array([np.random.default_rng([stream, self._seed, i]).random(CAPACITY) for i in self._episodes])

    def of(self, rows: Iterable[int]) -> "Draws":
        """Returns the same stream for some of its rows."""
        return Draws(self._seed, self._purpose, [self._episodes[row] for row in rows])

    def uniform(self, low: float = 0.0, high: float = 1.0, *shape: int) -> np.ndarray:
        """Returns (N, *shape), spread evenly from `low` to `high`."""
        start, self._used = self._used, self._used + int(np.prod(shape))
        unit = self._numbers[:, start : self._used].reshape(len(self), *shape)
        return low + (high - low) * unit

    def around(self, center: float, spread: float, *shape: int) -> np.ndarray:
        """Returns numbers within `spread` of `center`."""
        return self.uniform(center - spread, center + spread, *shape)

    def log_uniform(self, low: float, high: float) -> np.ndarray:
        """Returns (N,) numbers whose logarithms are spread evenly."""
        return np.exp(self.uniform(np.log(low), np.log(high)))

    def normal(self, *shape: int) -> np.ndarray:
        """Returns standard normal numbers."""
        return ndtri(self.uniform(1e-9, 1 - 1e-9, *shape))

    def index(self, count: int) -> np.ndarray:
        """Returns (N,) whole numbers below `count`."""
        return self.uniform(0, count).astype(int)

    def vector(self, longest: float, dimensions: int = 3) -> np.ndarray:
        """Returns (N, dimensions) vectors in any direction, with lengths spread evenly up to `longest`."""
        direction = self.normal(dimensions)
        return direction / np.linalg.norm(direction, axis=1, keepdims=True) * self.uniform(0, longest, 1)


Streams = Callable[[str], Draws]
"""Returns the episodes' numbers for a purpose."""


def streams(seed: int, name: str, episodes: Sequence[int]) -> Streams:
    """Returns streams that share no numbers with those of another `name`."""
    return lambda purpose: Draws(seed, f"{name}/{purpose}", episodes)
