import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from simgrasp import settings
from simgrasp.cli.main import main
from simgrasp.errors import InputError
from simgrasp.locate.config import LearnConfig, Method, TrainConfig
from simgrasp.locate.evaluate import evaluate
from simgrasp.locate.frames import Frame, read_frame
from simgrasp.locate.locator import load_locator
from simgrasp.locate.train import train

ROOT = Path(__file__).parents[2]
TINY = LearnConfig(first_steps=3, second_steps=2, sprites=8, paper_steps=2, paper_grid=0.1)
PHOTOS = Path(os.environ.get("SIMGRASP_ASSETS", "")) / "real/cube_grid"


@pytest.fixture(scope="module")
def on_photos(tmp_path_factory, needs):
    """A brief run of the script on real photos, which never sees the column at y = 0.16."""
    needs(PHOTOS.is_dir(), "SIMGRASP_ASSETS names no folder with real/cube_grid")
    folder, rows = tmp_path_factory.mktemp("photos"), (PHOTOS / "labels.csv").read_text().splitlines()
    for name, is_held in ("learned", False), ("held", True):
        (folder / name).mkdir()
        chosen = [f"{PHOTOS}/{row}" for row in rows[1:] if row.endswith(",0.16") == is_held]
        (folder / name / "labels.csv").write_text("\n".join([rows[0], *chosen]))
    options = "--headless --json --real learned --test held --workers 1 --learn.sprites 200"
    options += " --learn.first-steps 200 --learn.second-steps 200"
    command = [sys.executable, ROOT / "standalone/train_locate.py", "--config", ROOT / "configs/locate/cube_grid.yaml"]
    result = json.loads(subprocess.check_output([*command, *options.split()], cwd=folder))
    return {**result, "run": folder / result["run"]}


def test_a_brief_training_locates_the_carton_in_photos_that_it_never_saw(on_photos, capfd):
    assert on_photos["real_side"] == "photos" and on_photos["error_mm"]["default"]["mean"] < 20
    files = [str(PHOTOS / name) for name in ("3-3.jpg", "4-0.jpg")]  # The carton is out of sight in the second.
    assert main(["locate", "predict", str(on_photos["run"]), *files, "--json"]) == 0
    there, gone = json.loads(capfd.readouterr().out)["predictions"]
    assert there["file"] == files[0] and np.hypot(there["x"] + 0.95, there["y"] - 0.16) < 0.025
    assert (gone["x"], gone["y"]) == (None, None) and gone["confidence"] < 0.5 < there["confidence"]
    assert evaluate(on_photos["run"])["error_mm"]["default"]["mean"] == pytest.approx(
        on_photos["error_mm"]["default"]["mean"], abs=0.01
    )


def test_predictions_move_smoothly_between_the_grids_points(on_photos):
    """Slides the carton of a learned photo, pixel by pixel, past the next points of its row and of its column."""
    locator, empty = load_locator(on_photos["run"]), read_frame(PHOTOS / "4-0.jpg").rgb
    photo, box = Image.open(PHOTOS / "2-4.jpg"), (283, 216, 328, 276)
    for direction, axis, reach in ((1, 0), 1, 76), ((0, 1), 0, 40):
        shifts, seen = np.arange(0, reach + 1, 4), []
        for shift in shifts:
            image = Image.fromarray(empty)
            image.paste(photo.crop(box), tuple(np.add(box[:2], shift * np.array(direction)).tolist()))
            sighting = locator.sight(Frame(np.asarray(image)))[0]
            seen.append((sighting.x, sighting.y)[axis])
        steps = -np.diff(seen)
        assert steps.sum() > 0.11 and steps.min() / steps.mean() > 0.3 and steps.max() / steps.mean() < 1.8


def test_another_cameras_image_is_refused(on_photos, tmp_path):
    Image.new("RGB", (480, 640)).save(tmp_path / "tall.png")
    with pytest.raises(InputError, match=r"tall\.png.*640 x 480"):
        load_locator(on_photos["run"]).predict(tmp_path / "tall.png")


def test_every_method_runs_on_the_stand_in_and_a_run_resumes(tmp_path):
    scene = {"object": ("red-cube", "blue-prism"), "fov_deg": 130, "eye": (0.2, -0.4, 0.5), "pairs": 6}
    config = TrainConfig(**scene, methods=("all",), positions=2, case_positions=0, learn=TINY, renderer="fast")
    result = train(config, tmp_path, workers=1)
    assert result["real_side"] == "simulated" and list(result["error_mm"]) == settings.choices(Method)
    assert result["error_mm"]["subtraction"]["present"] == 4 and result["error_mm"]["subtraction"]["mean"] < 15
    assert "side of this run is simulated" in (tmp_path / "report.html").read_text()
    kept, models = tmp_path / "models/default-0.safetensors", sorted(tmp_path.glob("models/paper*1.safetensors"))
    models.append(tmp_path / "models/default-1.safetensors")
    written, before = kept.stat().st_mtime_ns, [path.read_bytes() for path in models]
    for path in models:
        path.unlink()
    assert train(config, tmp_path, workers=1)["error_mm"] == result["error_mm"]
    assert kept.stat().st_mtime_ns == written and [path.read_bytes() for path in models] == before
    with pytest.raises(InputError, match="holds another run"):
        train(replace(config, seed=1), tmp_path)

    absent = evaluate(tmp_path, case="absent", positions=1, workers=1)
    assert absent["real_side"] == "simulated" and absent["error_mm"]["default"]["absent"] >= 2
    folders = {"real": str(tmp_path / "stand-in/pairs"), "test": str(tmp_path / "stand-in/plain")}
    again = train(replace(config, methods=("subtraction",), **folders), tmp_path / "again")
    assert again["real_side"] == "simulated" and again["error_mm"]["subtraction"] == result["error_mm"]["subtraction"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("train --real nowhere", "is not a folder"),
        ("train --workspace 0 0 -1 1", "least x and y"),
        ("train --grid 0.001", "at most 1000 photos"),
        ("train --test somewhere", "--real"),
        ("train --object red-cub", "Did you mean 'red-cube'"),
        ("capture --source nothing.mp4", "Unknown source"),
        ("eval .", "not a locate-run"),
        ("predict run", "at least one image"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(tmp_path, monkeypatch, capfd, options, cause):
    monkeypatch.chdir(tmp_path)
    assert main(["locate", *options.split()]) == 2
    assert cause in capfd.readouterr().err and not list(tmp_path.iterdir())
