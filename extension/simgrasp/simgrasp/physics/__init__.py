"""Batched physics engines behind one protocol."""
