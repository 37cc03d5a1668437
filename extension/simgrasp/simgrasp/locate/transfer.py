"""The default method, and the two baselines that lack its synthetic or its real half.

As in the paper, VAE1 learns from synthetic images, and VAE2 is a copy whose encoder alone learns to turn real images
into their twins. Ours see crops of a top view, and must draw the plain twin from any light, ground and company.
"""

from dataclasses import replace

import numpy as np
import torch
from torch.nn import functional

from simgrasp.learning import fit
from simgrasp.locate import align
from simgrasp.locate.compose import Batch, Composer, Stock, emptied, synthetic_grounds
from simgrasp.locate.crops import STRIDE, CropModel
from simgrasp.locate.frames import Frame
from simgrasp.locate.lesson import Lesson
from simgrasp.locate.networks import drawn_latent
from simgrasp.locate.photos import Photos
from simgrasp.locate.rig import Rig
from simgrasp.locate.sprites import GLOW, HEIGHT, SIDE, Painter, Sprites, cut_out
from simgrasp.locate.studio import radius_of
from simgrasp.locate.symmetry import symmetry_of
from simgrasp.locate.top_view import CROP, REACH, cell_size, crops, square
from simgrasp.scene.color import to_linear

BATCH, FINDER_BATCH, MOST_GROUNDS = 48, 24, 24
FIRST_RATE, SECOND_RATE = 4e-3, 1e-3
TWIN_WEIGHT, DIVERGENCE_WEIGHT = 200.0, 1e-3


def train_default(lesson: Lesson, first: CropModel | None = None) -> CropModel:
    """Trains VAE1, unless `first` holds one that saw none of the photos, and then VAE2."""
    (rig, photos), learn = lesson.aligned, lesson.config.learn
    model, painter = _new_model(lesson, rig, lesson.plate), _painter(lesson)
    if first is not None:
        model.header["cell"] = first.header["cell"]
        model.load_state_dict(dict(first.named_parameters()), strict=False)
        model.encoder.load_state_dict(first.first_encoder.state_dict())
    stock = _synthetic_stock(lesson, model, painter, _tint(lesson, model, painter, photos))
    if first is None:
        _teach(lesson, model, stock, "VAE1", learn.first_steps)

    places = _realign(lesson, model, photos)
    twins = painter.twins(model.view, places)
    stock = _with_real(lesson, model, stock, photos, twins)
    _teach(lesson, model, stock, "VAE2", learn.second_steps, encoder_only=True)
    _realign(lesson, model, photos)
    return model


def train_synthetic(lesson: Lesson, has_plate: bool) -> CropModel:
    """Trains VAE1 on the rig as stated. Without `has_plate`, it is the domain-randomized baseline."""
    model = _new_model(lesson, lesson.rig, None)
    stock = _synthetic_stock(lesson, model, _painter(lesson), np.ones(3))
    stock = replace(stock, has_plate=has_plate, has_depth=has_plate and stock.has_depth)
    _teach(lesson, model, stock, "VAE1" if has_plate else "Randomized", lesson.config.learn.first_steps)
    return model


def train_real(lesson: Lesson) -> CropModel:
    """Trains the same networks, with the same augmentation, on the photos alone."""
    rig, photos = lesson.aligned
    model = _new_model(lesson, rig, lesson.plate)
    if np.isnan(photos.places[:, lesson.index, 2]).all():
        model.header["symmetry"] = 0
    stock = _with_real(lesson, model, Stock([], has_depth=lesson.has_depth), photos, None)
    _teach(lesson, model, stock, "Real only", lesson.config.learn.second_steps)
    _realign(lesson, model, photos)
    return model


