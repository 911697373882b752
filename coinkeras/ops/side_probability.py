"""The thesis's appearance cue: the side probability from the segmentation network's output."""

import tensorflow as tf


def compute_obverse_probability(side_scores: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """Compute P(obverse) = N_obv / (N_obv + N_rev), the thesis's equation 3.7.

    N_obv and N_rev are the sums of the obverse and reverse scores over `mask`.

    Args:
        side_scores: float32 [B, H, W, 2], the obverse and reverse scores, in [0, 1].
        mask: Bool [B, H, W, 1].

    Returns:
        float32 [B]; 0.5 where both sums are zero.
    """
    side_sums = tf.reduce_sum(tf.where(mask, side_scores, 0.0), (1, 2))
    total = tf.reduce_sum(side_sums, -1)
    return tf.where(total > 0, tf.math.divide_no_nan(side_sums[:, 0], total), 0.5)
