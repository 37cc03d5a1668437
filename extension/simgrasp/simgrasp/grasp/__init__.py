"""Directional grasping from a wrist camera by DDQN and CEM (Iqbal et al., arXiv 1909.02075)."""
