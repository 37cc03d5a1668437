"""Version 1 of the formats of locating, of the arm and of logs, and version 2 of a grasp policy.

Never write these files again: every release must open them as they are. All are simulated, with built-in assets.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

from simgrasp import settings
from simgrasp.arm.config import EvalConfig, PlaceConfig, ReachConfig
from simgrasp.arm.train import train
from simgrasp.locate.frames import read_frame
from simgrasp.locate.locator import load_locator
from simgrasp.locate.photos import read_photos
from simgrasp.locate.record import read_record
from simgrasp.robot.log import replay

STORED = Path(__file__).parent / "robot1"


@pytest.mark.parametrize(
    ("log", "policy"),
    [
        ("pick", "locator"),
        ("pick", "grasp.safetensors"),
        ("reach", "reach.safetensors"),
        ("place", "place.safetensors"),
    ],
)
def test_each_policy_still_decides_as_its_log_says(log, policy):
    result = replay(STORED / "logs" / log, STORED / policy)
    differences = [step["difference"] for step in result["episodes"][0]["steps"]]
    assert np.median(differences) < 2e-3 and result["unfamiliar_frames"] == 0


def test_the_locators_other_method_opens():
    frame = read_frame(STORED / "logs/pick/000.png")
    ours, theirs = (load_locator(STORED / "locator", method).sight(frame)[0] for method in ("default", "subtraction"))
    assert np.hypot(ours.x - theirs.x, ours.y - theirs.y) < 0.03


def test_the_capture_opens_whole():
    record = read_record(STORED / "capture")
    photos = read_photos(STORED / "capture", record.config)
    assert record.simulated and len(photos) == 6
    for frame, place in zip(photos.frames, photos.places[:, 0], strict=True):
        column, row = np.rint(record.rig.project(place[:2], 0.025)).astype(int)
        assert frame.rgb[row, column, 0] > 1.5 * frame.rgb[row, column, 1] and np.median(frame.depth) > 0.5


@pytest.mark.parametrize(("task", "kind"), [("reach", ReachConfig), ("place", PlaceConfig)])
def test_an_arms_run_resumes(tmp_path, monkeypatch, task, kind):
    folder = shutil.copytree(STORED / f"{task}-run", tmp_path / "run")
    shutil.copy(STORED / f"{task}.safetensors", folder / "policy.safetensors")
    monkeypatch.setattr("simgrasp.arm.lstm.demonstrate", lambda *_: pytest.fail("They were stored."))
    monkeypatch.setattr("simgrasp.arm.train.EvalConfig", lambda *_: EvalConfig(episodes=1))
    result = train(settings.updated(kind(), settings.read_yaml(folder / "config.yaml")), folder, workers=1)
    assert result.get("stacked") == 10 or result["curve"][-1] == {"update": 10_000, "success_rate": 1}
