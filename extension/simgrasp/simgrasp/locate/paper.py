"""The paper's recipe and its two baselines: networks that see the whole crop, with no augmentation."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from simgrasp import progress
from simgrasp.learning import fit, perceptron
from simgrasp.locate.frames import Frame
from simgrasp.locate.lesson import Lesson
from simgrasp.locate.model import Model, Sighting, Views
from simgrasp.locate.networks import convolutions, decoder, drawn_latent, mean_latent
from simgrasp.locate.rig import Rig, grid_points, grid_shape, raised
from simgrasp.locate.studio import Studio

PIXELS, LATENT, BATCH, RATE = 5000, 32, 32, 2e-3
"""The crop is averaged down to about `PIXELS`, where the paper keeps 80,000."""
MOST_IMAGES, TEST_IMAGES = 5000, 200
GRIDS = (0.05, 0.03, 0.02, 0.01, 0.005)


class Centered(nn.Module):
    """Takes off the mean of the images that a network was trained on."""

    mean: torch.Tensor

    def __init__(self, size: tuple[int, int]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(4, *size))

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return 4 * (images - self.mean)


def _network(size: tuple[int, int], outputs: int) -> nn.Sequential:
    layers = convolutions((4, 16, 2), (16, 32, 2), (32, 32, 2), (32, 32, 2))
    return nn.Sequential(Centered(size), *layers, nn.Flatten(), perceptron(size[0] * size[1] // 8, 128, 128, outputs))


class WholeModel(Model):
    """Its header has the `rig`, the `box` and `size` of the crop, `has_depth`, and the `path` from image to place."""

    def __init__(self, header: dict[str, Any]) -> None:
        super().__init__(header)
        size, self.rig = (header["size"][1], header["size"][0]), Rig.from_dict(header["rig"])
        if header["path"] != "direct":
            self.first_encoder, self.encoder = _network(size, 2 * LATENT), _network(size, 2 * LATENT)
            self.decoder = decoder(LATENT, size, 32, 32, 16, 8, 4)
        self.regressor = perceptron(LATENT, 128, 128, 2) if header["path"] == "latent" else _network(size, 2)

    def images(self, frames: list[Frame]) -> torch.Tensor:
        """Returns (N, 4, h, w): colour, and depth in distances to the workspace. A hole is at that distance."""
        small = [frame.resized(tuple(self.header["size"]), self._box(frame)) for frame in frames]
        distance, planes = np.linalg.norm(self.rig.eye - raised(self.rig.center, 0.0)), []
        for frame in small:
            depth = frame.depth if self.header["has_depth"] and frame.depth is not None else 0 * frame.rgb[..., 0]
            planes.append(np.dstack([frame.rgb / 255, np.where(depth > 0, depth / distance, 1).clip(0, 2)]))
        return torch.from_numpy(np.array(planes, np.float32)).permute(0, 3, 1, 2).to(next(self.parameters()).device)

    def scaled(self, xy: np.ndarray) -> torch.Tensor:
        """Returns places as the regressor gives them."""
        return torch.from_numpy(2 * (xy - self.rig.center) / self.rig.size.max()).float()

    def decode(self, latents: torch.Tensor) -> torch.Tensor:
        """Returns pseudo-synthetic images."""
        return self.get_buffer("first_encoder.0.mean") + self.decoder(latents) / 4

    def features(self, images: torch.Tensor, first: bool = False) -> torch.Tensor:
        """Returns what the regressor takes, by way of VAE2 or else VAE1."""
        if self.header["path"] == "direct":
            return images
        latents = mean_latent((self.first_encoder if first else self.encoder)(images))
        return latents if self.header["path"] == "latent" else self.decode(latents)

    @torch.inference_mode()
    def locate(self, frame: Frame) -> Sighting:
        scaled = self.regressor(self.features(self.images([frame])))[0].cpu().numpy()
        return Sighting(*(self.rig.center + scaled * self.rig.size.max() / 2).tolist())

    @torch.inference_mode()
    def views(self, real: Frame, twin: Frame, empty: Frame, xy: np.ndarray) -> Views | None:
        if self.header["path"] != "image":
            return None
        seen, drawn = self.images([real]), self.images([twin])
        return Views.of(seen, drawn, self.features(drawn, first=True), self.features(seen))

    def _box(self, frame: Frame) -> tuple[int, int, int, int] | None:
        return None if list(frame.size) == self.header["size"] else tuple(self.header["box"])


@dataclass(frozen=True, eq=False)
class Synthetic:
    """The object at each point of the fine grid, and VAE1 trained on that. Neither has seen a photo."""

    images: torch.Tensor
    xy: np.ndarray
    vae: WholeModel | None = None


def draw_grid(lesson: Lesson, step: float) -> Synthetic:
    """Draws the object at each point of a grid."""
    while grid_shape(lesson.rig.workspace, lesson.config.margin, step).prod() > MOST_IMAGES:
        step *= 1.05
    xy = grid_points(lesson.rig.workspace, lesson.config.margin, step)
    return Synthetic(_twins(lesson, raised(xy, _yaws(lesson, len(xy)))), xy)


def train_first(lesson: Lesson, grid: Synthetic) -> Synthetic:
    """Figure 4 (a-1)."""
    model = _new_model(lesson, "image")
    _center(model.first_encoder, grid.images)
    _autoencode(lesson, "Paper VAE1", model, [model.first_encoder, model.decoder], grid.images, grid.images)
    return Synthetic(grid.images, grid.xy, model)


def train_regressor(lesson: Lesson, grid: Synthetic, path: str) -> WholeModel:
    """Figure 4 (b): the CNN on VAE1's `image`, the MLP on its `latent`, or the baseline that sees images `direct`."""
    model = _new_model(lesson, path)
    if grid.vae is not None and path != "direct":
        model.first_encoder, model.decoder = grid.vae.first_encoder, grid.vae.decoder
    with torch.no_grad():
        features = torch.cat([model.features(part, first=True) for part in grid.images.split(256)])
    if path != "latent":
        _center(model.regressor, features)
    rng, wanted = lesson.rng(4), model.scaled(grid.xy).to(lesson.device)

    def loss() -> torch.Tensor:
        rows = torch.from_numpy(rng.integers(len(features), size=BATCH))
        return functional.mse_loss(model.regressor(features[rows]), wanted[rows])

    label, steps = "Paper MLP" if path == "latent" else "Paper CNN", lesson.config.learn.paper_steps
    fit(label, [model.regressor], steps, RATE, loss, model=model.regressor, rng=rng, path=next(lesson.checkpoints))
    return model


