"""Antialiased resampling of boxes as two matrix products, which is differentiable and compiles."""

import tensorflow as tf


def resample_boxes(images: tf.Tensor, boxes: tf.Tensor, size: int) -> tf.Tensor:
    """Crop boxes and resize them to squares, with a triangle filter.

    Args:
        images: float32 [B, H, W, C].
        boxes: [B, K, 4] corners in the pixels of each image.
        size: Edge length of each result, in pixels.

    Returns:
        [B, K, size, size, C]; zero outside the image.
    """
    rows = _compute_filters(boxes[..., 1], boxes[..., 3], tf.shape(images)[1], size)
    columns = _compute_filters(boxes[..., 0], boxes[..., 2], tf.shape(images)[2], size)
    return tf.einsum("bkjw,bkiwc->bkijc", columns, tf.einsum("bkih,bhwc->bkiwc", rows, images))


def resize_squares(images: tf.Tensor, size: int) -> tf.Tensor:
    """Resize square images with the filter of `resample_boxes`.

    Args:
        images: float32 [N, S, S, C], with a static S.
        size: The new edge length.

    Returns:
        [N, size, size, C].
    """
    length = images.shape[1]
    filters = _compute_filters(tf.constant(0.0), tf.constant(float(length)), length, size)
    return tf.einsum("jw,niwc->nijc", filters, tf.einsum("ih,nhwc->niwc", filters, images))


def halve_images(images: tf.Tensor) -> tf.Tensor:
    """Average blocks of 2 × 2 pixels. With few channels, this is much faster than pooling on a CPU.

    Args:
        images: float32 [N, H, W, C], with static and even H and W.

    Returns:
        [N, H/2, W/2, C].
    """
    return tf.image.resize(images, [size // 2 for size in images.shape[1:3]])


def _compute_filters(
    start: tf.Tensor, stop: tf.Tensor, length: tf.Tensor | int, size: int
) -> tf.Tensor:
    """Return [..., size, length]: the weight of each input pixel in each output pixel."""
    step = (stop - start)[..., None, None] / size
    centers = start[..., None, None] + step * (tf.range(size, dtype=tf.float32)[:, None] + 0.5)
    length = tf.cast(length, tf.float32)
    distances = tf.abs(tf.range(length) + 0.5 - centers)
    weights = tf.nn.relu(1 - distances / tf.maximum(step, 1.0))
    is_inside = tf.cast((centers >= 0) & (centers <= length), tf.float32)
    return weights * (is_inside / (tf.reduce_sum(weights, -1, keepdims=True) + 1e-6))
