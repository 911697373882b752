"""Recipes: functions `(model, data, **options) -> Task` that an experiment file names."""
