"""A recipe on noise, and a script that trains it, for tests that need their own process."""

import os
import sys

import numpy as np

from coinkeras.models.segmenter.loss import compute_segmentation_loss, side_targets
from coinkeras.training.task import Task


def sample_example(rng):
    """Half of the examples have only ignored pixels; the others have a random fraction."""
    labels = rng.integers(3, size=(16, 16), dtype=np.uint8)
    labels[rng.random((16, 16)) < rng.choice([rng.uniform(0, 0.9), 1])] = 255
    return {
        "image": rng.integers(256, size=(16, 16, 3), dtype=np.uint8),
        "target": side_targets(labels),
    }


def task(model, data):
    return Task(model, sample_example, compute_segmentation_loss)


def create_declining_task(model, data):
    scores = iter([0.913, 0.753])
    return Task(model, sample_example, compute_segmentation_loss, lambda: {"score": next(scores)})


if __name__ == "__main__":
    import tensorflow as tf

    from coinkeras.cli.main import main

    tf.config.set_visible_devices([], "GPU")
    cpus = [tf.config.LogicalDeviceConfiguration()] * int(os.environ.get("LOGICAL_CPUS", "1"))
    tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], cpus)
    sys.exit(main(sys.argv[1:]))
