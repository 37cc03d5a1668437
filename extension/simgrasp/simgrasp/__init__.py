"""Train a vision policy for robot grasping in simulation, in minutes."""

__version__ = "0.4.0"
