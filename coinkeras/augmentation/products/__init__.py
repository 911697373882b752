"""Scenes of products among their variants, on which the correlation detector trains."""
