"""An ordinary Replicator script with simgrasp's looks, augmentation and writer. It needs Isaac Sim's Python.

./python.sh standalone/replicate_own_stage.py --headless --frames 20 --out runs/my-stage
"""

import sys
import traceback

import tyro

from simgrasp.errors import InputError
from simgrasp.isaac import app


def main(out: str = "runs/own-stage", frames: int = 20, format: str = "coco", headless: bool = False) -> None:
    """Builds a small stage, in place of your own, and writes labelled images of it."""
    app.options.headless = headless
    app.start()  # Or make a SimulationApp yourself. Either must come before the imports.
    import isaacsim.core.experimental.utils.stage as stage_utils
    import omni.replicator.core as rep

    from simgrasp.isaac.replicator import LookRandomizer, augmentation

    stage = stage_utils.create_new_stage()
    rep.orchestrator.set_capture_on_play(False)
    rep.functional.create.xform(name="World")
    table = rep.functional.create.cube(position=(0, 0, -0.05), scale=(2, 2, 0.1), parent="/World", name="table")
    box = rep.functional.create.cube(position=(0, 0, 0.1), scale=(0.3, 0.15, 0.2), parent="/World", name="box")
    rep.functional.create.material(mdl="OmniPBR.mdl", bind_prims=[box], diffuse_color_constant=(0.8, 0.1, 0.1))
    rep.functional.modify.semantics(box, {"class": "box"}, mode="add")
    camera = rep.functional.create.camera(
        position=(0.7, 0.5, 0.8), look_at=(0, 0, 0.1), clipping_range=(0.02, 100), parent="/World", name="camera"
    )

    looks = LookRandomizer(stage, tables=[table], objects=[box], camera=camera)
    writer = rep.writers.get("SimgraspWriter")
    writer.initialize(output_dir=out, format=format, augment=augmentation())
    writer.attach(rep.create.render_product(camera, (640, 480)))
    for frame in range(frames):
        looks.randomize(frame)
        rep.orchestrator.step(rt_subframes=8)
    rep.orchestrator.wait_until_complete()
    writer.detach()


if __name__ == "__main__":
    status = 0
    try:
        tyro.cli(main)
    except InputError as error:
        print(error, file=sys.stderr)
        status = 2
    except Exception:
        traceback.print_exc()
        status = 1
    app.close(status)
    sys.exit(status)
