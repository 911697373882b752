"""Scores how well a pose fits, and tracks whether the object behaves as a rigid plane."""

import tensorflow as tf

from coinkeras.ops.crops import build_crop_to_frame_transform
from coinkeras.ops.ramp import compute_ramp
from coinkeras.tracking.core.constants import OBVERSE_INDEX, POSE_CROP_SIZE
from coinkeras.tracking.core.stage_results import AlignmentResult, PoseEstimate
from coinkeras.tracking.core.state import PoseState

_MAX_SAMPLE_COUNT = 40.0  # Frames in the running mean of the rigidity.


def create_pose_state() -> PoseState:
    """Create the state before the first frame.

    Returns:
        A state with no pose and a neutral rigidity.
    """
    return PoseState(
        homography=tf.eye(3),
        homography_delta=tf.zeros([3, 3]),
        side_index=tf.constant(OBVERSE_INDEX),
        rigidity=tf.constant(0.5),
        rigidity_sample_count=tf.constant(5.0),
    )


def compute_rigidity_weight(state: PoseState) -> tf.Tensor:
    """Compute how far the rigid-plane model applies.

    Args:
        state: that of the previous frame.

    Returns:
        A scalar from 0 to 1.
    """
    return compute_ramp(state.rigidity, 0.45, 0.7)


def predict_homography(region: tf.Tensor, state: PoseState) -> tf.Tensor:
    """Extrapolate the last homography.

    Args:
        region: [4], this frame's search region.
        state: that of the previous frame.

    Returns:
        [3, 3], from canonical coordinates to the pose crop of `region`.
    """
    homography = state.homography + 0.8 * state.homography_delta
    return tf.linalg.solve(build_crop_to_frame_transform(region, POSE_CROP_SIZE), homography)


def compute_pose_confidence(alignment: AlignmentResult, texture_confidence: tf.Tensor) -> tf.Tensor:
    """Score each side's homography by its outline or by its texture, whichever is higher.

    Args:
        alignment: of both sides.
        texture_confidence: [2], 0 for a texture that is not learned yet and 1 for a known one.

    Returns:
        [2], from 0 to 1.
    """
    mask = alignment.pixels[..., 3]
    correlation = tf.reduce_sum(alignment.local_correlation * mask, (1, 2))
    correlation /= tf.reduce_sum(mask, (1, 2)) + 1
    texture_score = texture_confidence * compute_ramp(correlation, 0.3, 0.5)
    texture_score *= compute_ramp(alignment.iou, 0.3, 0.5)
    return tf.maximum(compute_ramp(alignment.iou, 0.8, 0.92), texture_score)


def compute_planarity(
    alignment: AlignmentResult, texture_confidence: tf.Tensor, tilt_deg: tf.Tensor
) -> tf.Tensor:
    """Score whether each side fits as exactly as only a rigid plane does.

    Args:
        alignment: of both sides.
        texture_confidence: [2], as for `compute_pose_confidence`.
        tilt_deg: the tilt, which raises the tolerated dissimilarity.

    Returns:
        [2], from 0 to 1.
    """
    dissimilarity = alignment.dissimilarity - 0.2 * compute_ramp(tilt_deg, 45, 70)
    texture_score = compute_ramp(dissimilarity, 0.45, 0.25)
    outline_score = compute_ramp(alignment.iou, 0.85, 0.92)
    return texture_confidence * texture_score + (1 - texture_confidence) * outline_score


def update_pose_state(state: PoseState, pose: PoseEstimate, frame_weight: tf.Tensor) -> PoseState:
    """Store the pose, and update the running rigidity.

    Args:
        state: that of the previous frame.
        pose: this frame's estimate.
        frame_weight: 0 to 1, how informative this frame is about rigidity.

    Returns:
        The next state.
    """
    side_index, confidence = pose.evidence.side_index, pose.evidence.pose_confidence
    is_continued = (side_index == state.side_index) & (confidence > 0.2)
    # An unsupported homography would drift, so the previous one is kept.
    homography = tf.where((confidence > 0) | (frame_weight > 0), pose.homography, state.homography)
    homography = tf.where(tf.reduce_all(tf.math.is_finite(homography)), homography, tf.eye(3))
    delta = homography - state.homography
    is_smooth = tf.norm(delta[:2, :2]) < 0.6 * tf.norm(homography[:2, :2])
    correction = frame_weight * (pose.planarity - state.rigidity) / state.rigidity_sample_count
    return PoseState(
        homography=homography,
        homography_delta=tf.where(is_continued & is_smooth, delta, 0.0),
        side_index=side_index,
        rigidity=state.rigidity + correction,
        rigidity_sample_count=tf.minimum(
            state.rigidity_sample_count + frame_weight, _MAX_SAMPLE_COUNT
        ),
    )
