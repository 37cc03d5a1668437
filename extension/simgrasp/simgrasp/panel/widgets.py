"""The panel's building blocks. Each adds itself to the container that is open."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import omni.ui as ui
from PIL import Image, ImageDraw, ImageFont, ImageSequence

from simgrasp.data.pictures import GUTTER, sheet

LABEL_WIDTH, ROW, GAP = 92, 28, 8


@contextlib.contextmanager
def card(**size: float) -> Iterator[None]:
    """Opens a column on a rounded plate."""
    with ui.ZStack(**size):
        ui.Rectangle(name="card")
        with ui.VStack():
            ui.Spacer(height=14)
            with ui.HStack():
                ui.Spacer(width=14)
                with ui.VStack(spacing=GAP):
                    yield
                ui.Spacer(width=14)
            ui.Spacer(height=14)


@contextlib.contextmanager
def row(label: str, width: int = LABEL_WIDTH) -> Iterator[None]:
    """Opens a line that begins with a label."""
    with ui.HStack(height=ROW, spacing=GAP):
        ui.Label(label, name="muted", width=width)
        yield


def note(text: str = "", name: str = "muted") -> ui.Label:
    """Adds text that wraps."""
    return ui.Label(text, name=name, word_wrap=True, height=0, alignment=ui.Alignment.LEFT_TOP)


class Choice:
    """A drop-down list of names."""

    def __init__(self, names: Sequence[str], chosen: str = "") -> None:
        self.frame = ui.Frame(height=ROW)
        self.offer(names, chosen)

    def offer(self, names: Sequence[str], chosen: str = "") -> None:
        """Replaces the list."""
        self.names = list(names)
        with self.frame:
            self._box = ui.ComboBox(self.names.index(chosen) if chosen in self.names else 0, *self.names)

    @property
    def value(self) -> str:
        """The chosen name, or nothing if there are none."""
        return self.names[self._box.model.get_item_value_model().as_int] if self.names else ""


class Text:
    """A line that the user types. It is checked by the command that gets it."""

    def __init__(self, value: str = "") -> None:
        self.frame = ui.StringField(height=ROW)
        self.frame.model.set_value(value)

    @property
    def value(self) -> str:
        """Without the spaces and quotes that a pasted path brings."""
        return self.frame.model.as_string.strip().strip('"')


class Picture:
    """Shows an image or plays a film, or until then a hint."""

    def __init__(self, hint: str) -> None:
        self._provider, self._frames, self.index = ui.ByteImageProvider(), list[Image.Image](), -1
        with ui.ZStack():
            ui.Rectangle(name="well")
            self._hint = ui.Label(hint, name="muted", alignment=ui.Alignment.CENTER)
            self.frame = ui.ImageWithProvider(self._provider, fill_policy=ui.IwpFillPolicy.IWP_PRESERVE_ASPECT_FIT)
        self.frame.visible = False

    def open(self, path: Path, fold: bool = True) -> None:
        """Shows a file. A sheet that is four tiles wide is folded in two, to fit."""
        with Image.open(path) as image:
            frames = [frame.convert("RGBA") for frame in ImageSequence.Iterator(image)]
        if fold and frames[0].width > 2.2 * frames[0].height:
            half, height = (frames[0].width - GUTTER) // 2, frames[0].height
            frames = [sheet([frames[0].crop((x, 0, x + half, height)) for x in (0, half + GUTTER)], 1).convert("RGBA")]
        self.show(*frames)

    def show(self, *frames: Image.Image) -> None:
        """Shows RGBA frames."""
        for frame in frames:
            frame.thumbnail((1280, 1280))
        self._frames, self.index, self._hint.visible, self.frame.visible = list(frames), -1, False, True
        self._began = time.monotonic()
        self.update()

    def update(self) -> None:
        """Moves a film on."""
        if self._frames and (index := int(8 * (time.monotonic() - self._began)) % len(self._frames)) != self.index:
            self.index, frame = index, self._frames[index]
            self._provider.set_bytes_data(bytearray(frame.tobytes()), list(frame.size))


def draw_curve(points: Sequence[dict[str, float]], updates: float, size: tuple[int, int]) -> Image.Image:
    """Returns the success and lift over the updates so far."""
    fine = 2  # Drawn larger, then shrunk, for smooth lines.
    image = Image.new("RGBA", (fine * size[0], fine * size[1]), "#121417")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(13 * fine)
    corner, extent = fine * np.array([52, size[1] - 34]), fine * np.array([size[0] - 84, 66 - size[1]])

    def place(x: float, y: float) -> tuple[float, float]:
        return tuple(corner + extent * (x, y))

    for share in np.linspace(0, 1, 5):
        draw.line([place(0, share), place(1, share)], "#262C33", fine)
        draw.text(np.subtract(place(0, share), (16, 0)).tolist(), f"{share:.0%}", "#93A0AE", font, "rm")
        draw.text(np.add(place(share, 0), (0, 16)).tolist(), f"{share * updates:,.0f}", "#93A0AE", font, "mt")
    draw.text(
        (float(corner[0]), 14 * fine),
        "Success by update, on new randomized episodes. Lift is grey.",
        "#93A0AE",
        font,
        "lm",
    )
    for key, color in ("lift_rate", "#5D6772"), ("success_rate", "#5AA2FF"):
        line = [place(point["update"] / updates, point[key]) for point in points]
        draw.line(line, color, 2 * fine, "curve")
        for center in line:
            draw.circle(center, 3.5 * fine, color)
    return image.reduce(fine)


def button(text: str, clicked: Callable[[], None], primary: bool = False) -> ui.Button:
    """Adds a button."""
    return ui.Button(text, clicked_fn=clicked, name="primary" if primary else "", height=32)
