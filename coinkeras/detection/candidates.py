"""Scored boxes of several targets: their refinement, suppression and rescoring."""

from typing import NamedTuple

import tensorflow as tf

from coinkeras.common.config.detector import MAX_DETECTIONS
from coinkeras.ops import boxes as box_ops
from coinkeras.ops.boxes import ScoredBoxes

_DUPLICATE_IOU = 0.45


class Candidates(NamedTuple):
    """K scored boxes, each assigned to a target.

    Attributes:
        boxes: [K, 4] corners in scene pixels.
        scores: [K].
        target_indices: int32 [K].
    """

    boxes: tf.Tensor
    scores: tf.Tensor
    target_indices: tf.Tensor


def flatten_candidates(per_target: ScoredBoxes, max_count: int) -> Candidates:
    """Select the highest-scoring boxes of all targets.

    Args:
        per_target: Corners [T, K, 4] and scores [T, K].
        max_count: Maximum number of candidates.

    Returns:
        The candidates, in descending order of score.
    """
    boxes, scores = tf.reshape(per_target.boxes, (-1, 4)), tf.reshape(per_target.scores, [-1])
    indices = box_ops.select_top_k(scores, max_count)
    target_indices = indices // tf.shape(per_target.scores)[1]
    return Candidates(tf.gather(boxes, indices), tf.gather(scores, indices), target_indices)


def suppress_duplicates(candidates: Candidates) -> Candidates:
    """Apply non-maximum suppression to the boxes of each target.

    Args:
        candidates: In any order.

    Returns:
        At most `MAX_DETECTIONS` candidates, in descending order of score.
    """
    boxes, scores, target_indices = candidates
    kept_indices = box_ops.suppress_non_maxima(
        boxes, scores, MAX_DETECTIONS, _DUPLICATE_IOU, target_indices
    )
    return Candidates(*(tf.gather(field, kept_indices) for field in candidates))


def refine_boxes(proposals: Candidates, verified: ScoredBoxes) -> Candidates:
    """Average each verified box with the overlapping boxes of the same target.

    The less the verifier moved a box, the higher its weight.

    Args:
        proposals: The P candidates that a verifier received.
        verified: Its corners [P, 4] and scores [P] for them.

    Returns:
        P candidates with the verifier's scores; zero where the proposal's score is zero.
    """
    boxes, scores = verified
    is_duplicate = box_ops.compute_pairwise_iou(boxes, boxes) > _DUPLICATE_IOU
    is_duplicate &= tf.equal(proposals.target_indices[:, None], proposals.target_indices)
    weights = scores * box_ops.compute_iou(boxes, proposals.boxes) ** 3 + 1e-4
    return Candidates(
        box_ops.average_overlapping_boxes(boxes, weights, is_duplicate),
        tf.where(proposals.scores > 0, scores, 0.0),
        proposals.target_indices,
    )


def postprocess_detections(candidates: Candidates) -> Candidates:
    """Apply `suppress_duplicates` and then `rescore_overlaps`.

    Args:
        candidates: In any order.

    Returns:
        At most `MAX_DETECTIONS` candidates. Rescoring may leave them unsorted.
    """
    candidates = suppress_duplicates(candidates)
    return candidates._replace(scores=rescore_overlaps(candidates))


def rescore_overlaps(candidates: Candidates) -> tf.Tensor:
    """Lower the scores of overlapping boxes, because one object is an instance of one target.

    A box inside a higher-scoring box of its own target is a part of that object, and scores zero.
    The score of a box that mostly overlaps a higher-scoring one is halved, unless they belong to
    different targets and differ greatly in area: a small object may occlude a large one.

    Args:
        candidates: K candidates.

    Returns:
        [K] scores.
    """
    boxes, scores, target_indices = candidates
    is_outscored = scores[:, None] < scores
    is_same_target = tf.equal(target_indices[:, None], target_indices)
    areas = box_ops.compute_area(boxes)
    min_areas, max_areas = tf.minimum(areas[:, None], areas), tf.maximum(areas[:, None], areas)
    coverage = tf.math.divide_no_nan(box_ops.compute_intersection(boxes[:, None], boxes), min_areas)
    is_same_object = tf.where(
        is_same_target, coverage > 0.5, (coverage > 0.75) & (4 * min_areas > max_areas)
    )
    scores = tf.where(tf.reduce_any(is_outscored & is_same_object, 1), scores / 2, scores)
    is_part = tf.reduce_any(is_outscored & is_same_target & box_ops.is_inside(boxes), 1)
    return tf.where(is_part, 0.0, scores)
