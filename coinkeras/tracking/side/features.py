"""The named features from which the side network computes the three cues.

Each is a scalar of order 1, or a pair of them by side index.
"""

import math
from typing import NamedTuple

import tensorflow as tf

from coinkeras.models.side_network import SideFeatures
from coinkeras.ops.histograms import HISTOGRAM_SIZE, compare_histograms, compute_color_histograms
from coinkeras.ops.homography import compute_minor_axis, compute_singular_values
from coinkeras.tracking.core.constants import OBVERSE_INDEX, POSE_CROP_SIZE, TEMPLATE_SIZE
from coinkeras.tracking.core.stage_results import (
    KeyframeMatch,
    PoseEstimate,
    SegmentationProposal,
    compute_soft_mask,
)
from coinkeras.tracking.core.state import FeatureHistory, TrackerState, select_state
from coinkeras.tracking.core.template import Template

_HISTORY_RATE = 0.25  # Of the running means, per frame with a frontal view.
_MAX_LOG_RATIO = 2.0


class SideObservation(NamedTuple):
    """What the earlier stages found on one frame.

    Attributes:
        keyframe: the nearest prompted image.
        proposal: the segmenter's.
        pose: the result of the pose stage.
        is_visible: bool, whether the final mask is not empty.
        is_truncated: bool, whether it touches the frame's border.
    """

    keyframe: KeyframeMatch
    proposal: SegmentationProposal
    pose: PoseEstimate
    is_visible: tf.Tensor
    is_truncated: tf.Tensor


def create_feature_history() -> FeatureHistory:
    """Create the history before the first frame.

    Returns:
        A history without a visible frame.
    """
    return FeatureHistory(
        has_frame=tf.constant(False),
        center=tf.zeros([2]),
        log_axes=tf.zeros([2]),
        minor_direction=tf.zeros([2]),
        tilt_cosine=tf.constant(1.0),
        histogram=tf.zeros([HISTOGRAM_SIZE]),
        frontal_log_axes=tf.zeros([2]),
        frontal_histogram=tf.zeros([HISTOGRAM_SIZE]),
    )


def extract_side_features(
    observation: SideObservation, template: Template, state: TrackerState
) -> tuple[SideFeatures, FeatureHistory]:
    """Compute this frame's features.

    Args:
        observation: of this frame.
        template: the object's.
        state: that of the previous frame.

    Returns:
        The features, which are zeros if the object is not visible, and the next history.
    """
    _, proposal, pose, is_visible, is_truncated = observation
    alignment, evidence, sides = pose.alignment, pose.evidence, template.sides
    crop = tf.concat([proposal.pixels, compute_soft_mask(proposal.logits)[..., None]], -1)
    crop = tf.image.resize(crop[None], [TEMPLATE_SIZE] * 2)
    textures = tf.stack([sides.texture[OBVERSE_INDEX], state.side.reverse_template])
    histograms = compute_color_histograms(
        tf.concat([textures, crop[..., :3]], 0), tf.concat([sides.interior, crop[..., 3] ** 4], 0)
    )
    crop_scale = proposal.region[2] * (1 / POSE_CROP_SIZE)
    hull_matrix = alignment.hull_transform[:2, :2]
    axes = tf.stack(compute_singular_values(hull_matrix))
    log_axes = tf.math.log(axes * crop_scale + 1e-3)
    tilts = tf.stack([evidence.tilt_deg, pose.outline_tilt_deg, pose.texture_tilt_deg])
    tilt_cosine, outline_cosine, texture_cosine = tf.unstack(tf.cos(tilts * (math.pi / 180)))
    current = FeatureHistory(
        has_frame=tf.constant(True),
        center=proposal.region[:2] + alignment.hull_transform[:2, 2] * crop_scale,
        log_axes=log_axes,
        minor_direction=compute_minor_axis(hull_matrix),
        tilt_cosine=tilt_cosine,
        histogram=histograms[2],
        frontal_log_axes=log_axes,
        frontal_histogram=histograms[2],
    )
    previous = select_state(state.side.history.has_frame, state.side.history, current)
    axis_changes, frontal_ratios = (
        tf.clip_by_value(log_axes - reference, -_MAX_LOG_RATIO, _MAX_LOG_RATIO)
        for reference in (previous.log_axes, previous.frontal_log_axes)
    )
    aspect_ratio = axes[1] / axes[0]
    direction_cosine = tf.reduce_sum(current.minor_direction * previous.minor_direction)
    frame = {
        "is_visible": 1.0,
        "is_truncated": tf.cast(is_truncated, tf.float32),
        "tilt_cosine": tilt_cosine,
        "solidity": alignment.area / (math.pi * tf.reduce_prod(axes) + 1),
        "log_size": (log_axes[0] - 3.5) * 0.5,
        "appearance_score": proposal.appearance_score,
        "pose_confidence": evidence.pose_confidence,
        "rigidity": state.pose.rigidity,
        "frontal_width_ratio": tf.exp(tf.minimum(frontal_ratios[1], 0.5)),
    }
    dynamics = {
        "outline_cosine": outline_cosine,
        "texture_cosine": texture_cosine,
        "tilt_cosine_change": 3 * (tilt_cosine - previous.tilt_cosine),
        "aspect_ratio": aspect_ratio,
        "length_change": 2 * axis_changes[0],
        "width_change": 2 * axis_changes[1],
        "frontal_length_log_ratio": frontal_ratios[0],
        "rotation": (1 - direction_cosine**2) * (1 - aspect_ratio),
        "speed": tf.tanh(tf.norm(current.center - previous.center) * tf.exp(-log_axes[0])),
        "planarity": pose.planarity,
        "best_iou": tf.reduce_max(alignment.iou),
    }
    references = tf.stack([previous.histogram, previous.frontal_histogram])
    color_changes, brightness_changes = compare_histograms(references, current.histogram)
    changes = {
        "color_change": 3 * color_changes[0],
        "brightness_change": 3 * brightness_changes[0],
        "frontal_color_change": 3 * color_changes[1],
        "frontal_brightness_change": 3 * brightness_changes[1],
    }

    def concatenate_features(*groups: dict[str, tf.Tensor], per_side: bool = False) -> tf.Tensor:
        values = [value for group in groups for value in group.values()]
        stacked = tf.stack([tf.broadcast_to(x, [2] * per_side) for x in values], -1)
        return tf.where(is_visible & tf.math.is_finite(stacked), stacked, 0.0)

    appearance = _compute_appearance_features(observation, histograms, template, state)
    features = SideFeatures(
        dynamics=concatenate_features(frame, dynamics),
        appearance_change=concatenate_features(changes),
        appearance=concatenate_features(frame, changes, appearance, per_side=True),
        shape=concatenate_features(frame, _compute_shape_features(pose, template), per_side=True),
    )
    # The running means follow a wider view quickly, and a foreshortened one slowly.
    rate = _HISTORY_RATE * tf.exp(4 * tf.minimum(frontal_ratios[1], 0.0)) * tilt_cosine**2
    updated = current._replace(
        frontal_log_axes=previous.frontal_log_axes + rate * frontal_ratios,
        frontal_histogram=previous.frontal_histogram
        + rate * (current.histogram - previous.frontal_histogram),
    )
    return features, select_state(is_visible, updated, state.side.history)


