"""Selection of the proposals to verify, and of the targets to verify each one against."""

import tensorflow as tf

from coinkeras.detection.candidates import Candidates
from coinkeras.ops import boxes as box_ops

# A proposal's priority is its score times the factor for its rank within its target.
_RANK_FACTORS = (6.0, 2.0, 1.0)
_HIGH_PRIORITY = 0.5
_CROP_NMS_IOU, _SAME_OBJECT_IOU = 0.6, 0.5
_MIN_PAIR_SCORE = 0.02
_MAX_TARGETS_PER_CROP = 4


def select_crops(candidates: Candidates, min_count: int, max_count: int) -> tf.Tensor:
    """Select the boxes to verify, in descending order of priority.

    Args:
        candidates: The proposals of all targets.
        min_count: Number of boxes to select regardless of their priority.
        max_count: Limit on the total, which includes all other boxes of high priority.

    Returns:
        [K, 4] corners in scene pixels.
    """
    boxes, scores, target_indices = candidates
    is_outscored = tf.equal(target_indices[:, None], target_indices) & (scores[:, None] < scores)
    ranks = tf.minimum(tf.math.count_nonzero(is_outscored, 1), len(_RANK_FACTORS) - 1)
    priorities = scores * tf.gather(_RANK_FACTORS, ranks)
    indices = box_ops.suppress_non_maxima(boxes, priorities, max_count, _CROP_NMS_IOU)
    is_high_priority = tf.gather(priorities, indices) > _HIGH_PRIORITY
    count = tf.maximum(tf.math.count_nonzero(is_high_priority, dtype=tf.int32), min_count)
    return tf.gather(boxes, indices[:count])


def pair_crops_with_targets(
    candidates: Candidates, crop_boxes: tf.Tensor
) -> tuple[Candidates, tf.Tensor]:
    """Pair each crop with the one to four targets that have the best proposals overlapping it.

    Args:
        candidates: The proposals of all targets.
        crop_boxes: [K, 4] corners, from `select_crops`.

    Returns:
        P pairs, each with its crop's box and its target's best score there, and the index into
        `crop_boxes` of each pair, int64 [P].
    """
    overlaps_crop = box_ops.compute_pairwise_iou(candidates.boxes, crop_boxes) > _SAME_OBJECT_IOU
    target_count = tf.reduce_max(candidates.target_indices) + 1
    crop_scores = tf.cast(overlaps_crop, tf.float32) * candidates.scores[:, None]
    crop_scores = tf.math.unsorted_segment_max(crop_scores, candidates.target_indices, target_count)
    scores, target_indices = tf.math.top_k(
        tf.transpose(crop_scores), tf.minimum(_MAX_TARGETS_PER_CROP, target_count)
    )
    pair_indices = tf.where((scores > _MIN_PAIR_SCORE) | (tf.range(tf.shape(scores)[1]) == 0))
    crop_indices = pair_indices[:, 0]
    pairs = Candidates(
        tf.gather(crop_boxes, crop_indices),
        tf.gather_nd(scores, pair_indices),
        tf.gather_nd(target_indices, pair_indices),
    )
    return pairs, crop_indices
