"""The losses of both stages. A score is trained to be the probability that its box is correct."""

from collections.abc import Mapping

import tensorflow as tf

from coinkeras.models.tdid.correlation import OUTPUT_STRIDE
from coinkeras.ops import boxes as box_ops

type TensorMap = Mapping[str, tf.Tensor]
type LossTerms = dict[str, tuple[tf.Tensor, tf.Tensor]]

# A cell predicts an instance whose center is within this fraction of its size, and these limits.
_CENTER_FRACTION, _CENTER_RANGE_PX = 0.25, (OUTPUT_STRIDE / 2 + 0.01, 1.5 * OUTPUT_STRIDE)
_MIN_REGRESSION_IOU = 0.3
_LABEL_IOU_RANGE = (0.4, 0.62)  # A label rises from 0 to 1 over this range.

_compute_cross_entropy = tf.nn.sigmoid_cross_entropy_with_logits


def assign_instances(
    boxes: tf.Tensor, true_boxes: tf.Tensor, labels: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Find the instance that each box overlaps most.

    Args:
        boxes: [..., K, 4] corners.
        true_boxes: [..., N, 4] corners.
        labels: [..., N]: 1 for an instance, -1 for an ignored one, 0 for padding.

    Returns:
        That instance's corners [..., K, 4], its IoU [..., K], and bool [..., K]: False for a box
        that is on an ignored instance and on no other.
    """
    ious = box_ops.compute_pairwise_iou(boxes, true_boxes) * labels[..., None, :]
    indices, max_ious = tf.argmax(ious, -1), tf.nn.relu(tf.reduce_max(ious, -1))
    is_valid = (tf.reduce_min(ious, -1) > -0.25) | (max_ious > 0.5)
    return tf.gather(true_boxes, indices, batch_dims=len(labels.shape) - 1), max_ious, is_valid


def compute_correlation_loss(batch: TensorMap, outputs: TensorMap) -> LossTerms:
    """Compute the loss of the first stage.

    Args:
        batch: Stacked results of `build_example`.
        outputs: The outputs of `CorrelationTrainer`.

    Returns:
        (sum, count) of each term.
    """
    labels = batch["boxes"], batch["labels"]
    _, ious, is_valid = assign_instances(outputs["proposals"], *labels)
    # The similarity that selects a template gives the embeddings a direct gradient.
    weights = tf.cast(is_valid & ((ious > 0.6) | (ious < 0.3)), tf.float32)
    similarity_loss = _compute_cross_entropy(
        tf.cast(ious > 0.6, tf.float32), 12 * (outputs["similarities"] - 0.5)
    )
    return (
        _compute_dense_loss(outputs["dense_boxes"], outputs["dense_logits"], *labels)
        | _compute_match_loss(outputs, *labels)
        | {"similarity": (tf.reduce_sum(weights * similarity_loss), tf.reduce_sum(weights))}
    )


def compute_verifier_loss(batch: TensorMap, outputs: TensorMap) -> LossTerms:
    """Compute the loss of the second stage.

    Args:
        batch: Stacked results of `build_example`.
        outputs: The outputs of `VerifierTrainer`.

    Returns:
        (sum, count) of each term.
    """
    indices = outputs["target_indices"]
    return _compute_match_loss(
        {name: outputs[name][:, :, None] for name in ("proposals", "boxes", "logits")},
        *(tf.gather(batch[name], indices, batch_dims=1) for name in ("boxes", "labels")),
    )


def _compute_match_loss(outputs: TensorMap, true_boxes: tf.Tensor, labels: tf.Tensor) -> LossTerms:
    matched_boxes, proposal_ious, _ = assign_instances(outputs["proposals"], true_boxes, labels)
    is_regressed = tf.cast(proposal_ious > _MIN_REGRESSION_IOU, tf.float32)
    box_loss = is_regressed * _compute_box_loss(outputs["boxes"], matched_boxes)
    _, ious, is_valid = assign_instances(tf.stop_gradient(outputs["boxes"]), true_boxes, labels)
    low, high = _LABEL_IOU_RANGE
    targets = tf.clip_by_value((ious - low) / (high - low), 0.0, 1.0)
    weights = tf.cast(is_valid, tf.float32)
    score_loss = weights * _compute_cross_entropy(targets, outputs["logits"])
    return {
        "match_score": (3 * tf.reduce_sum(score_loss), tf.reduce_sum(weights)),
        "match_box": (tf.reduce_sum(box_loss), tf.reduce_sum(is_regressed)),
    }


def _compute_dense_loss(
    boxes: tf.Tensor, logits: tf.Tensor, true_boxes: tf.Tensor, labels: tf.Tensor
) -> LossTerms:
    """Compute the quality focal loss, and the box loss of the cells near an instance's center."""
    shape = tf.shape(logits)
    cells = box_ops.compute_cell_centers(shape[2], shape[3], OUTPUT_STRIDE)
    boxes = tf.reshape(boxes, (shape[0], shape[1], -1, 4))
    logits = tf.reshape(logits, (shape[0], shape[1], -1))
    radii = tf.clip_by_value(
        _CENTER_FRACTION * box_ops.compute_sizes(true_boxes), *_CENTER_RANGE_PX
    )
    offsets = tf.reshape(cells, (-1, 1, 2)) - box_ops.compute_centers(true_boxes)[:, :, None]
    distances = tf.reduce_max(tf.abs(offsets) / radii[:, :, None], -1)  # [B, T, cells, N]
    is_ignored = tf.reduce_any((distances < 2) & (labels[:, :, None] < 0), -1)
    distances = tf.where(labels[:, :, None] > 0, distances, 9.0)
    indices, distance = tf.argmin(distances, -1), tf.reduce_min(distances, -1)
    matched_boxes = tf.gather(true_boxes, indices, batch_dims=2)
    cell_counts = tf.reduce_sum(tf.cast(distances <= 1, tf.float32), 2)
    # Without this weight, a small instance would count a ninth as much as a large one.
    weights = tf.math.rsqrt(tf.maximum(tf.gather(cell_counts, indices, batch_dims=2), 1.0) / 4)
    is_positive = tf.cast(distance <= 1, tf.float32)
    targets = is_positive * tf.stop_gradient(box_ops.compute_iou(boxes, matched_boxes))
    score_weights = tf.where(distance <= 1, weights, tf.cast(~is_ignored, tf.float32))
    score_loss = tf.square(targets - tf.sigmoid(logits)) * _compute_cross_entropy(targets, logits)
    box_weights = weights * tf.where(distance <= 1, 1.0, 0.2 * tf.cast(distance <= 1.7, tf.float32))
    box_loss = box_weights * _compute_box_loss(boxes, matched_boxes)
    return {
        "dense_score": (
            2 * tf.reduce_sum(score_weights * score_loss),
            tf.reduce_sum(weights * is_positive) + 1,
        ),
        "dense_box": (tf.reduce_sum(box_loss), tf.reduce_sum(box_weights)),
    }


def _compute_box_loss(boxes: tf.Tensor, true_boxes: tf.Tensor) -> tf.Tensor:
    """Return 1 - IoU, plus a distance that has a gradient even without an overlap."""
    sizes = box_ops.compute_sizes(true_boxes) + 8
    distances = tf.abs(boxes - true_boxes) / tf.concat([sizes, sizes], -1)
    return 1 - box_ops.compute_iou(boxes, true_boxes) + tf.reduce_mean(tf.math.log1p(distances), -1)
