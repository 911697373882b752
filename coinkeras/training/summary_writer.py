"""Scalars and sample images for TensorBoard."""

from collections.abc import Mapping
from pathlib import Path

import tensorflow as tf

from coinkeras.training.step import run_forward_pass
from coinkeras.training.task import Task

_MAX_IMAGE_COUNT = 8


class SummaryWriter:
    """Writes TensorBoard event files.

    Args:
        log_directory: The directory of the event files.
        task: The task that renders the sample images.
    """

    def __init__(self, log_directory: Path, task: Task) -> None:
        self._writer = tf.summary.create_file_writer(str(log_directory))
        self._task = task

    def write_scalars(self, group: str, step: int, scalars: Mapping[str, float]) -> None:
        """Log each scalar under the tag `group/name`.

        Args:
            group: The tags' prefix.
            step: The number of completed steps.
            scalars: Values by name.
        """
        with self._writer.as_default(step):
            for name, value in scalars.items():
                tf.summary.scalar(f"{group}/{name}", value)

    def write_images(self, step: int, batch: Mapping[str, tf.Tensor]) -> None:
        """Log the task's sample images, if it renders any, and flush the event file.

        Args:
            step: The number of completed steps.
            batch: One replica's tensors [B, ...] by name.
        """
        if self._task.pictures:
            images = self._task.pictures(batch, run_forward_pass(self._task.model, batch))
            with self._writer.as_default(step):
                tf.summary.image("samples", images, max_outputs=_MAX_IMAGE_COUNT)
        self._writer.flush()
