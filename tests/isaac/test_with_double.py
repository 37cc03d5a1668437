"""Runs the tests that are marked `isaac` against the double. That proves our side of each call, and no more."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from simgrasp.isaac import app

TESTS = Path(__file__).parents[1]


@pytest.mark.parametrize("engine", ["physx"], indirect=True)
def test_the_isaac_suite_passes_on_the_double(engine, assets):
    if app.is_installed():
        pytest.skip("The real one is here.")
    # The double draws too slowly for the first two, and the rest would only repeat `physx`.
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-x",
        "-m",
        "isaac",
        "-k",
        "not (short_training or real_frames or scans or each_hand or an_arm or expert)",
    ]
    environment = {**os.environ, "PYTHONPATH": str(TESTS / "isaac/double")}
    done = subprocess.run(command, cwd=TESTS.parent, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-5000:]
    assert " passed" in done.stdout and "skipped" not in done.stdout
