"""Mask propagation between consecutive frames, by feature matching."""

import tensorflow as tf

_DISPLACEMENT_STD = 0.12  # Of the Gaussian motion prior, as a fraction of the crop size.


def propagate_mask(
    keys: tf.Tensor, previous_keys: tf.Tensor, previous_mask: tf.Tensor
) -> tf.Tensor:
    """Average `previous_mask` for each cell, with softmax weights on key and position distance.

    Args:
        keys: float32 [B, S, S, C] features of the current frame, with S and C static.
        previous_keys: float32 [B, S, S, C] features of the previous frame.
        previous_mask: float32 [B, S, S, 1], in [0, 1].

    Returns:
        The propagated mask, float32 [B, S, S, 1].
    """
    size, channel_count = keys.shape[1], keys.shape[3]
    coordinates = (tf.range(size, dtype=keys.dtype) / size - 0.5) / _DISPLACEMENT_STD
    positions = tf.reshape(tf.stack(tf.meshgrid(coordinates, coordinates), -1), [1, -1, 2])
    positions = tf.tile(positions, [tf.shape(keys)[0], 1, 1])
    queries, references = (
        tf.concat([tf.reshape(features, [-1, size * size, channel_count]), positions], -1)
        for features in (keys, previous_keys)
    )
    # One product gives q·r - |r|²/2. That is -|q - r|²/2 plus a term that cancels in the softmax.
    bias = -0.5 * tf.reduce_sum(references * references, -1, keepdims=True)
    references = tf.concat([references, bias], -1)
    queries = tf.pad(queries, [[0, 0], [0, 0], [0, 1]], constant_values=1)
    weights = tf.nn.softmax(tf.matmul(queries, references, transpose_b=True))
    propagated_mask = tf.matmul(weights, tf.reshape(previous_mask, [-1, size * size, 1]))
    return tf.reshape(propagated_mask, [-1, size, size, 1])
