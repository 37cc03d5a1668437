"""Writes a run's `report.html`, and `found.png` for the panel."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from simgrasp import settings
from simgrasp.data.atomic import write_atomically
from simgrasp.data.pages import embedded, plotted, write_page
from simgrasp.data.pictures import captioned, png, sheet
from simgrasp.locate.lesson import Lesson
from simgrasp.locate.locator import Locator
from simgrasp.locate.overlay import overlay
from simgrasp.locate.photos import Photos, short_name
from simgrasp.locate.rig import Rig
from simgrasp.locate.scores import Trial, Trials, offsets_mm
from simgrasp.locate.stand_in import CASES
from simgrasp.locate.studio import Studio

METHODS = {
    "default": "Two VAEs on crops of a top view, coarse to fine (ours)",
    "paper-cnn": "The paper's: VAE2, then a CNN on its image",
    "paper-mlp": "The paper's: VAE2's encoder, then an MLP",
    "real-cnn": "The paper's baseline: a plain CNN on the pairs alone",
    "synthetic-cnn": "The paper's baseline: a plain CNN on synthetic images alone",
    "real-crops": "Our networks and augmentation, on the pairs alone",
    "randomized": "Our networks, domain-randomized, with no photo",
    "subtraction": "Background subtraction and a homography",
}
SHOWN, MEASURED, TILE = 6, 50, 170


def write_report(
    path: Path,
    lesson: Lesson,
    tests: dict[str, Photos],
    locators: dict[str, Locator],
    trials: dict[str, Trials],
    result: dict[str, Any],
) -> dict[str, dict[str, float]]:
    """Writes the files, and returns the mean squared errors between the two VAEs' inputs and between their outputs."""
    photos, (first, locator) = tests.get("plain", lesson.photos), next(iter(locators.items()))
    strips, mse = {}, dict[str, dict[str, float]]()
    for method in ("default", "paper-cnn"):
        if method in locators:
            strips[method], mse[method] = _vaes(lesson, locators[method], photos)
    found = _found(lesson, locator, photos, tests)
    write_atomically(path.with_name("found.png"), found)
    write_page(
        path,
        "locate_report.html",
        names=[short_name(name) for name in lesson.config.object],
        config_yaml=settings.to_yaml(lesson.config),
        result=result,
        first=first,
        methods=METHODS,
        cases=CASES,
        is_held_out="plain" in tests,
        found=embedded("png", found),
        strips=strips,
        mse=mse,
        errors=_errors(lesson.rig, trials["plain"][first]),
    )
    return mse


def _studio(lesson: Lesson, locator: Locator) -> Studio:
    return Studio(Rig.from_dict(locator.models[0].header["rig"]), lesson.objects, lesson.config.renderer, lesson.device)


def _vaes(lesson: Lesson, locator: Locator, photos: Photos) -> tuple[str, dict[str, float]]:
    photos, studio, views = photos.subset(photos.showing(0)[:MEASURED]), _studio(lesson, locator), []
    empty = studio.draw(np.full_like(photos.places[:1], np.nan))[0][0]
    for frame, places in zip(photos.frames, photos.places.copy(), strict=True):
        places[1:] = np.nan
        places[0, 2] = places[0, 2] if np.isfinite(places[0, 2]) else locator.models[0].locate(frame).yaw
        if seen := locator.models[0].views(frame, studio.draw(places[None])[0][0], empty, places[0, :2]):
            views.append(seen)
    shown, (height, width) = views[:: max(len(views) // SHOWN, 1)][:SHOWN], views[0].real.shape[:2]
    tiles = []
    for key, title in {"real": "Real side", "twin": "Twin", "first": "VAE1 of twin", "second": "VAE2 of real"}.items():
        row = [Image.fromarray(np.rint(255 * getattr(it, key)).astype(np.uint8)) for it in shown]
        row = [image.resize((TILE, TILE * height // width), Image.Resampling.BICUBIC) for image in row]
        tiles += [captioned(row[0], title), *row[1:]]
    errors = {
        "inputs": float(np.mean([(it.real - it.twin) ** 2 for it in views])),
        "outputs": float(np.mean([(it.first - it.second) ** 2 for it in views])),
    }
    return embedded("png", png(sheet(tiles, len(shown)))), errors


def _found(lesson: Lesson, locator: Locator, photos: Photos, tests: dict[str, Photos]) -> bytes:
    """Outlines each object where the locator puts it: in a photo of each case, and in more of the main one."""
    cases = [(case, it.frames[0]) for case, it in tests.items() if case != "plain"]
    plain = photos.frames[:: max(len(photos) // SHOWN, 1)][: SHOWN - len(cases)]
    studio, tiles = _studio(lesson, locator), []
    for title, frame in [*(("", frame) for frame in plain), *cases]:
        seen = [model.locate(frame) for model in locator.models]
        places = np.array([[(it.x, it.y, it.yaw) if it.is_present else (np.nan,) * 3 for it in seen]])
        twins, masks = studio.draw(places)
        image = overlay(frame, studio.rig, twins[0], masks[0], cover=0)
        image.thumbnail((640, 640))
        tiles.append(captioned(image, title))
    return png(sheet(tiles, 2 if tiles[0].width > 1.6 * tiles[0].height else 3))


def _errors(rig: Rig, trials: list[Trial]) -> str:
    (places, offsets), figure = offsets_mm(trials), Figure(figsize=(10, 3.8), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=(3, 2))
    lengths, (low, high) = np.linalg.norm(offsets, axis=1), rig.workspace
    dots = left.scatter(*places.T, c=lengths, cmap="viridis", vmin=0, s=28)
    left.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), xlabel="x, m", ylabel="y, m", aspect="equal")
    figure.colorbar(dots, label="Error, mm", shrink=0.9)
    reach = 1.1 * np.abs(offsets).max() + 1e-6
    right.axhline(0, color="#c9d1da"), right.axvline(0, color="#c9d1da")
    right.scatter(*offsets.T, color="#1f6feb", s=12, alpha=0.7, zorder=3)
    right.set(
        xlim=(-reach, reach), ylim=(-reach, reach), xlabel="Error in x, mm", ylabel="Error in y, mm", aspect="equal"
    )
    return plotted(figure)
