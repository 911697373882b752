"""Soft color histograms, which describe an object without aligning it."""

import numpy as np
import tensorflow as tf

_BIN_COUNT = 6
_CHROMATICITY_RANGE = (0.18, 0.53)  # Of one channel's fraction of the sum of the three.
_BLACK_LEVEL = 12.0  # Added to each channel, so that dark noise has no chromaticity.
HISTOGRAM_SIZE = _BIN_COUNT**2 + _BIN_COUNT


def compute_color_histograms(images: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """Compute a chromaticity histogram and a brightness histogram of each image.

    Args:
        images: [N, S, S, 3], RGB in 0..255.
        weights: [N, S, S], of each pixel.

    Returns:
        [N, HISTOGRAM_SIZE]. Both parts sum to 1, or to 0 without any weight.
    """
    count = images.shape[0]
    red, green, blue = tf.unstack(tf.reshape(images, [count, 1, -1, 3]) + _BLACK_LEVEL, axis=-1)
    weights = tf.reshape(weights, [count, 1, -1])
    weights /= tf.reduce_sum(weights, -1, keepdims=True) + 1e-3
    total = tf.reduce_sum(tf.stack([red, green, blue]), 0)
    red_bins, blue_bins = (_assign_bins(x / total, *_CHROMATICITY_RANGE) for x in (red, blue))
    levels = np.sqrt([3 * _BLACK_LEVEL, 3 * (255 + _BLACK_LEVEL)])
    brightness = tf.reduce_sum(_assign_bins(tf.sqrt(total), *levels) * weights, -1)
    chromaticity = tf.matmul(red_bins * weights, blue_bins, transpose_b=True)
    return tf.concat([tf.reshape(chromaticity, [count, -1]), brightness], -1)


def compare_histograms(first: tf.Tensor, second: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Compute total variation distances.

    Args:
        first: [..., HISTOGRAM_SIZE], from `compute_color_histograms`.
        second: the same; broadcast against `first`.

    Returns:
        The distances [...] in chromaticity and in brightness, each from 0 to 1.
    """
    differences = tf.abs(first - second) * 0.5
    chromaticity, brightness = tf.split(differences, [_BIN_COUNT**2, _BIN_COUNT], -1)
    return tf.reduce_sum(chromaticity, -1), tf.reduce_sum(brightness, -1)


def _assign_bins(values: tf.Tensor, low: float, high: float) -> tf.Tensor:
    """Split each of [N, 1, P] values linearly between its two nearest bins: [N, bins, P]."""
    positions = tf.clip_by_value(
        (values - low) * ((_BIN_COUNT - 1) / (high - low)), 0, _BIN_COUNT - 1
    )
    return tf.nn.relu(1 - tf.abs(positions - np.arange(_BIN_COUNT, dtype=np.float32)[:, None]))
