"""Selects each frame's search region: on the trajectory, on a keyframe, or by re-detection."""

import tensorflow as tf

from coinkeras.ops.crops import build_square_region, get_image_size
from coinkeras.tracking.core.constants import UNKNOWN_SIZE
from coinkeras.tracking.core.segmenter_state import MotionState, PresenceState
from coinkeras.tracking.core.stage_results import KeyframeMatch
from coinkeras.tracking.localization.motion import (
    LOST_TIMEOUT_FRAMES,
    compute_box_center,
    predict_region,
)
from coinkeras.tracking.localization.presence import MAX_UNCERTAINTY
from coinkeras.tracking.localization.redetection import (
    ScoreFunction,
    compute_search_period,
    score_positions,
)

_SEARCH_SCALES = (1.0, 0.55, 1.0, 1.8, 1.0, 0.3)  # Of the region's size, in successive searches.
_UNCERTAIN_PERIOD_FACTOR = 4  # An uncertain track searches this much less often than a lost one.
_MIN_SWITCH_SCORE = 0.5  # The score for which an uncertain track moves to another position.


def select_search_region(
    score_image: ScoreFunction,
    image: tf.Tensor,
    keyframe: KeyframeMatch,
    motion: MotionState,
    presence: PresenceState,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Select where to segment. The whole frame is searched if the track is lost or uncertain.

    Args:
        score_image: the network and the target model, for re-detection.
        image: uint8 [H, W, 3].
        keyframe: the nearest prompted image.
        motion: the state of the previous frame.
        presence: the same.

    Returns:
        The region [4] (x, y, w, h) in pixels, and a bool: whether it continues the track.
    """
    frames_since_timeout = motion.lost_frame_count - LOST_TIMEOUT_FRAMES
    is_tracked = frames_since_timeout < 0
    predicted = tf.where(is_tracked, predict_region(motion), motion.previous_region)
    frame_size = get_image_size(image)
    mean_size = tf.where(
        motion.mean_region_size < UNKNOWN_SIZE,
        tf.minimum(motion.mean_region_size, tf.reduce_max(frame_size)),
        tf.reduce_min(frame_size) / 2,
    )
    period = compute_search_period(image, mean_size)
    uncertain_frames = tf.floor(presence.uncertainty) - MAX_UNCERTAINTY
    search_index = tf.where(
        is_tracked,
        uncertain_frames / (_UNCERTAIN_PERIOD_FACTOR * period),
        frames_since_timeout / period,
    )
    scale_index = tf.cast(search_index, tf.int32) % len(_SEARCH_SCALES)
    size = tf.gather(_SEARCH_SCALES, scale_index) * mean_size

    def redetect_object() -> tuple[tf.Tensor, tf.Tensor]:
        positions, scores = score_positions(score_image, image, size, motion.rejected_positions)
        is_near = tf.norm(positions - compute_box_center(predicted), axis=-1) < predicted[2] / 3
        local_score = tf.reduce_max(tf.where(is_near, scores, 0.0))
        is_better = tf.reduce_max(scores) > tf.maximum(2 * local_score, _MIN_SWITCH_SCORE)
        best = build_square_region(positions[tf.argmax(scores)], tf.maximum(size, 0.7 * mean_size))
        is_continued = is_tracked & ~is_better
        return tf.where(is_continued, predicted, best), is_continued

    is_due = (search_index >= 0) & (search_index == tf.floor(search_index)) & ~keyframe.is_found
    region, is_continued = tf.cond(is_due, redetect_object, lambda: (predicted, is_tracked))
    # A stationary object matches its keyframe on every frame, and needs no restart.
    is_displaced = tf.reduce_max(tf.abs(region - keyframe.region)) > 0.1 * region[2]
    is_restart = keyframe.is_found & (~is_continued | is_displaced)
    return tf.where(is_restart, keyframe.region, region), is_continued & ~is_restart
