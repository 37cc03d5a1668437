"""Randomizers: they draw numbers, seeded per episode, which the back ends apply."""
