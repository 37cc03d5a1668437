"""Files that version 1 of each format wrote. Never write them again: every release must open them as they are.

The run stopped after its one update on one episode. `trained.safetensors` is the default job's policy on `mujoco`.
"""

import shutil
from pathlib import Path

import numpy as np

from simgrasp import settings
from simgrasp.grasp.config import TrainConfig
from simgrasp.grasp.dataset import open_dataset
from simgrasp.grasp.evaluate import Trial
from simgrasp.grasp.policy import load_policy
from simgrasp.grasp.train import train
from simgrasp.grasp.workers import Workers

STORED = Path(__file__).parent / "version1"


def test_the_policy_still_grasps():
    policy = load_policy(STORED / "trained.safetensors")
    with Workers(policy.card.task, 1) as workers:
        assert Trial("held-out", 50, seed=1).watch(workers, policy).results["success"].mean() >= 0.94


def test_the_dataset_opens_whole():
    ((episode,),) = open_dataset(STORED).episodes()
    assert episode["frames"].shape == (5, 40, 64, 3)
    moved = episode["start_offset"][2] - episode["steps"]["offset"][0, 2]
    np.testing.assert_allclose(moved, 0.05 * episode["actions"][0, 2], rtol=0.15)


def test_the_run_resumes_from_its_checkpoint(tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "run")
    result = train(settings.updated(TrainConfig(), settings.read_yaml(folder / "config.yaml")), folder, workers=1)
    assert [point["update"] for point in result["curve"]] == [0, 1]
    assert result["digest"] == open_dataset(STORED).digest
    assert (folder / "checkpoint.safetensors").read_bytes() == (STORED / "checkpoint.safetensors").read_bytes()
