"""How a person steers a capture: lines on standard input, or keys in a window that shows the live image."""

import os
import queue
import sys
import threading
import time
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from simgrasp import events, progress
from simgrasp.data.atomic import write_atomically
from simgrasp.data.pictures import png
from simgrasp.errors import InputError

KEYS = "Enter takes the frame, r redoes the last point (or r 12 the twelfth), s skips, q stops."
PERIOD = 0.25
"""Seconds between two writes of the live image."""


class Console:
    """The live image always goes into a file, too, which the panel shows."""

    def __init__(self, live: Path, window: bool) -> None:
        self._live, self._commands, self._written = live, queue.SimpleQueue[str](), -np.inf
        self._figure: Any = self._window() if window else None
        threading.Thread(target=self._listen, daemon=True).start()
        progress.say(f"{KEYS} The live image is {'in the window' if window else live}.")

    def show(self, image: Image.Image) -> None:
        """Replaces the live image."""
        if time.monotonic() - self._written > PERIOD:
            write_atomically(self._live, png(image))
            self._written = time.monotonic()
            events.emit(picture=(str(self._live.resolve()), self._written))
        if self._figure:
            axes = self._figure.axes[0]
            axes.images[0].set_data(image) if axes.images else axes.imshow(image)
            self._figure.canvas.draw_idle()

    def command(self, seconds: float) -> str | None:
        """Returns the next command, or None if there is none in that time."""
        if self._figure:
            self._figure.canvas.flush_events()
        try:
            command = self._commands.get(timeout=seconds)
        except queue.Empty:
            return None
        self._written = -np.inf
        return command

    def close(self) -> None:
        """Closes the window, and removes the live image."""
        if self._figure:
            sys.modules["matplotlib.pyplot"].close(self._figure)
        self._live.unlink(missing_ok=True)

    def _listen(self) -> None:
        # Unbuffered, since Python aborts if a thread holds the lock of sys.stdin when the process ends.
        with os.fdopen(0, "rb", buffering=0, closefd=False) as lines:
            for line in lines:
                self._commands.put(line.decode(errors="replace").strip().lower())
        if not self._figure:
            self._commands.put("q")

    def _window(self) -> Any:
        from matplotlib import pyplot

        figure = pyplot.figure("simgrasp capture", (10, 7))
        if figure.canvas.required_interactive_framework is None or figure.canvas.manager is None:
            raise InputError(
                "No window can be opened: that needs a display, and Tk or Qt. Add --headless, or use the panel."
            )
        keys = {"enter": "", " ": "", "r": "r", "s": "s", "q": "q"}
        figure.canvas.mpl_disconnect(figure.canvas.manager.key_press_handler_id or 0)

        def pressed(event: Any) -> None:
            if event.key in keys:
                self._commands.put(keys[event.key])

        figure.canvas.mpl_connect("key_press_event", pressed)
        figure.canvas.mpl_connect("close_event", lambda _: self._commands.put("q"))
        figure.add_axes((0, 0, 1, 1)).set_axis_off()
        figure.show()
        return figure
