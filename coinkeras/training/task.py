"""The interface between a recipe and the training loop."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import keras
import numpy as np
import tensorflow as tf

type Example = dict[str, np.ndarray]
type LossTerms = Mapping[str, tuple[tf.Tensor, tf.Tensor]]


@dataclass(frozen=True)
class Task:
    """A model, its examples and its loss.

    Attributes:
        model: Takes a dict of named inputs. The loop passes it those keys of the batch.
        example: Samples one example of fixed shapes, using only the given generator. The loop
            seeds the generator with the example's index, which makes sharding and resuming exact.
        loss: (batch, outputs) -> {term: (sum, count)}, both scalars. Each sum is divided by its
            count over all replicas, and the terms are added.
        validate: Returns the metrics of the current weights on held-out data. The highest "score"
            selects the weights to keep, and their "threshold", if any, is stored in the record.
        pictures: (batch, outputs) -> uint8 [N, H, W, 3] sample images for TensorBoard.
        learning_rate_scales: By index in `model.trainable_variables`, factors on the learning
            rate that broadcast to the variable's shape. Those variables have no weight decay.
        score_name: The name under which "score" is printed and recorded, such as J or AP50.
    """

    model: keras.Model
    example: Callable[[np.random.Generator], Example]
    loss: Callable[[Mapping[str, tf.Tensor], Any], LossTerms]
    validate: Callable[[], dict[str, float]] | None = None
    pictures: Callable[[Mapping[str, tf.Tensor], Any], np.ndarray] | None = None
    learning_rate_scales: Mapping[int, np.ndarray] = field(default_factory=dict)
    score_name: str = "score"

    def compute_metrics(self) -> dict[str, float]:
        """Validate the current weights.

        Returns:
            The metrics by name. Empty if the task has no validation.
        """
        metrics = self.validate() if self.validate else {}
        return {name: float(value) for name, value in metrics.items()}
