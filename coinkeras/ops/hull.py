"""The convex hull of a mask."""

import numpy as np
import tensorflow as tf

_TANGENT_SLOPES = np.tan((np.arange(129) - 64) * np.pi / 129).astype(np.float32)
_BACKGROUND_COORDINATE = -1e6  # Below every pixel coordinate, so a maximum excludes it.


def compute_convex_hull(mask: tf.Tensor) -> tf.Tensor:
    """Approximate the convex hull as the intersection of tangent half-planes 1.4 degrees apart.

    Args:
        mask: Bool [H, W], with a static shape.

    Returns:
        Bool [H, W], a superset of the exact hull; empty if `mask` is.
    """
    rows, columns = (np.arange(length, dtype=np.float32) for length in mask.shape)
    signed_columns = np.stack([columns, -columns])[:, None]  # For the right and left boundaries.
    row_extrema = tf.reduce_max(
        tf.where(mask, signed_columns, _BACKGROUND_COORDINATE), -1, keepdims=True
    )
    shear = rows[:, None] * _TANGENT_SLOPES
    tangents = tf.reduce_max(row_extrema + shear, 1, keepdims=True) - shear
    row_bounds = tf.reduce_min(tangents, -1, keepdims=True) + 0.01
    is_inside = tf.reduce_all(signed_columns <= row_bounds, 0)
    nonempty_rows = tf.cast(tf.reduce_any(mask, 1, keepdims=True), tf.float32)
    return is_inside & (tf.cumsum(nonempty_rows) * tf.cumsum(nonempty_rows, reverse=True) > 0)