def _new_model(lesson: Lesson, rig: Rig, plate: Frame | None) -> CropModel:
    cell = cell_size(rig, radius_of(lesson.meshes), lesson.height)
    header = {"rig": rig.to_dict(), "height": lesson.height, "cell": cell}
    model = CropModel({**header, "symmetry": symmetry_of(lesson.meshes) * lesson.config.yaw})
    if plate is not None:
        model.keep_plate(plate)
    return model.to(lesson.device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def _painter(lesson: Lesson) -> Painter:
    others = [meshes for index, meshes in enumerate(lesson.objects) if index != lesson.index]
    return Painter(lesson.meshes, others, lesson.config.renderer, lesson.device, lesson.config.seed)


def _synthetic_stock(lesson: Lesson, model: CropModel, painter: Painter, tint: np.ndarray) -> Stock:
    count = lesson.config.learn.sprites
    sprites = painter.targets(model.view, count, tint), painter.decoys(model.view, count, tint)
    return Stock(synthetic_grounds(lesson.rng(1)), *sprites, has_depth=lesson.has_depth)


def _tint(lesson: Lesson, model: CropModel, painter: Painter, photos: Photos) -> np.ndarray:
    """Returns the factors that give the model the colour of the photographed object."""
    photos = photos.subset(range(0, len(photos), len(photos) // MOST_GROUNDS + 1))
    places = photos.places[:, lesson.index]
    twins = painter.twins(model.view, places).layers
    core = -functional.max_pool2d(-(twins[:, HEIGHT] > 0.02).float(), 3, 1, 1) * (square(SIDE).norm(dim=-1) < REACH / 2)
    centers = torch.from_numpy(model.view.to_cells(places[:, :2])).float()
    seen = torch.cat([crops(model.view.of(it), at[None], SIDE) for it, at in zip(photos.frames, centers, strict=True)])
    if not core.any():
        return np.ones(3)
    real, drawn = (
        it.permute(0, 2, 3, 1)[core[:, 0] > 0].median(0).values for it in (seen[:, :3], twins[:, GLOW].sqrt())
    )
    return (to_linear(real.numpy()) + 0.002) / (to_linear(drawn.numpy()) + 0.002)


def _with_real(lesson: Lesson, model: CropModel, stock: Stock, photos: Photos, twins: Sprites | None) -> Stock:
    view, places = model.view, photos.places[:, lesson.index]
    real = cut_out(view, (view.of(frame) for frame in photos.frames), places, twins)
    some = lesson.photos.subset(range(0, len(lesson.photos), len(lesson.photos) // MOST_GROUNDS + 1))
    grounds = [emptied(view, view.of(frame), at) for frame, at in zip(some.frames, some.places, strict=True)]
    return replace(stock, real=real, real_grounds=grounds, real_cells=view.to_cells(places[:, :2]))


def _realign(lesson: Lesson, model: CropModel, photos: Photos) -> np.ndarray:
    """Fits the rig to where the model sees the object, which a shadow does not mislead as it does a blob.

    Returns the labelled places, with the yaw that it sees where none is labelled.
    """
    places, view, sightings = photos.places[:, lesson.index].copy(), model.view, []
    for frame, cell in zip(photos.frames, torch.from_numpy(view.to_cells(places[:, :2])).float(), strict=True):
        sightings.append(model.look_closely(view.of(frame).to(lesson.device), cell[None].to(lesson.device)))
    seen = np.array([(it.x, it.y, it.yaw) for it in sightings])
    pixels = view.rig.project(seen[:, :2], lesson.height / 2)
    model.aim(align.refined(view.rig, places[:, :2], lesson.height / 2, pixels, lesson.calibrated))
    places[:, 2] = np.where(np.isnan(places[:, 2]), seen[:, 2], places[:, 2])
    return places


def _teach(lesson: Lesson, model: CropModel, stock: Stock, label: str, steps: int, encoder_only: bool = False) -> None:
    rng, rate = lesson.rng(2 + encoder_only), SECOND_RATE if encoder_only else FIRST_RATE
    close, wide = Composer(stock, rng), Composer(stock.halved(), rng, wide=True)
    parts = (
        [model.encoder] if encoder_only else [model.encoder, model.head, *([model.decoder] if stock.targets else [])]
    )

    def vae_loss() -> torch.Tensor:
        return _vae_loss(model, close(BATCH).to(lesson.device), stock.targets is not None)

    def finder_loss() -> torch.Tensor:
        return _finder_loss(model, wide(FINDER_BATCH).to(lesson.device))

    fit(label, parts, steps, rate, vae_loss, model=model, rng=rng, path=next(lesson.checkpoints))
    if not encoder_only:
        model.first_encoder.load_state_dict(model.encoder.state_dict())
    steps = max(steps // 3, min(steps, 300))
    fit("Finder", [model.finder], steps, rate, finder_loss, model=model, rng=rng, path=next(lesson.checkpoints))


def _vae_loss(model: CropModel, batch: Batch, has_twins: bool) -> torch.Tensor:
    latents, divergence = drawn_latent(model.encoder(batch.views))
    (offsets, turns, logits), symmetry = model.read(latents), model.header["symmetry"]
    angles, has_yaw = symmetry * batch.yaws.nan_to_num(), batch.present * batch.yaws.isfinite() * bool(symmetry)
    loss = (
        (batch.present * _distance(offsets, batch.offsets, 0.1)).mean()
        + (has_yaw * _distance(turns, torch.stack([angles.cos(), angles.sin()], 1), 0.05)).mean()
        + 2 * functional.binary_cross_entropy_with_logits(logits, batch.present)
        + DIVERGENCE_WEIGHT * divergence
    )
    return loss + TWIN_WEIGHT * functional.mse_loss(model.decoder(latents), batch.twins) if has_twins else loss


def _finder_loss(model: CropModel, batch: Batch) -> torch.Tensor:
    logits, step = model.finder(batch.views)[:, 0], STRIDE // 2
    apart = (step * square(CROP // step).to(logits.device) - batch.offsets[:, None, None]).norm(dim=-1)
    heat = batch.present[:, None, None] * torch.exp(-0.5 * (apart / (0.6 * step)) ** 2)
    return 20 * functional.binary_cross_entropy_with_logits(logits, heat)


def _distance(a: torch.Tensor, b: torch.Tensor, softness: float) -> torch.Tensor:
    return (((a - b) ** 2).sum(1) + softness**2).sqrt()
