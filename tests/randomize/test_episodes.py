import numpy as np
import pytest
from PIL import Image
from scipy import stats

from simgrasp.errors import InputError
from simgrasp.randomize.config import RandomizeConfig
from simgrasp.randomize.draws import Draws
from simgrasp.randomize.looks import draw_held_out_looks, draw_looks
from simgrasp.randomize.physical import draw_deviations
from simgrasp.randomize.surfaces import load_surfaces
from simgrasp.render.protocol import LOOK, plain_looks
from simgrasp.scene.pose import angle_between


def draws(count=1000):
    return Draws(0, "test", range(count))


def varying(looks):
    return {name for name in LOOK.names if np.ptp(looks[name], axis=0).any()}


def test_an_episodes_numbers_depend_on_its_seed_purpose_and_number_alone():
    number = Draws(3, "a", [7]).uniform()[0]
    assert number == Draws(3, "a", [1, 7, 9]).uniform()[1]
    assert number not in (
        Draws(4, "a", [7]).uniform()[0],
        Draws(3, "b", [7]).uniform()[0],
        Draws(7, "a", [3]).uniform()[0],
    )


def test_draws_have_their_distributions():
    source = draws()
    assert stats.kstest(source.uniform(2, 5), stats.uniform(2, 3).cdf).pvalue > 0.01
    assert stats.kstest(source.normal(), stats.norm.cdf).pvalue > 0.01
    assert stats.kstest(source.log_uniform(2, 50), stats.loguniform(2, 50).cdf).pvalue > 0.01


def test_training_varies_the_whole_look_and_held_out_only_the_surfaces():
    assert varying(draw_looks(draws(), RandomizeConfig(), 9)) == set(LOOK.names) - {"backdrop_light"}  # The sensor's.
    assert varying(draw_held_out_looks(draws(), 9)) == {"table_surface", "table_shift", "backdrop_surface"}
    off = RandomizeConfig(tables=False, backdrops=False, lights=False, colors=0)
    assert (draw_looks(draws(), off, 9) == plain_looks(1000)).all()


def test_deviations_fill_their_limits():
    drawn = draw_deviations(draws(), RandomizeConfig(), 5)
    for values, limit in [
        (drawn.parameters.mass_scale - 1, 0.3),
        (drawn.parameters.finger_friction / 0.8 - 1, 0.3),
        (drawn.parameters.table_friction / 0.5 - 1, 0.3),
        (drawn.move_scale - 1, 0.1),
        (np.linalg.norm(drawn.mount_from_camera[:, :3, 3], axis=1), 0.003),
        (angle_between(drawn.mount_from_camera, np.eye(4)), np.radians(2)),
        (np.arccos(drawn.upright_from_tilted[:, 2, 2]), np.radians(5)),
    ]:
        assert 0.98 * limit < np.abs(values).max() <= limit


def test_held_out_surfaces_are_never_trained_on_and_are_light_and_dark(assets):
    training, held_out = load_surfaces(held_out=False), load_surfaces(held_out=True)
    assert len(training) + len(held_out) == 96 + 24 + len(list(assets.glob("textures/surfaces/*")))
    assert not {image.tobytes() for image in training} & {image.tobytes() for image in held_out}
    assert held_out.mean((1, 2, 3)).min() < 40 < 210 < held_out.mean((1, 2, 3)).max()


def test_a_users_photos_are_read_in_any_mode_and_a_broken_one_is_named(tmp_path, monkeypatch):
    folder = tmp_path / "textures/surfaces"
    folder.mkdir(parents=True)
    monkeypatch.setenv("SIMGRASP_ASSETS", str(tmp_path))
    Image.new("L", (30, 20), 77).save(folder / "desk.PNG")
    (folder / "._desk.PNG").write_text("a resource fork")
    assert sum((image == 77).all() for held_out in (False, True) for image in load_surfaces(held_out)) == 1
    (folder / "desk.PNG").write_text("not an image")
    with pytest.raises(InputError, match=r"desk\.PNG"):
        [load_surfaces(held_out) for held_out in (False, True)]
