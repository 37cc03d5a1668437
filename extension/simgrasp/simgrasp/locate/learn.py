"""Trains a run's models. A stopped run takes the same steps again, and each network goes on from its checkpoint."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from simgrasp import progress
from simgrasp.learning import threads
from simgrasp.locate import paper
from simgrasp.locate.config import methods_of, model_path
from simgrasp.locate.lesson import Lesson
from simgrasp.locate.locator import save_model
from simgrasp.locate.methods import Teacher
from simgrasp.locate.model import Model
from simgrasp.locate.photos import short_name
from simgrasp.locate.scores import Trial, Trials, run_trials
from simgrasp.locate.splits import Splits

MOST_THREADS = 8


def learn(folder: Path, lessons: list[Lesson], splits: Splits, workers: int | None) -> tuple[Trials, Any]:
    """Returns the trials on held-out photos, and the table of grids if the run asks for it."""
    config, trials = lessons[0].config, Trials()
    with threads(min(workers or MOST_THREADS, MOST_THREADS)):
        for lesson in lessons:
            teacher = Teacher(many_splits=len(splits.scored) > 1)
            for method in methods_of(config):
                trials.setdefault(method, []).extend(_one_method(folder, method, lesson, splits, teacher))
        return trials, paper.grid_table(lessons[0]) if config.grid_table else None


def _one_method(folder: Path, method: str, lesson: Lesson, splits: Splits, teacher: Teacher) -> list[Trial]:
    path, photos, trials = model_path(folder, method, lesson.index), lesson.photos, []

    def taught(learned: np.ndarray) -> Model:
        progress.say(f"{method}: {short_name(lesson.config.object[lesson.index])}, from {len(learned)} photos")
        model = teacher.train(method, replace(lesson, photos=photos.subset(learned)))
        if np.array_equal(learned, splits.kept) and not path.exists():
            save_model(path, model, photos.size)
        return model

    for learned, held in splits.scored:
        trials += run_trials(taught(learned), lesson.index, photos.subset(held))
    if not any(np.array_equal(learned, splits.kept) for learned, _ in splits.scored):
        taught(splits.kept)
    return trials