def _compute_appearance_features(
    observation: SideObservation, histograms: tf.Tensor, template: Template, state: TrackerState
) -> dict[str, tf.Tensor]:
    """`histograms` are those of the obverse, the reverse and the frame."""
    alignment = observation.pose.alignment
    has_reverse = tf.cast(template.sides.has_reverse, tf.float32)
    is_known = tf.stack([1.0, tf.sign(state.side.reverse_confidence)])
    mask = alignment.pixels[..., 3]
    correlation = tf.reduce_sum(alignment.local_correlation * mask, (1, 2))
    color_distance, brightness_distance = compare_histograms(histograms[:2], histograms[2])
    side_color_distance, side_brightness_distance = compare_histograms(histograms[0], histograms[1])
    gray = tf.reduce_mean(template.sides.texture[OBVERSE_INDEX], -1)
    weights = template.sides.interior[OBVERSE_INDEX]
    _, variance = tf.nn.weighted_moments(gray, [0, 1], weights + 1e-6)
    p_network = observation.proposal.p_obverse
    return {
        "is_prompted": tf.stack([1.0, has_reverse]),
        "texture_confidence": tf.stack([1.0, state.side.reverse_confidence]),
        "dissimilarity": 2 * is_known * tf.minimum(alignment.dissimilarity, 1.5),
        "correlation": 2 * is_known * correlation / (tf.reduce_sum(mask, (1, 2)) + 1),
        "iou": alignment.iou,
        "side_confidence": observation.pose.side_confidences,
        "color_distance": 3 * is_known * color_distance,
        "brightness_distance": 3 * is_known * brightness_distance,
        "network_ratio": 2 * has_reverse * (tf.stack([p_network, 1 - p_network]) - 0.5),
        "side_color_distance": 3 * is_known[1] * side_color_distance,
        "side_brightness_distance": 3 * is_known[1] * side_brightness_distance,
        "appearance_margin": 2 * has_reverse * template.cue_weights.appearance_margin,
        "obverse_contrast": tf.sqrt(variance) * (1 / 40),
    }


def _compute_shape_features(pose: PoseEstimate, template: Template) -> dict[str, tf.Tensor]:
    weights, mismatch = template.cue_weights, pose.alignment.outline_mismatch
    invariant_log_odds = tf.sign(pose.alignment.invariants) * weights.invariant_weights * 0.5
    scale = tf.maximum(weights.outline_asymmetry, 0.01)
    return {
        "outline_mismatch": tf.tanh(0.5 * mismatch / scale),
        "outline_advantage": tf.tanh((mismatch[::-1] - mismatch) / scale),
        "outline_asymmetry": tf.tanh(20 * weights.outline_asymmetry),
        "i5_log_odds": tf.stack([invariant_log_odds[0], -invariant_log_odds[0]]),
        "i10_log_odds": tf.stack([invariant_log_odds[1], -invariant_log_odds[1]]),
    }
