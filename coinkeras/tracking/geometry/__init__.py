"""The corners of the visible face, and its frontal image."""
