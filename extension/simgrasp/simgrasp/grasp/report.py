"""Writes a run's `report.html`: one file, with its pictures inside."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from simgrasp import settings
from simgrasp.data.pages import embedded, plotted, write_page
from simgrasp.data.pictures import png, webp
from simgrasp.grasp.config import TrainConfig
from simgrasp.grasp.film import FRAME_TIME, SHOWN, Film, Projector
from simgrasp.grasp.outcome import CAUSES, MOVES
from simgrasp.grasp.riser import riser_size
from simgrasp.grasp.setup import Setup
from simgrasp.grasp.suites import suite_surfaces
from simgrasp.randomize.augment import augment, draw_augmentation
from simgrasp.scene.stand_ins import STAND_INS

SHEET = (MOVES, 8)
CONTROLS = {
    "shuffled_images": "The policy on another episode's images",
    "straight_ahead": "Blind, straight ahead, at the best depth",
    "expert": "An expert that knows where the object is",
}


def write_report(
    path: Path,
    config: TrainConfig,
    setup: Setup,
    result: dict[str, Any],
    films: list[Film],
    episodes: np.ndarray,
) -> None:
    """Writes the report from a run's result, its films and some `EPISODE`s of its data."""
    projector = Projector(setup, suite_surfaces("held-out"), config.samples_per_pixel)
    animations = [(film, embedded("webp", webp(projector.draw(film, SHOWN), FRAME_TIME))) for film in films]
    write_page(
        path,
        "grasp_report.html",
        config=config,
        config_yaml=settings.to_yaml(config),
        stand_in=any(name in STAND_INS for name in config.object_names()),
        riser=riser_size(setup.risers[0], " x ") if setup.riser else None,
        objects=", ".join(config.object_names()),
        result=result,
        evaluation=result["evaluation"],
        controls=CONTROLS,
        causes=CAUSES,
        curve=_curve(result["curve"]),
        sheet=_sheet(episodes, config),
        successes=[(film, source) for film, source in animations if film.cause is None],
        failures=[(film, source) for film, source in animations if film.cause],
    )


def _curve(points: list[dict[str, float]]) -> str:
    figure = Figure(figsize=(9, 3), layout="constrained")
    axes = figure.add_subplot(xlabel="Updates", ylim=(0, 1.03))
    updates = [point["update"] for point in points]
    for key, label, color in (("lift_rate", "Lift", "#9aa5b1"), ("success_rate", "Success", "#1f6feb")):
        axes.plot(updates, [point[key] for point in points], "o-", color=color, label=label, markersize=4)
    axes.set_xlim(left=0)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.25)
    axes.legend(frameon=False, loc="lower right")
    return plotted(figure)


def _sheet(episodes: np.ndarray, config: TrainConfig) -> str:
    rows, columns = SHEET
    index = np.arange(rows * columns)
    frames = episodes["frames"][index % len(episodes), index // columns]
    frames = augment(frames, draw_augmentation(np.random.default_rng(0), config.agent.augment, len(frames)))
    framed = np.pad(frames, ((0, 0), (0, 1), (0, 1), (0, 0)), constant_values=255)
    return embedded("png", png(np.vstack([np.hstack(list(row)) for row in np.split(framed, rows)])))
