import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from simgrasp.panel.jobs import interpreter

HERE = Path(__file__).parent


@pytest.fixture
def on_screen(needs, tmp_path, home):
    needs(importlib.util.find_spec("omni") and shutil.which("xvfb-run"), "The panel's tests need ovui and Xvfb")

    def run(script, *arguments, **variables):
        command = ["xvfb-run", "-a", "-s", "-screen 0 1280x800x24", sys.executable, HERE / script, *arguments]
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True, timeout=600
        )
        assert done.returncode == 0 and "Done" in done.stdout, done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout

    return run


def test_a_person_can_go_from_a_mesh_to_a_policy_with_the_mouse(on_screen, tmp_path):
    printed = on_screen("drive.py", tmp_path, "500", "24", "10")
    assert "Done. The longest frame" in printed and not (tmp_path / "imgui.ini").exists()


def test_the_extension_starts_ends_and_reloads_cleanly(on_screen, tmp_path, pxr):
    caches = {"WARP_CACHE_PATH": str(Path.home() / ".cache/warp")}
    assert "Done" in on_screen(
        "extension.py", PYTHONPATH=str(HERE.parent / "isaac/double"), HOME=str(tmp_path), **caches
    )


def test_without_a_display_the_command_says_so(simgrasp):
    done = simgrasp("panel", env={key: value for key, value in os.environ.items() if key != "DISPLAY"})
    assert done.returncode == 2 and ("DISPLAY is not set" in done.stderr or "pip install '.[panel]'" in done.stderr)


def test_inside_a_binary_install_jobs_run_on_its_python_sh(tmp_path, monkeypatch):
    assert interpreter() == sys.executable
    (tmp_path / "kit").mkdir()
    for script in "python.sh", "kit/python.sh":  # The second is Kit's own, without Isaac Sim.
        (tmp_path / script).touch()
    for program in "kit/kit", "kit/python/bin/python3":
        monkeypatch.setattr(sys, "executable", str(tmp_path / program))
        assert interpreter() == str(tmp_path / "python.sh")
