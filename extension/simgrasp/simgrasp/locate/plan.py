"""Where each pair is to be taken."""

import math

from simgrasp.errors import InputError
from simgrasp.locate.config import FEWEST_PAIRS, MOST_PHOTOS, SceneConfig
from simgrasp.locate.labels import Label
from simgrasp.locate.photos import file_name, short_name
from simgrasp.locate.rig import grid_points, grid_shape, spread_out, workspace_of
from simgrasp.locate.studio import load_meshes
from simgrasp.locate.symmetry import symmetry_of

YAW_STEP = 15
"""Degrees, so that a person can judge it."""


def plan_pairs(config: SceneConfig) -> list[Label]:
    """Returns each object in turn at each point of the grid, or at `pairs` of them that lie far apart."""
    workspace = workspace_of(config)
    count = int(grid_shape(workspace, config.margin, config.grid).prod())
    if (
        count < FEWEST_PAIRS
        or count > 20 * MOST_PHOTOS
        or min(count, config.pairs or count) * len(config.object) > MOST_PHOTOS
    ):
        raise InputError(
            f"A --grid of {config.grid} m has {count} points on this workspace. It needs at least {FEWEST_PAIRS}, "
            f"and all objects together may have at most {MOST_PHOTOS} photos."
        )
    points, labels = grid_points(workspace, config.margin, config.grid), []
    points = points[spread_out(points, config.pairs)] if config.pairs else points
    for name, meshes in zip(config.object, load_meshes(config.object), strict=True):
        symmetry = symmetry_of(meshes)
        for number, (x, y) in enumerate(points.tolist()):
            turn = YAW_STEP * (7 * number % math.ceil(360 / YAW_STEP / max(symmetry, 1)) * config.yaw)
            yaw = math.radians(turn) if symmetry else math.nan
            labels.append(Label(file_name(name, number), short_name(name), x, y, yaw))
    return labels
