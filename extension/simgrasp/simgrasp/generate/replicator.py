"""Writes frames as Replicator's BasicWriter does for one render product. Its matrices multiply rows."""

import io
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from simgrasp.data.pictures import distinct_color, png
from simgrasp.generate.writer import Files, Record, as_json
from simgrasp.render.protocol import NEAR
from simgrasp.scene.model import Body
from simgrasp.scene.pose import OPENCV_FROM_OPENGL
from simgrasp.simulate.sensing import SCENERY, Reading, box_of

FAR = 1_000_000.0
BOX_2D = np.dtype(
    [
        ("semanticId", "<u4"),
        *((name, "<i4") for name in ("x_min", "y_min", "x_max", "y_max")),
        ("occlusionRatio", "<f4"),
    ]
)
BOX_3D = np.dtype(
    [
        ("semanticId", "<u4"),
        *((f"{axis}_{end}", "<f4") for end in ("min", "max") for axis in "xyz"),
        ("transform", "<f4", (4, 4)),
        ("occlusionRatio", "<f4"),
    ]
)
UNNAMED = {"BACKGROUND": (0, 0, 0, 0), "UNLABELLED": (0, 0, 0, 255)}


def frame_files(number: int, reading: Reading) -> tuple[Files, Record]:
    """See `Writer`."""
    labels, is_scenery = reading.labels, reading.classes > 0
    paths = [f"/World/env0/object{label.instance - 1}" for label in labels]
    files = {
        "rgb.png": png(np.insert(reading.rgb, 3, 255, axis=2)),
        "distance_to_image_plane.npy": _npy(np.where(reading.depth > 0, reading.depth, np.float32(np.inf))),
        "camera_params.json": as_json(_camera_params(reading)),
    }
    # Each image's values, then each label's.
    segmentations = {
        "semantic": (
            np.maximum(reading.classes - (len(SCENERY) - 1), 0),
            [it.category - len(SCENERY) + 1 for it in labels],
        ),
        "instance": (reading.instances, [label.instance for label in labels]),
    }
    for kind, (image, values) in segmentations.items():
        palette = [*UNNAMED.values(), *((*distinct_color(index), 255) for index in range(image.max()))]
        files[f"{kind}_segmentation.png"] = png(np.array(palette, np.uint8)[image + is_scenery])
        keys = [*map(str, UNNAMED.values()), *(str(palette[value + 1]) for value in values)]
        classes = dict(zip(keys, ({"class": name} for name in (*UNNAMED, *(it.name for it in labels))), strict=True))
        if kind == "semantic":
            files["semantic_segmentation_labels.json"] = as_json(classes)
        else:
            files["instance_segmentation_semantics_mapping.json"] = as_json(classes)
            files["instance_segmentation_mapping.json"] = as_json(dict(zip(keys, (*UNNAMED, *paths), strict=True)))

    rows = [(label.category - len(SCENERY), label) for label in labels]
    boxes = {
        "2d_tight": np.array([(key, *it.box, it.occlusion) for key, it in rows], BOX_2D),
        "2d_loose": np.array([(key, *box_of(it.silhouette), it.occlusion) for key, it in rows], BOX_2D),
        "3d": np.array(
            [(key, *it.body.bounds().ravel(), it.world_from_object.T, it.occlusion) for key, it in rows], BOX_3D
        ),
    }
    for kind, array in boxes.items():
        files[f"bounding_box_{kind}.npy"] = _npy(array)
        files[f"bounding_box_{kind}_labels.json"] = as_json({key: {"class": label.name} for key, label in rows})
        files[f"bounding_box_{kind}_prim_paths.json"] = as_json(paths)
    return {name.replace(".", f"_{number:04}."): content for name, content in files.items()}, {}


def set_files(records: Iterable[Record], objects: Sequence[Body]) -> Iterator[tuple[str, bytes]]:
    """Each frame stands alone."""
    return iter(())


def _camera_params(reading: Reading) -> Record:
    camera = reading.camera
    focal, aperture, offset = camera.film_back()
    projection = np.zeros((4, 4))  # With Omniverse's reversed depth.
    projection[[0, 1], [0, 1]] = 2 * focal / np.array(aperture)
    projection[2] = *(2 * np.array(offset) / aperture), NEAR / (FAR - NEAR), -1
    projection[3, 2] = NEAR * FAR / (FAR - NEAR)
    return {
        "cameraModel": "pinhole" if camera.is_pinhole else "opencvFisheye" if camera.fisheye else "opencvPinhole",
        "cameraFocalLength": focal,
        "cameraAperture": aperture,
        "cameraApertureOffset": offset,
        "cameraNearFar": (NEAR, FAR),
        "cameraProjection": projection.ravel().tolist(),
        "cameraViewTransform": np.linalg.inv(reading.world_from_camera @ OPENCV_FROM_OPENGL).T.ravel().tolist(),
        "metersPerSceneUnit": 1.0,
        "renderProductResolution": (camera.width, camera.height),
        "opencv": {"K": camera.matrix.tolist(), "D": camera.distortion},  # Ours.
    }


def _npy(array: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()
