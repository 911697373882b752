"""Keras functional models and their losses."""
