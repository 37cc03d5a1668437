"""Warp, set up once for all of our kernels."""

import os

import warp as wp

from simgrasp.streams import redirected

wp.config.log_level = wp.LOG_WARNING
# Without a GPU, Warp's native library would warn of the missing driver in every process. `doctor` tells of it.
with open(os.devnull, "wb") as _nowhere, redirected(2, _nowhere.fileno()):  # noqa: PTH123
    wp.init()

KERNEL_OPTIONS = {"enable_backward": False, "fast_math": True}

__all__ = ["KERNEL_OPTIONS", "wp"]
