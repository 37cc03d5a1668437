"""What a camera reports: colour, depth, masks, boxes, cuboids and poses, on any renderer."""

import itertools
from dataclasses import dataclass

import numpy as np

from simgrasp.render.protocol import HIDDEN, NOTHING, TABLE, Renderer
from simgrasp.render.sensor import exposed, noisy_colors, noisy_depth
from simgrasp.scene.camera import Camera
from simgrasp.scene.model import Body, Scene
from simgrasp.scene.pose import Pose, scaling, transform

SCENERY = ("background", "table", "robot")
"""The classes before the objects' own."""
ZOOM_OUT = 3
View = tuple[Pose, Pose, np.ndarray]
"""What a `Renderer` takes, as a batch of one."""


@dataclass(frozen=True, eq=False)
class Label:
    """An object of which at least one pixel shows."""

    instance: int
    """Its value in `Reading.instances`: its index among the scene's objects, plus one."""
    body: Body
    category: int
    """Its value in `Reading.classes`."""
    mask: np.ndarray
    """(H, W): where it shows."""
    silhouette: np.ndarray
    """(H, W): where it would show if nothing hid it."""
    pixels_outside: int
    """About how much more of it lies beyond the image's edges."""
    world_from_object: Pose
    camera_from_object: Pose

    @property
    def name(self) -> str:
        """The object's name."""
        return self.body.name

    @property
    def box(self) -> tuple[int, int, int, int]:
        """The first column and row of `mask`, then the last."""
        return box_of(self.mask)

    @property
    def cuboid(self) -> np.ndarray:
        """(8, 3) corners in the camera's frame. `Camera.project` gives their pixels."""
        return transform(self.camera_from_object, np.array(list(itertools.product(*self.body.bounds().T))))

    @property
    def occlusion(self) -> float:
        """The share of its silhouette that is hidden."""
        return 1 - np.count_nonzero(self.mask) / np.count_nonzero(self.silhouette)


@dataclass(frozen=True, eq=False)
class Reading:
    """One camera's frame. The labels are exact; `rgb` and `depth` have passed through the sensor."""

    rgb: np.ndarray
    """(H, W, 3) sRGB bytes."""
    depth: np.ndarray
    """(H, W) [m] along the optical axis; 0 for no reading."""
    instances: np.ndarray
    """(H, W): 0 where there is no object."""
    classes: np.ndarray
    """(H, W) indices of `class_names`."""
    class_names: tuple[str, ...]
    labels: list[Label]
    camera: Camera
    world_from_camera: Pose


def box_of(mask: np.ndarray) -> tuple[int, int, int, int]:
    """Returns the first column and row in which a mask is set, then the last."""
    columns, rows = np.flatnonzero(mask.any(0)).tolist(), np.flatnonzero(mask.any(1)).tolist()
    return columns[0], rows[0], columns[-1], rows[-1]


def class_names(scene: Scene) -> tuple[str, ...]:
    """Returns the scenery's classes, then one for each name of an object."""
    return (*SCENERY, *dict.fromkeys(body.name for body in scene.objects))


def take_photo(renderer: Renderer, view: View, sensor: np.ndarray, frame: int) -> np.ndarray:
    """Returns the colours of one frame. `sensor` is a `SENSOR`, as a batch of one."""
    return noisy_colors(renderer.render(*view[:2], exposed(view[2], sensor)), sensor, frame)[0]


def take_reading(
    renderer: Renderer, scene: Scene, camera: Camera, view: View, sensor: np.ndarray, frame: int
) -> Reading:
    """Takes one frame, with its labels."""
    (poses, eye, _), links, names = view, len(scene.robot.links), class_names(scene)
    rgb = take_photo(renderer, view, sensor, frame)
    hits = renderer.trace(*view)
    categories = [names.index(body.name, len(SCENERY)) for body in scene.objects]
    by_body = np.array([SCENERY.index("robot")] * links + categories + [0, 0], np.int16)
    by_body[[NOTHING, TABLE]] = SCENERY.index("background"), SCENERY.index("table")
    instances, labels = np.maximum(hits.body[0] - (links - 1), 0), []
    for index in np.flatnonzero(np.bincount(instances.ravel())[1:]).tolist():
        body, pose, mask = scene.objects[index], poses[0, links + index], instances == index + 1
        silhouette, outside = trace_alone(renderer, camera, view, links + index)
        described = index + 1, body, categories[index], mask, silhouette | mask, outside
        labels.append(Label(*described, pose, np.linalg.inv(eye[0]) @ pose))
    depth = noisy_depth(hits.depth, camera, sensor, frame)[0]
    return Reading(rgb, depth, instances, by_body[hits.body[0]], names, labels, camera, eye[0])


def trace_alone(renderer: Renderer, camera: Camera, view: View, body: int) -> tuple[np.ndarray, int]:
    """Returns a body's silhouette, and how many pixels of it lie outside the image."""
    poses, eye, bare = view[0], view[1], view[2].copy()
    alone, bare["table_half_size"] = np.broadcast_to(HIDDEN, poses.shape).copy(), 0
    alone[0, body] = poses[0, body]
    silhouette = renderer.trace(alone, eye, bare).body[0] == body
    if not (silhouette[[0, -1]].any() or silhouette[:, [0, -1]].any()):
        return silhouette, 0
    # Squeezing it towards the optical axis shows it as a wider lens would.
    squeeze = eye[0] @ scaling((1 / ZOOM_OUT, 1 / ZOOM_OUT, 1)) @ np.linalg.inv(eye[0])
    rows, columns = np.nonzero(renderer.trace(squeeze @ alone, eye, bare).body[0] == body)
    x, y = camera.cx + ZOOM_OUT * (columns - camera.cx), camera.cy + ZOOM_OUT * (rows - camera.cy)
    outside = (x < -0.5) | (x > camera.width - 0.5) | (y < -0.5) | (y > camera.height - 0.5)
    return silhouette, ZOOM_OUT**2 * int(outside.sum())