def train_second(lesson: Lesson, first: WholeModel) -> WholeModel:
    """Figure 4 (a-2): a copy whose encoder learns to turn each photo into its twin, with the decoder frozen."""
    model, photos = copy.deepcopy(first), lesson.photos.subset(lesson.photos.showing(lesson.index))
    model.encoder.load_state_dict(model.first_encoder.state_dict())
    real, twins = model.images(photos.frames), _twins(lesson, photos.places[:, lesson.index])
    _center(model.encoder, real)
    _autoencode(lesson, "Paper VAE2", model, [model.encoder], real, twins)
    return model


def train_real(lesson: Lesson) -> WholeModel:
    """Section IV-A: the CNN on the photos alone."""
    photos = lesson.photos.subset(lesson.photos.showing(lesson.index))
    images = _new_model(lesson, "direct").images(photos.frames)
    return train_regressor(lesson, Synthetic(images, photos.places[:, lesson.index, :2]), "direct")


def grid_table(lesson: Lesson) -> list[dict[str, Any]]:
    """Table II and Figure 7 (a) to (e): a CNN's errors [mm] on synthetic images, by the step of its grid."""
    low, high = lesson.rig.workspace + np.array([[lesson.config.margin], [-lesson.config.margin]])
    xy, rows = lesson.rng(6).uniform(low, high, (TEST_IMAGES, 2)), []
    test = _twins(lesson, raised(xy, _yaws(lesson, len(xy))))
    for step in GRIDS:
        model = train_regressor(lesson, grid := draw_grid(lesson, step), "direct")
        with torch.no_grad():
            errors = (model.regressor(test).cpu() - model.scaled(xy)).norm(dim=1) * 500 * lesson.rig.size.max()
        rows.append(
            {"grid_mm": 1000 * step, "images": len(grid.xy), "mean": errors.mean().item(), "max": errors.max().item()}
        )
    return rows


def _new_model(lesson: Lesson, path: str) -> WholeModel:
    box = lesson.rig.box(lesson.height)
    sides = np.subtract(box[2:], box[:2])
    size = 16 * np.maximum(np.rint(sides * np.sqrt(PIXELS / sides.prod()) / 16), 1).astype(int)
    header = {"rig": lesson.rig.to_dict(), "box": box, "size": size.tolist(), "has_depth": lesson.has_depth}
    return WholeModel({**header, "path": path}).to(lesson.device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def _yaws(lesson: Lesson, count: int) -> np.ndarray:
    return lesson.rng(5).uniform(-np.pi, np.pi, count) * lesson.config.yaw


def _twins(lesson: Lesson, places: np.ndarray) -> torch.Tensor:
    model, parts = _new_model(lesson, "direct"), []
    rig = lesson.rig.cropped(model.header["box"]).resized(*model.header["size"])
    studio = Studio(rig, [lesson.meshes], lesson.config.renderer, lesson.device, samples_per_pixel=9)
    with progress.bar("Twins", len(places)) as advance:
        for part in np.array_split(places, len(places) // 200 + 1):
            parts.append(model.images(studio.draw(part[:, None])[0]))
            advance(len(part))
    return torch.cat(parts)


def _center(network: nn.Module, images: torch.Tensor) -> None:
    network.get_buffer("0.mean").copy_(images.mean(0))


def _autoencode(
    lesson: Lesson, label: str, model: WholeModel, parts: list[nn.Module], given: torch.Tensor, wanted: torch.Tensor
) -> None:
    """Minimizes the paper's bound, with a Gaussian likelihood of variance 0.005 for each value."""
    rng, steps = lesson.rng(3), lesson.config.learn.paper_steps

    def loss() -> torch.Tensor:
        rows = torch.from_numpy(rng.integers(len(given), size=BATCH))
        latents, divergence = drawn_latent(parts[0](given[rows]))
        return 100 * ((model.decode(latents) - wanted[rows]) ** 2).sum() / BATCH + divergence

    steps, rate = (steps, RATE) if len(parts) > 1 else (-(-steps // 5), RATE / 20)
    fit(label, parts, steps, rate, loss, model=model, rng=rng, path=next(lesson.checkpoints))
