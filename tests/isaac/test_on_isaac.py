"""Whole jobs on Isaac Sim. `pytest -m isaac` runs these and the conformance suites on a real install."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

from simgrasp import backends
from simgrasp.errors import InputError
from simgrasp.grasp.config import TaskConfig
from simgrasp.grasp.task import GraspTask
from simgrasp.simulate.simulator import Simulator

pytestmark = pytest.mark.isaac
STANDALONE = Path(__file__).parents[2] / "standalone"


def run(script, options, folder):
    return subprocess.run(
        [sys.executable, STANDALONE / script, *options.split()], cwd=folder, capture_output=True, text=True
    )


def test_a_short_training_beats_its_blind_controls(tmp_path):
    options = "--headless --json --samples 7500 --agent.updates 300 --episodes 100 --checkpoints 2 --curve-episodes 50"
    done = run("train_grasp.py", options, tmp_path)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert (result["physics"], result["renderer"]) == ("isaac", "rtx")
    controls = result["evaluation"]["controls"]
    assert controls["expert"] >= 0.98
    assert result["evaluation"]["success_rate"] > max(controls["shuffled_images"], controls["straight_ahead"]) + 0.1


def test_the_first_image_after_a_reset_is_the_new_scene_and_looking_moves_nothing():
    task = GraspTask(TaskConfig(physics="isaac", renderer="rtx"), 2)
    try:
        task.reset(0, [0, 1])
        old = task.observe().astype(int)
        task.reset(0, [2, 3])
        first = task.observe().astype(int)
        assert np.abs(task.observe() - first).mean() < 2 < 10 < np.abs(old - first).mean()
        # The hand and the object are where `fast` draws them.
        view = *task.view(task.state), task.looks
        fast = backends.load("renderer", "fast")(task.setup.scene, task.setup.camera, task._surfaces("training"))
        assert (task._renderer("training").trace(*view).body == fast.trace(*view).body).mean() > 0.97
    finally:
        task.close()


def test_kit_has_one_stage_and_a_capture_takes_no_time():
    with Simulator(["meat-can"], physics="isaac") as scene:
        with pytest.raises(InputError, match="one stage"):
            Simulator(["meat-can"], physics="isaac")
        scene.add_camera("side", np.diag([1.0, -1, -1, 1]) + np.outer((0, 0, 2, 0), (0, 0, 0, 1)))
        scene.place_object(0, np.eye(4) + np.outer((0, 0, 1, 0), (0, 0, 0, 1)))
        assert scene.sense("side").labels[0].name == "meat-can"
        scene.step()
        assert scene.state.object_speeds[0, 0, 2] == pytest.approx(-9.81 / 120, rel=0.01)


def test_a_job_prints_one_json_object_and_a_failed_one_exits_non_zero(tmp_path):
    done = run("generate_data.py", "--headless --json --frames 2 --width 64 --fewest 1 --most 1 --save-usd", tmp_path)
    result = json.loads(done.stdout)
    assert (done.returncode, result["renderer"]) == (0, "rtx") and (tmp_path / result["usd"]).is_file()
    (tmp_path / result["data"] / "rgb_0001.png").unlink()
    (tmp_path / result["data"] / "contact_sheet.png").unlink()
    (tmp_path / result["data"] / "contact_sheet.png").mkdir()  # So that writing fails once Kit runs.
    done = run("generate_data.py", "--headless --json --frames 2 --width 64 --fewest 1 --most 1", tmp_path)
    assert (done.returncode, done.stdout) == (1, "") and (tmp_path / result["data"] / "rgb_0001.png").is_file()


def test_rtx_draws_the_synthetic_side_of_locate(tmp_path):
    options = (
        "--headless --json --fov-deg 130 --eye 0.2 -0.4 0.5 --pairs 6 --positions 2 --case-positions 0 --workers 1"
    )
    done = run("train_locate.py", f"{options} --learn.sprites 8 --learn.first-steps 2 --learn.second-steps 2", tmp_path)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert (result["renderer"], result["real_side"]) == ("rtx", "simulated") and result["mse"]["default"][
        "inputs"
    ] < 0.1


def test_a_window_needs_a_display_and_rtx_needs_isaac(tmp_path, monkeypatch):
    assert "needs --physics isaac" in run("train_grasp.py", "--physics mujoco --renderer rtx", tmp_path).stderr
    monkeypatch.delenv("DISPLAY", raising=False)
    assert os.name == "nt" or "Add --headless" in run("generate_data.py", "--frames 1", tmp_path).stderr


@pytest.mark.parametrize("format", ["coco", "bop"])
def test_the_example_randomizes_its_own_stage_and_writes_true_labels(tmp_path, format):
    done = run("replicate_own_stage.py", f"--headless --frames 3 --out set --format {format}", tmp_path)
    assert done.returncode == 0, done.stderr
    assert Image.open(tmp_path / "set/contact_sheet.png").width > 1000
    if format == "coco":
        coco = COCO(tmp_path / "set/annotations.json")
        images = [np.asarray(Image.open(tmp_path / "set/images" / it["file_name"]), int) for it in coco.imgs.values()]
        for image, annotation in zip(images, coco.anns.values(), strict=True):
            red, green, _ = image[coco.annToMask(annotation) > 0].mean(0)
            assert red > 1.2 * green
        assert np.abs(images[0] - images[1]).mean() > 5
        assert len({tuple(it["bbox"]) for it in coco.anns.values()}) == 3  # The camera moved.
    else:
        scene = tmp_path / "set/train/000000"
        poses, infos, cameras = (
            json.loads((scene / f"scene_{it}.json").read_text())["1"] for it in ("gt", "gt_info", "camera")
        )
        model = json.loads((tmp_path / "set/models/models_info.json").read_text())["1"]
        np.testing.assert_allclose([model[f"size_{axis}"] for axis in "xyz"], (300, 150, 200), rtol=1e-3)
        np.testing.assert_allclose(infos[0]["bbox_obj"], infos[0]["bbox_visib"], atol=2)
        world = np.reshape(cameras["cam_R_w2c"], (3, 3)).T @ np.subtract(poses[0]["cam_t_m2c"], cameras["cam_t_w2c"])
        np.testing.assert_allclose(world, (0, 0, 100), atol=0.1)
        assert run("replicate_own_stage.py", "--headless --out set", tmp_path).returncode == 2
