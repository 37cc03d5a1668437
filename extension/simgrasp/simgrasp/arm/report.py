"""Writes an arm's `report.html`, and `film.webp` for the panel."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from simgrasp import backends, settings
from simgrasp.arm.bench import FILM_PERIOD
from simgrasp.arm.config import ArmConfig
from simgrasp.arm.evaluate import Played
from simgrasp.data.atomic import write_atomically
from simgrasp.data.pages import embedded, plotted, write_page
from simgrasp.data.pictures import webp
from simgrasp.locate.studio import WHITE, standing, still_life
from simgrasp.render.protocol import plain_looks
from simgrasp.scene.camera import Camera
from simgrasp.scene.pose import look_at, make_pose
from simgrasp.scene.shapes import outline, solid

FILM, CAMERA = "film.webp", Camera(560, 420, 640, 640, 279.5, 209.5)
TITLES = {"reach": "Reaching by DDPG", "place": "Pick and place by an LSTM"}


def write_report(path: Path, config: ArmConfig, result: dict[str, Any], played: Played) -> None:
    """Writes both files."""
    film = _film(np.reshape(config.board, (2, 2)), played)
    write_atomically(path.with_name(FILM), film)
    figures = {"errors": _errors(config, played), "curve": _curve(result["curve"]) if "curve" in result else None}
    values = {"title": TITLES[result["task"]], "config": config, "config_yaml": settings.to_yaml(config)}
    write_page(path, "arm_report.html", result=result, film=embedded("webp", film), **values, **figures)


def _film(board: np.ndarray, played: Played) -> bytes:
    """Shows the first episodes one after another, with a dot at each one's goal."""
    center, frames = board.mean(0), []
    plate = solid(outline("box", board[1] - board[0]), 0.0005, (0.95, 0.95, 0.95))
    dot = solid(outline("cylinder", np.array([0.02])), 0.001, (0.1, 0.4, 0.9))
    scene = still_life([*(body.visuals for body in played.scene.bodies), (plate,), (dot,)])
    renderer, shift = backends.load("renderer", "fast")(scene, CAMERA, WHITE), make_pose(np.append(-center, 0))
    looks, eye = plain_looks(len(played.film)), look_at((0.75, -0.75, 0.62), (0, 0.14, 0.17))
    looks["table_tint"], looks["table_half_size"] = 0.35, 0.75
    for poses, goal in zip(played.film.swapaxes(0, 1), played.goals, strict=False):
        marks = np.tile(standing(np.array([[*center, 0], [*goal, 0]])), (len(poses), 1, 1, 1))
        frames += list(
            renderer.render(shift @ np.concatenate([poses, marks], 1), np.tile(eye, (len(poses), 1, 1)), looks)
        )
    return webp(frames, round(1000 * FILM_PERIOD))


def _errors(config: ArmConfig, played: Played) -> str:
    figure = Figure((6, 3.6), layout="constrained")
    axes, won = figure.subplots(), played.causes == ""
    dots = axes.scatter(played.goals[won, 0], played.goals[won, 1], c=1000 * played.errors[won], s=14, vmin=0)
    axes.scatter(*played.goals[~won].T, color="#d23b2e", marker="x")
    axes.set(xlim=config.board[::2], ylim=config.board[1::2], xlabel="x, m", ylabel="y, m", aspect="equal")
    figure.colorbar(dots, label="mm")
    return plotted(figure)


def _curve(curve: list[dict[str, float]]) -> str:
    figure = Figure((6, 2.6), layout="constrained")
    axes = figure.subplots()
    axes.plot([it["update"] for it in curve], [100 * it["success_rate"] for it in curve], marker="o")
    axes.set(xlabel="Updates", ylabel="Success, %", ylim=(-3, 103))
    axes.spines[["top", "right"]].set_visible(False)
    return plotted(figure)
