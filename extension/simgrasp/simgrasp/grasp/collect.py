"""Collects a dataset with the biased random policy."""

import functools
import time
from pathlib import Path
from typing import Any

import numpy as np

from simgrasp import progress
from simgrasp.data import shards
from simgrasp.data.folders import as_begun, claim, default_folder
from simgrasp.data.shares import WHOLE, Share, read_share
from simgrasp.grasp import dataset
from simgrasp.grasp.config import CollectConfig
from simgrasp.grasp.outcome import MOVES
from simgrasp.grasp.scripted import biased_random, expert
from simgrasp.grasp.setup import describe, label, load_setup, names, resolve
from simgrasp.grasp.task import GraspTask
from simgrasp.grasp.workers import Workers


def collect(
    config: CollectConfig,
    out: Path | str | None = None,
    *,
    shard: str | None = None,
    workers: int | None = None,
    device: str = "cpu",
) -> dict[str, Any]:
    """Completes the dataset in `out`, or one `shard` of it. Returns what `--json` prints."""
    started, share = time.perf_counter(), read_share(shard)
    config = resolve(as_begun(config, out), device).sized()
    assets = load_setup(config).fingerprint()
    folder = Path(out or default_folder(f"data-{label(config)}", config, assets))
    with Workers(config, workers, device) as pool:
        paths = fill(folder, config, assets, pool, share, announce=describe(config, folder))
    return summarize(folder, config, paths) | {"seconds": time.perf_counter() - started}


def summarize(folder: Path, config: CollectConfig, paths: list[Path]) -> dict[str, Any]:
    """Describes some shards. The digest is that of the whole dataset, once all of it is there."""
    successes = [np.array(shards.open_shard(path)["result"]["success"]) for path in paths]
    episodes, listed = sum(map(len, successes)), dict(shards.list_shards(folder))
    complete = len(listed) == len(dataset.shard_ranges(config.sample_count()))
    return {
        "data": str(folder),
        **names(config),
        "episodes": episodes,
        "samples": episodes * MOVES,
        "samples_per_pixel": config.samples_per_pixel,
        "complete": complete,
        "digest": shards.digest(list(listed.values())) if complete else None,
        "success_rate": float(np.concatenate(successes).mean()) if paths else None,
    }


def fill(
    folder: Path, config: CollectConfig, assets: str, workers: Workers, share: Share = WHOLE, announce: str = ""
) -> list[Path]:
    """Collects the shards of a share that `folder` lacks, and returns all of that share's."""
    with claim(folder, dataset.KIND, config, assets, share):
        if announce:
            progress.say(announce)
        ranges = dict(share.pick(list(enumerate(dataset.shard_ranges(config.sample_count())))))
        paths, damaged = shards.find_shards(folder, ranges)
        for path in damaged:
            progress.say(f"{path} is damaged, and will be collected again.")
            path.unlink()
        pending = {index: episodes for index, episodes in ranges.items() if index not in paths}
        jobs = [functools.partial(_collect_shard, config, folder.absolute(), *item) for item in pending.items()]
        total = MOVES * sum(map(len, ranges.values()))
        if jobs:
            with progress.bar("Collect", total, total - MOVES * sum(map(len, pending.values()))) as advance:
                for index, path in zip(pending, workers.run(jobs), strict=True):
                    paths[index] = path
                    advance(MOVES * len(pending[index]))
    return [paths[index] for index in ranges]


def record_episodes(task: GraspTask, config: CollectConfig, episodes: range) -> np.ndarray:
    """Plays the numbered episodes, and returns them as `EPISODE`s."""
    starts = episodes[:: task.num_envs]
    records = np.zeros((len(starts), task.num_envs), dataset.EPISODE)
    for batch, first in zip(records, starts, strict=True):
        task.reset(config.seed, range(first, first + task.num_envs))
        disturb = biased_random(task, config.explore)
        batch["start_offset"], batch["label"] = task.offset(), task.layout.label
        for move in range(MOVES):
            batch["frames"][:, move] = task.observe()
            batch["expert"][:, move] = best = expert(task)
            batch["actions"][:, move] = disturb(best)
            batch["steps"][:, move] = task.move(batch["actions"][:, move])
        batch["result"] = task.grasp()
    return records.ravel()[: len(episodes)]


def _collect_shard(config: CollectConfig, folder: Path, index: int, episodes: range, task: GraspTask) -> Path:
    # A worker may have died after writing it, and not every engine would give the same bytes again.
    written = dict(shards.list_shards(folder, index))
    return written.get(index) or shards.write_shard(folder, index, record_episodes(task, config, episodes))
