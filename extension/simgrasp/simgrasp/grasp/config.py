"""The settings of the grasping jobs. Each default is marked as the paper's or ours."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Literal, Self

import msgspec

from simgrasp.randomize.config import IDEAL_SENSOR, AugmentConfig, RandomizeConfig, SensorConfig
from simgrasp.settings import Count, NonNegative, Positive, Seed, Share, Unit

WIDTH, HEIGHT = 64, 40
SAMPLES, UPDATES, FEWEST_UPDATES = 50_000, 1200, 600
Suite = Literal["held-out", "transfer", "harsh-light", "clutter", "choice", "training"]
Method = Literal["ddqn", "imitation"]
Direction = Literal["top", "side", "all"]
Objects = str | Annotated[tuple[str, ...], msgspec.Meta(min_length=1, max_length=32)]
Episodes = Annotated[int, msgspec.Meta(ge=2, le=100_000)]


@dataclass(frozen=True)
class TaskConfig:
    """What is simulated."""

    object: Objects = "meat-can"
    """Names from `simgrasp objects list`, such as ycb/010_potted_meat_can, or paths of meshes. A policy for several is
    told which to take (ours)."""
    direction: Direction = "top"
    """Where the hand comes from. all is the top and the sides that fit (paper)."""
    gripper: str = "auto"
    """A name from `simgrasp doctor`, or the path of a gripper's YAML. auto is the Baxter's hand: its real URDF
    where that is found, else the built-in stand-in (paper)."""
    camera: str | None = None
    """A ROS or OpenCV calibration of the wrist camera, in place of the gripper's own (ours)."""
    physics: str = "auto"
    """isaac, physx or mujoco; auto is the first of them that is installed (ours)."""
    renderer: str = "auto"
    """fast, photoreal or rtx; auto is rtx with isaac, and else fast (ours)."""
    samples_per_pixel: Literal[1, 4, 9, 16] = 4
    """Anti-aliasing (ours)."""
    randomize: RandomizeConfig = field(default_factory=RandomizeConfig)
    sensor: SensorConfig = IDEAL_SENSOR
    harsh: Unit = 0.3
    """The share of training episodes in a dim room or under glare (ours)."""
    windows: Unit = 0.5
    """The share with bright windows and lamps behind the object, and the object darker (ours)."""
    clutter: Unit | None = None
    """The share with other objects around. The default is 0.3 for several objects, and else none (ours)."""
    choice: Unit | None = None
    """The share that start between two objects. The default is 0.3 for several from the top (ours)."""

    def object_names(self) -> tuple[str, ...]:
        """Returns the one object or the several."""
        return (self.object,) if isinstance(self.object, str) else self.object

    def shares(self) -> tuple[float, float]:
        """Returns those of training's episodes with clutter and with a choice."""
        usual = 0.3 * (len(self.object_names()) > 1)
        clutter, choice = (usual if share is None else share for share in (self.clutter, self.choice))
        return clutter, choice * (usual > 0 and self.direction != "side")


@dataclass(frozen=True)
class ExploreConfig:
    """The random policy that collects the data, biased towards the object as in the paper."""

    least_noise: Positive = 0.03
    """Each episode draws its noise between this and the next, as a share of the largest move (ours)."""
    most_noise: Positive = 0.5
    """See above (ours)."""
    uniform_share: Share = 0.06
    """The share of moves that have no bias at all (ours)."""


@dataclass(frozen=True)
class CollectConfig(TaskConfig):
    """What a dataset holds."""

    samples: Annotated[int, msgspec.Meta(ge=5, le=10_000_000)] | None = None
    """Transitions, five an episode. The default is 50,000 an object from the top, and else the paper's 100,000."""
    seed: Seed = 0
    """Seeds the episodes and the learner (ours)."""
    explore: ExploreConfig = field(default_factory=ExploreConfig)

    def sample_count(self) -> int:
        """Returns `samples`, or its default."""
        return self.samples or SAMPLES * len(self.object_names()) * (1 if self.direction == "top" else 2)

    def sized(self) -> Self:
        """Returns it with a number for each size that was left to its default."""
        return replace(self, samples=self.sample_count())


@dataclass(frozen=True)
class RewardConfig:
    """The paper's four terms. It gives no weights."""

    lift: NonNegative = 0.4
    """Paid at the end if the object is held (ours)."""
    success: NonNegative = 0.6
    """Paid as well if it is held as it stood (ours)."""
    distance: NonNegative = 2.0
    """Charged after each move, for a metre between the fingertips and their places in the grasp (ours)."""
    displacement: NonNegative = 10.0
    """Charged for a metre that a move pushes the object, up to 3 cm (ours)."""
    tip_force: NonNegative = 0.02
    """Charged for a newton of the peak force on a finger during a move, up to 20 N (ours)."""


