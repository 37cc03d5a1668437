"""Files that version 1 of the formats `object` and `labelled-set` wrote. Never write them again.

The set stopped before its last file. Its contact sheet was shrunk, and the object's preview left out.
"""

import json
import shutil
from pathlib import Path

import numpy as np

from simgrasp import settings
from simgrasp.generate.config import GenerateConfig
from simgrasp.generate.job import generate
from simgrasp.scene.objects import load_object

STORED = Path(__file__).parent


def test_the_object_opens_whole(monkeypatch):
    monkeypatch.setenv("SIMGRASP_ASSETS", str(STORED / "object1"))
    body = load_object("box")
    (mesh,), (hull,) = body.visuals, body.colliders
    np.testing.assert_allclose(np.ptp([mesh.vertices, hull.vertices], axis=1), [(0.1, 0.05, 0.08)] * 2, atol=1e-6)
    assert (body.mass, mesh.metallic, mesh.roughness, mesh.uv.shape) == (0.2, 1, 0.3, (12, 3, 2))
    assert (mesh.texture == (255, 0, 0)).all() and (mesh.finish == (255, 250)).all()


def test_the_set_is_completed_and_keeps_its_images(tmp_path):
    folder = shutil.copytree(STORED / "labelled1", tmp_path / "set")
    generate(settings.updated(GenerateConfig(), settings.read_yaml(folder / "config.yaml")), folder)
    assert len(json.loads((folder / "annotations.json").read_text())["images"]) == 2
    assert (folder / "images/000001.png").read_bytes() == (STORED / "labelled1/images/000001.png").read_bytes()
