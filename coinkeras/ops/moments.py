"""Image moments, and the affine pseudo-invariants I5 and I10 of Flusser, Suk and Zitová.

Equation numbers refer to the coin-tracking thesis, chapter 4.
"""

import numpy as np
import tensorflow as tf

# The numerators of equations 4.4 (I5) and 4.5 (I10), with 30 terms each.
# Each term is a coefficient and the central moments µpq that it multiplies, written "pq".
_I5_TERMS = """
     1 20 20 20 30 03 03 03   -3 20 20 20 21 12 03 03    2 20 20 20 12 12 12 03
    -6 20 20 11 30 12 03 03    6 20 20 11 21 21 03 03    6 20 20 11 21 12 12 03
    -6 20 20 11 12 12 12 12    3 20 20 02 30 12 12 03   -6 20 20 02 21 21 12 03
     3 20 20 02 21 12 12 12   12 20 11 11 30 12 12 03  -24 20 11 11 21 21 12 03
    12 20 11 11 21 12 12 12  -12 20 11 02 30 12 12 12   12 20 11 02 21 21 21 03
    -3 20 02 02 30 21 21 03    6 20 02 02 30 21 12 12   -3 20 02 02 21 21 21 12
    -8 11 11 11 30 12 12 12    8 11 11 11 21 21 21 03  -12 11 11 02 30 21 21 03
    24 11 11 02 30 21 12 12  -12 11 11 02 21 21 21 12    6 11 02 02 30 30 21 03
    -6 11 02 02 30 30 12 12   -6 11 02 02 30 21 21 12    6 11 02 02 21 21 21 21
    -1 02 02 02 30 30 30 03    3 02 02 02 30 30 21 12   -2 02 02 02 30 21 21 21
"""
_I10_TERMS = """
     1 20 20 20 31 04 04   -3 20 20 20 22 13 04    2 20 20 20 13 13 13
    -1 20 20 11 40 04 04   -2 20 20 11 31 13 04    9 20 20 11 22 22 04
    -6 20 20 11 22 13 13    1 20 20 02 40 13 04   -3 20 20 02 31 22 04
     2 20 20 02 31 13 13    4 20 11 11 40 13 04  -12 20 11 11 31 22 04
     8 20 11 11 31 13 13   -6 20 11 02 40 13 13    6 20 11 02 31 31 04
    -1 20 02 02 40 31 04    3 20 02 02 40 22 13   -2 20 02 02 31 31 13
    -4 11 11 11 40 13 13    4 11 11 11 31 31 04   -4 11 11 02 40 31 04
    12 11 11 02 40 22 13   -8 11 11 02 31 31 13    1 11 02 02 40 40 04
     2 11 02 02 40 31 13   -9 11 02 02 40 22 22    6 11 02 02 31 31 22
    -1 02 02 02 40 40 13    3 02 02 02 40 31 22   -2 02 02 02 31 31 31
"""
_TERM_COUNT = 30
_EXPONENT_COUNT = 5  # The exponents p and q range from 0 to 4.
_EPSILON = 1e-6


def compute_central_moments(mask: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Compute the centroid (equations 4.2 and 4.3) and the central moments (equation 4.1).

    Args:
        mask: [..., H, W], bool or non-negative weights.

    Returns:
        The centroid (x, y) in pixels, float64 [..., 2], and the moments µpq, float64 [..., 5, 5],
        indexed by the exponent p of x and the exponent q of y. Both are zero for an empty mask.
    """
    weights = tf.cast(mask, tf.float64)
    centroid, powers = [], []
    for marginal in (tf.reduce_sum(weights, -2), tf.reduce_sum(weights, -1)):
        positions = tf.range(tf.shape(marginal)[-1], dtype=tf.float64)
        mean = tf.math.divide_no_nan(
            tf.reduce_sum(marginal * positions, -1), tf.reduce_sum(marginal, -1)
        )
        centroid.append(mean)
        offsets = tf.repeat((positions - mean[..., None])[..., None], _EXPONENT_COUNT, -1)
        powers.append(tf.math.cumprod(offsets, -1, exclusive=True))
    moments = tf.matmul(weights @ powers[0], powers[1], transpose_a=True)
    return tf.stack(centroid, -1), moments


def compute_pseudo_invariants(moments: tf.Tensor) -> tf.Tensor:
    """Compute the affine moment pseudo-invariants I5 (equation 4.4) and I10 (equation 4.5).

    An affine transform multiplies both by the sign of its determinant, so a reflection negates
    them.

    Args:
        moments: float64 [..., 5, 5], from `compute_central_moments`.

    Returns:
        float64 [..., 2], as (I5, I10); zeros for an empty mask.
    """
    normalized = _normalize_moments(moments)
    flattened = tf.reshape(
        normalized, tf.concat([tf.shape(normalized)[:-2], [_EXPONENT_COUNT**2]], 0)
    )
    i5 = _evaluate_polynomial(_I5_TERMS, flattened)
    i10 = _evaluate_polynomial(_I10_TERMS, flattened)
    return tf.stack([i5, i10], -1)


def compute_whitening_transform(centroid: tf.Tensor, moments: tf.Tensor) -> tf.Tensor:
    """Compute the affine transform from a mask's whitened coordinates to its pixels.

    In whitened coordinates the mask has the centroid and covariance of the unit disc. Two affine
    images of one side of a planar shape therefore differ there only by a rotation.

    Args:
        centroid: float64 [2], from `compute_central_moments`.
        moments: float64 [5, 5], from `compute_central_moments`.

    Returns:
        float32 [3, 3], with a symmetric linear part.
    """
    second_moments = tf.gather(tf.reshape(moments, [-1]), [[10, 6], [6, 2]])  # µ20, µ11, µ02.
    covariance = second_moments / (moments[0, 0] + _EPSILON)
    # A pixel has variance 1/12 along each axis, and the unit disc has 1/4.
    scaled_covariance = 4 * (tf.cast(covariance, tf.float32) + tf.eye(2) / 12)
    sqrt_determinant = tf.sqrt(tf.maximum(tf.linalg.det(scaled_covariance), _EPSILON))
    matrix_sqrt = (scaled_covariance + sqrt_determinant * tf.eye(2)) / tf.sqrt(
        tf.linalg.trace(scaled_covariance) + 2 * sqrt_determinant
    )
    affine_rows = tf.concat([matrix_sqrt, tf.cast(centroid, tf.float32)[:, None]], 1)
    return tf.concat([affine_rows, [[0.0, 0.0, 1.0]]], 0)


def _normalize_moments(moments: tf.Tensor) -> tf.Tensor:
    """Divide µpq by µ00^(1 + (p + q) / 2). This gives I5's divisor µ00^16 and I10's µ00^15."""
    exponents = 1 + np.add.outer(range(_EXPONENT_COUNT), range(_EXPONENT_COUNT)) / 2
    return tf.math.divide_no_nan(moments, moments[..., :1, :1] ** exponents)


def _evaluate_polynomial(term_table: str, flattened_moments: tf.Tensor) -> tf.Tensor:
    """Sum the terms in `term_table` for `flattened_moments` [..., 25]."""
    terms = np.array(term_table.split(), int).reshape(_TERM_COUNT, -1)
    coefficients, (p, q) = terms[:, 0].astype(float), np.divmod(terms[:, 1:], 10)
    factors = tf.gather(flattened_moments, p * _EXPONENT_COUNT + q, axis=-1)
    return tf.reduce_sum(tf.reduce_prod(factors, -1) * coefficients, -1)
