"""The pose stage: which side fits a proposal, with which homography and tilt."""

import tensorflow as tf

from coinkeras.ops.crops import build_crop_to_frame_transform
from coinkeras.ops.homography import compute_jacobian
from coinkeras.ops.ramp import compute_ramp
from coinkeras.tracking.core.constants import OBVERSE_INDEX, POSE_CROP_SIZE
from coinkeras.tracking.core.stage_results import (
    PoseEstimate,
    PoseEvidence,
    SegmentationProposal,
    compute_soft_mask,
)
from coinkeras.tracking.core.state import TiltState, TrackerState
from coinkeras.tracking.core.template import Template
from coinkeras.tracking.pose.rigidity import (
    compute_planarity,
    compute_pose_confidence,
    compute_rigidity_weight,
    predict_homography,
)
from coinkeras.tracking.pose.shape_prior import compute_shape_prior
from coinkeras.tracking.pose.template_aligner import TemplateAligner
from coinkeras.tracking.pose.tilt_estimator import get_recent_scale, measure_tilt

_UNKNOWN_DISSIMILARITY = 0.2  # Assumed for a side whose texture is not learned yet.
_MAX_AREA_RATIO = 1.25  # Of the mask to a whole frontal side.


def estimate_pose(
    aligner: TemplateAligner,
    proposal: SegmentationProposal,
    template: Template,
    state: TrackerState,
) -> tuple[PoseEstimate, TiltState]:
    """Align both sides with a proposal, select the better one, and measure its tilt.

    Args:
        aligner: the traced alignment.
        proposal: the segmenter's.
        template: the object's.
        state: that of the previous frame.

    Returns:
        The estimate and the next tilt state.
    """
    crop = tf.concat([proposal.pixels, compute_soft_mask(proposal.logits)[..., None]], -1)
    textures = tf.stack([template.sides.texture[OBVERSE_INDEX], state.side.reverse_template])
    crop_scale = proposal.region[2] / POSE_CROP_SIZE
    alignment = aligner.align_templates(
        tf.image.resize(crop, [POSE_CROP_SIZE] * 2),
        template.sides._replace(texture=textures),
        predict_homography(proposal.region, state.pose),
        state.pose.side_index,
        get_recent_scale(state.tilt) / crop_scale,
    )
    texture_confidence = tf.stack([1.0, state.side.reverse_confidence])
    confidences = compute_pose_confidence(alignment, texture_confidence)
    dissimilarity = texture_confidence * alignment.dissimilarity
    dissimilarity += (1 - texture_confidence) * _UNKNOWN_DISSIMILARITY
    hysteresis = 0.06 * tf.one_hot(state.pose.side_index, 2)
    costs = dissimilarity - 2 * alignment.iou - 0.5 * confidences - hysteresis
    side_index = tf.argmin(costs, output_type=tf.int32)
    confidence, homography = confidences[side_index], alignment.homographies[side_index]

    jacobians = compute_jacobian(tf.stack([alignment.outline_homographies[side_index], homography]))
    outline_tilt, texture_tilt, tilt_state = measure_tilt(
        jacobians * crop_scale, side_index, confidence, template.tilt_hypotheses, state.tilt
    )
    texture_weight = confidence * compute_ramp(outline_tilt, 82, 72)
    tilt = outline_tilt + texture_weight * (texture_tilt - outline_tilt)
    rigidity = compute_rigidity_weight(state.pose)
    planarity = confidence * compute_planarity(alignment, texture_confidence, tilt)[side_index]

    logits = tf.image.resize(proposal.logits[..., None], [POSE_CROP_SIZE] * 2)[..., 0]
    shape_prior = compute_shape_prior(template.sides, alignment, side_index, tilt, logits)
    # If the mask lacks a part, the wrong side may have the better outline, so both sides count.
    is_aligned = (alignment.iou > 0.5) & (texture_confidence >= 1)
    candidates = tf.where(is_aligned, alignment.dissimilarity, alignment.dissimilarity[side_index])
    max_area = _MAX_AREA_RATIO * template.sides.area * state.tilt.object_scale**2
    evidence = PoseEvidence(
        shape_prior_logits=rigidity * planarity * compute_ramp(tilt, 86, 74) * shape_prior,
        rigidity=rigidity,
        side_index=side_index,
        pose_confidence=confidence,
        dissimilarity=tf.reduce_min(candidates),
        tilt_deg=tilt,
        has_unknown_side=state.side.reverse_confidence < 1,
        is_oversized=alignment.area * crop_scale**2 > max_area,
    )
    estimate = PoseEstimate(
        alignment=alignment,
        side_confidences=confidences,
        evidence=evidence,
        homography=build_crop_to_frame_transform(proposal.region, POSE_CROP_SIZE) @ homography,
        planarity=planarity,
        outline_tilt_deg=outline_tilt,
        texture_tilt_deg=texture_tilt,
    )
    return estimate, tilt_state
