"""`tools/benchmark.py latency`: what one step of a policy waits for, each beside the plainest thing like it."""

import contextlib
import re
import subprocess
import sys
import tempfile
import threading
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import zmq

from simgrasp.export import export, open_session
from simgrasp.grasp.policy import load_policy
from simgrasp.learning import threads
from simgrasp.locate.config import methods_of
from simgrasp.locate.frames import Frame
from simgrasp.locate.locator import load_locator
from simgrasp.robot.client import Client

STORED = Path(__file__).parents[1] / "tests/stored/robot1"
CALLS = 40


def time_latency(policy: str | None, locator: str | None, rounds: int) -> dict[str, Any]:
    """Returns the median milliseconds of each case. Its `ratio` is that of the peer's to ours."""
    path, finder = policy or STORED / "grasp.safetensors", load_locator(locator or STORED / "locator")
    with tempfile.TemporaryDirectory() as folder, _served() as robot, threads(1):
        session, torch_policy = open_session(Path(export(path, f"{folder}/policy.onnx")["file"])), load_policy(path)
        rgb, lens = robot.frame("wrist").rgb, torch_policy.card.camera
        image, scene = (
            Frame(rgb).resized((lens.width, lens.height)).rgb[None],
            (finder.models[0].plate() or Frame(rgb)).resized(finder.size),
        )
        other = load_locator(locator or STORED / "locator", methods_of(finder.config)[-1])
        with _echo(rgb.tobytes()) as echo:
            sides: dict[str, tuple[Callable[[], Any], str, Callable[[], Any]]] = {
                "A request with a 640 x 400 frame": (lambda: robot.frame("wrist"), "bare ZeroMQ", echo),
                "An exported grasp decision": (
                    lambda: session.run(None, {"image": image, "step": np.array([0])}),
                    "torch",
                    lambda: torch_policy.act(image, 0),
                ),
                "A position": (
                    lambda: finder.predict(scene),
                    methods_of(finder.config)[-1],
                    lambda: other.predict(scene),
                ),
            }
            cases = [_race(name, *side, rounds) for name, side in sides.items()]
    return {"unit": "milliseconds on one core", **min(cases, key=lambda case: case["ratio"]), "cases": cases}


def _race(name: str, ours: Callable[[], Any], peer: str, theirs: Callable[[], Any], rounds: int) -> dict[str, Any]:
    seconds = [[timeit.repeat(call, number=1, repeat=CALLS) for call in (ours, theirs)] for _ in range(rounds)]
    first, second = (1000 * np.median(seconds, axis=(0, 2))).tolist()
    return {"name": name, "simgrasp": first, "peers": {peer: second}, "ratio": second / first}


@contextlib.contextmanager
def _served() -> Iterator[Client]:
    """A simulation draws a frame once, so that later requests time the bridge alone."""
    command = [sys.executable, "-m", "simgrasp", "serve", "--physics", "mujoco", "--address", "127.0.0.1:0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(found[1] for line in server.stderr or () if (found := re.search(r" at (\S+:\d+)", line)))
            with Client(address) as robot:
                yield robot
        finally:
            server.kill()


@contextlib.contextmanager
def _echo(content: bytes) -> Iterator[Callable[[], bytes]]:
    with zmq.Context() as context, context.socket(zmq.REP) as server, context.socket(zmq.REQ) as client:

        def answer() -> None:
            while server.recv():
                server.send(content, copy=False)

        def ask() -> bytes:
            client.send(b"frame")
            return client.recv()

        client.connect(f"tcp://127.0.0.1:{server.bind_to_random_port('tcp://127.0.0.1')}")
        (thread := threading.Thread(target=answer, daemon=True)).start()
        yield ask
        client.send(b"")
        thread.join()
