"""Each learner is stopped just after a checkpoint, and must end with the bytes of one that never was."""

from pathlib import Path

import pytest

from simgrasp import checkpoints
from simgrasp.arm.config import DdpgConfig, PlaceConfig, ReachConfig
from simgrasp.arm.train import train as train_arm
from simgrasp.locate.config import LearnConfig, TrainConfig
from simgrasp.locate.train import train as train_locate

STORED = Path(__file__).parents[1] / "stored/robot1"
LOCATE = TrainConfig(
    real=str(STORED / "capture"),
    test=str(STORED / "capture"),
    methods=("default", "paper-mlp"),
    learn=LearnConfig(first_steps=4, second_steps=3, sprites=8, paper_steps=4, paper_grid=0.1),
)


@pytest.mark.parametrize(
    ("train", "config", "stops"),
    [
        (train_arm, ReachConfig(physics="mujoco", episodes=1, agent=DdpgConfig(updates=170)), [3]),
        (train_arm, PlaceConfig(physics="mujoco", episodes=1, demonstrations=10, updates=9), [4]),
        (train_locate, LOCATE, [2, 11, 22]),
    ],
)
def test_a_stopped_learner_ends_as_an_unbroken_one(tmp_path, monkeypatch, train, config, stops):
    saves, save = [], checkpoints.Checkpoint.save

    def save_and_stop(self, **facts):
        save(self, **facts)
        saves.append((self._path.name, facts["steps"]))
        if len(saves) in stops:
            raise KeyboardInterrupt

    train(config, tmp_path / "unbroken", workers=1)
    monkeypatch.setattr(checkpoints, "PERIOD", 0)
    monkeypatch.setattr(checkpoints.Checkpoint, "save", save_and_stop)
    for _ in stops:
        with pytest.raises(KeyboardInterrupt):
            train(config, tmp_path / "stopped", workers=1)
    train(config, tmp_path / "stopped", workers=1)
    assert saves == sorted(saves)
    unbroken, stopped = (
        {path.name: hash(path.read_bytes()) for path in (tmp_path / name).rglob("*.safetensors")}
        for name in ("unbroken", "stopped")
    )
    assert unbroken and stopped == unbroken
