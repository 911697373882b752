"""Suppression, refinement and selection of candidates, against precomputed results."""

import numpy as np
import pytest
import tensorflow as tf

from coinkeras.detection.candidates import (
    Candidates,
    refine_boxes,
    rescore_overlaps,
    suppress_duplicates,
)
from coinkeras.detection.proposal_selection import pair_crops_with_targets, select_crops
from coinkeras.ops.boxes import ScoredBoxes


def build_candidates(*rows):
    """Build candidates of 10×10 pixels from rows of (left, score, target index)."""
    lefts, scores, target_indices = zip(*rows, strict=True)
    boxes = np.float32([(x, 0, x + 10, 10) for x in lefts])
    return Candidates(*map(tf.constant, (boxes, np.float32(scores), np.int32(target_indices))))


def test_rescoring_zeroes_parts_and_halves_overlapping_boxes():
    boxes = [(0, 0, 100, 100), (5, 5, 30, 30), (0, 0, 200, 150), (2, 2, 98, 98), (70, 70, 95, 95)]
    scores = rescore_overlaps(
        Candidates(np.float32(boxes), np.float32([0.9, *[0.8] * 4]), np.int32([0, 0, 0, 1, 1]))
    )
    # The best box, a part of it, an enclosing box, another target on it, and a small occluder.
    assert scores.numpy() == pytest.approx([0.9, 0, 0.4, 0.4, 0.8])


def test_refinement_weights_the_least_shifted_box_highest():
    pairs = build_candidates((0, 0.5, 0), (3, 0.5, 0), (8, 0.5, 0), (1, 0.5, 1))
    verified = build_candidates((0, 0.8, 0), (3, 0.4, 0), (2, 0.9, 0), (1, 0.7, 1))
    refined = refine_boxes(pairs, ScoredBoxes(verified.boxes, verified.scores))
    assert refined.boxes[:, 0].numpy() == pytest.approx([3 / 9] * 3 + [1], abs=0.01)
    assert suppress_duplicates(refined).scores.numpy() == pytest.approx([0.9, 0.7])


@pytest.mark.parametrize(
    ("min_count", "max_count", "expected_lefts"),
    [(1, 9, [0, 20, 80, 40]), (5, 9, [0, 20, 80, 40, 60]), (5, 2, [0, 20])],
)
def test_crop_selection_prioritizes_high_scores_and_the_best_box_per_target(
    min_count, max_count, expected_lefts
):
    candidates = build_candidates(
        (0, 0.9, 0), (20, 0.8, 0), (40, 0.55, 0), (60, 0.3, 0), (80, 0.1, 1), (1, 0.2, 2)
    )
    assert select_crops(candidates, min_count, max_count)[:, 0].numpy().tolist() == expected_lefts


def test_crop_is_paired_with_each_target_that_overlaps_it():
    candidates = build_candidates((0, 0.9, 0), (2, 0.3, 1), (1, 0.001, 2), (40, 0.001, 2))
    pairs, crop_indices = pair_crops_with_targets(candidates, tf.gather(candidates.boxes, [0, 3]))
    assert (crop_indices.numpy().tolist(), pairs.target_indices.numpy().tolist()) == (
        [0, 0, 1],
        [0, 1, 2],
    )
    assert pairs.scores.numpy() == pytest.approx([0.9, 0.3, 0.001])
