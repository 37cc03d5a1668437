"""Each format is read back by other code than wrote it, and its labels are checked against each other."""

import ast
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import trimesh
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from simgrasp.errors import InputError
from simgrasp.generate import job, scenes
from simgrasp.generate.config import GenerateConfig
from simgrasp.scene.pose import transform
from simgrasp.scene.stand_ins import STAND_INS

SMALL = GenerateConfig(frames=3, width=240, physics="mujoco")


def load(path):
    return json.loads(path.read_text())


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_pycocotools_reads_what_the_script_writes(tmp_path, pxr):
    script = Path(__file__).parents[2] / "standalone/generate_data.py"
    options = "--headless --json --frames 10 --format coco --width 160 --object meat-can soup-can --save-usd"
    result = json.loads(subprocess.check_output([sys.executable, script, *options.split()], cwd=tmp_path))
    folder = tmp_path / result["data"]
    coco = COCO(folder / "annotations.json")
    assert result["frames"] == len(coco.imgs) == 10 and result["seconds"] > 0
    assert [category["name"] for category in coco.cats.values()] == ["meat-can", "soup-can"]
    assert len(coco.anns) >= 25
    for annotation in coco.anns.values():
        mask = coco.annToMask(annotation)
        assert (list(cv2.boundingRect(mask)), mask.sum()) == (annotation["bbox"], annotation["area"])
        assert Image.open(folder / "images" / coco.imgs[annotation["image_id"]]["file_name"]).size == mask.shape[::-1]
    scoring = COCOeval(coco, coco.loadRes([{**annotation, "score": 1} for annotation in coco.anns.values()]))
    for step in scoring.evaluate, scoring.accumulate, scoring.summarize:
        step()
    assert scoring.stats[0] == 1
    assert Image.open(tmp_path / result["sheet"]).width > 1000 and (tmp_path / result["usd"]).stat().st_size > 10_000


def test_bop_poses_project_onto_their_masks_and_depths(tmp_path, renderer, engine_for_renderer):
    lens = tmp_path / "lens.yaml"
    lens.write_text("{width: 240, height: 150, K: [210, 0, 131, 0, 190, 70, 0, 0, 1], D: [-0.2, 0, 0, 0]}")
    job.generate(
        replace(
            SMALL, format="bop", renderer=renderer, physics=engine_for_renderer, samples_per_pixel=1, camera=str(lens)
        ),
        tmp_path / "set",
    )
    scene, models = tmp_path / "set/train/000000", load(tmp_path / "set/models/models_info.json")
    cameras, poses, infos = (load(scene / f"scene_{name}.json") for name in ("camera", "gt", "gt_info"))
    assert sum(map(len, poses.values())) >= 8
    for image, items in poses.items():
        matrix = np.reshape(cameras[image]["cam_K"], (3, 3))
        depth = cv2.imread(scene / f"depth/{int(image):06}.png", cv2.IMREAD_UNCHANGED) * cameras[image]["depth_scale"]
        for index, (item, info) in enumerate(zip(items, infos[image], strict=True)):
            model = trimesh.load_mesh(tmp_path / f"set/models/obj_{item['obj_id']:06}.ply")
            np.testing.assert_allclose(
                model.extents, [models[str(item["obj_id"])][f"size_{axis}"] for axis in "xyz"], rtol=1e-5
            )
            np.testing.assert_allclose(model.bounds.sum(0), 0, atol=1e-3)
            model.vertices = model.vertices @ np.reshape(item["cam_R_m2c"], (3, 3)).T + item["cam_t_m2c"]
            whole, seen = (
                cv2.imread(scene / f"{kind}/{int(image):06}_{index:06}.png", 0) > 0 for kind in ("mask", "mask_visib")
            )
            # Another ray tracer, on a canvas three times as large, as BOP's own tools use.
            pixels = np.stack([*np.mgrid[-150:300, -240:480][::-1], np.ones((450, 720))], -1)
            rays = pixels.reshape(-1, 3) @ np.linalg.inv(matrix).T
            points, which, _ = model.ray.intersects_location(0 * rays, rays, multiple_hits=False)
            canvas = np.zeros((450, 720))
            canvas.flat[which] = points[:, 2]
            expected = canvas[150:300, 240:480]
            assert (whole & (expected > 0)).sum() / (whole | (expected > 0)).sum() > 0.93
            assert np.median(np.abs(depth - expected)[seen]) < 1.5  # A pixel is about 4 mm wide.
            assert not (seen & ~whole).any() and seen.sum() == info["px_count_visib"]
            assert info["px_count_all"] == pytest.approx(len(which), rel=0.05)
            box = np.subtract(cv2.boundingRect(np.uint8(canvas > 0)), (240, 150, 0, 0))
            np.testing.assert_allclose(info["bbox_obj"], box, atol=2)


