import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_wheel_runs_the_main_job_from_another_folder(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    options = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(tmp_path / "site")}, "text": True}
    where = subprocess.check_output([sys.executable, "-c", "import simgrasp; print(simgrasp.__file__)"], **options)
    assert Path(where).is_relative_to(tmp_path)
    job = "grasp train --json --physics mujoco --samples 50 --agent.updates 2 --episodes 2 --checkpoints 1 --workers 1"
    result = json.loads(subprocess.check_output([sys.executable, "-m", "simgrasp", *job.split()], **options))
    assert "Grasping meat-can" in (tmp_path / result["report"]).read_text()


def test_python_sh_hands_over_to_isaac_sims_python(tmp_path):
    def run():
        env = {**os.environ, "ISAACSIM_PATH": str(tmp_path)}
        return subprocess.run([ROOT / "python.sh", "a b"], env=env, capture_output=True, text=True)

    assert (run().returncode, "has no python.sh" in run().stderr) == (2, True)
    (tmp_path / "python.sh").write_text(
        '#!/bin/sh\ncase $1 in *_isaac.py) exit 0;; esac; echo "$1|$PYTHONPATH"; exit 7'
    )
    (tmp_path / "python.sh").chmod(0o755)
    assert run().returncode == 7
    assert run().stdout.startswith(f"a b|{ROOT}/extension/simgrasp")
