"""The config dataclasses of the tracker, the detector and the training loop."""
