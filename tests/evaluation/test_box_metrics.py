import numpy as np
import pytest

from coinkeras.data.labels import Label
from coinkeras.detection.result import Detections
from coinkeras.evaluation.box_metrics import compute_box_metrics

SMALL_BOX, LARGE_BOX, UNMATCHED_BOX = (0, 0, 40, 40), (100, 100, 100, 100), (300, 0, 40, 40)


def create_detections(*rows):
    names, boxes, scores = ([row[column] for row in rows] for column in range(3))
    return Detections(np.array(boxes), np.array(scores), names)


def test_metrics_match_a_worked_example():
    labels = [
        [Label("a", SMALL_BOX), Label("b", LARGE_BOX)],
        [Label("a", SMALL_BOX), Label("b", LARGE_BOX, True)],
        [],
    ]
    detections = [
        create_detections(("a", SMALL_BOX, 0.9), ("b", LARGE_BOX, 0.8)),
        create_detections(("b", LARGE_BOX, 0.95), ("a", SMALL_BOX, 0.3)),
        create_detections(("a", UNMATCHED_BOX, 0.6), ("b", UNMATCHED_BOX, 0.1)),
    ]
    metrics = compute_box_metrics(labels, detections, threshold=0.5)
    target_a_ap = (51 + 50 * 2 / 3) / 101  # True, false, true positive; 101 recall levels.
    assert metrics == pytest.approx(
        {
            "AP": (target_a_ap + 1) / 2,
            "AP50": (target_a_ap + 1) / 2,
            "AP50 small": target_a_ap,
            "AP50 large": 1,
            "recall": 2 / 3,
            "precision": 2 / 3,
            "false alarms": 1 / 2,
            "false alarms, empty scenes": 1,
        }
    )


def test_no_detections_score_zero():
    metrics = compute_box_metrics([[Label("a", SMALL_BOX)]], [create_detections()], threshold=0.5)
    assert (metrics["AP50"], metrics["recall"]) == (0, 0)
