import json

import numpy as np
import pytest

from coinkeras.data.masks import read_labels
from coinkeras.evaluation.mask_metrics import compute_boundary_accuracy, compute_region_similarity


def test_j_and_f_equal_the_published_values_of_osvos(shared_data):
    published_scores = json.loads((shared_data / "osvos/scores.json").read_text())
    assert len(published_scores) == 10
    for name, scores in published_scores.items():
        for index in range(1, len(scores["J"]) + 1, 4):
            predicted = read_labels(shared_data / f"osvos/masks/{name}/{index:05d}.png") > 0
            truth = read_labels(shared_data / f"DAVIS/Annotations/480p/{name}/{index:05d}.png") > 0
            actual = (
                compute_region_similarity(predicted, truth),
                compute_boundary_accuracy(predicted, truth),
            )
            expected = float(scores["J"][index - 1]), float(scores["F"][index - 1])
            assert actual == pytest.approx(expected, abs=0.00051), (name, index)


def test_metrics_of_shifted_squares_and_empty_masks():
    empty, square = np.zeros((2, 480, 854), bool)
    square[100:200, 100:200] = True
    near_square, far_square = np.roll(square, 8, axis=1), np.roll(square, 300, axis=1)
    assert compute_region_similarity(square, near_square) == pytest.approx(92 / 108)
    assert (
        compute_boundary_accuracy(square, near_square)
        == 1
        > compute_boundary_accuracy(square, np.roll(near_square, 1, axis=1))
    )
    for compute_metric in (compute_region_similarity, compute_boundary_accuracy):
        assert compute_metric(empty, empty) == 1
        assert (
            compute_metric(empty, square)
            == compute_metric(square, empty)
            == compute_metric(square, far_square)
            == 0
        )
