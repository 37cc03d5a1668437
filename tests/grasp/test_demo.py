"""The shipped policy, which knows four objects and all directions."""

import json

import numpy as np
import pytest

from simgrasp import settings
from simgrasp.cli.main import main
from simgrasp.errors import InputError
from simgrasp.export import export, open_session
from simgrasp.grasp.config import EvalConfig
from simgrasp.grasp.evaluate import Trial, evaluate
from simgrasp.grasp.policy import load_policy
from simgrasp.grasp.task import GraspTask
from simgrasp.grasp.workers import Workers


@pytest.fixture(scope="module")
def demo():
    return load_policy("demo")


def test_it_takes_the_object_that_it_is_told_to(demo, monkeypatch):
    result = evaluate("demo", EvalConfig("choice", 50), workers=1)
    assert result["success_rate"] >= 0.75 and result["controls"]["expert"] == 1
    assert max(result["controls"]["shuffled_images"], result["controls"]["straight_ahead"]) < 0.2
    monkeypatch.setattr(demo, "label", lambda name: 0)
    with Workers(demo.card.task, 1) as workers:  # Both episodes of a layout then go alike.
        assert Trial("choice", 50, 0).watch(workers, demo).results["success"].mean() <= 0.5


def test_it_grasps_from_the_sides_and_in_clutter(demo):
    with Workers(settings.updated(demo.card.task, {"direction": "side"}), 1) as workers:
        assert Trial("clutter", 50, 0).watch(workers, demo).results["success"].mean() >= 0.85


def test_its_export_takes_the_label(demo, tmp_path):
    session = open_session(tmp_path / export("demo", tmp_path / "demo.onnx")["file"])
    task = GraspTask(demo.card.task, 1)
    task.reset(0, [0], suite="choice")
    given = {"image": task.observe().repeat(10, 1).repeat(10, 2), "step": np.array([0])}
    labels = 1 + np.flatnonzero(task.layout.present[0])
    left, right = (session.run(None, given | {"label": label[None]})[0][0] for label in labels)
    assert left[1] * right[1] < 0 and abs(left[1] - right[1]) > 0.05
    with pytest.raises(InputError, match="label must come"):
        demo.act(given["image"], 0, 5)


def test_a_robot_must_be_told_which_to_take(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    for options, cause in ("", "Say which object"), ("--object red-cube", "Choose from: meat-can"):
        assert main(f"run demo {options}".split()) == 2 and cause in capfd.readouterr().err
    assert main(["run", "demo", "--object", "sugar-box", "--physics", "mujoco", "--json"]) == 0
    assert json.loads(capfd.readouterr().out)["success_rate"] == 1
