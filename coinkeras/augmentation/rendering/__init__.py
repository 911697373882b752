"""Rendering of synthetic planar and solid objects, and of clips that show them."""
