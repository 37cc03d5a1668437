"""What a look means to a physically based renderer: the table and floor as meshes, and each mesh's material."""

from dataclasses import replace

import numpy as np

from simgrasp.scene.color import to_srgb
from simgrasp.scene.mesh import Mesh
from simgrasp.scene.pose import make_pose

FLOOR_DEPTH, FLOOR_HALF_SIZE, FLOOR_PERIOD = 0.75, 6.0, 1.5
SQUARE = np.array([[-1.0, -1], [1, -1], [1, 1], [-1, 1]])
QUAD = np.array([[0, 1, 2], [0, 2, 3]])


def table_and_floor(look: np.ndarray, surfaces: np.ndarray) -> tuple[Mesh, Mesh]:
    """Returns both in the world's frame. The floor wears the backdrop's surface."""

    def quad(corners: np.ndarray, z: float, uv: np.ndarray, name: str, roughness: float) -> Mesh:
        # A tint may exceed 1, where `to_srgb` stops.
        brightest = max(1.0, float(look[f"{name}_tint"].max()))
        red, green, blue = (to_srgb(look[f"{name}_tint"] / brightest) * brightest ** (1 / 2.3)).tolist()
        vertices, texture = np.insert(corners, 2, z, axis=1), surfaces[look[f"{name}_surface"]]
        return Mesh(vertices, QUAD, (red, green, blue), texture, uv[QUAD], metallic=0.0, roughness=roughness)

    corners, far = SQUARE * look["table_half_size"], SQUARE * FLOOR_HALF_SIZE
    table = quad(corners, 0, corners / look["table_period"] + look["table_shift"], "table", table_roughness(look))
    floor = quad(far, -FLOOR_DEPTH, far / FLOOR_PERIOD, "backdrop", 0.8)
    return table.moved(make_pose(rotation_vector=(0, 0, float(look["table_angle"])))), floor


def table_roughness(look: np.ndarray) -> float:
    """A table with a stronger highlight is a smoother one."""
    return float(np.interp(look["table_specular"], (0, 0.25, 1), (0.7, 0.3, 0.15)))


def finished(mesh: Mesh, look: np.ndarray, is_link: bool) -> tuple[Mesh, np.ndarray]:
    """Returns the mesh with what its material leaves open taken from the look, and the tint of its colour."""
    metallic = mesh.metallic if mesh.metallic is not None else 0.0 if is_link else float(look["metallic"])
    roughness = mesh.roughness if mesh.roughness is not None else float(look["roughness"])
    return replace(mesh, metallic=metallic, roughness=roughness), look["robot_tint" if is_link else "object_tint"]
