"""Closed-form operations on homographies and their 2×2 Jacobians."""

import tensorflow as tf


def compute_jacobian(homographies: tf.Tensor) -> tf.Tensor:
    """Compute the Jacobian of each homography at the origin.

    Args:
        homographies: float32 [..., 3, 3], normalized so that the last entry is 1.

    Returns:
        float32 [..., 2, 2].
    """
    return homographies[..., :2, :2] - homographies[..., :2, 2:] * homographies[..., 2:, :2]


def compute_singular_values(matrices: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Compute both singular values of 2×2 matrices.

    Args:
        matrices: float32 [..., 2, 2].

    Returns:
        (larger, smaller), each float32 [...]. The larger has 1e-6 added, so it is a safe divisor.
    """
    squared_norm = tf.reduce_sum(tf.square(matrices), (-2, -1))
    abs_determinant = tf.abs(
        matrices[..., 0, 0] * matrices[..., 1, 1] - matrices[..., 0, 1] * matrices[..., 1, 0]
    )
    value_sum = tf.sqrt(squared_norm + 2 * abs_determinant)
    value_difference = tf.sqrt(tf.nn.relu(squared_norm - 2 * abs_determinant))
    return (value_sum + value_difference) / 2 + 1e-6, (value_sum - value_difference) / 2


def compute_minor_axis(matrix: tf.Tensor) -> tf.Tensor:
    """Compute the minor axis of the ellipse to which `matrix` maps the unit circle.

    Args:
        matrix: float32 [2, 2].

    Returns:
        float32 [2], a unit vector (x, y) of arbitrary sign.
    """
    xx, xy, _, yy = tf.unstack(tf.reshape(tf.matmul(matrix, matrix, transpose_b=True), [4]))
    major_axis_angle = tf.atan2(2 * xy, xx - yy) / 2
    return tf.stack([-tf.sin(major_axis_angle), tf.cos(major_axis_angle)])


def compute_adjugate(matrix: tf.Tensor) -> tf.Tensor:
    """Compute the adjugate, which is the inverse up to scale and exists for singular matrices too.

    Args:
        matrix: float32 [3, 3].

    Returns:
        float32 [3, 3].
    """
    return tf.transpose(tf.linalg.cross(tf.roll(matrix, -1, 0), tf.roll(matrix, -2, 0)))


def convert_to_homogeneous(points: tf.Tensor) -> tf.Tensor:
    """Flatten points to a list, and append a coordinate of 1 to each.

    Args:
        points: float32 [..., 2].

    Returns:
        float32 [N, 3].
    """
    return tf.pad(tf.reshape(points, [-1, 2]), [[0, 0], [0, 1]], constant_values=1)
