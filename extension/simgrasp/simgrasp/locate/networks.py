"""The parts of the networks. The paper does not give its layers, so all sizes are ours."""

from itertools import pairwise

import torch
from torch import nn

from simgrasp.learning import perceptron


def convolutions(*layers: tuple[int, int, int]) -> list[nn.Module]:
    """Returns a rectified convolution for each (inputs, outputs, stride). One of stride 2 halves the image exactly."""
    return [part for a, b, stride in layers for part in (nn.Conv2d(a, b, 2 + stride, stride, 1), nn.ReLU(inplace=True))]


def decoder(latent: int, size: tuple[int, int], *channels: int) -> nn.Sequential:
    """Returns layers from a latent to an image of `size` (H, W), which doubles with each further channel count."""
    height, width = (side >> (len(channels) - 1) for side in size)
    layers = [*perceptron(latent, 96, channels[0] * height * width), nn.Unflatten(1, (channels[0], height, width))]
    for a, b in pairwise(channels):
        layers += [nn.ReLU(), nn.Conv2d(a, 4 * b, 3, 1, 1), nn.PixelShuffle(2)]
    return nn.Sequential(*layers)


def drawn_latent(encoded: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Returns a sample of an encoder's Gaussian, and its mean divergence from the standard normal [nats]."""
    mean, log_deviation = encoded.chunk(2, 1)
    log_deviation = log_deviation.clamp(-6, 4) - 3  # It starts narrow, or noise drowns the first updates.
    divergence = 0.5 * (mean**2 + (2 * log_deviation).exp() - 1) - log_deviation
    return mean + log_deviation.exp() * torch.randn_like(mean), divergence.sum(1).mean()


def mean_latent(encoded: torch.Tensor) -> torch.Tensor:
    """Returns the centre of an encoder's Gaussian."""
    return encoded.chunk(2, 1)[0]
