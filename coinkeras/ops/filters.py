"""Separable filters on square single-channel images, as products with banded matrices.

On a CPU these are much faster than pooling or convolution, which vectorize over channels.
"""

import numpy as np
import tensorflow as tf


def apply_box_filter(images: tf.Tensor, size: int) -> tf.Tensor:
    """Average each pixel's neighborhood, excluding positions outside the image.

    Args:
        images: float32 [..., S, S], with S static.
        size: Edge length of the kernel, in pixels; odd.

    Returns:
        float32 [..., S, S].
    """
    averaging_matrix = _build_averaging_matrix(images.shape[-1], size)
    return _apply_separable_filter(images, averaging_matrix, averaging_matrix)


def apply_gaussian_filter(images: tf.Tensor, sigma: float) -> tf.Tensor:
    """Blur with a Gaussian kernel, excluding positions outside the image.

    Args:
        images: float32 [..., S, S], with S static.
        sigma: The kernel's standard deviation, in pixels.

    Returns:
        float32 [..., S, S].
    """
    offsets = np.subtract.outer(range(images.shape[-1]), range(images.shape[-1])) / sigma
    kernel = np.exp(-(offsets**2) / 2) * (abs(offsets) <= 4)
    matrix = (kernel / kernel.sum(1, keepdims=True)).astype(np.float32)
    return _apply_separable_filter(images, matrix, matrix)


def compute_gradients(images: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Compute Prewitt gradients: central differences, averaged over 3 perpendicular pixels.

    Args:
        images: float32 [..., S, S], with S static.

    Returns:
        The derivatives along x and along y, each float32 [..., S, S], in intensity per pixel.
    """
    image_size = images.shape[-1]
    averaging_matrix = _build_averaging_matrix(image_size, 3)
    difference_matrix = np.asarray(np.gradient(np.eye(image_size, dtype="f4"), axis=0))
    return (
        _apply_separable_filter(images, averaging_matrix, difference_matrix),
        _apply_separable_filter(images, difference_matrix, averaging_matrix),
    )


def compute_weighted_mean(values: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """Compute the weighted mean over the last two axes.

    Args:
        values: float32 [..., H, W].
        weights: Non-negative float32 [..., H, W]. The leading axes broadcast with `values`.

    Returns:
        float32 [..., 1, 1]; zero where all weights are zero.
    """
    weight_sum = tf.reduce_sum(weights, (-2, -1), keepdims=True)
    return tf.reduce_sum(values * weights, (-2, -1), keepdims=True) / (weight_sum + 1e-3)


def _build_averaging_matrix(image_size: int, kernel_size: int) -> np.ndarray:
    band = abs(np.subtract.outer(range(image_size), range(image_size))) <= kernel_size // 2
    return (band / band.sum(1, keepdims=True)).astype(np.float32)


def _apply_separable_filter(
    images: tf.Tensor, vertical_matrix: np.ndarray, horizontal_matrix: np.ndarray
) -> tf.Tensor:
    return tf.matmul(vertical_matrix, tf.matmul(images, horizontal_matrix.T))
