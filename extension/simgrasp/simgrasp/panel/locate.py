"""The panel's pages for locating an object from a fixed camera."""

import contextlib
import functools
from pathlib import Path
from typing import Any

import omni.ui as ui

from simgrasp.locate.config import SceneConfig
from simgrasp.panel.page import Page
from simgrasp.panel.widgets import GAP, note

KEYS = {"Take": "", "Redo": "r", "Skip": "s", "Finish": "q"}


class CapturePage(Page):
    """`locate capture`"""

    title, hint = "Capture", "The camera will show here,\nwith the object's twin where it should stand."

    def build(self) -> None:
        self.source, self.camera = self.panel.field("Source", "webcam"), self.panel.field("Calibration")
        self.width, self.length, self.grid, self.pairs = (
            self.panel.field(label, str(value))
            for label, value in {
                "Along x, m": SceneConfig.workspace[2],
                "Along y, m": SceneConfig.workspace[3],
                "Grid, m": SceneConfig.grid,
                "Pairs": "",
            }.items()
        )
        self.start = self.panel.action("Start or resume", self._start, primary=True)
        note(
            "The source is webcam, realsense, simulated, a video or a bag. The calibration and the pairs are optional."
        )
        self._shown: tuple[str, float] | None = None

    def build_below(self) -> None:
        with ui.HStack(height=0, spacing=GAP):
            self.keys = {
                name: self.panel.action(name, functools.partial(self._send, key), not key, needs_idle=False)
                for name, key in KEYS.items()
            }

    def update(self) -> None:
        job = self.panel.job
        live = job.picture if job and job.running else None
        for button in self.keys.values():
            button.enabled = live is not None
        if live and live != self._shown:
            self._shown = live
            with contextlib.suppress(FileNotFoundError):  # The job has just ended.
                self.picture.open(Path(live[0]), fold=False)

    def scene_flags(self) -> list[str]:
        """Returns the object, the workspace and the camera, as flags."""
        camera = [f"--camera={Path(self.camera.value).expanduser()}"] if self.camera.value else []
        workspace = ["--workspace", "0", "0", self.width.value, self.length.value]
        return [f"--object={self.panel.object.value}", f"--grid={self.grid.value}", *camera, *workspace]

    def _start(self) -> None:
        pairs = [f"--pairs={self.pairs.value}"] if self.pairs.value else []
        flags = [f"--source={self.source.value}", f"--renderer={self.panel.renderer.value}", "--ask", "--headless"]
        self.panel.run(["locate", "capture", *self.scene_flags(), *pairs, *flags], self._captured)

    def _send(self, key: str) -> None:
        if self.panel.job:
            self.panel.job.send(key)

    def _captured(self, result: dict[str, Any]) -> str:
        self.panel.page(LocatePage).photos.frame.model.set_value(str(self.panel.host.folder / result["capture"]))
        if result["overlays"]:
            self.picture.open(self.panel.host.folder / result["overlays"], fold=False)
        return f"{result['pairs']} of {result['planned']} pairs, with the camera's pose {result['pose']}."


class LocatePage(Page):
    """`locate train`"""

    title, hint = "Locate", "Photos will show here,\nwith the object outlined where it is found."

    def build(self) -> None:
        self.photos = self.panel.field("Photos")
        self.train = self.panel.action("Train", self._train, primary=True)
        self.build_report()
        note("Give a capture, or a folder with a labels.csv and the scene on the page before. Empty, it is simulated.")

    def build_below(self) -> None:
        self.build_figures("Mean error, mm", "Worst, mm", "Yaw, deg")

    def _train(self) -> None:
        folder = self.panel.host.folder / Path(self.photos.value).expanduser()
        scene = [] if (folder / "capture.json").is_file() else self.panel.page(CapturePage).scene_flags()
        flags = [*([f"--real={folder}"] if self.photos.value else []), f"--renderer={self.panel.renderer.value}"]
        self.panel.run(["locate", "train", *scene, *flags, "--headless"], self._trained)

    def _trained(self, result: dict[str, Any]) -> str:
        errors = result["error_mm"]["default"]
        figures = errors["mean"], errors["max"], errors["yaw_deg"]["mean"]
        for label, value in zip(self.figures.values(), figures, strict=True):
            label.text = "-" if value is None else f"{value:.1f}"
        self.offer_report(result["report"])
        self.picture.open(self.panel.host.folder / result["run"] / "found.png", fold=False)
        return f"Scored on {result['scored_on']}. The real side was {result['real_side']}."
