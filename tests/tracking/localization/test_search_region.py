"""The motion model and re-detection, with the image's brightness as the target model's score."""

import numpy as np
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from coinkeras.tracking.core.stage_results import KeyframeMatch
from coinkeras.tracking.localization import motion
from coinkeras.tracking.localization.presence import PresenceDecision, create_presence_state
from coinkeras.tracking.localization.search_region import select_search_region

TRUE, FALSE = tf.constant(True), tf.constant(False)
NO_KEYFRAME = KeyframeMatch(FALSE, tf.zeros([4]), None, None, None)


def score_brightness(images):
    return tf.nn.avg_pool(images[..., :1] / 255, 8, 8, "VALID")


def select_region(image, state):
    return select_search_region(
        score_brightness, image, NO_KEYFRAME, state, create_presence_state()
    )


@given(st.floats(-12, 12), st.floats(-12, 12))
def test_the_region_is_centered_on_an_object_at_constant_velocity(dx, dy):
    boxes = [tf.constant([500 + dx * i, 500 + dy * i, 40, 30]) for i in range(8)]
    state = motion.create_motion_state(tf.constant(68.0), boxes[0])
    decision = PresenceDecision(TRUE, TRUE, FALSE, tf.constant(1.0))
    for box in boxes[:-1]:
        region = motion.predict_region(state)
        state = motion.update_motion_state(state, tf.fill([2], 1e3), region, box, TRUE, decision)
    center = motion.compute_box_center(motion.predict_region(state))
    np.testing.assert_allclose(center, motion.compute_box_center(boxes[-1]), atol=2)


@given(st.integers(40, 440), st.integers(40, 260))
def test_only_a_lost_track_moves_to_the_highest_score(x, y):
    image = np.zeros((300, 480, 3), np.uint8)
    image[y - 20 : y + 20, x - 20 : x + 20] = 255
    region, is_tracked = select_region(image, motion.create_motion_state(tf.constant(80.0)))
    assert not is_tracked
    np.testing.assert_allclose(motion.compute_box_center(region), (x, y), atol=12)
    tracked = motion.create_motion_state(tf.constant(80.0), tf.constant([0.0, 0, 20, 20]))
    region, is_tracked = select_region(image, tracked)
    assert is_tracked and motion.compute_box_center(region).numpy().tolist() == [10, 10]
