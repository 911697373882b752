"""Per-pixel ridge regression in closed form, from normal equations that can be averaged."""

import tensorflow as tf

_L2_PENALTY = 1e-3  # For features of unit norm.


def build_normal_equations(features: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
    """Build the normal equations of each image, with one sample per pixel.

    Args:
        features: float32 [B, H, W, C], the inputs X.
        targets: float32 [B, H, W, K], the regression targets Y.

    Returns:
        float32 [B, C, C + K]: [XᵀX | XᵀY], divided by the pixel count.
    """
    x, y = _flatten_pixels(features), _flatten_pixels(targets)
    products = tf.concat([tf.matmul(x, x, transpose_a=True), tf.matmul(x, y, transpose_a=True)], -1)
    # Multiply by the reciprocal: a division would round differently in an export. See
    # `trace_function`.
    return products * (1 / tf.cast(tf.shape(x)[1], x.dtype))


def solve_weights(equations: tf.Tensor) -> tf.Tensor:
    """Solve normal equations with an L2 penalty.

    Args:
        equations: float32 [..., C, C + K], from `build_normal_equations`.

    Returns:
        The weights, float32 [..., C, K].
    """
    channel_count = equations.shape[-2]
    gram_matrix = equations[..., :channel_count]
    gram_matrix = gram_matrix + _L2_PENALTY * tf.eye(channel_count, dtype=equations.dtype)
    return tf.linalg.solve(gram_matrix, equations[..., channel_count:])


def predict_scores(features: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """Apply a linear model to each pixel.

    Args:
        features: float32 [B, H, W, C].
        weights: float32 [B, C, K] or [C, K], from `solve_weights`.

    Returns:
        float32 [B, H, W, K].
    """
    shape = tf.shape(features)
    scores = tf.matmul(_flatten_pixels(features), weights)
    return tf.reshape(scores, [shape[0], shape[1], shape[2], weights.shape[-1]])


def _flatten_pixels(maps: tf.Tensor) -> tf.Tensor:
    return tf.reshape(maps, [tf.shape(maps)[0], -1, maps.shape[-1]])
