"""Illumination-invariant comparison of two aligned images of a side."""

import tensorflow as tf

from coinkeras.ops.filters import apply_box_filter, compute_weighted_mean

TEXTURELESS_VARIANCE = 0.04**2
"""The variance of relative brightness below which an image has no texture."""
# Of pattern, hue and brightness. Applied as a matrix product; `trace_function` says why.
_TERM_WEIGHTS = (1.0, 2.0, 0.5)


def compare_textures(
    observed: tf.Tensor, template: tf.Tensor, weights: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Compare N pairs of images in pattern and color.

    Args:
        observed: [N, S, S, 3], RGB in 0..255.
        template: the same.
        weights: [N, S, S], of each pixel.

    Returns:
        The dissimilarities [N], where 0 is equal and 1 is unrelated, and the local normalized
        cross-correlation [N, S, S].
    """
    observed, template = (tf.transpose(image, [3, 0, 1, 2]) for image in (observed, template))
    a, b = (normalize_brightness(tf.reduce_mean(x, 0), weights) for x in (observed, template))
    products = tf.stack([a * b, a * a, b * b])
    means = compute_weighted_mean(tf.concat([products, observed, template], 0), weights)[..., 0, 0]
    floor = TEXTURELESS_VARIANCE
    pattern = 1 - (means[0] + floor) / tf.sqrt((means[1] + floor) * (means[2] + floor))
    colors = tf.reshape(tf.transpose(means[3:]), [-1, 2, 3]) + 15
    intensity = tf.reduce_sum(colors, -1, keepdims=True)
    chromaticity = colors / intensity
    hue = tf.reduce_sum(tf.abs(chromaticity[:, 0] - chromaticity[:, 1]), -1)
    brightness = tf.nn.relu(tf.abs(tf.math.log(intensity[:, 0, 0] / intensity[:, 1, 0])) - 0.6)

    a, b, ab, aa, bb = tf.unstack(apply_box_filter(tf.concat([[a, b], products], 0), 5))
    variance_product = (tf.abs(aa - a * a) + floor) * (tf.abs(bb - b * b) + floor)
    dissimilarity = tf.linalg.matvec(tf.stack([pattern, hue, brightness], -1), _TERM_WEIGHTS)
    return dissimilarity, (ab - a * b) / tf.sqrt(variance_product)


def normalize_brightness(gray: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """Express brightness relative to its mean, which cancels the strength of the illumination.

    Args:
        gray: [..., H, W] in 0..255.
        weights: of each pixel in the mean, of the same shape.

    Returns:
        The relative deviations, of the same shape.
    """
    mean = compute_weighted_mean(gray, weights)
    return (gray - mean) / (mean + 30)
