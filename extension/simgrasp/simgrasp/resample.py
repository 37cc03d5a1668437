"""Shrinks images by their areas, in operations that torch and ONNX work out alike."""

import math

import torch


def shrink(images: torch.Tensor, width: int, height: int) -> torch.Tensor:
    """Returns (N, height, width, C) floats of whole values, from bytes (N, H, W, C)."""
    count, rows, columns, channels = images.shape
    if (columns, rows) == (width, height):
        return images.float()
    (down, tall), (across, wide) = _overlaps(rows, height), _overlaps(columns, width)
    bands = (down @ images.float().flatten(2)).reshape(count, height, columns, channels)
    return torch.floor((bands.transpose(2, 3) @ across.T).transpose(2, 3) / (tall * wide) + 0.5)


def _overlaps(before: int, after: int) -> tuple[torch.Tensor, int]:
    """Returns how much of each old pixel lies in each new one, in whole numbers, and their sum for one."""
    old, new = after // math.gcd(before, after), before // math.gcd(before, after)
    starts, firsts = old * torch.arange(before), new * torch.arange(after)[:, None]
    return (torch.minimum(starts + old, firsts + new) - torch.maximum(starts, firsts)).clamp(min=0).float(), new
