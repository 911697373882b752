"""Decides whether a proposed mask is the object, and how much to learn from it.

The evidence is the target model's appearance score and, for an object that has behaved as a rigid
plane, whether one of its side templates matches.
"""

from typing import NamedTuple

import tensorflow as tf

from coinkeras.ops.ramp import compute_ramp
from coinkeras.tracking.core.segmenter_state import PresenceState
from coinkeras.tracking.core.stage_results import PoseEvidence

MAX_UNCERTAINTY = 3.0
"""The uncertainty at which a rigid object's track is dropped."""
LOW_APPEARANCE_SCORE, MEDIUM_APPEARANCE_SCORE, HIGH_APPEARANCE_SCORE = 0.1, 0.25, 0.45
_REMATCH_FRAMES = 3.0  # The texture must match again within this many frames after edge-on.
_MAX_SUPPRESSED_FRAMES = 6.0
_CONFIRMATION_FRAMES = 8.0  # A new track is dropped if no side matches within this many frames.


class TrackCandidate(NamedTuple):
    """Scalar properties of a proposed mask.

    Attributes:
        has_mask: bool, whether the mask is not empty.
        appearance_score: see `SegmentationProposal`.
        is_tracked: bool, whether it continues a track.
        has_jumped: bool, whether it is far from the predicted position.
        is_keyframe: bool, whether the frame is a prompted one.
        is_truncated: bool, whether it touches the frame's border.
    """

    has_mask: tf.Tensor
    appearance_score: tf.Tensor
    is_tracked: tf.Tensor
    has_jumped: tf.Tensor
    is_keyframe: tf.Tensor
    is_truncated: tf.Tensor


class PresenceDecision(NamedTuple):
    """What to do with a candidate.

    Attributes:
        is_accepted: bool, whether the track follows it.
        is_reported: bool, whether it is also output as visible.
        is_dropped: bool, whether the track ends and re-detection starts.
        update_weight: 0 to 1, a factor on the target model's learning rate.
    """

    is_accepted: tf.Tensor
    is_reported: tf.Tensor
    is_dropped: tf.Tensor
    update_weight: tf.Tensor


def create_presence_state() -> PresenceState:
    """Create the state before the first frame.

    Returns:
        The state of an unconfirmed track.
    """
    zero = tf.constant(0.0)
    return PresenceState(zero, zero, zero, mean_dissimilarity=tf.fill([2], 0.15))


