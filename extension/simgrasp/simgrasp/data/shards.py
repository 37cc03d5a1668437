"""Shards: NumPy files of records, each named `<index>-<hash of its bytes>.npy`."""

import hashlib
import io
from collections.abc import Container
from pathlib import Path

import numpy as np
from numpy.lib.recfunctions import require_fields

from simgrasp.data.atomic import write_atomically

HASH_LENGTH = 16


def write_shard(folder: Path, index: int, records: np.ndarray) -> Path:
    """Writes a shard atomically."""
    buffer = io.BytesIO()
    np.save(buffer, records, allow_pickle=False)
    path = folder / f"{index:05}-{hashlib.sha256(buffer.getbuffer()).hexdigest()[:HASH_LENGTH]}.npy"
    write_atomically(path, buffer.getvalue())
    return path


def list_shards(folder: Path, index: int | None = None) -> list[tuple[int, Path]]:
    """Returns each shard's index and file, or those of one index, without reading any."""
    number = "[0-9]" * 5 if index is None else f"{index:05}"
    return [(int(path.name[:5]), path) for path in sorted(folder.glob(f"{number}-{'[0-9a-f]' * HASH_LENGTH}.npy"))]


def find_shards(folder: Path, indices: Container[int]) -> tuple[dict[int, Path], list[Path]]:
    """Returns the sound shards among some indices, and the files whose bytes do not match their name."""
    sound, damaged = {}, []
    for index, path in list_shards(folder):
        if index in indices:
            with path.open("rb") as file:
                if hashlib.file_digest(file, "sha256").hexdigest().startswith(path.stem[-HASH_LENGTH:]):
                    sound[index] = path
                else:
                    damaged.append(path)
    return sound, damaged


class Shard:
    """A shard's first records, read when asked for. Unlike a map, it keeps no file open and no page in memory."""

    def __init__(self, path: Path, count: int, dtype: np.dtype) -> None:
        """Fields of `dtype` that an earlier format lacks read as zero."""
        mapped, self._wanted = open_shard(path), dtype
        self._path, self._count, self._dtype, self._start = path, min(count, len(mapped)), mapped.dtype, mapped.offset

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, rows: slice) -> np.ndarray:
        first, end, _ = rows.indices(self._count)
        records = np.fromfile(self._path, self._dtype, end - first, offset=self._start + first * self._dtype.itemsize)
        return records if self._dtype == self._wanted else require_fields(records, self._wanted)


def open_shard(path: Path) -> np.memmap:
    """Maps a shard into memory, read-only."""
    return np.load(path, mmap_mode="r", allow_pickle=False)


def digest(paths: list[Path]) -> str:
    """Returns one hash of the shards' contents."""
    return hashlib.sha256(" ".join(path.stem for path in paths).encode()).hexdigest()
