"""Synthetic detection scenes, composited from object foregrounds."""