@dataclass(frozen=True)
class CemConfig:
    """The cross-entropy method's search for the best action."""

    candidates: Annotated[int, msgspec.Meta(ge=2, le=4096)]
    """Actions tried in each round (paper)."""
    elites: Annotated[int, msgspec.Meta(ge=2)]
    """The best of them, to which the next round is fitted (paper)."""
    rounds: Count
    """(paper)"""

    def __post_init__(self) -> None:
        if self.elites > self.candidates:
            raise ValueError(f"CEM cannot keep {self.elites} elites of {self.candidates} candidates")


@dataclass(frozen=True)
class AgentConfig:
    """DDQN with CEM."""

    updates: Count | None = None
    """Gradient steps. The default is 1,200 for each 50,000 samples, and at least 600 (ours)."""
    batch_episodes: Annotated[int, msgspec.Meta(ge=1, le=4096)] = 24
    """Whole episodes in each step (ours)."""
    width: Annotated[int, msgspec.Meta(ge=1, le=8)] | None = None
    """Multiplies the size of the layers. The default is 1, or 2 for several objects (ours)."""
    aim: bool = True
    """Tell Q where an action would leave the hand, by the network's own estimate of the grasp point (ours)."""
    muon: bool = True
    """Use Muon for the hidden weights, and not only AdamW (ours)."""
    learning_rate: Positive = 0.016
    """The peak rate of Muon and AdamW, between a short warm-up and a cosine decay (ours)."""
    weight_decay: Share = 0.1
    """(ours)"""
    discount: Share = 0.9
    """(ours)"""
    target_period: Count = 50
    """Updates between copies to the target network (ours)."""
    dropout: Share = 0.05
    """After the convolutions. The paper has it there, at a rate that it does not give (ours)."""
    distance_weight: NonNegative = 0.1
    """Of the paper's first auxiliary loss, the distance to the grasp point (ours)."""
    rotation_weight: NonNegative = 0.1
    """Of the paper's second auxiliary loss, the rotational offset (ours)."""
    direction_weight: NonNegative = 1.0
    """Of a third auxiliary loss that the paper lacks: that distance along each of the tool's axes (ours)."""
    expert_weight: NonNegative = 1.0
    """Of a fourth, which ranks the expert's move above others near it (ours)."""
    train_cem: CemConfig = field(default_factory=lambda: CemConfig(16, 5, 2))
    test_cem: CemConfig = field(default_factory=lambda: CemConfig(64, 6, 3))
    augment: AugmentConfig = field(default_factory=AugmentConfig)
    noise: NonNegative = 6.0
    """The largest standard deviation of the noise that is added to an image, in steps of a byte (ours)."""


@dataclass(frozen=True)
class TrainConfig(CollectConfig):
    """Collect, train, evaluate and report."""

    data: str | None = None
    """A dataset or an earlier run to train from, without collecting. Its settings become the defaults."""
    method: Method = "ddqn"
    """ddqn is the paper's. imitation learns the expert's moves in the same data by regression (paper)."""
    episodes: Episodes = 500
    """Of the final evaluation, on the held-out suite (ours)."""
    checkpoints: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 6
    """How often training is saved and scored for the curve (ours)."""
    curve_episodes: Episodes = 100
    """For each point of the curve, which selects nothing (ours)."""
    curve_suite: Literal["training", "held-out"] = "training"
    """Of those episodes. The paper's curves are on held-out (ours)."""
    reward: RewardConfig = field(default_factory=RewardConfig)
    agent: AgentConfig = field(default_factory=AgentConfig)

    def sized(self) -> Self:
        """Returns it with a number for each size that was left to its default."""
        updates = self.agent.updates or max(UPDATES * self.sample_count() // SAMPLES, FEWEST_UPDATES)
        agent = replace(self.agent, updates=updates, width=self.agent.width or min(len(self.object_names()), 2))
        return replace(self, samples=self.sample_count(), agent=agent)


@dataclass(frozen=True)
class SweepConfig(TrainConfig):
    """One run for each object, direction and seed. A list that is left empty is the single setting of that name."""

    objects: Annotated[tuple[str, ...], msgspec.Meta(max_length=100)] = ()
    directions: tuple[Direction, ...] = ()
    seeds: Annotated[tuple[Seed, ...], msgspec.Meta(max_length=100)] = ()
    suites: tuple[Suite, ...] = ()
    """Further suites on which each run is scored."""
    suite_episodes: Episodes = 300
    """Of each of those (ours)."""


@dataclass(frozen=True)
class EvalConfig:
    """How a policy is scored. What is left unset is as the policy was trained."""

    suite: Suite = "held-out"
    """held-out is the paper's protocol. transfer adds the other engine, the photoreal renderer, a noisy sensor and
    physical errors; harsh-light is that in a dim room or under glare. clutter has other objects around, and
    choice starts between two. training is new episodes like training's."""
    episodes: Episodes = 500
    """(ours)"""
    seed: Seed = 0
    """Picks the episodes (ours)."""
    object: Objects | None = None
    """Some of the policy's objects, or others that it never saw."""
    direction: Direction | None = None
    gripper: str | None = None
    camera: str | None = None
    physics: str | None = None
    renderer: str | None = None
