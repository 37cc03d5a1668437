"""`grasp preview` and `grasp play`: the task and a policy, to be looked at."""

import contextlib
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from simgrasp import progress, settings
from simgrasp.data.atomic import check_new, write_atomically
from simgrasp.data.pictures import captioned, png, sheet, webp
from simgrasp.grasp.config import EvalConfig, TaskConfig
from simgrasp.grasp.evaluate import following, load_trial
from simgrasp.grasp.film import FRAME_TIME, SHOWN, Projector, take_film
from simgrasp.grasp.scripted import expert
from simgrasp.grasp.setup import names, resolve
from simgrasp.grasp.suites import suite_surfaces
from simgrasp.grasp.task import GraspTask
from simgrasp.physics.protocol import State
from simgrasp.usd import require_usd

ROWS, COLUMNS, ZOOM = 6, 4, 2


def preview(config: TaskConfig, out: Path | str, *, seed: int = 0, device: str = "cpu") -> dict[str, Any]:
    """Writes training images of the expert's first moves as a .png, or the first episode's start as a .usdz."""
    config, path = resolve(config, device), Path(out)
    check_new(path, ".png", ".usdz")
    with contextlib.closing(GraspTask(config, ROWS * COLUMNS, device=device)) as task:
        task.reset(seed, range(task.num_envs), stream="preview")
        if path.suffix == ".usdz":
            _save_stage(task, path)
        else:
            images = task.observe()
            for move in (1, 2):  # The lower rows are further into their episodes.
                task.move(expert(task))
                images[move * len(images) // 3 :] = task.observe()[move * len(images) // 3 :]
            tiles = [Image.fromarray(image.repeat(ZOOM, 0).repeat(ZOOM, 1)) for image in images]
            write_atomically(path, png(sheet(tiles, COLUMNS)))
    return {"file": str(path), **names(config)}


def play(policy: Path | str, config: EvalConfig, out: Path | str, *, device: str = "cpu") -> dict[str, Any]:
    """Films the first episodes of a suite into one .webp. The film is drawn by `fast`, whatever the policy saw."""
    config, path = settings.updated(config), Path(out)
    loaded, task_config = load_trial(policy, config, device)
    check_new(path, ".webp")
    with contextlib.closing(GraspTask(task_config, config.episodes, device=device)) as task:
        task.reset(config.seed, range(task.num_envs), suite=config.suite, stream="evaluation", film=True)
        for _ in range(task.moves):
            task.move(following(loaded)(task))
        films = take_film(task, np.arange(task.num_envs), task.grasp())
    projector = Projector(task.setup, suite_surfaces(config.suite), task_config.samples_per_pixel)
    outcomes, frames = [film.cause or "success" for film in films], []
    with progress.bar("Film", len(films)) as advance:
        for film, outcome in zip(films, outcomes, strict=True):
            drawn = list(projector.draw(film, SHOWN))
            frames += drawn + [np.asarray(captioned(Image.fromarray(drawn[-1]), outcome))] * 4
            advance(1)
    write_atomically(path, webp(frames, FRAME_TIME))
    return {"file": str(path), **names(task_config), "suite": config.suite, "outcomes": outcomes}


def _save_stage(task: GraspTask, path: Path) -> None:
    require_usd("Saving a stage")
    from simgrasp.usd.save import save_stage

    start = State(task.state.world_from_base[0], task.state.joints[0], task.state.world_from_objects[0])
    cameras = {"wrist": (task.setup.gripper.camera, task.view(task.state)[1][0])}
    save_stage(
        path, task.setup.scene, start, task.layout.present[0], task.looks[0], suite_surfaces("training"), cameras
    )
