"""Images of one object for the detector: a view cropped to its object, or a box of a scene."""

import tensorflow as tf

BACKGROUND_GRAY = 128.0
"""The gray level that transparent pixels are composited on."""
ROTATION_COUNT = 4
# In gray levels: a background's distance from black or white, and an object's from the background.
_BACKGROUND_TOLERANCE, _MIN_CONTRAST = 20, 16
_JPEG_BLOCK_SIZE = 8


def crop_to_object(view: tf.Tensor) -> tf.Tensor:
    """Crop a view to the bounding box of its object.

    The object is the pixels that are not transparent. In an opaque view with a uniformly white or
    black border, it is the pixels that differ from the border. Any other view is not cropped.

    Args:
        view: uint8 [H, W, 4] RGBA.

    Returns:
        uint8 [H', W', 4] RGBA.
    """
    rgb, is_opaque = view[..., :3], view[..., 3] > 127
    border = tf.cast(tf.concat([rgb[0], rgb[-1], rgb[:, 0], rgb[:, -1]], 0), tf.float32)
    background = tf.reduce_mean(border)
    is_background = tf.abs(border - background) < _MIN_CONTRAST
    is_uniform = tf.reduce_mean(tf.cast(is_background, tf.float32)) > 0.98
    is_black_or_white = (background < _BACKGROUND_TOLERANCE) | (
        background > 255 - _BACKGROUND_TOLERANCE
    )

    def compute_contrast() -> tf.Tensor:
        channel_min = tf.cast(tf.reduce_min(rgb, -1), tf.float32)
        channel_max = tf.cast(tf.reduce_max(rgb, -1), tf.float32)
        contrast = tf.maximum(background - channel_min, channel_max - background)
        return tf.where(contrast > _MIN_CONTRAST, contrast, 0.0)

    foreground = tf.cond(
        tf.reduce_all(is_opaque) & is_uniform & is_black_or_white,
        compute_contrast,
        lambda: tf.cast(is_opaque, tf.float32),
    )
    (top, bottom), (left, right) = (_find_extent(foreground, axis) for axis in (1, 0))
    return view[top:bottom, left:right]


def premultiply_view(view: tf.Tensor) -> tf.Tensor:
    """Multiply the colors of a view by its alpha.

    Args:
        view: uint8 [H, W, 4] RGBA.

    Returns:
        float32 [H, W, 4] premultiplied RGBA in 0..255.
    """
    view = tf.cast(view, tf.float32)
    return tf.concat([view[..., :3] * (view[..., 3:] / 255), view[..., 3:]], -1)


def composite_on_gray(view: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Composite a view on `BACKGROUND_GRAY`.

    Args:
        view: [..., 4] premultiplied RGBA in 0..255.

    Returns:
        RGB [..., 3] in 0..255, and alpha [..., 1] in [0, 1].
    """
    alpha = view[..., 3:] / 255
    return view[..., :3] + BACKGROUND_GRAY * (1 - alpha), alpha


def resize_image(image: tf.Tensor, size: tf.Tensor | tuple[int, int]) -> tf.Tensor:
    """Resize an image with an antialiased bilinear filter.

    Args:
        image: [H, W, C].
        size: The new height and width, in pixels.

    Returns:
        float32 [*size, C].
    """
    return tf.image.resize(image, size, antialias=True)


def build_rotated_views(view: tf.Tensor, size: int) -> tf.Tensor:
    """Resize a view to a square, and rotate it by each multiple of 90°.

    Args:
        view: [H, W, C].
        size: Edge length of the square, in pixels.

    Returns:
        float32 [4, size, size, C].
    """
    square = resize_image(view, (size, size))
    return tf.stack([tf.image.rot90(square, rotation) for rotation in range(ROTATION_COUNT)])


def crop_box(image: tf.Tensor, box: tf.Tensor, size: int | tf.Tensor) -> tf.Tensor:
    """Crop a box and resize it to a square, with antialiasing.

    Args:
        image: [H, W, C].
        box: [4] corners in pixels.
        size: Edge length of the square, in pixels.

    Returns:
        float32 [size, size, C]; zero outside the image.
    """
    scale = tf.cast(size, tf.float32) / tf.maximum(box[2:] - box[:2], 1.0)
    return tf.raw_ops.ScaleAndTranslate(
        images=image[None],
        size=(size, size),
        scale=scale[::-1],
        translation=-(box[:2] * scale)[::-1],
        kernel_type="triangle",
    )[0]


def crop_boxes(image: tf.Tensor, boxes: tf.Tensor, size: int) -> tf.Tensor:
    """Apply `crop_box` to each box.

    Args:
        image: [H, W, 3].
        boxes: [K, 4] corners in pixels.
        size: Edge length of each crop, in pixels.

    Returns:
        float32 [K, size, size, 3].
    """
    crop_spec = tf.TensorSpec((size, size, 3))
    return tf.map_fn(lambda box: crop_box(image, box, size), boxes, fn_output_signature=crop_spec)


def _find_extent(foreground: tf.Tensor, axis: int) -> tuple[tf.Tensor, tf.Tensor]:
    """Return the start and stop of the rows (`axis=1`) or columns that contain the object.

    `foreground` [H, W] is each pixel's contrast. Isolated pixels are ignored, and so is JPEG
    ringing, which is within one block of an edge and much weaker than it. If no pixel remains,
    the extent is the whole axis.
    """
    counts, peaks = tf.math.count_nonzero(foreground, axis), tf.reduce_max(foreground, axis)
    pool_size = 2 * _JPEG_BLOCK_SIZE - 1
    local_peaks = tf.nn.max_pool1d(peaks[None, :, None], pool_size, 1, "SAME")[0, :, 0]
    has_object = (100 * counts > tf.reduce_max(counts)) & (2.5 * peaks > local_peaks)
    has_object = tf.cast(has_object, tf.int32)
    start, end_margin = (tf.argmax(x, output_type=tf.int32) for x in (has_object, has_object[::-1]))
    return start, tf.size(has_object) - end_margin
