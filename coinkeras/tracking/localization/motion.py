"""The motion model: predicts the object's position and the size of its search region."""

import tensorflow as tf

from coinkeras.ops.crops import build_square_region
from coinkeras.tracking.core.constants import MIN_REGION_SIZE, REGION_SCALE
from coinkeras.tracking.core.segmenter_state import MotionState
from coinkeras.tracking.core.state import select_state
from coinkeras.tracking.localization.presence import PresenceDecision

LOST_TIMEOUT_FRAMES = 3.0
"""Frames for which an invisible object is expected on its trajectory, as when it is edge-on."""
_MIN_REGION_SCALE = 1.35  # In object lengths.
# Limits of the region's size ratio per frame. A rotating object regains its length quickly.
_MIN_SIZE_RATIO, _MAX_SIZE_RATIO = 0.96, 1.3
_NO_POSITION = -1e6


def create_motion_state(region_size: tf.Tensor, box: tf.Tensor | None = None) -> MotionState:
    """Create the state before the first frame.

    Args:
        region_size: the expected edge length of the search region, in pixels.
        box: [4], where to expect the object (x, y, w, h). If None, the track starts as lost.

    Returns:
        The state.
    """
    region = tf.pad(tf.fill([2], region_size), [[2, 0]]) if box is None else enclose_box(box)
    return MotionState(
        lost_frame_count=tf.constant(LOST_TIMEOUT_FRAMES if box is None else 0.0),
        center=tf.zeros([2]) if box is None else compute_box_center(box),
        velocity=tf.zeros([2]),
        region_size=region[2],
        mean_region_size=region[2],
        previous_region=region,
        rejected_positions=tf.fill([3, 2], _NO_POSITION),
    )


def compute_box_center(box: tf.Tensor) -> tf.Tensor:
    """Compute the center of a box or a region.

    Args:
        box: [4], (x, y, w, h).

    Returns:
        [2], x and y.
    """
    return box[:2] + box[2:] / 2


def enclose_box(box: tf.Tensor) -> tf.Tensor:
    """Compute the square search region around an object.

    Args:
        box: [4], the object's (x, y, w, h) in pixels.

    Returns:
        [4], the region.
    """
    size = tf.maximum(REGION_SCALE * tf.reduce_max(box[2:]), MIN_REGION_SIZE)
    return build_square_region(compute_box_center(box), size)


def predict_displacement(state: MotionState) -> tf.Tensor:
    """Predict how far the object has moved since its last accepted mask.

    Args:
        state: that of the previous frame.

    Returns:
        [2], x and y in pixels.
    """
    return state.velocity * (state.lost_frame_count + 1)


def predict_region(state: MotionState) -> tf.Tensor:
    """Predict this frame's search region at constant velocity.

    Args:
        state: that of the previous frame.

    Returns:
        [4], (x, y, w, h) in pixels.
    """
    return build_square_region(state.center + predict_displacement(state), state.region_size)


def update_motion_state(
    state: MotionState,
    frame_size: tf.Tensor,
    region: tf.Tensor,
    box: tf.Tensor,
    is_tracked: tf.Tensor,
    decision: PresenceDecision,
) -> MotionState:
    """Follow an accepted box, or count a lost frame.

    Args:
        state: that of the previous frame.
        frame_size: [2], width and height.
        region: [4], this frame's search region.
        box: [4], the candidate's box in frame pixels.
        is_tracked: bool, whether the region continued a track.
        decision: on the candidate.

    Returns:
        The next state.
    """
    center, length = compute_box_center(box), tf.reduce_max(box[2:])
    velocity = (center - state.center) / (state.lost_frame_count + 1)
    # An object that fills the frame moves little for its size, and has no context around it.
    size = tf.clip_by_value(
        tf.reduce_min(frame_size), _MIN_REGION_SCALE * length, REGION_SCALE * length
    )
    size = tf.clip_by_value(size, _MIN_SIZE_RATIO * region[2], _MAX_SIZE_RATIO * region[2])
    mean_size = tf.where(
        is_tracked, state.mean_region_size, tf.minimum(state.mean_region_size, 1.5 * region[2])
    )
    size = tf.where(decision.update_weight < 1, tf.maximum(size, mean_size), size)
    accepted = MotionState(
        lost_frame_count=0.0,
        center=center,
        velocity=tf.where(is_tracked, 0.7 * velocity + 0.25 * state.velocity, 0.0),
        region_size=tf.maximum(size, MIN_REGION_SIZE),
        mean_region_size=mean_size * (size / mean_size) ** (0.05 * decision.update_weight),
        previous_region=region,
        rejected_positions=tf.fill([3, 2], _NO_POSITION),
    )
    was_redetection = ~is_tracked & tf.reduce_any(region != state.previous_region)
    positions = tf.concat([compute_box_center(region)[None], state.rejected_positions[:-1]], 0)
    rejected = state._replace(
        lost_frame_count=tf.where(
            decision.is_dropped & is_tracked, LOST_TIMEOUT_FRAMES, state.lost_frame_count + 1
        ),
        rejected_positions=tf.where(
            decision.is_dropped | was_redetection, positions, state.rejected_positions
        ),
    )
    return select_state(decision.is_accepted, accepted, rejected)
