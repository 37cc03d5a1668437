"""The sheet to print: the grid, to scale, with ArUco markers from which the camera's pose is solved."""

import contextlib
import io
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from simgrasp.data.atomic import check_new, write_atomically
from simgrasp.errors import InputError
from simgrasp.extras import need
from simgrasp.locate import align
from simgrasp.locate.config import SceneConfig
from simgrasp.locate.frames import Frame
from simgrasp.locate.rig import Rig, grid_lines, workspace_of

PAPERS = {"a4": (0.297, 0.21), "letter": (0.2794, 0.2159), "a3": (0.42, 0.297)}
RIM, INCH, MOST_PAGES = 0.017, 0.0254, 100
"""`RIM` [m] is left blank around each page's part of the sheet."""
ACROSS, FEWEST, BITS = 9, 4, 6
"""The most markers along the workspace, the fewest that must be seen, and the squares along a marker's side."""
CORNERS = np.array([[-1, 1], [1, 1], [1, -1], [-1, -1]]) / 2
"""In OpenCV's order."""


@dataclass(frozen=True, eq=False)
class Markers:
    """They lie between the lines of the grid."""

    lines: tuple[np.ndarray, np.ndarray]
    """The grid's x and y."""
    centers: dict[int, np.ndarray]
    """By ArUco's number, which depends on the whole layout, so that another workspace's sheet does not fit."""
    side: float


def lay_out(config: SceneConfig) -> Markers:
    """Returns the markers of a workspace and a grid."""
    xs, ys = grid_lines(workspace_of(config), config.margin, config.grid)
    skip = -(-(max(len(xs), len(ys)) - 1) // ACROSS)
    coarse = [lines[::skip] if len(lines) > skip else lines[[0, -1]] for lines in (xs, ys)]
    centers = np.stack(np.meshgrid(*((lines[1:] + lines[:-1]) / 2 for lines in coarse)), -1).reshape(-1, 2)
    numbers = np.random.default_rng(zlib.crc32(np.rint(1e4 * centers).astype("<i8").tobytes())).permutation(100)
    side = 0.68 * min(np.diff(lines).min() for lines in coarse)
    return Markers((xs, ys), dict(zip(numbers.tolist(), centers, strict=False)), float(side))


def write_sheet(path: Path, config: SceneConfig, paper: str) -> int:
    """Writes a new PDF, and returns the number of its pages."""
    check_new(path, ".pdf")
    markers, (low, high) = lay_out(config), workspace_of(config)
    page = np.array(PAPERS.get(paper, high - low + 2 * RIM))
    counts = np.ceil((high - low) / (page - 2 * RIM) - 1e-6).astype(int)
    if counts.prod() > MOST_PAGES:
        raise InputError(f"This workspace needs {counts.prod()} pages, over {MOST_PAGES}. Use --paper whole.")
    buffer = io.BytesIO()
    with PdfPages(buffer, metadata={"Creator": None, "Producer": None, "CreationDate": None}) as pdf:
        for row, column in np.ndindex(counts[1], counts[0]):
            first = low + (page - 2 * RIM) * (column, row)
            title = f"Column {column + 1} of {counts[0]}, row {row + 1} of {counts[1]} from the bottom"
            pdf.savefig(_page(markers, first, np.minimum(first + page - 2 * RIM, high), page, title))
    write_atomically(path, buffer.getvalue())
    return int(counts.prod())


def solve_pose(frame: Frame, config: SceneConfig, rig: Rig, calibrated: bool) -> Rig:
    """Returns the rig that sees the sheet as the frame does."""
    aruco, markers = need("cv2").aruco, lay_out(config)
    options = aruco.DetectorParameters()
    options.cornerRefinementMethod = aruco.CORNER_REFINE_SUBPIX
    corners, numbers, _ = aruco.ArucoDetector(_dictionary(), options).detectMarkers(frame.rgb[..., ::-1].copy())
    seen = dict(zip([] if numbers is None else numbers.ravel().tolist(), corners, strict=True))
    if len(known := [number for number in seen if number in markers.centers]) < FEWEST:
        raise InputError(f"{len(known)} of the sheet's markers show, and {FEWEST} are needed. Uncover and light it.")
    xy = np.concatenate([markers.centers[number] + markers.side * CORNERS for number in known])
    pixels = np.concatenate([seen[number].reshape(4, 2) for number in known]).astype(float)
    with contextlib.suppress(InputError):
        rig = align.solved(rig, xy, 0.0, pixels[:, None], calibrated)[0]
        if np.median(np.linalg.norm(rig.on_plane(pixels) - xy, axis=1)) < markers.side / 12:
            return rig
    raise InputError(
        "The markers fit no camera. Is this the sheet of this workspace and grid, lying flat, with its pages joined "
        "at their dashed edges, and are some markers in view in each direction?"
    )


def _dictionary() -> Any:
    aruco = need("cv2").aruco
    return aruco.getPredefinedDictionary(aruco.DICT_4X4_100)


def _page(markers: Markers, low: np.ndarray, high: np.ndarray, page: np.ndarray, title: str) -> Figure:
    figure = Figure(figsize=tuple(page / INCH))
    axes = figure.add_axes((*(RIM / page), *((high - low) / page)))
    for axis, lines, draw in zip((axes.xaxis, axes.yaxis), markers.lines, (axes.axvline, axes.axhline), strict=True):
        axis.set_ticks(lines, [f"{1000 * line:.0f}" for line in lines], fontsize=7)
        for line in lines:
            draw(line, color="#909090", linewidth=0.5)
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    axes.spines[:].set(linestyle=(0, (4, 4)), linewidth=0.5)
    for number, center in markers.centers.items():
        rows, columns = np.nonzero(_dictionary().generateImageMarker(number, BITS))
        whites = np.stack([columns - (BITS - 1) / 2, (BITS - 1) / 2 - rows], 1)[:, None] + CORNERS
        for squares, color in ([1.25 * BITS * CORNERS], "white"), ([BITS * CORNERS], "black"), (whites, "white"):
            shapes = list(center + np.array(squares) * markers.side / BITS)
            axes.add_collection(PolyCollection(shapes, color=color, linewidth=0.1, zorder=3), autolim=False)
    ruler = figure.add_axes((RIM / page[0], 1 - 0.7 * RIM / page[1], min(0.1 / page[0], 0.9), 0.002 / page[1]))
    ruler.set(facecolor="black", xticks=[], yticks=[])
    note = f"  This bar is {1000 * min(0.1, 0.9 * page[0]):.0f} mm. {title}. x is to the right and y up, in mm."
    ruler.text(1, 0.5, note, fontsize=7, va="center", transform=ruler.transAxes)
    return figure
