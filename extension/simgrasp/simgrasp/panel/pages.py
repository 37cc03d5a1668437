"""The panel's pages for objects, grasping and labelled images."""

from pathlib import Path
from typing import Any
from urllib.parse import urlparse
from urllib.request import url2pathname

import omni.ui as ui

from simgrasp import settings
from simgrasp.generate.config import GenerateConfig
from simgrasp.grasp.config import Suite, TrainConfig
from simgrasp.objects.config import AddConfig
from simgrasp.panel.arm import RobotPage
from simgrasp.panel.page import Page
from simgrasp.panel.widgets import ROW, Choice, draw_curve, note, row
from simgrasp.randomize.config import RandomizeConfig

SLIDERS = {
    "colors": ("Colours", 0.9),
    "camera_shift": ("Camera, m", 0.02),
    "camera_turn_deg": ("Camera, deg", 20),
    "tilt_deg": ("Tilt, deg", 20),
    "move_error": ("Moves", 0.9),
    "mass": ("Mass", 0.9),
    "friction": ("Friction", 0.9),
}
AUTO, SHIPPED = "auto", "demo (shipped)"


class ObjectPage(Page):
    """`objects add`"""

    title, hint = "Add an object", "The object, its colliders and an expert's grasp will show here."

    def build(self) -> None:
        with ui.ZStack(height=74):
            ui.Rectangle(name="drop")
            self.drop_zone = ui.Label(
                "Drop a mesh or URDF here,\nor type its path below.", name="muted", alignment=ui.Alignment.CENTER
            )
        self.drop_zone.set_accept_drop_fn(lambda _: True)
        self.drop_zone.set_drop_fn(lambda event: self.take(event.mime_data))
        self.mesh, self.name, self.mass = (self.panel.field(label) for label in ("Mesh", "Name", "Mass, kg"))
        self.units, self.up, self.rest = (
            self.panel.choice(label, [*unset, *settings.choices(AddConfig, key)])
            for label, key, unset in (
                ("Units", "units", ["from the file"]),
                ("Up", "up", ["from the file"]),
                ("Rests", "rest", []),
            )
        )
        self.add = self.panel.action("Add and check", self._add, primary=True)

    def take(self, dropped: str) -> None:
        """Fills in a dropped file: a path or a file: address, or the first of several lines of them."""
        first = dropped.strip().partition("\n")[0].strip()
        path = Path(url2pathname(urlparse(first).path) if first.startswith("file:") else first)
        self.mesh.frame.model.set_value(str(path))
        self.name.frame.model.set_value("-".join(path.stem.split()))
        self.panel.show(self)

    def _add(self) -> None:
        given = {key: getattr(self, key).value for key in ("name", "mass", "units", "up", "rest")}
        flags = [f"--{key}={value}" for key, value in given.items() if value not in ("", "from the file")]
        mesh = [str(self.panel.host.folder / Path(self.mesh.value).expanduser())] if self.mesh.value else []
        self.panel.run(["objects", "add", *mesh, *flags, f"--physics={self.panel.engine.value}"], self._added)

    def _added(self, result: dict[str, Any]) -> None:
        self.panel.list_assets(result["name"], result["gripper"])
        self.picture.open(Path(result["preview"]))


class RandomizePage(Page):
    """`grasp preview`. Its settings also hold for the pages after it."""

    title, hint = "Randomize", "What the wrist camera sees in training will show here."

    def build(self) -> None:
        self.controls: dict[str, Any] = {}
        defaults = settings.to_dict(RandomizeConfig())
        with ui.HStack(height=ROW):
            for key in ("tables", "backdrops", "lights"):
                with ui.HStack(width=0, spacing=5):
                    with ui.VStack(width=16):
                        ui.Spacer()
                        self.controls[key] = ui.CheckBox(height=0)
                        ui.Spacer()
                    ui.Label(f"{key.title()}  ", name="muted")
        for key, (label, most) in SLIDERS.items():
            with row(label):
                self.controls[key] = ui.FloatSlider(min=0, max=most, step=most / 100, precision=3, height=ROW)
        for key, control in self.controls.items():
            control.model.set_value(defaults[key])
        self.draw = self.panel.action("Draw a sheet", self._draw, primary=True)
        note("Each slider is the largest error. Those without a unit are shares.")
        self._seed = 0

    def flags(self) -> list[str]:
        """Returns the settings as the command line takes them."""
        flags = []
        for key, control in self.controls.items():
            name = key.replace("_", "-")
            flags.append(
                f"--randomize.{name}={control.model.as_float:.4g}"
                if key in SLIDERS
                else f"--randomize.{'' if control.model.as_bool else 'no-'}{name}"
            )
        return flags

    def _draw(self) -> None:
        self._seed += 1
        arguments = [
            "grasp",
            "preview",
            *self.panel.task_flags(),
            f"--seed={self._seed}",
            self.panel.scratch_flag(".png"),
        ]
        self.panel.run(arguments, self._shown)

    def _shown(self, result: dict[str, Any]) -> str:
        self.picture.open(Path(result["file"]))
        return f"The wrist camera in new episodes of {result['object']}. The lower rows are one and two moves in."


