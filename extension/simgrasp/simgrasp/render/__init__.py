"""Batched renderers behind one protocol."""
