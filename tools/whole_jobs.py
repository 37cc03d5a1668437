"""`tools/benchmark.py run`, `workers`, `scale` and `jobs`: whole commands, as users call them, on `mujoco`."""

import contextlib
import functools
import importlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from simgrasp import progress
from simgrasp.cli.main import COMMANDS
from simgrasp.cli.parse import parse
from simgrasp.errors import InputError, unknown
from simgrasp.locate.frames import Frame, read_frame, write_frame

STORED = Path(__file__).parents[1] / "tests/stored/robot1"
PHOTO, MUJOCO = "photo.png", "--physics mujoco"
SAMPLES = 100_000
Size = Callable[[int], int]
JOBS: dict[str, Callable[[Size], str]] = {
    "collect": lambda n: f"grasp collect {MUJOCO} --samples {n(50_000)}",
    "ddqn": lambda n: f"grasp train {MUJOCO} --samples 5000 --episodes 50 --agent.updates {n(1200)}",
    "eval": lambda n: f"grasp eval demo {MUJOCO} --episodes {n(500)}",
    "generate-fast": lambda n: f"generate {MUJOCO} --format coco --frames {n(100)}",
    "generate-photoreal": lambda n: f"generate {MUJOCO} --renderer photoreal --width 320 --frames {n(20)}",
    "vae": lambda n: (
        f"locate train --real {STORED}/capture --test {STORED}/capture --methods default "
        f"--learn.first-steps {n(3000)} --learn.second-steps {n(900)} --learn.sprites {n(1500)}"
    ),
    "predict": lambda n: f"locate predict {STORED}/locator {f'{PHOTO} ' * n(100)}",
    "ddpg": lambda n: f"reach train {MUJOCO} --episodes 10 --agent.updates {n(10_000)}",
    "lstm": lambda n: f"place train {MUJOCO} --episodes 10 --demonstrations {n(7000)} --updates {n(8000)}",
}
"""Each takes what turns a usual size into the one to time."""


@functools.cache
def _photo() -> Frame:
    """One of the size that the stored locator takes."""
    size = importlib.import_module("simgrasp.locate.locator").load_locator(STORED / "locator").size
    return read_frame(STORED / "capture/red-cube-000.png").resized(size)


@contextlib.contextmanager
def _scratch() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_frame(Path(PHOTO), _photo())
        yield


def command(arguments: list[str]) -> tuple[float, str, float]:
    """Runs a command in an empty folder. Returns its seconds, its output and its processes' peak memory [GB]."""
    with _scratch(), tempfile.TemporaryFile("w+") as output:
        started, peak = time.perf_counter(), 0.0
        with subprocess.Popen([sys.executable, "-m", "simgrasp", *arguments], stdout=output) as job:
            while job.poll() is None:
                peak = max(peak, _own_memory(job.pid))
                time.sleep(min(0.002 + (time.perf_counter() - started) / 200, 0.5))
        if job.returncode:
            raise InputError(f"simgrasp {' '.join(arguments)} failed.")
        output.seek(0)
        return time.perf_counter() - started, output.read(), peak


def _own_memory(pid: int) -> float:
    """Of a process and its descendants, without mapped files. It is 0 where Linux's /proc is missing."""
    try:
        status = Path(f"/proc/{pid}/status").read_text()
        children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children"))
        return int(status.split("RssAnon:")[1].split()[0]) * 1024 / 1e9 + sum(
            _own_memory(int(it)) for it in children.split()
        )
    except (OSError, IndexError):
        return 0.0


def _call(arguments: list[str]) -> float:
    """Returns the seconds of the Python function behind a command, in this process."""
    name = next(name for name in COMMANDS if arguments[: len(name.split())] == name.split())
    module, kind = COMMANDS[name][0].split(":")
    job = parse(
        getattr(importlib.import_module(f"simgrasp.cli.{module}"), kind), arguments[len(name.split()) :], "", ""
    )
    with _scratch():
        started = time.perf_counter()
        job.run()
        return time.perf_counter() - started


def time_run(flags: list[str], rounds: int) -> dict[str, Any]:
    """The default run on two cores, beside the time that each peer's rate there gives for collecting alone."""
    if len(cores := sorted(os.sched_getaffinity(0))[:2]) < 2:
        raise InputError("This needs two cores.")
    os.sched_setaffinity(0, cores)
    race = [sys.executable, str(Path(__file__).with_name("benchmark.py")), "collect", "--json", f"--rounds={rounds}"]
    jobs = [subprocess.Popen(["taskset", "-c", str(core), *race, *flags], stdout=subprocess.PIPE) for core in cores]
    if not all(outputs := [job.communicate()[0] for job in jobs]):
        raise InputError("The peers could not be timed.")
    rates = [json.loads(output)["peers"] for output in outputs]
    peers = {name: SAMPLES / sum(it[name] for it in rates) for name in rates[0]}
    seconds, output, memory = command(["grasp", "train", "--json", *MUJOCO.split(), *flags])
    result = json.loads(output)
    return {
        "unit": "seconds on two cores: ours for the whole run, and each peer's to collect 100,000 samples",
        **{"simgrasp": seconds, "peers": peers, "ratio": min(peers.values()) / seconds},
        **{"success_rate": result["evaluation"]["success_rate"], "seconds": result["seconds"], "memory_gb": memory},
    }


def time_workers(flags: list[str], size: float) -> dict[str, Any]:
    """The collect command with two workers and with one."""
    samples = round(size * SAMPLES)
    arguments = ["grasp", "collect", *MUJOCO.split(), *flags, f"--samples={samples}"]
    one, two = (samples / command([*arguments, f"--workers={count}"])[0] for count in (1, 2))
    return {
        "unit": "samples a second, with start-up",
        "simgrasp": two,
        "peers": {"one_worker": one},
        "ratio": two / one,
    }


def time_scale(flags: list[str], size: float) -> dict[str, Any]:
    """The whole run with ten times the samples, and with the paper's number. Both take as many updates."""
    runs = []
    for times in (1, 10):
        samples = round(times * size * SAMPLES)
        sizes = f"--samples={samples}", "--agent.updates=600"
        seconds, output, memory = command(["grasp", "train", "--json", *MUJOCO.split(), *flags, *sizes])
        runs.append({"samples": samples, **json.loads(output)["seconds"], "total": seconds, "memory_gb": memory})
    usual, large = (it["samples"] / it["collect"] for it in runs)
    unit = "samples collected a second, at ten times the size"
    return {"unit": unit, "simgrasp": large, "peers": {"usual_size": usual}, "ratio": large / usual, "runs": runs}


def time_jobs(only: tuple[str, ...], size: float) -> dict[str, Any]:
    """Each job through the command line and through Python, at a size and at ten times it."""
    if wrong := set(only) - set(JOBS):
        raise unknown("job", wrong.pop(), JOBS)
    rows = []
    for name in only or JOBS:
        progress.say(f"Timing {name}")
        small, large = (JOBS[name](lambda usual, k=k: max(round(k * size * usual), 2)).split() for k in (1, 10))  # type: ignore[misc]
        _call(small)  # Imports and compiles.
        times = {"python": [_call(small), _call(large)], "command": [command(small)[0], command(large)[0]]}
        rows.append({"name": name, **times, "ratio": times["command"][1] / times["command"][0]})
        progress.say(f"Timed {rows[-1]}")
    starts = {text: min(command(text.split())[0] for _ in range(5)) for text in ("--help", "grasp train --help")}
    return {"unit": f"seconds at {size:g} and {10 * size:g} times the usual size", "start_up": starts, "jobs": rows}
