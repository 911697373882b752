"""Correlation of square images over all rotations about their center, in polar coordinates."""

import numpy as np
import tensorflow as tf

RING_COUNT, ANGLE_COUNT = 16, 96


def resample_to_polar(images: tf.Tensor) -> tf.Tensor:
    """Resample the inscribed disc of each image bilinearly, on rings of equal area.

    Args:
        images: float32 [..., S, S], with a static shape.

    Returns:
        float32 [..., RING_COUNT, ANGLE_COUNT].
    """
    size = images.shape[-1]
    radii = np.sqrt((np.arange(RING_COUNT)[:, None] + 0.5) / RING_COUNT) * (size - 1) / 2
    angles = np.arange(ANGLE_COUNT) * 2 * np.pi / ANGLE_COUNT
    x, y = (size - 1) / 2 + radii * np.cos(angles), (size - 1) / 2 + radii * np.sin(angles)
    neighbor_offsets = np.array([0, 1])[:, None, None]
    columns, rows = x.astype(int) + neighbor_offsets, y.astype(int) + neighbor_offsets
    shape = (4, RING_COUNT, ANGLE_COUNT)
    indices = (rows[:, None] * size + columns).reshape(shape)
    weights = ((1 - abs(rows - y))[:, None] * (1 - abs(columns - x))).reshape(shape)
    flattened = tf.reshape(images, [*images.shape[:-2], size * size])
    return tf.reduce_sum(tf.gather(flattened, indices, axis=-1) * weights.astype(np.float32), -3)


def correlate_rotations(observation: tf.Tensor, template: tf.Tensor) -> tf.Tensor:
    """Compute the circular cross-correlation of two polar images over the angle.

    Args:
        observation: float32 [..., RING_COUNT, ANGLE_COUNT], from `resample_to_polar`.
        template: Likewise. The leading axes broadcast with `observation`.

    Returns:
        float32 [..., ANGLE_COUNT]. Entry k is the mean product of `observation` and `template`
        rotated by 2πk / ANGLE_COUNT radians.
    """
    spectrum = tf.signal.rfft(observation) * tf.math.conj(tf.signal.rfft(template))
    return tf.signal.irfft(tf.reduce_sum(spectrum, -2)) / (RING_COUNT * ANGLE_COUNT)


def build_rotation_matrices(angle_indices: tf.Tensor) -> tf.Tensor:
    """Convert indices into the output of `correlate_rotations` to rotation matrices.

    Args:
        angle_indices: Integer [N].

    Returns:
        float32 [N, 3, 3], homogeneous rotations about the origin.
    """
    angles = tf.cast(angle_indices, tf.float32) * (2 * np.pi / ANGLE_COUNT)
    cos, sin, zero = tf.cos(angles), tf.sin(angles), tf.zeros_like(angles)
    return tf.reshape(
        tf.stack([cos, -sin, zero, sin, cos, zero, zero, zero, zero + 1], -1), [-1, 3, 3]
    )
