"""Labelled images of randomized, settled scenes."""
