"""The fitted confidence must order plain cases correctly."""

from types import SimpleNamespace

import tensorflow as tf

from coinkeras.tracking.localization.confidence import (
    compute_confidence_features,
    predict_confidence,
)


def compute_confidence(appearance_score, fit):
    proposal = SimpleNamespace(appearance_score=appearance_score)
    evidence = SimpleNamespace(rigidity=fit, pose_confidence=fit, tilt_deg=tf.constant(20.0))
    return float(predict_confidence(compute_confidence_features(proposal, evidence)))


def test_a_similar_mask_that_fits_a_side_is_confident_and_a_dissimilar_one_is_not():
    assert compute_confidence(0.8, fit=1.0) > 0.95
    assert compute_confidence(0.05, fit=0.0) < 0.5
