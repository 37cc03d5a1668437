import json
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from simgrasp.errors import InputError
from simgrasp.grasp.collect import collect
from simgrasp.grasp.config import CollectConfig
from simgrasp.grasp.dataset import open_dataset
from simgrasp.grasp.task import GraspTask

CONFIG = CollectConfig(physics="mujoco", samples=3803, samples_per_pixel=1)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    return folder, collect(CONFIG, folder, workers=2)


def test_each_frame_is_stored_once_and_about_half_the_grasps_succeed(whole):
    folder, result = whole
    assert (result["episodes"], result["samples"]) == (760, 3800)
    assert sum(path.stat().st_size for path in folder.iterdir()) < 1.01 * 3800 * 64 * 40 * 3
    assert 0.35 < result["success_rate"] < 0.65


def test_a_stored_episode_replays_by_itself(whole):
    stored, task = open_dataset(whole[0]).episodes()[1][33], GraspTask(CONFIG, 1)
    task.reset(CONFIG.seed, [283])
    for frame, action, step in zip(stored["frames"], stored["actions"], stored["steps"], strict=True):
        np.testing.assert_array_equal(task.observe()[0], frame)
        assert task.move(action[None])[0] == step
    assert task.grasp()[0] == stored["result"]


def test_a_killed_job_resumes_and_a_damaged_shard_is_collected_again(whole, tmp_path, simgrasp):
    arguments = ["grasp", "collect", "--config", whole[0] / "config.yaml", "--out", tmp_path, "--workers", "1"]
    with subprocess.Popen([sys.executable, "-m", "simgrasp", *arguments]) as job:
        while len(list(tmp_path.glob("*.npy"))) < 2 and job.poll() is None:
            time.sleep(0.02)
        job.kill()
    assert job.returncode == -signal.SIGKILL
    kept, damaged = sorted(tmp_path.glob("*.npy"))[:2]
    written = kept.stat().st_mtime_ns
    damaged.write_bytes(damaged.read_bytes()[:-1000] + bytes(1000))
    with pytest.raises(InputError, match=f"Damaged: {damaged.name}"):
        open_dataset(tmp_path)
    done = simgrasp(*arguments, "--json")
    assert damaged.name in done.stderr
    assert json.loads(done.stdout)["digest"] == whole[1]["digest"]
    assert kept.stat().st_mtime_ns == written
