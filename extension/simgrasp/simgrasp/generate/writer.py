"""What a dataset's writer offers. It turns readings into files' bytes, and touches no disk."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Protocol

from simgrasp.scene.model import Body
from simgrasp.simulate.sensing import Reading

Files = dict[str, bytes]
"""By path below the dataset's folder."""
Record = dict[str, Any]
"""What the files for the whole set need to know of one frame, as plain JSON."""


class Writer(Protocol):
    """A module with these two functions."""

    def frame_files(self, number: int, reading: Reading) -> tuple[Files, Record]:
        """Returns one frame's files."""

    def set_files(self, records: Iterable[Record], objects: Sequence[Body]) -> Iterator[tuple[str, bytes]]:
        """Yields the files for the whole set, given the records in order and one object of each class."""


def as_json(value: Any) -> bytes:
    """Returns a JSON file's bytes."""
    return json.dumps(value, allow_nan=False).encode()
