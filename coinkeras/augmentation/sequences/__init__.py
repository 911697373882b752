"""Sequences of crops on which the recurrent segmenter trains, unrolled over its own predictions."""
