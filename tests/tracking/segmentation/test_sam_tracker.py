import numpy as np
import pytest
import tensorflow as tf

from coinkeras.models.sam2.video_model import TrackedMask
from coinkeras.tracking.segmentation.sam_tracker import SamResult, compute_context_region


def test_context_region_is_inside_the_frame_and_contains_the_box():
    rng = np.random.default_rng(0)
    for _ in range(30):
        frame_size = rng.integers(1, 900, 2)
        corner = rng.integers(frame_size)
        box = np.float32([*corner, *rng.integers(1, frame_size - corner + 1)])
        image = tf.zeros([*frame_size[::-1], 0])
        region = compute_context_region(box, box[2:].max(), image).numpy()
        assert (region[:2] >= 0).all() and (region[:2] + region[2:] <= frame_size).all()
        assert (region[:2] <= box[:2]).all()
        assert (region[:2] + region[2:] >= box[:2] + box[2:]).all()


def test_mask_of_a_stretched_region_keeps_its_position_in_the_frame():
    logits = np.full((20, 20), -5, np.float32)
    logits[5:20, 2:12] = 5
    mask = TrackedMask(tf.constant(logits), 1.0, 1.0, None)
    result = SamResult(tf.constant([100.0, 50, 80, 40]), mask, None)
    assert result.compute_box().numpy() == pytest.approx([108, 60, 40, 30])
    expected = np.zeros((60, 60), bool)
    expected[20:50, 8:48] = True
    actual = result.resample_logits(tf.constant([100.0, 40, 60, 60]), 60).numpy() > 0
    # The last row of cells is extrapolated by half a cell, and interpolation rounds the corners.
    assert (actual != expected)[:50].sum() <= 4
    assert not actual[51:].any()
