"""A dataset: whole episodes in shards, each frame stored once, as bytes."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from simgrasp import settings
from simgrasp.data import shards
from simgrasp.data.folders import MANIFEST, read_manifest
from simgrasp.errors import InputError
from simgrasp.grasp.config import HEIGHT, WIDTH, CollectConfig
from simgrasp.grasp.outcome import MOVES, RESULT, STEP

KIND = "grasp-dataset"
SHARD_EPISODES = 250
EPISODE = np.dtype(
    [
        ("frames", "u1", (MOVES, HEIGHT, WIDTH, 3)),
        ("actions", "f4", (MOVES, 4)),
        ("start_offset", "f4", 4),
        ("steps", STEP, MOVES),
        ("result", RESULT),
        ("label", "u1"),
        ("expert", "f4", (MOVES, 4)),
    ]
)
"""Frame i was seen before action i, which led to step i. Rewards are computed from these when training."""


@dataclass(frozen=True)
class Dataset:
    """A finished dataset."""

    folder: Path
    config: CollectConfig
    paths: list[Path]

    def episodes(self) -> list[np.ndarray]:
        """Returns each shard's `EPISODE`s, mapped into memory."""
        return [shards.open_shard(path) for path in self.paths]

    @property
    def digest(self) -> str:
        """A hash of all the data."""
        return shards.digest(self.paths)


def shard_ranges(samples: int) -> list[range]:
    """Returns the numbers of the episodes in each shard."""
    episodes = range(samples // MOVES)
    return [episodes[start : start + SHARD_EPISODES] for start in episodes[::SHARD_EPISODES]]


def read_dataset_config(folder: Path) -> tuple[Path, CollectConfig]:
    """Returns the folder and settings of a dataset, given its own folder or that of the run that collected it."""
    if (folder / "data" / MANIFEST).exists():
        folder = folder / "data"
    return folder, settings.updated(CollectConfig(), read_manifest(folder, KIND)["config"])


def open_dataset(folder: Path) -> Dataset:
    """Checks every shard against its hash."""
    folder, config = read_dataset_config(folder)
    needed = range(len(shard_ranges(config.sample_count())))
    sound, damaged = shards.find_shards(folder, needed)
    if missing := [index for index in needed if index not in sound]:
        names = f" Damaged: {', '.join(path.name for path in damaged)}." if damaged else ""
        raise InputError(
            f"{folder} lacks {len(missing)} of its {len(needed)} shards.{names} To complete it: "
            f"simgrasp grasp collect --config {folder / 'config.yaml'} --out {folder}"
        )
    return Dataset(folder, config, [sound[index] for index in needed])
