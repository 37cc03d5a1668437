"""Redirects output at the level of file descriptors, where native libraries and child processes write."""

import contextlib
import os
import sys
from collections.abc import Iterator


@contextlib.contextmanager
def redirected(descriptor: int, target: int) -> Iterator[None]:
    """Sends what is written to `descriptor` to `target` instead."""
    sys.stdout.flush()
    sys.stderr.flush()
    saved = os.dup(descriptor)
    os.dup2(target, descriptor)
    try:
        yield
    finally:
        os.dup2(saved, descriptor)
        os.close(saved)
