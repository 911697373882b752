"""The exact Euclidean distance transform of a small mask."""

import tensorflow as tf


def compute_signed_distance(mask: tf.Tensor) -> tf.Tensor:
    """Compute each pixel's distance to the mask's boundary, which lies between pixels.

    Args:
        mask: Bool [S, S], with S static. Time and memory grow with S³.

    Returns:
        float32 [S, S] in pixels, positive inside, and within ±S.
    """
    size = mask.shape[0]
    indices = tf.range(size, dtype=tf.float32)
    squared_offsets = tf.square(indices[:, None] - indices)
    distances = []
    for sources in (~mask, mask):
        squared = tf.where(sources, 0.0, float(size**2))
        for _ in range(2):  # Each pass minimizes along the rows, and transposes.
            squared = tf.reduce_min(squared_offsets[:, None] + squared, -1)
        distances.append(tf.sqrt(squared))
    return tf.where(mask, distances[0] - 0.5, 0.5 - distances[1])
