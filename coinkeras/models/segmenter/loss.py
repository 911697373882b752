"""Per-channel sigmoid cross-entropy with an ignore label, and no class weights."""

from collections.abc import Mapping

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from coinkeras.data.datasets.object_track import BACKGROUND, IGNORE, OBVERSE, REVERSE, SIDELESS

_TARGETS_BY_LABEL = np.full((256, 3), IGNORE, np.uint8)
_TARGETS_BY_LABEL[[BACKGROUND, OBVERSE, REVERSE, SIDELESS]] = [
    [1, 0, 0],
    [0, 1, 0],
    [0, 0, 1],
    [0, 1, 1],
]


def side_targets(labels: np.ndarray) -> np.ndarray:
    """Convert a label map to per-channel targets. A `SIDELESS` pixel is positive for both sides.

    Args:
        labels: An integer label map of any shape.

    Returns:
        uint8 [..., 3], as (background, obverse, reverse), each 0, 1 or `IGNORE`. The caller may
        set any single channel of a pixel to `IGNORE`.
    """
    return _TARGETS_BY_LABEL[labels]


def sum_cross_entropy(targets: tf.Tensor, logits: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Sum the sigmoid cross-entropy over the targets that are not `IGNORE`.

    Args:
        targets: [B, H, W, 3], from `side_targets`.
        logits: [B, H, W, 3].

    Returns:
        Each example's summed loss, [B], and the scalar count of valid targets in the batch.
    """
    targets = ops.cast(targets, logits.dtype)
    valid = ops.cast(targets != IGNORE, logits.dtype)
    entropy = ops.binary_crossentropy(targets * valid, logits, from_logits=True) * valid
    return ops.sum(entropy, (1, 2, 3)), ops.sum(valid)


def compute_segmentation_loss(
    batch: Mapping[str, tf.Tensor], logits: tf.Tensor
) -> dict[str, tuple[tf.Tensor, tf.Tensor]]:
    """Compute the loss in the form that `Task.loss` returns.

    Args:
        batch: Contains "target", [B, H, W, 3], from `side_targets`.
        logits: [B, H, W, 3].

    Returns:
        {"entropy": (summed loss, count of valid targets)}.
    """
    loss_sums, valid_count = sum_cross_entropy(batch["target"], logits)
    return {"entropy": (ops.sum(loss_sums), valid_count)}


@keras.saving.register_keras_serializable("coinkeras")
class IgnoreLabelCrossEntropy(keras.losses.Loss):
    """For `Model.fit`: the mean loss over all replicas' valid targets, or 0 if there are none.

    `y_true` is [B, H, W, 3], from `side_targets`. `y_pred` holds logits of the same shape.
    """

    def call(self, y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        loss_sums, valid_count = sum_cross_entropy(y_true, y_pred)
        if replica := tf.distribute.get_replica_context():
            valid_count = replica.all_reduce("MEAN", valid_count)
        # Keras then averages over the examples and the replicas.
        return ops.divide_no_nan(
            loss_sums * ops.cast(ops.size(loss_sums), loss_sums.dtype), valid_count
        )
