"""Procedural scenes of a flat two-sided object in motion, in NumPy and OpenCV only."""