def decide_presence(
    candidate: TrackCandidate, evidence: PoseEvidence, state: PresenceState
) -> tuple[PresenceDecision, PresenceState]:
    """Accept, suppress or reject a candidate.

    Args:
        candidate: this frame's mask.
        evidence: the result of the pose stage.
        state: that of the previous frame.

    Returns:
        The decision and the next state.
    """
    tilt, score = evidence.tilt_deg, candidate.appearance_score
    is_rigid, has_pose = evidence.rigidity > 0.5, evidence.pose_confidence > 0.5
    has_both_sides = ~evidence.has_unknown_side
    mean_dissimilarity = state.mean_dissimilarity[evidence.side_index]
    excess = evidence.dissimilarity - (2 * mean_dissimilarity + 0.15)
    is_similar = excess < 0.15 * compute_ramp(tilt, 35, 60)
    is_match = has_pose & (is_similar | ~has_both_sides)
    is_comparable = has_pose & has_both_sides & (tilt < 60)
    has_mask_leakage = is_rigid & evidence.is_oversized & (evidence.pose_confidence < 0.5)
    has_similar_appearance = (score > MEDIUM_APPEARANCE_SCORE) & ~has_mask_leakage

    match_confidence = _update_match_confidence(
        candidate, tilt, is_comparable, is_similar, excess < 0, state.match_confidence
    )
    is_unconfirmed = has_both_sides & (match_confidence <= 0)

    is_supported = candidate.is_keyframe | has_similar_appearance | (is_rigid & is_match)
    # The appearance score alone sustains a new track only briefly, or noise could hold it forever.
    is_pending = is_rigid & is_unconfirmed & ~is_match & ~candidate.is_truncated
    increment = tf.where((tilt < 70) & ~has_mask_leakage, 1.0, 0.4)  # Both are mostly transient.
    increment = tf.where(is_supported, MAX_UNCERTAINTY / _CONFIRMATION_FRAMES, increment)
    is_reset = (is_supported & ~is_pending) | ~candidate.is_tracked
    uncertainty = tf.where(is_reset, 0.0, state.uncertainty + increment)
    is_mismatch = is_unconfirmed & (is_comparable | (candidate.is_tracked & ~is_supported))
    is_dropped = is_rigid & (is_mismatch | (uncertainty >= MAX_UNCERTAINTY))

    is_dissimilar = ~is_match & has_both_sides & (tilt < 76) & (score < LOW_APPEARANCE_SCORE)
    is_discontinuous = candidate.has_jumped & ~(is_match & has_both_sides)
    is_rejected = is_dropped | (is_rigid & (is_dissimilar | is_discontinuous))
    is_recognized = ((score > HIGH_APPEARANCE_SCORE) & ~has_mask_leakage) | (
        is_match & (score > LOW_APPEARANCE_SCORE)
    )
    is_accepted = candidate.has_mask & (
        candidate.is_keyframe | (~is_rejected & (candidate.is_tracked | is_recognized))
    )

    # A dissimilar new track is followed but not reported, until its texture can be compared.
    is_suppressed = is_accepted & is_rigid & is_unconfirmed & (excess > 0)
    has_timed_out = state.suppressed_frame_count >= _MAX_SUPPRESSED_FRAMES
    is_reported = is_accepted & (~is_suppressed | has_timed_out)
    update_weight = tf.where(
        is_match | ~is_rigid, 1.0, tf.where(has_similar_appearance & ~has_pose, 0.3, 0.0)
    )
    rate = tf.where(is_accepted & is_comparable & (match_confidence > _REMATCH_FRAMES), 0.1, 0.0)
    rates = tf.one_hot(evidence.side_index, 2) * rate
    decision = PresenceDecision(
        is_accepted, is_reported, is_dropped, tf.where(is_reported, update_weight, 0.0)
    )
    return decision, PresenceState(
        uncertainty=uncertainty,
        match_confidence=match_confidence,
        suppressed_frame_count=tf.where(is_suppressed, state.suppressed_frame_count + 1, 0.0),
        mean_dissimilarity=state.mean_dissimilarity
        + rates * (evidence.dissimilarity - mean_dissimilarity),
    )


def _update_match_confidence(
    candidate: TrackCandidate,
    tilt_deg: tf.Tensor,
    is_comparable: tf.Tensor,
    is_similar: tf.Tensor,
    is_exact: tf.Tensor,
    previous: tf.Tensor,
) -> tf.Tensor:
    """Return more than `_REMATCH_FRAMES` once the texture has matched, and 0 if it never has.

    A distractor can take over the track near edge-on, so the texture must then match again.
    `is_similar` includes a tolerance for the tilt, and `is_exact` does not.
    """
    confidence = tf.where(candidate.is_tracked, previous, 0.0)
    confidence = tf.where(tilt_deg > 60, tf.minimum(confidence, _REMATCH_FRAMES), confidence)
    is_confirmed = is_comparable & is_similar & (is_exact | (confidence > 1))
    decayed = tf.where(confidence > _REMATCH_FRAMES, confidence, tf.nn.relu(confidence - 1))
    # A new track that matches only within the tolerance is confirmed for this frame alone.
    unconfirmed = tf.where(is_comparable, tf.where(is_similar, 1.0, decayed), confidence)
    return tf.where(candidate.is_keyframe | is_confirmed, _REMATCH_FRAMES + 1, unconfirmed)
