"""The fast proposal network's loss: each cell on an object predicts its box and that box's IoU."""

from collections.abc import Mapping
from functools import partial

import tensorflow as tf
from keras import ops

from coinkeras.models.tdid.fast import DensePredictions
from coinkeras.ops import boxes as box_ops

_compute_cross_entropy = partial(ops.binary_crossentropy, from_logits=True)


def compute_proposal_loss(
    batch: Mapping[str, tf.Tensor], outputs: Mapping[str, tf.Tensor]
) -> dict[str, tuple[tf.Tensor, tf.Tensor]]:
    """Compute the loss of the fast proposal network.

    Args:
        batch: Stacked results of `build_dense_example`.
        outputs: The outputs of the model from `build_fast_tdid`.

    Returns:
        (sum, count) of the terms "score", "box", "mask" and "outline".
    """
    boxes, score_logits, mask_logits = DensePredictions.from_outputs(outputs)
    true_mask, cell_weights, is_valid = (
        ops.reshape(batch[key], ops.shape(mask_logits)) for key in ("mask", "loss_weight", "valid")
    )
    true_boxes = ops.reshape(batch["boxes"], ops.shape(boxes))
    pair_count = ops.cast(ops.shape(true_mask)[0], "float32")

    iou = box_ops.compute_iou(boxes, true_boxes)[..., None]
    # Distance IoU: the center term has a gradient even if the box does not overlap the object.
    center_error = (box_ops.compute_centers(boxes) - box_ops.compute_centers(true_boxes)) / (
        box_ops.compute_sizes(true_boxes) + 8
    )
    box_loss = 1 - iou + 0.5 * ops.sum(ops.abs(center_error), -1, keepdims=True)

    is_object = ops.cast(cell_weights > 0, "float32")
    true_scores = ops.clip((ops.stop_gradient(iou) - 0.25) / 0.55, 0.0, 1.0) * is_object
    # Each object has the same total weight at any size. Background cells have a focal weight.
    score_weights = 6 * cell_weights + (1 - is_object) * is_valid * ops.sigmoid(score_logits) ** 2
    score_loss = score_weights * _compute_cross_entropy(true_scores, score_logits)
    mask_loss = (is_valid + 30 * cell_weights) * _compute_cross_entropy(true_mask, mask_logits)

    silhouette_logits = ops.cast(outputs["outline"], "float32")
    true_silhouettes = ops.reshape(batch["outline"], ops.shape(silhouette_logits))
    is_labeled = ops.cast(true_silhouettes >= 0, "float32")
    silhouette_loss = is_labeled * _compute_cross_entropy(true_silhouettes, silhouette_logits)
    return {
        "score": (ops.sum(score_loss) / 4, pair_count),
        "box": (4 * ops.sum(cell_weights * box_loss), pair_count),
        "mask": (ops.sum(mask_loss) / 100, pair_count),
        "outline": (ops.sum(silhouette_loss) / 2, ops.sum(is_labeled)),
    }
