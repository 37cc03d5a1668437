"""The printed ChArUco board of `calibrate`."""

import io
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from simgrasp.data.atomic import check_new, write_atomically
from simgrasp.extras import need
from simgrasp.locate.sheet import INCH, PAPERS
from simgrasp.robot.config import BOARD
from simgrasp.scene.mesh import Mesh
from simgrasp.scene.model import Body, Hull
from simgrasp.scene.objects import make_body
from simgrasp.scene.shapes import outline, solid

SQUARES, SQUARE, CELLS = (9, 6), 0.028, 8
"""Across and down; a square's side [m]; and the cells along it, of which a marker with its border takes six."""
SIZE, A4 = SQUARE * np.array(SQUARES), np.array(PAPERS["a4"])
THICKNESS, FEWEST_CORNERS = 0.003, 10


def write_board(path: Path) -> None:
    """Writes a new PDF of one page, which fits A4 and Letter."""
    check_new(path, ".pdf")
    figure, buffer = Figure(figsize=(A4[0] / INCH, A4[1] / INCH)), io.BytesIO()
    axes = figure.add_axes((*(0.5 - SIZE / A4 / 2), *(SIZE / A4)), frameon=False, xticks=[], yticks=[])
    axes.imshow(_cells().repeat(16, 0).repeat(16, 1), cmap="gray", interpolation="none", aspect="auto")
    axes.set_xlabel(f"Print at 100%: a square is {1000 * SQUARE:.0f} mm.", fontsize=8, labelpad=14)
    figure.savefig(buffer, format="pdf", metadata={"Creator": None, "Producer": None, "CreationDate": None})
    write_atomically(path, buffer.getvalue())


def find_corners(rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Returns the squares' corners that show: on the board (N, 3), and in the image (N, 2). None if too few do."""
    board = _board()
    pixels, numbers, _, _ = need("cv2").aruco.CharucoDetector(board).detectBoard(rgb[..., ::-1].copy())
    if numbers is None or len(numbers) < FEWEST_CORNERS or board.checkCharucoCornersCollinear(numbers):
        return None
    return board.getChessboardCorners()[numbers.ravel()].astype(float), pixels.reshape(-1, 2).astype(float)


def board_body() -> Body:
    """Returns the page, glued to a card, for a simulation. Each dark cell is two triangles, so its edges stay sharp."""
    card, (rows, columns) = solid(outline("box", A4), THICKNESS, (0.9, 0.9, 0.9)), np.nonzero(_cells() == 0)
    centers = (np.stack([columns, rows], 1) + 0.5) * SQUARE / CELLS - SIZE / 2
    corners = np.insert(centers[:, None] * (1, -1) + outline("box", np.full(2, SQUARE / CELLS)), 2, THICKNESS + 1e-4, 2)
    faces = 4 * np.arange(len(corners))[:, None, None] + [[0, 1, 2], [0, 2, 3]]
    ink = Mesh(corners.reshape(-1, 3), faces.reshape(-1, 3), (0.08, 0.08, 0.08), metallic=0.0)
    return make_body(BOARD, (card, ink), 0.1, (Hull(card.vertices),))


def _board() -> Any:
    aruco = need("cv2").aruco
    return aruco.CharucoBoard(SQUARES, SQUARE, SQUARE * 6 / CELLS, aruco.getPredefinedDictionary(aruco.DICT_4X4_50))


def _cells() -> np.ndarray:
    return _board().generateImage(tuple(4 * CELLS * side for side in SQUARES))[2::4, 2::4]
