"""The panel's pages for the arm's policies, and for running any policy on a robot."""

import functools
from pathlib import Path
from typing import Any

from simgrasp.arm.config import ArmConfig
from simgrasp.errors import InputError
from simgrasp.panel.page import Page
from simgrasp.panel.widgets import Choice, note

TASKS = {"Reach": "reach", "Pick and place": "place"}


class ArmPage(Page):
    """`reach train` and `place train`"""

    title, hint = "Arm", "The UR5 will show here,\nreaching or stacking two cubes."

    def build(self) -> None:
        self.task = self.panel.choice("Task", list(TASKS))
        self.updates, self.episodes = (
            self.panel.field("Updates"),
            self.panel.field("Test episodes", str(ArmConfig.episodes)),
        )
        self.train = self.panel.action("Train", self._train, primary=True)
        self.build_report()
        note("Both use the UR5 with the Robotiq, and the engine on the left. Leave the updates empty for the default.")

    def build_below(self) -> None:
        self.build_figures("Success", "Median error, mm")

    def _train(self) -> None:
        task, flags = (
            TASKS[self.task.value],
            [f"--physics={self.panel.engine.value}", f"--episodes={self.episodes.value}"],
        )
        flags += [f"--{'agent.' * (task == 'reach')}updates={self.updates.value}"] * bool(self.updates.value)
        self.panel.run([task, "train", *flags, "--headless"], self._trained)

    def _trained(self, result: dict[str, Any]) -> str:
        self.figures["Success"].text = f"{result['success_rate']:.1%}"
        self.figures["Median error, mm"].text = f"{result['error_mm']['median']:.1f}"
        self.offer_report(result["report"])
        self.picture.open(self.panel.host.folder / result["run"] / "film.webp", fold=False)
        self.panel.page(RobotPage).list_runs(Path(result["run"]).name)
        return f"Scored on {result['episodes']} simulated episodes."


class RobotPage(Page):
    """`run`, `pick`, `export` and `calibrate`"""

    title, hint = "Robot", "What the robot's camera saw will show here."

    def build(self) -> None:
        note("Policy")
        self.policy = Choice([])
        self.address, self.locator = self.panel.field("Address"), self.panel.field("Locator")
        self.episodes = self.panel.field("Episodes", "3")
        self.run = self.panel.action("Run", functools.partial(self._run, "run"), primary=True)
        self.pick = self.panel.action("Locate and pick", functools.partial(self._run, "pick"))
        self.export = self.panel.action("Export as ONNX", lambda: self.panel.run(["export", self._policy()]))
        self.calibrate = self.panel.action("Calibrate the camera", self._calibrate)
        note("Without an address, the robot is simulated. Hardware gets a dry run: only the command line moves it.")
        self.list_runs()

    def list_runs(self, chosen: str = "") -> None:
        """Offers the finished runs."""
        self.policy.offer(self.finished_runs("*/policy.safetensors"), chosen)

    def _policy(self) -> str:
        if not self.policy.value:
            raise InputError("Train a policy first.")
        return str(self.panel.host.folder / "runs" / self.policy.value)

    def _robot(self) -> list[str]:
        return [
            f"--robot={self.address.value}" if self.address.value else f"--physics={self.panel.engine.value}",
            "--headless",
        ]

    def _run(self, command: str) -> None:
        locator = [f"--locator={Path(self.locator.value).expanduser()}"] * bool(self.locator.value)
        self.panel.run(
            [command, self._policy(), *self._robot(), *locator, f"--episodes={self.episodes.value}"], self._ran
        )

    def _ran(self, result: dict[str, Any]) -> None:
        if frame := min((self.panel.host.folder / result["log"]).glob("*/???.png"), default=None):
            self.picture.open(frame, fold=False)

    def _calibrate(self) -> None:
        self.panel.run(["calibrate", *self._robot()], self._calibrated)

    def _calibrated(self, result: dict[str, Any]) -> None:
        if result["moved"]:
            self.picture.open(self.panel.host.folder / result["overlay"], fold=False)
