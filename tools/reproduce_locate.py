"""The experiments of Inoue et al., and ours beyond them, for `tools/reproduce.py locate`."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from simgrasp import library, progress, settings
from simgrasp.locate.config import TrainConfig
from simgrasp.locate.train import train

CONFIGS = Path(__file__).parents[1] / "configs/locate"
Experiment = Literal["paper", "methods", "few-pairs", "rgb", "shapes", "columns", "twelve"]


def experiments(out: Path) -> dict[Experiment, TrainConfig]:
    """Returns the settings of each. `rgb` uses the images of `methods`."""
    paper, photos = (
        settings.updated(TrainConfig(), settings.read_yaml(CONFIGS / name)) for name in ("paper.yaml", "cube_grid.yaml")
    )
    shapes = ("green-cube", "black-cylinder", "blue-prism", "small-red-cube")
    return {
        "paper": replace(paper, methods=(*paper.methods, "subtraction")),
        "methods": TrainConfig(methods=("all",), case_positions=200),
        "few-pairs": TrainConfig(pairs=12, case_positions=0),
        "rgb": TrainConfig(
            real=str(out / "methods/stand-in/pairs"), test=str(out / "methods/stand-in/plain"), depth=False
        ),
        "shapes": TrainConfig(object=shapes, crop=(472, 280), methods=("default", "paper-cnn"), case_positions=0),
        "columns": replace(photos, methods=("all",)),
        "twelve": replace(photos, methods=("all",), pairs=12, draws=5),
    }


def table(name: str, result: dict[str, Any]) -> str:
    """Returns a run's errors as Markdown."""
    rows = dict(result["error_mm"])
    rows |= result["objects"] if len(result["objects"]) > 1 else {}
    rows |= {f"{case}: {method}": it for case, each in result["cases"].items() for method, it in each.items()}
    lines = [
        f"## {name}\n",
        f"The real side: {result['real_side']}, {result['pairs']} pairs. Scored on {result['scored_on']}.\n",
        "| | Mean, mm | Worst | Yaw, deg | Missed | Imagined |\n|---|---|---|---|---|---|",
    ]
    for label, it in rows.items():
        figures = ("" if value is None else f"{value:.2f}" for value in (it["mean"], it["max"], it["yaw_deg"]["mean"]))
        counts = f"{it['missed']} of {it['present']} | {it['imagined']} of {it['absent']}"
        lines.append(f"| {label} | {' | '.join(figures)} | {counts} |")
    for row in result["grid_table"] or ():
        lines.append(
            f"| Grid of {row['grid_mm']:g} mm, {row['images']} images | {row['mean']:.2f} | {row['max']:.2f} | | | |"
        )
    return "\n".join(lines) + "\n"


def run(folder: Path, only: tuple[str, ...], workers: int | None, device: str) -> list[str]:
    """Completes the experiments, and returns their tables."""
    tables = []
    for name, config in experiments(folder).items():
        if only and name not in only:
            continue
        if config.real == "real/cube_grid" and not only and not library.find("real/cube_grid/labels.csv"):
            progress.say(f"Leaving out {name}, since SIMGRASP_ASSETS has no real/cube_grid.")
            continue
        tables.append(table(name, train(config, folder / name, workers=workers, device=device)))
    return tables
