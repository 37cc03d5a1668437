"""The default model: a finder proposes places in the whole top view, and a VAE looks closely at a crop of each."""

import copy
import math
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from simgrasp.learning import perceptron
from simgrasp.locate.frames import Frame
from simgrasp.locate.model import Model, Sighting, Views
from simgrasp.locate.networks import convolutions, decoder, mean_latent
from simgrasp.locate.rig import Rig
from simgrasp.locate.top_view import BORDER, CROP, TopView, crops, tensors_of

LATENT, CANDIDATES, STRIDE = 24, 5, 8
"""`STRIDE` is the cells from one of the finder's outputs to the next."""
OFFSET_SCALE = 4.0
NUDGES = torch.tensor([[-0.75, -0.25], [0.25, -0.75], [0.75, 0.25], [-0.25, 0.75]])


class Prepare(nn.Module):
    """Gives a top view's colour, its height, and its change from the plate, each around zero."""

    def forward(self, views: torch.Tensor) -> torch.Tensor:
        rgb, height, plate = views.split([3, 1, 3], 1)
        return torch.cat([3 * rgb - 1.8, 2 * height, 4 * (rgb - plate)], 1).contiguous(
            memory_format=torch.channels_last
        )


class CropModel(Model):
    """Its header has the `rig`, the object's `height` and `symmetry`, the `cell`, and whether it tells the `yaw`."""

    def __init__(self, header: dict[str, Any]) -> None:
        super().__init__(header)
        finder = convolutions((7, 16, 2), (16, 32, 2), (32, 32, 1), (32, 32, 1))
        self.finder = nn.Sequential(Prepare(), *finder, nn.Conv2d(32, 1, 1))
        nn.init.constant_(self.finder.get_parameter("9.bias"), -4.0)  # Few places hold the object.
        encoder = convolutions((7, 24, 2), (24, 48, 2), (48, 48, 1), (48, 64, 2), (64, 48, 1))
        flat = perceptron(48 * (CROP // 8) ** 2, 128, 2 * LATENT)
        self.encoder = nn.Sequential(Prepare(), *encoder, nn.Flatten(), flat)
        self.decoder = decoder(LATENT, (CROP // 2, CROP // 2), 24, 12, 3)
        self.head = perceptron(LATENT, 96, 96, 5)
        self.first_encoder = copy.deepcopy(self.encoder)
        self._view: TopView | None = None

    @property
    def view(self) -> TopView:
        """How it sees frames."""
        header = self.header
        self._view = self._view or TopView(Rig.from_dict(header["rig"]), header["height"], header["cell"], self.plate())
        return self._view

    def aim(self, rig: Rig) -> None:
        """Takes a better rig, or sees a new plate."""
        self.header["rig"], self._view = rig.to_dict(), None

    def read(self, latents: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """Returns the object's offset [cells], the cosine and sine of its yaw times its symmetry, and its logit."""
        offsets, turns, logits = self.head(latents).split([2, 2, 1], 1)
        return OFFSET_SCALE * offsets, turns, 2 * logits[:, 0]

    def forward(self, image: torch.Tensor, depth: torch.Tensor | None) -> torch.Tensor:
        """Returns the x, y, yaw and confidence. Its shapes depend on no value, so that it can be exported."""
        top = self.view.of_tensors(image, depth).to(next(self.parameters()).device)
        heat = self.finder(functional.avg_pool2d(top[None], 2))[0]
        rim = BORDER // STRIDE - 2
        peaks = torch.where(heat == functional.max_pool2d(heat, 3, 1, 1), heat, -1e9)[0, rim:-rim, rim:-rim]
        values, indices = peaks.flatten().topk(min(CANDIDATES, peaks.numel()))
        indices = torch.where(values >= values[0].clamp(max=-4), indices, indices[0])
        cells = torch.stack([indices % peaks.shape[1], indices // peaks.shape[1]], 1)
        return self._closely(top, (cells + rim) * STRIDE + (STRIDE - 1) / 2)

    @torch.no_grad()
    def locate(self, frame: Frame) -> Sighting:
        return self._sighting(self(*tensors_of(frame)))

    @torch.no_grad()
    def look_closely(self, top: torch.Tensor, cells: torch.Tensor) -> Sighting:
        """Returns the likeliest object near any of some cells (N, 2) of a top view."""
        return self._sighting(self._closely(top, cells))

    @torch.no_grad()
    def views(self, real: Frame, twin: Frame, empty: Frame, xy: np.ndarray) -> Views | None:
        center = torch.from_numpy(self.view.to_cells(xy)).float()[None]
        seen, drawn = crops(self.view.of(real), center), crops(replace(self.view, plate=empty).of(twin), center)
        outputs = (self.decoder(mean_latent(it)) for it in (self.first_encoder(drawn), self.encoder(seen)))
        return Views.of(*(image.flip(2) for image in (seen, drawn, *outputs)))  # With y up the page.

    def _closely(self, top: torch.Tensor, cells: torch.Tensor) -> torch.Tensor:
        cells = cells + self._read(top, cells)[0]
        offsets, _, logits = self._read(top, cells)
        nudged = (cells + offsets)[logits.argmax(0, keepdim=True)] + NUDGES.to(cells.device)
        offsets, turns, logits = self._read(top, nudged)
        xy = (nudged + offsets).mean(0) * self.view.cell + cells.new_tensor(self.view.to_metres(np.zeros(2)).tolist())
        (cos, sin), symmetry = turns.mean(0, keepdim=True).T, self.header["symmetry"]
        yaw = torch.atan2(sin, cos) * (1 / symmetry if symmetry else 0)
        return torch.cat([xy, yaw, logits.mean(0, keepdim=True).sigmoid()])

    def _sighting(self, values: torch.Tensor) -> Sighting:
        x, y, yaw, confidence = values.tolist()
        return Sighting(x, y, yaw if self.header["symmetry"] else math.nan, confidence)

    def _read(self, top: torch.Tensor, cells: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        return self.read(mean_latent(self.encoder(crops(top, cells))))
