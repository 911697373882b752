"""A hidden Markov model of the side. Dynamics gives transitions, and the other cues evidence."""

import tensorflow as tf

_OPPORTUNITY_DECAY = 0.9  # Per frame.
_HALF_OPPORTUNITY_P_FLIP = 0.02


def update_flip_opportunity(
    opportunity: tf.Tensor, p_flip: tf.Tensor, is_keyframe: tf.Tensor
) -> tf.Tensor:
    """Track how recently a flip was possible, which weights the evidence if one side is unknown.

    Without a prompt of the reverse, a change of lighting is indistinguishable from the reverse.
    Its evidence would accumulate until it outweighed any flip probability.

    Args:
        opportunity: that of the previous frame; 1 before the first.
        p_flip: the probability that the side changed since then.
        is_keyframe: bool, whether the side is known on this frame.

    Returns:
        A weight from 0 to 1.
    """
    step = tf.square(p_flip) / (tf.square(p_flip) + _HALF_OPPORTUNITY_P_FLIP**2)
    return tf.where(is_keyframe, 0.0, 1 - (1 - _OPPORTUNITY_DECAY * opportunity) * (1 - step))


def filter_side_probability(
    p_obverse: tf.Tensor, p_flip: tf.Tensor, evidence: tf.Tensor
) -> tf.Tensor:
    """Run one step of the forward algorithm.

    Args:
        p_obverse: the probability of the obverse on the previous frame.
        p_flip: the probability that the side changed since then.
        evidence: this frame's log-likelihood ratio of obverse to reverse.

    Returns:
        The probability of the obverse on this frame.
    """
    obverse = p_obverse * (1 - p_flip) + (1 - p_obverse) * p_flip
    reverse = p_obverse * p_flip + (1 - p_obverse) * (1 - p_flip)
    return tf.sigmoid(tf.math.log(obverse / reverse) + evidence)
