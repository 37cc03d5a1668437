"""`simgrasp locate ...`. The jobs are imported when they run, so that `--help` is quick."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import tyro

from simgrasp import settings
from simgrasp.cli.parse import Command, Job, StoredJob, times_of
from simgrasp.errors import InputError
from simgrasp.locate.config import CaptureConfig, Case, Method, Photos, SceneConfig, TrainConfig

Run = tyro.conf.Positional[Annotated[str, tyro.conf.arg(metavar="RUN")]]


@dataclass(frozen=True)
class Train(StoredJob, TrainConfig):
    """`locate train`"""

    def inherited(self) -> dict[str, Any]:
        if self.real is None:
            return {}
        from simgrasp.locate.record import read_record

        return record.scene() if (record := read_record(Path(self.real))) else {}

    def run(self) -> dict[str, Any]:
        from simgrasp.locate.train import train

        return train(settings.narrowed(self, TrainConfig), self.out, workers=self.workers, device=self.device)

    def summary(self, result: dict[str, Any]) -> str:
        seconds = times_of(result)
        cases = [_line(case, next(iter(each.values()))) for case, each in result["cases"].items()]
        lines = [_scores(result), *([f"Robustness of {next(iter(result['error_mm']))}:"] if cases else []), *cases]
        return "\n".join([*lines, f"Time    {seconds}", f"Report  {result['report']}"])


@dataclass(frozen=True)
class Capture(StoredJob, CaptureConfig):
    """`locate capture`"""

    ask: bool = False
    """Wait for a key before each frame of a recording or of the simulated source, as a live camera always does."""

    def run(self) -> dict[str, Any]:
        from simgrasp.locate.capture import capture

        config = settings.narrowed(self, CaptureConfig)
        return capture(config, self.out, ask=self.ask, window=not self.headless, device=self.device)

    def summary(self, result: dict[str, Any]) -> str:
        kind = "simulated " if result["real_side"] == "simulated" else ""
        rest = "The same command resumes." if result["pairs"] < result["planned"] else "Train with:"
        return (
            f"{result['pairs']} of {result['planned']} {kind}pairs, with the camera's pose {result['pose']}. {rest}"
            + (f"\nsimgrasp locate train --real {result['capture']}" if result["pairs"] == result["planned"] else "")
        )


@dataclass(frozen=True)
class Sheet(Command, SceneConfig):
    """`locate sheet`"""

    config: str | None = None
    """A YAML file of these settings. Flags win over it."""
    paper: Literal["a4", "letter", "a3", "whole"] = "a4"
    """The size of the pages. `whole` is one page, for a plotter."""
    out: str = "sheet.pdf"
    """A new file."""

    def run(self) -> dict[str, Any]:
        from simgrasp.locate.sheet import write_sheet

        return {"file": self.out, "pages": write_sheet(Path(self.out), self, self.paper)}

    def summary(self, result: dict[str, Any]) -> str:
        return f"Wrote {result['pages']} pages to {result['file']}. Print them at 100%, and check the ruler on each."


@dataclass(frozen=True)
class Evaluate(Job):
    """`locate eval`"""

    folder: Run = ""
    """A run's folder."""
    real: str | None = None
    """A folder of other photos from its camera, with a labels.csv."""
    case: Case = "plain"
    """For a simulated run: what differs from its pairs."""
    positions: Photos = 200
    """For a simulated run: how many."""

    def run(self) -> dict[str, Any]:
        from simgrasp.locate.evaluate import evaluate

        options: dict[str, Any] = {key: getattr(self, key) for key in ("case", "positions", "workers", "device")}
        return evaluate(_named(self.folder), self.real, **options)

    def summary(self, result: dict[str, Any]) -> str:
        return _scores(result)


@dataclass(frozen=True)
class Predict(Command):
    """`locate predict`"""

    folder: Run = ""
    """A run's folder."""
    images: tyro.conf.Positional[Annotated[tuple[str, ...], tyro.conf.arg(metavar="IMAGE")]] = ()
    """Photos from its camera. Depth is read from beside each, if it is there."""
    method: Method | None = None
    """One that the run trained. The default is its first."""

    def run(self) -> dict[str, Any]:
        if not self.images:
            raise InputError("Give a run's folder and at least one image: simgrasp locate predict RUN IMAGE...")
        from simgrasp.locate.locator import load_locator

        locator = load_locator(self.folder, self.method)
        return {"predictions": [{"file": file, **it} for file in self.images for it in locator.predict(file)]}

    def summary(self, result: dict[str, Any]) -> str:
        lines = []
        for it in result["predictions"]:
            parts = ["absent"] if it["x"] is None else [f"x {it['x']:.4f} m", f"y {it['y']:.4f} m"]
            parts += [] if it["yaw"] is None else [f"yaw {math.degrees(it['yaw']):.1f} deg"]
            parts += [] if it["confidence"] is None else [f"confidence {it['confidence']:.2f}"]
            lines.append(f"{it['file']}: {it['object']} {', '.join(parts)}")
        return "\n".join(lines)


def _named(folder: str) -> str:
    if not folder:
        raise InputError("Give the folder of a run that `locate train` made.")
    return folder


def _scores(result: dict[str, Any]) -> str:
    side = "The real side was simulated" if result["real_side"] == "simulated" else "The real side was photos"
    lines = [_line(method, errors) for method, errors in result["error_mm"].items()]
    return "\n".join([f"{side}. Errors on {result['scored_on']}:", *lines])


def _line(name: str, errors: dict[str, Any]) -> str:
    parts = [f"mean {errors['mean']:.2f} mm, worst {errors['max']:.2f} mm"] if errors["present"] else []
    parts += [] if errors["yaw_deg"]["mean"] is None else [f"yaw {errors['yaw_deg']['mean']:.1f} deg"]
    parts += [f"missed {errors['missed']} of {errors['present']}"] * bool(errors["present"])
    parts += [f"imagined {errors['imagined']} of {errors['absent']}"] * bool(errors["absent"])
    return f"  {name:<14} {', '.join(parts)}"
