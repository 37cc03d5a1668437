"""Runs a paper's experiments and writes their tables. Run it again to resume.

./python.sh tools/reproduce.py grasp|locate [--only NAME ...] [--out runs/reproduce]
"""

import sys
from pathlib import Path
from typing import Literal

import reproduce_grasp
import reproduce_locate
import tyro

from simgrasp import progress, settings
from simgrasp.data.atomic import write_atomically
from simgrasp.data.shares import read_share
from simgrasp.errors import InputError, unknown
from simgrasp.isaac import app


def reproduce(
    paper: Literal["grasp", "locate"],
    /,
    only: tuple[str, ...] = (),
    out: Path = Path("runs/reproduce"),
    physics: str = "auto",
    shard: str | None = None,
    workers: int | None = None,
    device: Literal["cpu", "cuda"] = "cpu",
) -> None:
    """Runs each experiment in a folder of its own, and prints the tables, which also go into `tables.md`.

    Args:
        only: Some of the experiments.
        physics: For grasp: the engine to train on.
        shard: For grasp: I/N, to do a share of the runs beside other jobs.
    """
    names = settings.choices((reproduce_grasp if paper == "grasp" else reproduce_locate).Experiment)
    if wrong := [name for name in only if name not in names]:
        raise unknown("experiment", wrong[0], names)
    if paper == "grasp":
        tables = reproduce_grasp.run(out / paper, only, physics, read_share(shard), workers, device)
    else:
        tables = reproduce_locate.run(out / paper, only, workers, device)
    write_atomically(out / paper / "tables.md", "\n".join(tables))
    print("\n".join(tables))


if __name__ == "__main__":
    status = 0
    try:
        tyro.cli(reproduce, description=__doc__)
    except InputError as error:
        progress.say(f"reproduce: {error}")
        status = 2
    app.close(status)
    sys.exit(status)
