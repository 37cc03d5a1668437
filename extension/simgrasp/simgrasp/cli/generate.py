"""`simgrasp generate`"""

from dataclasses import dataclass
from typing import Any

from simgrasp import settings
from simgrasp.cli.parse import SpreadJob
from simgrasp.generate.config import GenerateConfig


@dataclass(frozen=True)
class Generate(SpreadJob, GenerateConfig):
    """`generate`"""

    save_usd: bool = False
    """Also save the first frame's scene as a stage, with its physics, materials, lights and camera."""

    def check(self) -> None:
        from simgrasp.generate.job import resolve

        resolve(settings.narrowed(self, GenerateConfig))

    def array_size(self) -> int:
        from simgrasp.generate.job import BATCH

        return min(self.slurm.jobs, -(-self.frames // BATCH))

    def run(self) -> dict[str, Any]:
        from simgrasp.generate.job import generate

        config = settings.narrowed(self, GenerateConfig)
        return generate(
            config, self.out, save_usd=self.save_usd, shard=self.shard, workers=self.workers, device=self.device
        )

    def summary(self, result: dict[str, Any]) -> str:
        stage = f"\nStage  {result['usd']}" if result["usd"] else ""
        rest = "" if result["complete"] else ", which awaits other shards"
        return (
            f"{result['frames']:,} simulated frames as {result['format']} in {result['seconds']:.0f} s\n"
            f"Data   {result['data']}{rest}\nSheet  {result['sheet']}{stage}"
        )
