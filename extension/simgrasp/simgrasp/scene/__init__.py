"""Scenes as plain data: bodies, joints, meshes and cameras."""
