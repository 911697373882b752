"""Decoding of the fast proposal network's dense predictions into a fixed number of boxes."""

import numpy as np
import tensorflow as tf
from keras import ops

from coinkeras.models.tdid.fast import DensePredictions
from coinkeras.models.tdid.fast_layers import OUTPUT_STRIDE
from coinkeras.ops import boxes as box_ops
from coinkeras.ops.boxes import ScoredBoxes
from coinkeras.ops.crops import sample_regions

_PRE_NMS_COUNT = 1000
# Slightly above 1/2 and 3/5. A box and its refitted copy lie on one grid and can have exactly
# those IoUs, in which case rounding would decide the comparison.
_NMS_IOU, _VOTING_IOU = 0.5001, 0.6001
_REFITTED_BOX_COUNT = 6
# A box is refitted on a square grid of _GRID_SIZE samples, of which it spans _BOX_SIZE.
_GRID_SIZE, _BOX_SIZE = 36, 10
_MASK_THRESHOLDS = (0.25, 0.45)  # As fractions of the mask's maximum inside the box.


def decode_proposals(predictions: DensePredictions, count: int) -> ScoredBoxes:
    """Select the proposals for one pair of a scene and a target.

    Regressed boxes separate touching objects, and the mask locates the ends of an elongated
    object better. The best boxes are therefore proposed both as regressed and as refitted.

    Args:
        predictions: The dense predictions, with N = 1.
        count: Number of proposals.

    Returns:
        Corners [count, 4] in pixels, and scores [count].
    """
    boxes, scores = select_voted_boxes(
        ops.reshape(predictions.boxes, (-1, 4)),
        ops.sigmoid(ops.reshape(predictions.score_logits, [-1])),
        count - _REFITTED_BOX_COUNT,
    )
    mask = ops.sigmoid(predictions.mask_logits[0])
    refitted_boxes, stability = refit_boxes_to_mask(boxes[:_REFITTED_BOX_COUNT], mask)
    refitted_scores = scores[:_REFITTED_BOX_COUNT] * (0.7 + 0.8 * stability**2)
    return ScoredBoxes(
        ops.concatenate([boxes, refitted_boxes]),
        ops.concatenate([scores, ops.where(stability > 0, refitted_scores, 0.0)]),
    )


def select_voted_boxes(boxes: tf.Tensor, scores: tf.Tensor, count: int) -> ScoredBoxes:
    """Apply non-maximum suppression, and average each kept box with those that overlap it.

    Args:
        boxes: [N, 4] corners.
        scores: [N], non-negative.
        count: Number of boxes to return.

    Returns:
        Corners [count, 4] and scores [count], in descending order of score and padded with zeros.
    """
    top_indices = box_ops.select_top_k(scores, _PRE_NMS_COUNT)
    boxes, scores = ops.take(boxes, top_indices, 0), ops.take(scores, top_indices, 0)
    kept_indices = box_ops.suppress_non_maxima(boxes, scores, count, _NMS_IOU)
    is_voter = box_ops.compute_pairwise_iou(ops.take(boxes, kept_indices, 0), boxes) > _VOTING_IOU
    return ScoredBoxes(
        box_ops.pad_rows(box_ops.average_overlapping_boxes(boxes, scores, is_voter), count),
        box_ops.pad_rows(ops.take(scores, kept_indices, 0), count),
    )


def merge_pyramid_levels(boxes: tf.Tensor, scores: tf.Tensor, count: int) -> ScoredBoxes:
    """Merge one target's boxes from all pyramid levels, and down-weight parts of larger boxes.

    At a fine level, the logo on a large package is also detected as a small package.

    Args:
        boxes: [N, 4] corners.
        scores: [N], non-negative.
        count: Number of boxes to return.

    Returns:
        Corners [count, 4] and scores [count], in descending order of score and padded with zeros.
    """
    boxes, scores = select_voted_boxes(boxes, scores, count)
    areas = box_ops.compute_area(boxes)
    is_part = (
        box_ops.is_inside(boxes) & (2.5 * areas[:, None] < areas) & (scores > 0.7 * scores[:, None])
    )
    scores = ops.where(ops.any(is_part, 1), 0.4 * scores, scores)
    scores, order = ops.top_k(scores, count)
    return ScoredBoxes(ops.take(boxes, order, 0), scores)


def refit_boxes_to_mask(boxes: tf.Tensor, mask: tf.Tensor) -> ScoredBoxes:
    """Replace each box with the bounds of the connected mask region at its peak.

    Args:
        boxes: [K, 4] corners in pixels.
        mask: [h, w, 1] probabilities at stride 8.

    Returns:
        Corners [K, 4], and stability scores [K]: the IoU of the bounds at two mask thresholds,
        or 0 if the region extends to the border of the sampling grid.
    """
    box_count, spacing = boxes.shape[0], box_ops.compute_sizes(boxes) / _BOX_SIZE
    origin = box_ops.compute_centers(boxes) - spacing * _GRID_SIZE / 2
    padded_mask = ops.pad(mask, [[1, 1], [1, 1], [0, 0]], "symmetric")
    grid_regions = ops.concatenate(
        [origin / OUTPUT_STRIDE + 1, spacing * _GRID_SIZE / OUTPUT_STRIDE], 1
    )
    samples = sample_regions(padded_mask, grid_regions, [_GRID_SIZE] * 2)
    # One channel per box and threshold: pooling is faster over channels than over a batch.
    samples = ops.transpose(ops.concatenate([samples] * 2), (3, 1, 2, 0))
    box_mask = np.pad(np.ones((_BOX_SIZE,) * 2, np.float32), (_GRID_SIZE - _BOX_SIZE) // 2)
    samples_in_box = samples * box_mask[..., None]
    peak = ops.max(samples_in_box, (1, 2), keepdims=True)
    foreground = ops.cast(samples >= peak * np.repeat(_MASK_THRESHOLDS, box_count), "float32")
    region = ops.cast(samples_in_box >= 0.95 * peak, "float32")
    for _ in range(_GRID_SIZE // 2):
        region = ops.max_pool(region, 3, 1, "same") * foreground
    projections = ops.cast(ops.stack([ops.max(region[0], axis) for axis in (0, 1)], -1), "int32")
    start = ops.cast(ops.argmax(projections, 0), "float32")
    stop = _GRID_SIZE - ops.cast(ops.argmax(projections[::-1], 0), "float32")
    outer_bounds, inner_bounds = ops.split(ops.concatenate([start, stop], -1), 2)
    is_enclosed = ops.all((inner_bounds > 0) & (inner_bounds < _GRID_SIZE), -1)
    return ScoredBoxes(
        ops.tile(origin, (1, 2)) + ops.tile(spacing, (1, 2)) * (outer_bounds + inner_bounds) / 2,
        box_ops.compute_iou(outer_bounds, inner_bounds) * ops.cast(is_enclosed, "float32"),
    )
