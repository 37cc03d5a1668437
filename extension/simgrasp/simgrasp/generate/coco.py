"""Writes COCO's instance annotations, with masks in run-length encoding."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from pycocotools import mask as masks

from simgrasp.data.pictures import png
from simgrasp.generate.writer import Files, Record, as_json
from simgrasp.scene.model import Body
from simgrasp.simulate.sensing import SCENERY, Reading


def frame_files(number: int, reading: Reading) -> tuple[Files, Record]:
    """See `Writer`."""
    name, annotations = f"{number:06}.png", []
    for label in reading.labels:
        (left, top, right, bottom), runs = label.box, masks.encode(np.asfortranarray(label.mask, np.uint8))
        annotations.append(
            {
                "image_id": number + 1,
                "category_id": label.category - len(SCENERY) + 1,
                "bbox": [left, top, right - left + 1, bottom - top + 1],
                "area": int(np.count_nonzero(label.mask)),
                "segmentation": {"size": runs["size"], "counts": runs["counts"].decode()},
                "iscrowd": 0,
            }
        )
    image = {"id": number + 1, "file_name": name, "width": reading.camera.width, "height": reading.camera.height}
    return {f"images/{name}": png(reading.rgb)}, {"image": image, "annotations": annotations}


def set_files(records: Iterable[Record], objects: Sequence[Body]) -> Iterator[tuple[str, bytes]]:
    """See `Writer`."""
    images, annotations, numbers = [], [], itertools.count(1)
    for record in records:
        images.append(record["image"])
        annotations += [{"id": next(numbers), **annotation} for annotation in record["annotations"]]
    categories = [{"id": index, "name": body.name, "supercategory": "object"} for index, body in enumerate(objects, 1)]
    about = {"info": {"description": "Simulated by simgrasp"}, "licenses": []}
    yield "annotations.json", as_json(about | {"categories": categories, "images": images, "annotations": annotations})
