"""A soft threshold."""

import tensorflow as tf


def compute_ramp(value: tf.Tensor, zero_at: float, one_at: float) -> tf.Tensor:
    """Map `value` linearly to [0, 1], and clip it.

    Args:
        value: float32 of any shape.
        zero_at: the value that maps to 0. It may be larger than `one_at`.
        one_at: the value that maps to 1.

    Returns:
        float32 of the same shape.
    """
    return tf.clip_by_value((value - zero_at) / (one_at - zero_at), 0.0, 1.0)
