"""The side stage: computes the three cues, and fuses those that are enabled."""

from typing import NamedTuple

import tensorflow as tf

from coinkeras.common.config.tracker import TrackerConfig
from coinkeras.models.side_network import HIDDEN_SHAPE, SideFeatures, SideNetwork
from coinkeras.tracking.core.constants import OBVERSE_INDEX, REVERSE_INDEX
from coinkeras.tracking.core.state import SideState, TrackerState, select_state
from coinkeras.tracking.core.template import SideTemplates, Template
from coinkeras.tracking.side.features import (
    SideObservation,
    create_feature_history,
    extract_side_features,
)
from coinkeras.tracking.side.fusion import filter_side_probability, update_flip_opportunity
from coinkeras.tracking.side.reverse_template import update_reverse_template

_P_FLIP_WITHOUT_DYNAMICS = 0.05  # Per frame.
_KEYFRAME_EVIDENCE = 25.0  # The log-likelihood ratio of a prompted frame.


class SideEstimate(NamedTuple):
    """The result of the side stage. `TrackResult` describes the first five fields.

    Attributes:
        keyframe_evidence: the part of `evidence` that is due to a prompt on this frame.
        features: the side network's inputs.
    """

    p_obverse: tf.Tensor
    p_appearance: tf.Tensor
    p_shape: tf.Tensor
    p_flip: tf.Tensor
    evidence: tf.Tensor
    keyframe_evidence: tf.Tensor
    features: SideFeatures


def create_side_state(sides: SideTemplates) -> SideState:
    """Create the state before the first frame.

    Args:
        sides: the object's templates.

    Returns:
        A state in which both sides are almost equally probable.
    """
    return SideState(
        p_obverse=tf.constant(0.51),
        flip_opportunity=tf.constant(1.0),
        hidden=tf.zeros(HIDDEN_SHAPE),
        history=create_feature_history(),
        reverse_template=sides.texture[REVERSE_INDEX],
        reverse_confidence=tf.cast(sides.has_reverse, tf.float32),
        may_have_flipped=tf.constant(1.0),
    )


def classify_side(
    network: SideNetwork,
    observation: SideObservation,
    template: Template,
    state: TrackerState,
    config: TrackerConfig,
) -> tuple[SideEstimate, SideState]:
    """Update the belief about the side.

    Args:
        network: computes the cues.
        observation: of this frame.
        template: the object's.
        state: that of the previous frame.
        config: gives the enabled cues and the single-side strategy.

    Returns:
        The estimate and the next state.
    """
    features, history = extract_side_features(observation, template, state)
    if "appearance" not in config.cues:
        features = features._replace(appearance_change=tf.zeros_like(features.appearance_change))
    batch = tf.nest.map_structure(lambda x: x[None], (features, state.side.hidden))
    cues, hidden = tf.nest.map_structure(lambda x: x[0], network.predict_cues(*batch))
    p_flip = cues.p_flip if "dynamics" in config.cues else tf.constant(_P_FLIP_WITHOUT_DYNAMICS)
    appearance_evidence = cues.appearance_evidence
    if config.single_side != "ignore":
        # These strategies train the segmenter's reverse channel without a prompt of the reverse.
        is_used = observation.is_visible & ~template.sides.has_reverse
        appearance_evidence += tf.where(is_used, 2 * observation.proposal.p_obverse - 1, 0.0)

    keyframe = observation.keyframe
    keyframe_sign = tf.where(keyframe.side_index == OBVERSE_INDEX, 1.0, -1.0)
    keyframe_evidence = tf.where(keyframe.is_found, _KEYFRAME_EVIDENCE * keyframe_sign, 0.0)
    evidences = {"appearance": appearance_evidence, "shape": cues.shape_evidence}
    opportunity = update_flip_opportunity(state.side.flip_opportunity, p_flip, keyframe.is_found)
    weight = tf.where(template.sides.has_reverse, 1.0, opportunity)
    enabled = [weight * value for name, value in evidences.items() if name in config.cues]
    evidence = tf.reduce_sum(tf.stack([keyframe_evidence, *enabled]))
    p_obverse = filter_side_probability(state.side.p_obverse, p_flip, evidence)

    side_state = state.side._replace(
        p_obverse=p_obverse, flip_opportunity=opportunity, hidden=hidden, history=history
    )
    learned = update_reverse_template(side_state, observation.pose, observation.is_visible)
    estimate = SideEstimate(
        p_obverse=p_obverse,
        p_appearance=tf.sigmoid(cues.appearance),
        p_shape=tf.sigmoid(cues.shape),
        p_flip=p_flip,
        evidence=evidence,
        keyframe_evidence=keyframe_evidence,
        features=features,
    )
    return estimate, select_state(template.sides.has_reverse, side_state, learned)
