"""Reads and writes `labels.csv`: which object stood where in which photo."""

import csv
import io
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from simgrasp.data.atomic import write_atomically
from simgrasp.errors import InputError

FILE, ABSENT, LARGEST = "labels.csv", "absent", 5_000_000
NAMES = {"filename": "file", "file name": "file", "image": "file", "photo": "file"}
UNITS = {
    **{key: {"": 1.0, "m": 1.0, "metres": 1.0, "meters": 1.0, "cm": 0.01, "mm": 0.001} for key in "xy"},
    "yaw": {"deg": math.pi / 180, "degrees": math.pi / 180, "°": math.pi / 180, "rad": 1.0, "radians": 1.0},
}


@dataclass(frozen=True)
class Label:
    """One row."""

    file: str
    object: str
    """Empty if the file has no such column."""
    x: float
    """[m] of the centre of the object's footprint; NaN if the photo shows no object."""
    y: float
    yaw: float = math.nan
    """[rad] anticlockwise from above; NaN if unknown."""


def read_labels(path: Path) -> list[Label]:
    """Returns the rows under the header, whichever separator the file uses and whatever stands above."""
    try:
        if path.stat().st_size > LARGEST:
            raise InputError(f"{path} is over the limit of {LARGEST // 10**6} MB.")
        text = path.read_text("utf-8-sig")
        tables = [list(csv.reader(io.StringIO(text), delimiter=mark, skipinitialspace=True)) for mark in ",;\t|"]
    except (OSError, UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"Cannot read {path}: {error}. It must be a UTF-8 CSV file of file,x,y in metres.") from error
    for rows in tables:
        for number, row in enumerate(rows):
            headings = [_heading(cell) for cell in row]
            if {"file", "x", "y"} <= {name for name, _ in headings}:
                return _labels(path, headings, rows, number)
    raise InputError(f"{path} has no header with the columns file, x and y.")


def write_labels(path: Path, labels: Sequence[Label]) -> None:
    """Writes the file atomically."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["file", "x", "y", "yaw_deg", "object"])
    for label in labels:
        place = [ABSENT if math.isnan(value) else f"{value:.6f}" for value in (label.x, label.y)]
        yaw = "" if math.isnan(label.yaw) else f"{math.degrees(label.yaw):.2f}"
        writer.writerow([label.file, *place, yaw, label.object])
    write_atomically(path, text.getvalue())


def _heading(cell: str) -> tuple[str, str]:
    """Returns a column's name and unit, from such as `X (mm)` or `yaw_deg`."""
    words = " ".join(re.findall(r"[^\W_]+|°", cell.lower()))
    name, _, unit = words.partition(" ")
    return (name, unit.removeprefix("in ")) if name in UNITS else (NAMES.get(words, words), "")


def _labels(path: Path, headings: list[tuple[str, str]], rows: list[list[str]], header: int) -> list[Label]:
    names, scales = [name for name, _ in headings], {}
    for name, unit in headings:
        if name in ("file", "object", *UNITS) and names.count(name) > 1:
            raise InputError(f"{path} has more than one column for {name}.")
        if name in UNITS:
            if unit not in UNITS[name]:
                spelled = "yaw_deg or yaw_rad" if name == "yaw" else f"{name}, {name}_cm or {name}_mm"
                raise InputError(f"{path} leaves the unit of its column {name} unclear. Name it {spelled}.")
            scales[name] = UNITS[name][unit]
    labels = []
    for number, row in enumerate(rows[header + 1 :], header + 2):
        if not any(cell.strip() for cell in row) or [_heading(cell) for cell in row] == headings:
            continue
        where = f"{path}, row {number}"
        if any(cell.strip() for cell in row[len(names) :]):
            raise InputError(f"{where} has more cells than the header. Are its decimal commas unquoted?")
        cells = {name: cell.strip() for name, cell in zip(names, row, strict=False)}
        if not cells.get("file"):
            raise InputError(f"{where} names no file.")
        where = f"{where} ({cells['file']})"
        place = {name: scale * _number(cells.get(name, ""), name, where) for name, scale in scales.items()}
        if math.isnan(place["x"]) != math.isnan(place["y"]):
            raise InputError(f"{where}: x and y must both be numbers, or both be `{ABSENT}`.")
        labels.append(Label(cells["file"].replace("\\", "/"), cells.get("object", ""), **place))
    if not labels:
        raise InputError(f"{path} has a header and no rows.")
    return labels


def _number(cell: str, name: str, where: str) -> float:
    if cell.lower() == ABSENT or (name == "yaw" and not cell):
        return math.nan
    try:
        value = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{where}: {name} is {cell!r}, which is not a number.")
    return value
