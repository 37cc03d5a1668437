"""Files of version 3 of a grasp's run and dataset, 4 of its policy and 2 of a sweep. Never write them again.

The sweep's run has one episode and one update. Its checkpoint, whose format `version2` keeps, is left out.
"""

import shutil
from pathlib import Path

from simgrasp import settings
from simgrasp.grasp.config import SweepConfig
from simgrasp.grasp.dataset import open_dataset
from simgrasp.grasp.policy import load_policy
from simgrasp.grasp.sweep import sweep

STORED = Path(__file__).parent / "version3"
RUN = "000-meat-can-top-0"


def test_the_policy_and_the_dataset_open_whole():
    data, policy = open_dataset(STORED / RUN), load_policy(STORED / RUN)
    ((episode,),) = data.episodes()
    assert data.config.windows == policy.card.task.windows == 0.5
    assert policy.act(episode["frames"], 0).shape == (5, 4) and (policy.strangeness(0 * episode["frames"]) > 1).all()


def test_the_sweep_resumes_from_its_data(tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "sweep")
    result = sweep(settings.updated(SweepConfig(), settings.read_yaml(folder / "config.yaml")), folder, workers=1)
    assert result["rows"][0]["expert"] == 1 and open_dataset(folder / RUN).digest == open_dataset(STORED / RUN).digest
