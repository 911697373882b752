"""Training episodes for the fast segmenter."""
