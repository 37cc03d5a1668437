import json
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import pytest

from simgrasp import settings
from simgrasp.arm.config import DdpgConfig, EvalConfig, PlaceConfig, ReachConfig
from simgrasp.arm.evaluate import evaluate
from simgrasp.arm.policies import ReachPolicy
from simgrasp.arm.train import train
from simgrasp.cli.main import main
from simgrasp.errors import InputError

ROOT = Path(__file__).parents[2]
STORED = ROOT / "tests/stored/robot1"


def test_a_brief_ddpg_learns_to_reach(tmp_path, capfd):
    options = f"reach train --json --physics mujoco --episodes 30 --agent.updates 2500 --out {tmp_path}"
    assert main(options.split()) == 0
    result = json.loads(capfd.readouterr().out)
    assert result["curve"][0]["success_rate"] == 0 and result["error_mm"]["median"] < 15
    assert "Reaching by DDPG" in (tmp_path / "report.html").read_text()


def test_the_papers_recipe_sees_only_the_state(tmp_path):
    config = settings.updated(ReachConfig(), settings.read_yaml(ROOT / "configs/reach/paper.yaml"))
    train(replace(config, physics="mujoco", episodes=1, agent=DdpgConfig(updates=45)), tmp_path)
    assert ReachPolicy.load(tmp_path).inputs == 15


def test_a_brief_lstm_stacks_and_a_damaged_batch_is_shown_again(tmp_path, capfd, monkeypatch):
    config = PlaceConfig(physics="mujoco", demonstrations=200, updates=700, episodes=20)
    result = train(config, tmp_path, workers=1)
    assert result["stacked"] >= 198 and result["success_rate"] >= 0.5
    first, second = sorted(tmp_path.glob("demonstrations/*"))
    before, written = second.read_bytes(), first.stat().st_mtime_ns
    second.write_bytes(before[:100])
    (tmp_path / "policy.safetensors").unlink()
    monkeypatch.setattr("simgrasp.arm.lstm.fit", Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        train(config, tmp_path, workers=1)
    is_same = second.read_bytes() == before
    assert is_same and first.stat().st_mtime_ns == written and second.name in capfd.readouterr().err
    with pytest.raises(InputError, match="holds another run"):
        train(replace(config, seed=1), tmp_path)


@pytest.mark.parametrize("task", ["reach", "place"])
def test_the_stored_policies_work_on_each_engine(task, engine):
    result = evaluate(task, STORED / f"{task}.safetensors", EvalConfig(episodes=3, physics=engine))
    assert (result["success_rate"], result["physics"], result["positions"]) == (1, engine, "true")


def test_reaching_takes_its_target_from_an_image_with_the_arm_in_view():
    result = evaluate("reach", STORED / "reach.safetensors", EvalConfig(2, 0, "mujoco", str(STORED / "locator")))
    assert (
        result["success_rate"] == 1 and result["positions"] == "located" and 0 < result["locator_error_mm"]["max"] < 5
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("reach train --base 3 0 0 0", "cannot point its tool down"),
        ("reach train --heights 0.2 0.1", "least and then the greatest"),
        ("place train --board 0 0 0 0", "--board is the least"),
        ("place train --arm ur6", "Did you mean 'ur5'"),
        ("place eval", "Name the policy"),
        (f"place eval {STORED}/reach.safetensors", "holds a reach-policy, not a place-policy"),
        (f"place eval {STORED}/place.safetensors --locator {STORED}/locator", "--object green-cube red-cube"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(tmp_path, monkeypatch, capfd, options, cause):
    monkeypatch.chdir(tmp_path)
    assert main(options.split()) == 2
    assert cause in capfd.readouterr().err and not list(tmp_path.iterdir())
