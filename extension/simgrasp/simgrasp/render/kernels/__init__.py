"""The Warp kernels of the `fast` renderer."""