def test_replicators_layout_is_consistent_in_its_own_conventions(tmp_path):
    lens = tmp_path / "lens.yaml"
    lens.write_text("{width: 240, height: 150, K: [210, 0, 131, 0, 190, 70, 0, 0, 1]}")
    job.generate(replace(SMALL, camera=str(lens)), folder := tmp_path / "set")
    for frame in ("0000", "0001", "0002"):
        assert Image.open(folder / f"rgb_{frame}.png").mode == "RGBA"
        depth, params = (
            np.load(folder / f"distance_to_image_plane_{frame}.npy"),
            load(folder / f"camera_params_{frame}.json"),
        )
        view, projection = (np.reshape(params[key], (4, 4)) for key in ("cameraViewTransform", "cameraProjection"))

        def masks(image, table, frame=frame):
            pixels = np.asarray(Image.open(folder / f"{image}_{frame}.png"))
            items = load(folder / f"{image}_{table}_{frame}.json").items()
            return {str(value): (pixels == ast.literal_eval(key)).all(-1) for key, value in items}

        classes, instances = masks("semantic_segmentation", "labels"), masks("instance_segmentation", "mapping")
        assert (sum(classes.values()) == 1).all() and (sum(instances.values()) == 1).all()
        np.testing.assert_array_equal(instances["BACKGROUND"], np.isinf(depth))
        tight, cuboids = (np.load(folder / f"bounding_box_{kind}_{frame}.npy") for kind in ("2d_tight", "3d"))
        names, paths = (load(folder / f"bounding_box_3d_{kind}_{frame}.json") for kind in ("labels", "prim_paths"))
        assert len(paths) >= 2
        for box, cuboid, path in zip(tight, cuboids, paths, strict=True):
            rows, columns = np.nonzero(instances[path])
            assert box.tolist()[1:5] == (columns.min(), rows.min(), columns.max(), rows.max())
            assert classes[str(names[str(box["semanticId"])])][rows, columns].all()
            # Its pixels, taken back through the projection, the view and the cuboid's transform, lie on its mesh.
            z = depth[rows, columns]
            x, y = (columns + 0.5) / 120 - 1, 1 - (rows + 0.5) / 75
            eye = [
                (x + projection[2, 0]) * z / projection[0, 0],
                (y + projection[2, 1]) * z / projection[1, 1],
                -z,
                1 + 0 * z,
            ]
            local = (np.transpose(eye) @ np.linalg.inv(cuboid["transform"] @ view))[::20, :3]
            mesh = STAND_INS[names[str(cuboid["semanticId"])]["class"]].mesh()
            assert trimesh.proximity.closest_point(trimesh.Trimesh(mesh.vertices, mesh.faces), local)[1].max() < 1e-4
            np.testing.assert_allclose(cuboid.tolist()[1:7], [*mesh.vertices.min(0), *mesh.vertices.max(0)], atol=1e-6)


def test_scenes_are_settled_varied_and_on_the_table(engine):
    config = job.resolve(replace(SMALL, physics=engine), "cpu")
    with job._build(config, job._camera(config), "cpu") as simulator:
        scenes.arrange(simulator, config, job._camera(config), 0)
        shown, before = simulator.present, simulator.state.world_from_objects
        simulator.step(0.25)
        assert np.abs(simulator.state.world_from_objects - before)[shown][:, :3, 3].max() < 0.001
    assert shown.sum(1).min() >= 3 and len(set(shown.sum(1))) > 1
    lowest = [
        transform(before[env, i], simulator.scene.objects[i].visuals[0].vertices)[:, 2].min()
        for env, i in np.argwhere(shown)
    ]
    assert min(lowest) > -0.002 and np.median(lowest) < 0.001
    assert 0.1 < (before[shown][:, 2, 2] > 0.99).mean() < 0.9


def test_a_set_resumes_to_the_same_bytes_and_no_other_job_may_touch_it(tmp_path):
    config = replace(SMALL, frames=12, width=64, format="coco")
    job.generate(config, tmp_path / "whole", workers=2)
    job.generate(config, tmp_path / "broken", workers=1)
    for name in "images/000009.png", "annotations.json":
        (tmp_path / "broken" / name).unlink()
    untouched = (tmp_path / "broken/images/000000.png").stat().st_mtime_ns
    job.generate(config, tmp_path / "broken")
    assert contents(tmp_path / "broken") == contents(tmp_path / "whole")
    assert (tmp_path / "broken/images/000000.png").stat().st_mtime_ns == untouched
    with pytest.raises(InputError, match="seed is 0 there and 1 here"):
        job.generate(replace(config, seed=1), tmp_path / "whole")
