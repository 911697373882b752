"""Learns the texture of a reverse that was not prompted."""

import tensorflow as tf

from coinkeras.tracking.core.constants import OBVERSE_INDEX, REVERSE_INDEX
from coinkeras.tracking.core.stage_results import PoseEstimate
from coinkeras.tracking.core.state import SideState

_MAX_OBVERSE_DISSIMILARITY = 0.15
_MAX_LEARNING_TILT_DEG = 47.0
_MIN_FLIP_TILT_DEG = 68.0  # From this tilt on, the next frame may show the other side.
_MIN_POSE_CONFIDENCE, _MIN_IOU, _MAX_P_OBVERSE = 0.9, 0.88, 0.3
_CONFIDENCE_INCREMENT = 0.34  # Per frame, so that the template is confirmed by the third.
_UPDATE_RATE = 0.1  # Per frame, once it is confirmed.


def update_reverse_template(
    state: SideState, pose: PoseEstimate, is_visible: tf.Tensor
) -> SideState:
    """Learn the reverse from a frame that clearly shows a new side after a possible flip.

    Without a possible flip, a new appearance is the obverse under glare or a shadow.

    Args:
        state: with this frame's `p_obverse`.
        pose: this frame's estimate.
        is_visible: bool, whether the object is.

    Returns:
        The next state.
    """
    alignment, tilt = pose.alignment, pose.evidence.tilt_deg
    is_frontal = is_visible & (tilt < _MAX_LEARNING_TILT_DEG)
    is_pose_confident = is_frontal & (pose.side_confidences > _MIN_POSE_CONFIDENCE)
    is_new = alignment.dissimilarity[OBVERSE_INDEX] > _MAX_OBVERSE_DISSIMILARITY
    is_reverse_unoccluded = is_pose_confident[REVERSE_INDEX] & (
        alignment.iou[REVERSE_INDEX] > _MIN_IOU
    )
    is_reverse = (
        (state.may_have_flipped > 0)
        & (state.p_obverse < _MAX_P_OBVERSE)
        & is_reverse_unoccluded
        & is_new
    )
    rate = tf.where(is_reverse, tf.where(state.reverse_confidence < 1, 1.0, _UPDATE_RATE), 0.0)
    residual = alignment.pixels[REVERSE_INDEX, ..., :3] - state.reverse_template
    confidence = tf.minimum(state.reverse_confidence + _CONFIDENCE_INCREMENT * tf.sign(rate), 1.0)
    is_obverse = is_pose_confident[OBVERSE_INDEX] & ~is_new
    # A learned reverse that also matches the obverse was learned in error.
    matches_reverse = alignment.dissimilarity[REVERSE_INDEX] < _MAX_OBVERSE_DISSIMILARITY / 2
    is_invalid = is_obverse & (confidence >= 1) & matches_reverse
    is_unobservable = ~is_visible | (tilt > _MIN_FLIP_TILT_DEG)
    return state._replace(
        reverse_template=state.reverse_template + rate * residual,
        reverse_confidence=tf.where(is_invalid, 0.0, confidence),
        may_have_flipped=tf.where(
            is_unobservable, 1.0, tf.where(is_obverse, 0.0, state.may_have_flipped)
        ),
    )
