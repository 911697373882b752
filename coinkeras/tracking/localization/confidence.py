"""Estimates the probability that a reported mask is on the prompted object.

It is a logistic regression, for networks without a quality head. `tools/fit_confidence.py` fits
its coefficients on generated clips.
"""

import numpy as np
import tensorflow as tf

from coinkeras.ops.ramp import compute_ramp
from coinkeras.tracking.core.stage_results import PoseEvidence, SegmentationProposal

COEFFICIENTS = {
    "bias": -1.26,
    "appearance_score": 4.06,
    "rigidity": 0.18,
    "pose_confidence": 2.38,
    "frontality": 0.74,
}


def compute_confidence_features(
    proposal: SegmentationProposal, evidence: PoseEvidence
) -> tf.Tensor:
    """Compute the regression's inputs.

    Args:
        proposal: This frame's mask.
        evidence: The result of the pose stage.

    Returns:
        float32 [K], in the order of `COEFFICIENTS`.
    """
    features = {
        "bias": 1.0,
        "appearance_score": proposal.appearance_score,
        "rigidity": evidence.rigidity,
        "pose_confidence": evidence.pose_confidence,
        "frontality": compute_ramp(evidence.tilt_deg, 85, 50),
    }
    return tf.stack([features[name] for name in COEFFICIENTS])


def predict_confidence(features: tf.Tensor) -> tf.Tensor:
    """Return the scalar confidence for the output of `compute_confidence_features`."""
    return tf.sigmoid(tf.reduce_sum(features * np.array(list(COEFFICIENTS.values()), np.float32)))
