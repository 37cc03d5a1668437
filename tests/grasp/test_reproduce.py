import importlib
from dataclasses import replace
from pathlib import Path

import pytest

from simgrasp import settings
from simgrasp.data.shares import Share
from simgrasp.grasp.config import TrainConfig
from simgrasp.grasp.policy import load_policy


@pytest.fixture
def tool(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "tools")
    return importlib.import_module("reproduce_grasp")


def test_every_run_has_valid_settings_and_a_folder_of_its_own(tool):
    for runs in tool.experiments().values():
        configs = {(settings.updated(TrainConfig(), run.changes), run.seed) for run in runs}
        assert len(configs) == len({run.name for run in runs}) == len(runs)


def test_a_share_of_the_papers_recipe_gives_its_table_and_curve(tool, tmp_path, monkeypatch):
    small = {"object": "meat-can", "samples": 50, "checkpoints": 1, "curve_episodes": 2}
    small["agent"] = tool.RECIPE["agent"] | {"updates": 2}
    runs = [replace(run, changes=run.changes | small, trials={}) for run in tool.experiments()["recipe"]]
    monkeypatch.setattr(tool, "experiments", lambda: {"default": [], "recipe": runs})
    (table,) = tool.run(tmp_path, ("recipe",), "mujoco", Share(1, 8), 1, "cpu")
    assert [line.split("|")[1].strip() for line in table.splitlines()[4:]] == ["Meat can, multi-side", "Mean"]
    assert load_policy(tmp_path / "recipe" / runs[1].name).network.aim is None
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")
