"""A pool of grasping tasks."""

from simgrasp import settings
from simgrasp.grasp.config import CollectConfig, TaskConfig
from simgrasp.grasp.task import GraspTask
from simgrasp.workers import Pool

BATCH, LARGE_BATCH, MANY = 50, 125, 20_000
"""Episodes that one simulator runs at once. On MuJoCo, a job of `MANY` samples or more gains from the larger."""


class Workers(Pool):
    """Calls each job with a `GraspTask`."""

    def __init__(self, config: TaskConfig, count: int | None = None, device: str = "cpu") -> None:
        is_large = config.physics == "mujoco" and isinstance(config, CollectConfig) and config.sample_count() >= MANY
        self.batch = LARGE_BATCH if is_large else BATCH
        arguments = settings.narrowed(config, TaskConfig), self.batch, device
        super().__init__(_build, arguments, count, config.physics, device)


def _build(config: TaskConfig, batch: int, device: str) -> GraspTask:
    return GraspTask(config, batch, device=device)
