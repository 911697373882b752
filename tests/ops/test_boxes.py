import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask as coco

from coinkeras.ops import boxes as box_ops

seeds = st.integers(0, 10**6)


def sample_boxes(rng, count):
    corner = rng.uniform(0, 60, (count, 2))
    return np.hstack([corner, corner + rng.uniform(2, 50, (count, 2))]).astype(np.float32)


def compute_coco_iou(a, b):
    a, b = (np.hstack([x[:, :2], x[:, 2:] - x[:, :2]]).astype(float) for x in (a, b))
    return coco.iou(a, b, [0] * len(b))


@given(seeds)
def test_pairwise_iou_matches_pycocotools(seed):
    rng = np.random.default_rng(seed)
    a, b = sample_boxes(rng, 7), sample_boxes(rng, 5)
    np.testing.assert_allclose(
        box_ops.compute_pairwise_iou(a, b), compute_coco_iou(a, b), atol=1e-5
    )


def test_iou_of_empty_boxes_is_zero():
    assert float(box_ops.compute_iou(np.zeros(4, np.float32), np.zeros(4, np.float32))) == 0


@given(seeds)
def test_decode_offsets_inverts_encode_offsets(seed):
    rng = np.random.default_rng(seed)
    boxes, anchors = sample_boxes(rng, 9), sample_boxes(rng, 9)
    decoded = box_ops.decode_offsets(box_ops.encode_offsets(boxes, anchors), anchors)
    np.testing.assert_allclose(decoded, boxes, atol=1e-3)


def test_offsets_match_the_faster_rcnn_definition():
    offsets = box_ops.encode_offsets(np.float32([10, 0, 30, 10]), np.float32([0, 0, 10, 20]))
    assert offsets.numpy() == pytest.approx([1.5, -0.25, np.log(2), np.log(0.5)])


@given(seeds, st.booleans())
def test_suppression_matches_greedy_nms_within_groups(seed, is_grouped):
    rng = np.random.default_rng(seed)
    boxes, scores = sample_boxes(rng, 40), rng.random(40).astype(np.float32)
    groups = rng.integers(3 if is_grouped else 1, size=40)
    ious, kept_indices = compute_coco_iou(boxes, boxes), []
    for i in np.argsort(-scores):
        if all(ious[i, j] <= 0.3 or groups[i] != groups[j] for j in kept_indices):
            kept_indices.append(i)
    actual = box_ops.suppress_non_maxima(boxes, scores, 12, 0.3, groups if is_grouped else None)
    assert actual.numpy().tolist() == kept_indices[:12]
