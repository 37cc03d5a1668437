"""Locating objects from a fixed camera, by transfer from synthetic to real images (Inoue et al.)."""
