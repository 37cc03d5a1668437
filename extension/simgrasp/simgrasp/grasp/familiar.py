"""Tells how unlike its training images a frame is, by what the network's convolutions make of it."""

import torch
from torch import nn

from simgrasp.grasp.network import QNetwork, standardize

FRAMES, USUAL = 5000, 0.985
"""How many training images are measured, and the share of them that each Gaussian counts as familiar."""


class _Gaussian(nn.Module):
    """Of the image's contrast, and the output of some convolutions averaged over each cell of a grid."""

    mean: torch.Tensor
    whitening: torch.Tensor

    def __init__(self, network: QNetwork, convolutions: int, grid: tuple[int, int]) -> None:
        super().__init__()
        self._layers, self._grid, size = 3 * convolutions, grid, network.channels[convolutions] * grid[0] * grid[1] + 1
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("whitening", torch.eye(size))

    def fit(self, network: QNetwork, images: torch.Tensor) -> None:
        features = torch.cat([self._features(network, part) for part in images.split(500)])
        spreads, axes = torch.linalg.eigh(features.double().T.cov())
        self.mean, self.whitening = features.mean(0), (axes / (spreads + 1e-3 * spreads.mean()).sqrt()).float()
        self.whitening /= ((features - self.mean) @ self.whitening).norm(dim=1).quantile(USUAL)

    def forward(self, network: QNetwork, images: torch.Tensor) -> torch.Tensor:
        return ((self._features(network, images) - self.mean) @ self.whitening).norm(dim=1)

    def _features(self, network: QNetwork, images: torch.Tensor) -> torch.Tensor:
        maps = network.convolutions[: self._layers](standardize(images).permute(0, 3, 1, 2))
        contrast = (images.float().flatten(1).std(1, keepdim=True) + 1).log()
        return torch.cat([nn.functional.adaptive_avg_pool2d(maps, self._grid).flatten(1).sqrt(), contrast], 1)


class Familiar(nn.Module):
    """One Gaussian notices strange light and texture, and the other a strange layout, as of a camera upside down."""

    def __init__(self, network: QNetwork) -> None:
        super().__init__()
        self.texture, self.layout = _Gaussian(network, 2, (2, 2)), _Gaussian(network, 3, (2, 4))

    @torch.no_grad()
    def fit(self, network: QNetwork, images: torch.Tensor) -> "Familiar":
        """Measures training images (N, H, W, 3)."""
        self.texture.fit(network, images)
        self.layout.fit(network, images)
        return self

    @torch.no_grad()
    def forward(self, network: QNetwork, images: torch.Tensor) -> torch.Tensor:
        """Returns each image's larger Mahalanobis distance, scaled so that over 1 is unfamiliar."""
        return torch.maximum(self.texture(network, images), self.layout(network, images))
