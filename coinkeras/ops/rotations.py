"""A view's templates: its rotations in steps of 45°, each cropped and resized to a square."""

import math

import tensorflow as tf

from coinkeras.ops.target_views import crop_to_object, resize_image

ROTATION_COUNT = 8


def build_base_templates(view: tf.Tensor, size: int) -> tuple[tf.Tensor, tf.Tensor]:
    """Build the templates at 0° and 45°, from which the others follow without resampling.

    Args:
        view: float32 [H, W, 4] premultiplied RGBA in 0..255, cropped to the object.
        size: Edge length of a template, in pixels.

    Returns:
        Premultiplied RGBA uint8 [2, size, size, 4], and log(width / height) [2] before the resize.
    """
    shape = tf.cast(tf.shape(view)[:2], tf.float32)
    # The rotated view is 1.5 templates wide, so that it loses no detail and has no aliasing.
    canvas_size = 3 * size // 2
    shape = tf.maximum(tf.round(shape * (math.sqrt(2) * canvas_size / tf.reduce_sum(shape))), 2.0)
    (row, column), center = tf.unstack((shape - 1) / 2), (canvas_size - 1) / 2
    cosine = math.sqrt(0.5)
    rotated = tf.raw_ops.ImageProjectiveTransformV3(
        images=resize_image(view, tf.cast(shape, tf.int32))[None],
        transforms=[[cosine, -cosine, column, cosine, cosine, row - 2 * cosine * center, 0, 0]],
        output_shape=(canvas_size, canvas_size),
        fill_value=0.0,
        interpolation="BILINEAR",
    )[0]
    views = (view, crop_to_object(_round_pixels(rotated)))
    log_shapes = tf.math.log(tf.cast([tf.shape(x)[:2] for x in views], tf.float32))
    images = tf.stack([resize_image(x, (size, size)) for x in views])
    return _round_pixels(images), log_shapes[:, 1] - log_shapes[:, 0]


def rotate_template(base_templates: tf.Tensor, rotation_index: tf.Tensor | int) -> tf.Tensor:
    """Return one of a view's templates.

    Args:
        base_templates: [2, S, S, 4], from `build_base_templates`.
        rotation_index: The counterclockwise rotation in steps of 45°, from 0 to 7.

    Returns:
        float32 [S, S, 4].
    """
    template = tf.cast(base_templates[rotation_index % 2], tf.float32)
    return tf.ensure_shape(tf.image.rot90(template, rotation_index // 2), template.shape)


def _round_pixels(image: tf.Tensor) -> tf.Tensor:
    return tf.saturate_cast(tf.round(image), tf.uint8)
