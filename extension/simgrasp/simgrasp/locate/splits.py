"""Which photos are learned from, and which are scored."""

from dataclasses import dataclass

import numpy as np

from simgrasp.errors import InputError
from simgrasp.locate.config import FEWEST_PAIRS, TrainConfig
from simgrasp.locate.photos import Photos, short_name
from simgrasp.locate.rig import Rig

MOST_COLUMNS = 30


@dataclass(frozen=True, eq=False)
class Splits:
    """Indices of photos."""

    kept: np.ndarray
    """What the run's own model learns from."""
    scored: list[tuple[np.ndarray, np.ndarray]]
    """For each score: what is learned from, and what is held out."""
    described: str


def split(photos: Photos, config: TrainConfig, rig: Rig, has_test: bool) -> Splits:
    """Returns the splits. With another set of photos to score on, none need be held out."""
    everything = np.arange(len(photos))
    if config.pairs:
        draws = [_drawn(photos, config, np.random.default_rng([config.seed, draw])) for draw in range(config.draws)]
        kept, held = draws[0], [np.setdiff1d(everything, drawn) for drawn in draws]
        described = f"the photos left by {config.draws} random draw{'s' * (config.draws > 1)} of {config.pairs}"
    elif config.hold_out == "columns" and not has_test:
        kept, held, described = everything, _columns(photos, rig), "each inner column, held out in turn"
    else:
        kept, held, described = everything, [_fifth(photos, config)], "a fifth of the photos, held out"
    if not has_test and not all(map(len, held)):
        raise InputError(f"{len(photos)} photos leave none to score on. Take more, lower --pairs, or give --test.")
    scored = [] if has_test else [(np.setdiff1d(everything, part), part) for part in held]
    for learned in (kept, *(learned for learned, _ in scored)):
        for index, name in enumerate(config.object):
            if (count := len(photos.subset(learned).showing(index))) < FEWEST_PAIRS:
                raise InputError(
                    f"Only {count} photos of {short_name(name)} are left to learn from, and {FEWEST_PAIRS} are needed. "
                    "Take a dozen, spread over the workspace."
                )
    return Splits(kept, scored, "other photos" if has_test else described)


def _drawn(photos: Photos, config: TrainConfig, rng: np.random.Generator) -> np.ndarray:
    each = [rng.permutation(photos.showing(index))[: config.pairs] for index in range(len(config.object))]
    return np.unique(np.concatenate(each))


def _fifth(photos: Photos, config: TrainConfig) -> np.ndarray:
    rng, each = np.random.default_rng(config.seed), [photos.showing(i) for i in range(len(config.object))]
    return np.unique(np.concatenate([rng.permutation(shown)[: max(len(shown) // 5, 1)] for shown in each]))


def _columns(photos: Photos, rig: Rig) -> list[np.ndarray]:
    """A column is the labels that share whichever of x and y runs across the image."""
    across = photos.places[..., int(np.abs(rig.world_from_camera[:2, 0]).argmax())].round(3)
    values = np.unique(across[np.isfinite(across)])
    if not 3 <= len(values) <= MOST_COLUMNS:
        raise InputError(
            f"The labels lie in {len(values)} columns, not from 3 to {MOST_COLUMNS}. Use --hold-out fifth."
        )
    return [np.flatnonzero((across == value).any(1)) for value in values[1:-1]]
