"""Configuration, storage and progress reporting. No module here imports TensorFlow."""
