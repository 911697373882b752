"""Localization of a white square, with brightness in place of the network."""

import numpy as np
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from coinkeras.ops.crops import sample_regions
from coinkeras.tracking.core.segmenter_state import CropSegmenterState
from coinkeras.tracking.core.stage_results import KeyframeMatch
from coinkeras.tracking.localization import motion
from coinkeras.tracking.localization.localizer import (
    RegionResult,
    compute_frame_box,
    localize_target,
)
from coinkeras.tracking.localization.presence import create_presence_state

NO_KEYFRAME = KeyframeMatch(tf.constant(False), tf.zeros([4]), None, None, None)
BOX = (60.0, 60.0, 40.0, 40.0)


def draw_squares(*squares):
    image = np.zeros((300, 480, 3), np.uint8)
    for x, y, size, brightness in squares:
        image[y : y + size, x : x + size] = brightness
    return image


@tf.function(autograph=False)
def localize_square(image, lost_frame_count):
    def segment_region(region, is_tracked):
        pixels = tf.ensure_shape(sample_regions(image, region[None], [32, 32])[0], [32, 32, 3])
        logits, score = pixels[..., 0] - 50, tf.reduce_max(pixels) / 255
        return RegionResult(region, is_tracked, pixels, logits, tf.zeros([2]), score, {})

    def score_image(images):
        return tf.nn.avg_pool(images[..., :1] / 255, 8, 8, "VALID")

    motion_state = motion.create_motion_state(tf.constant(68.0), tf.constant(BOX))
    motion_state = motion_state._replace(lost_frame_count=lost_frame_count)
    state = CropSegmenterState(motion_state, create_presence_state(), None)
    result = localize_target(segment_region, score_image, image, NO_KEYFRAME, state)
    return compute_frame_box(result.logits > 0, result.region), result.is_tracked


def localize_squares(*squares, lost_frame_count=0.0):
    return localize_square(tf.constant(draw_squares(*squares)), tf.constant(lost_frame_count))


@settings(deadline=None)
@given(st.integers(150, 400), st.integers(20, 220), st.integers(24, 44))
def test_an_object_that_jumps_is_found_in_the_same_frame(x, y, size):
    box, is_tracked = localize_squares((x, y, size, 255))
    np.testing.assert_allclose(box, (x, y, size, size), atol=4)
    assert not is_tracked


def test_a_mask_truncated_by_its_region_is_segmented_again():
    box, is_tracked = localize_squares((88, 60, 40, 255))
    np.testing.assert_allclose(box, (88, 60, 40, 40), atol=3)
    assert is_tracked


def test_a_track_is_not_replaced_by_a_higher_score_elsewhere():
    np.testing.assert_allclose(
        localize_squares((60, 60, 40, 170), (300, 200, 40, 255))[0], BOX, atol=3
    )


def test_a_weak_detection_does_not_end_the_track():
    box, is_tracked = localize_squares((300, 200, 40, 90))
    assert is_tracked and box[2] == 0


def test_only_the_first_missed_frame_is_searched_at_once():
    assert localize_squares((300, 200, 40, 255), lost_frame_count=1.0)[0][2] == 0
