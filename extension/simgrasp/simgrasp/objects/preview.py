"""The picture of a new object: from two sides, with its colliders, and in the hand."""

from dataclasses import replace

import numpy as np
import trimesh
from PIL import Image

from simgrasp.data.pictures import captioned, distinct_color, png, sheet
from simgrasp.objects.checks import ExpertGrasp
from simgrasp.render.fast import FastRenderer
from simgrasp.render.protocol import plain_looks
from simgrasp.scene.camera import Camera
from simgrasp.scene.importing import millimetres
from simgrasp.scene.mesh import Mesh
from simgrasp.scene.model import NO_ROBOT, Body, Scene
from simgrasp.scene.pose import Pose, look_at, transform

SIZE = 400
CAMERA = Camera(SIZE, SIZE, 2 * SIZE, 2 * SIZE, (SIZE - 1) / 2, (SIZE - 1) / 2)
FRONT, BACK = np.array([0.5, -0.72, 0.48]), np.array([-0.5, 0.72, 0.48])


def draw(body: Body, grasp: ExpertGrasp | None) -> bytes:
    """Returns a PNG."""
    size = np.ptp(body.bounds(), axis=0)
    middle, distance = np.array([0, 0, size[2] / 2]), 2.4 * np.linalg.norm(size)
    eyes, upright = look_at(middle + distance * np.array([FRONT, BACK]), middle), np.eye(4)[None]
    front, back = _views(Scene(NO_ROBOT, (body,)), upright, eyes)
    hulls = [trimesh.convex.convex_hull(collider.vertices) for collider in body.colliders]
    colors = [np.divide(distinct_color(index), 255) for index in range(len(hulls))]
    pieces = tuple(Mesh(it.vertices, it.faces, tuple(color)) for it, color in zip(hulls, colors, strict=True))
    (solid,) = _views(Scene(NO_ROBOT, (replace(body, visuals=pieces),)), upright, eyes[:1])
    tiles = [
        captioned(front, f"{body.name}: {millimetres(size)}"),
        captioned(back, f"From behind. {1000 * body.mass:,.0f} g"),
        captioned(Image.blend(front, solid, 0.7), f"Colliders: {len(pieces)}"),
    ]
    if grasp:
        world_from_tool = grasp.world_from_camera @ np.linalg.inv(grasp.setup.gripper.tool_from_camera)
        aim = transform(grasp.world_from_bodies[-1], middle + np.array([0, 0, 0.03]))
        eye = look_at(aim + (distance + 0.35) * world_from_tool[:3, :3] @ (0.85, 0.45, -0.25), aim)
        (hand,) = _views(grasp.setup.scene, grasp.world_from_bodies, eye[None])
        wrist = Image.fromarray(grasp.wrist_image.repeat(2, 0).repeat(2, 1))
        hand.paste(wrist, (SIZE - wrist.width, SIZE - wrist.height))
        tiles.append(captioned(hand, f"The expert: {grasp.rates['success_rate']:.0%}. Inset: its first image"))
    return png(sheet(tiles, len(tiles)))


def _views(scene: Scene, world_from_bodies: Pose, eyes: Pose) -> list[Image.Image]:
    checks = np.indices((2, 2)).sum(0).repeat(64, 0).repeat(64, 1) % 2 * 18 + 200
    looks = plain_looks(len(eyes))
    looks["table_period"], looks["table_half_size"], looks["backdrop_tint"] = 0.1, 5, 1  # Squares of 5 cm.
    renderer = FastRenderer(scene, CAMERA, checks.astype(np.uint8)[None, ..., None].repeat(3, -1))
    poses = np.broadcast_to(world_from_bodies, (len(eyes), *world_from_bodies.shape))
    return [Image.fromarray(image) for image in renderer.render(poses, eyes, looks)]
