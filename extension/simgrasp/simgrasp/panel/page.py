"""What each page of the panel has. To add one, write a `Page` and list it in the window's `PAGES`."""

import webbrowser
from typing import TYPE_CHECKING

import omni.ui as ui

from simgrasp.panel.widgets import GAP, Picture

if TYPE_CHECKING:
    from simgrasp.panel.window import Panel

SIDE = 250
"""The width of a page's column of settings."""


class Page:
    """A column of settings beside a picture."""

    title, hint = "", ""

    def __init__(self, panel: "Panel") -> None:
        self.panel = panel
        with ui.HStack(spacing=2 * GAP):
            with ui.VStack(width=SIDE, spacing=GAP):
                self.build()
                ui.Spacer()
            with ui.VStack(spacing=GAP):
                self.picture = Picture(self.hint)
                self.build_below()

    def build(self) -> None:
        """Adds the settings and buttons."""

    def build_below(self) -> None:
        """Adds what goes under the picture."""

    def update(self) -> None:
        """Is called for each frame."""
        self.picture.update()

    def build_figures(self, *names: str) -> None:
        """Adds a row of large `figures`."""
        self.figures = {}
        with ui.HStack(height=58):
            for name in names:
                with ui.VStack():
                    self.figures[name] = ui.Label("-", name="figure", alignment=ui.Alignment.CENTER)
                    ui.Label(name, name="muted", alignment=ui.Alignment.CENTER, height=0)

    def build_report(self) -> None:
        """Adds the button `report`, which is off until `offer_report`."""
        self.report = self.panel.action("Open the report", self._open_report, needs_idle=False)
        self.report.enabled = False

    def finished_runs(self, pattern: str) -> list[str]:
        """Returns the names of the runs that have a file, the latest first."""
        files = sorted((self.panel.host.folder / "runs").glob(pattern), key=lambda path: -path.stat().st_mtime)
        return [path.parent.name for path in files]

    def offer_report(self, path: str) -> None:
        """Takes a job's report."""
        self._report, self.report.enabled = self.panel.host.folder / path, True

    def _open_report(self) -> None:
        if not webbrowser.open(self._report.as_uri()):
            self.panel.tell(f"No browser could be started. The report is {self._report}", is_error=True)