class TrainPage(Page):
    """`grasp collect` and `grasp train`"""

    title, hint = "Train", "The success curve will grow here."

    def build(self) -> None:
        defaults = {
            "Samples": AUTO,
            "Updates": AUTO,
            "Test episodes": TrainConfig.episodes,
            "Seed": 0,
        }
        self.samples, self.updates, self.episodes, self.seed = (
            self.panel.field(label, str(value)) for label, value in defaults.items()
        )
        self.train = self.panel.action("Collect and train", self._train, primary=True)
        self.collect = self.panel.action("Collect only", self._collect)
        self.build_report()
        note("A stopped job resumes when you start it again with the same settings.")
        self._datasets = dict[tuple[str, ...], str]()
        self._drawn: tuple = ()

    def build_below(self) -> None:
        self.build_figures("Success", "Lift", "Blind control", "Expert")

    def update(self) -> None:
        curve, size = self.panel.job and self.panel.job.curve, self.picture.frame.computed_width
        if curve and (curve, size) != self._drawn:
            self._drawn = curve, size
            self._plot(curve)

    def _plot(self, curve: list[dict[str, float]]) -> None:
        width, height = self.picture.frame.computed_width, self.picture.frame.computed_height
        total = max(self._total, curve[-1]["update"])
        self.picture.show(draw_curve(curve, total, (max(int(width), 480), max(int(height), 300))))

    def _data_flags(self) -> tuple[str, ...]:
        samples = [] if self.samples.value == AUTO else [f"--samples={self.samples.value}"]
        return *self.panel.task_flags(), *samples, f"--seed={self.seed.value}"

    def _collect(self) -> None:
        flags = self._data_flags()
        self.panel.run(["grasp", "collect", *flags], lambda result: self._datasets.update({flags: result["data"]}))

    def _train(self) -> None:
        flags, updates = self._data_flags(), self.updates.value
        self._total = int(updates) if updates.isdecimal() else 1
        collected = [f"--data={self._datasets[flags]}"] if flags in self._datasets else []
        for label in self.figures.values():
            label.text = "-"
        arguments = [
            "grasp",
            "train",
            *flags,
            *collected,
            *([] if updates == AUTO else [f"--agent.updates={updates}"]),
            f"--episodes={self.episodes.value}",
        ]
        self.panel.run(arguments, self._trained)

    def _trained(self, result: dict[str, Any]) -> str:
        scores = result["evaluation"]
        self.offer_report(result["report"])
        rates = (
            scores["success_rate"],
            scores["lift_rate"],
            scores["controls"]["straight_ahead"],
            scores["controls"]["expert"],
        )
        for label, rate in zip(self.figures.values(), rates, strict=True):
            label.text = f"{rate:.0%}" if rate in (0, 1) else f"{rate:.1%}"
        self.panel.job.curve = result["curve"]  # type: ignore[union-attr]
        self.panel.page(PlayPage).list_runs(Path(result["run"]).name)
        self.panel.page(RobotPage).list_runs(Path(result["run"]).name)
        low, high = scores["interval"]
        return (
            f"Scored on {scores['episodes']} simulated episodes, on tables that it never saw. "
            f"The 95% interval of its success is {low:.1%} to {high:.1%}."
        )


class PlayPage(Page):
    """`grasp play` and `grasp eval`"""

    title, hint = "Play", "A policy's grasps will play here,\nabove what its wrist camera sees."

    def build(self) -> None:
        note("Policy")
        self.policy = Choice([])
        self.suite = self.panel.choice("Suite", settings.choices(Suite))
        self.play = self.panel.action("Play four grasps", self._play, primary=True)
        self.score = self.panel.action(
            "Score 300 grasps", lambda: self.panel.run(["grasp", "eval", *self._flags(), "--episodes=300"])
        )
        note("A policy plays on the object, gripper and engine that it was trained for.")
        self._seed = 0
        self.list_runs()

    def list_runs(self, chosen: str = "") -> None:
        """Offers the finished runs, the latest first."""
        grasping = self.finished_runs("*/checkpoint.safetensors")
        self.policy.offer(
            [*(run for run in self.finished_runs("*/policy.safetensors") if run in grasping), SHIPPED], chosen
        )

    def _flags(self) -> list[str]:
        policy = "demo" if self.policy.value == SHIPPED else f"runs/{self.policy.value}"
        return [policy, f"--suite={self.suite.value}", "--headless"]

    def _play(self) -> None:
        self._seed += 1
        arguments = ["grasp", "play", *self._flags(), f"--seed={self._seed}", self.panel.scratch_flag(".webp")]
        self.panel.run(arguments, self._shown)

    def _shown(self, result: dict[str, Any]) -> str:
        self.picture.open(Path(result["file"]))
        return f"Simulated {result['suite']} grasps, at half speed: {', '.join(result['outcomes'])}."


class GeneratePage(Page):
    """`generate`"""

    title, hint = "Generate", "The first frames will show here, with their labels."

    def build(self) -> None:
        self.frames = self.panel.field("Frames", str(GenerateConfig.frames))
        self.format = self.panel.choice("Format", settings.choices(GenerateConfig, "format"))
        self.objects = self.panel.choice("Objects", ["the chosen one", "the built-in ones", "all"])
        self.generate = self.panel.action("Generate", self._generate, primary=True)
        note("Settled scenes of several objects, with masks, boxes and poses.")

    def _generate(self) -> None:
        chosen = self.panel.object
        names = {"the chosen one": [chosen.value], "all": chosen.names}.get(self.objects.value)
        flags = [
            f"--frames={self.frames.value}",
            f"--format={self.format.value}",
            *(["--object", *names] if names else []),
        ]
        arguments = ["generate", *flags, *self.panel.simulator_flags()]
        self.panel.run(arguments, lambda result: self.picture.open(self.panel.host.folder / result["sheet"]))
