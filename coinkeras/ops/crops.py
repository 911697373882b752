"""Resampling between a frame and rectangular regions of it.

A region is float32 [4]: (left, top, width, height) in frame pixels, with pixel edges at integer
coordinates. It may extend beyond the frame, where the sampled values are zero.
"""

import tensorflow as tf

from coinkeras.ops.resampling import halve_images


def build_square_region(center: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """Build a square region, rounded to integer coordinates.

    Args:
        center: float32 [2], (x, y) in frame pixels.
        size: float32 scalar edge length, in frame pixels.

    Returns:
        The region, float32 [4].
    """
    rounded_size = tf.fill([2], tf.round(size))
    return tf.concat([tf.round(center - rounded_size / 2), rounded_size], 0)


def get_image_size(image: tf.Tensor) -> tf.Tensor:
    """Return the dynamic size of `image`.

    Args:
        image: [H, W, ...].

    Returns:
        float32 [2], (width, height) in pixels.
    """
    return tf.cast(tf.gather(tf.shape(image), [1, 0]), tf.float32)


def sample_regions(image: tf.Tensor, regions: tf.Tensor, size: tf.Tensor | list[int]) -> tf.Tensor:
    """Resample regions of `image` by bilinear interpolation.

    Args:
        image: [H, W, C].
        regions: float32 [N, 4], in the pixels of `image`.
        size: int32 [2], the (height, width) of each output.

    Returns:
        float32 [N, height, width, C].
    """
    step = regions[:, 2:] / tf.cast(tf.reverse(size, [0]), tf.float32)
    first_samples = regions[:, :2] + step / 2 - 0.5
    corners = tf.stack([first_samples, first_samples + regions[:, 2:] - step], 1)
    normalized_corners = corners / tf.maximum(get_image_size(image) - 1, 1)
    boxes = tf.reshape(tf.reverse(normalized_corners, [2]), [-1, 4])
    return tf.image.crop_and_resize(image[None], boxes, tf.zeros_like(boxes[:, 0], tf.int32), size)


def crop_region(image: tf.Tensor, region: tf.Tensor, size: int) -> tf.Tensor:
    """Resample one region, with 2× oversampling if its longer edge exceeds 1.7 × `size`.

    Args:
        image: [H, W, C].
        region: float32 [4], in the pixels of `image`.
        size: Edge length of the output, in pixels.

    Returns:
        float32 [size, size, C].
    """
    return tf.cond(
        tf.reduce_max(region[2:]) > 1.7 * size,
        lambda: halve_images(sample_regions(image, region[None], [2 * size] * 2)),
        lambda: sample_regions(image, region[None], [size, size]),
    )[0]


def convert_to_crop_coordinates(box: tf.Tensor, region: tf.Tensor, size: int) -> tf.Tensor:
    """Convert `box` from frame pixels to the pixels of a crop.

    Args:
        box: float32 [4], (left, top, width, height) in frame pixels.
        region: float32 [4], the square region of the crop.
        size: Edge length of the crop, in pixels.

    Returns:
        float32 [4], (left, top, width, height) in crop pixels.
    """
    return tf.concat([box[:2] - region[:2], box[2:]], 0) * (size / region[2])


def build_crop_to_frame_transform(region: tf.Tensor, size: int) -> tf.Tensor:
    """Build the affine transform from the pixel indices of a crop to those of the frame.

    Args:
        region: float32 [4], the square region of the crop.
        size: Edge length of the crop, in pixels.

    Returns:
        float32 [3, 3], for homogeneous (x, y, 1).
    """
    step = region[2] / size
    translation = tf.pad((region[:2] + step / 2 - 0.5)[:, None], [[0, 1], [2, 0]])
    return tf.linalg.diag(tf.stack([step, step, 1.0])) + translation


def paste_mask(logits: tf.Tensor, region: tf.Tensor, frame_size: tf.Tensor) -> tf.Tensor:
    """Resample the logits of a crop into the frame and threshold them at zero.

    Only the mask's bounding box is interpolated, so that cost scales with the object's area.

    Args:
        logits: float32 [S, S], with S static.
        region: float32 [4], the square region of the crop.
        frame_size: float32 [2], (width, height) in pixels.

    Returns:
        Bool [height, width].
    """
    step = region[2] / logits.shape[0]
    box = compute_bounding_box(logits > 0)
    start = tf.clip_by_value(tf.floor(region[:2] + (box[:2] - 1) * step), 0.0, frame_size - 1)
    stop = tf.math.ceil(region[:2] + (box[:2] + box[2:] + 1) * step)
    stop = tf.clip_by_value(stop, start + 1, frame_size)
    frame_box = tf.concat([start, stop - start], 0)
    crop_box = convert_to_crop_coordinates(frame_box, region, logits.shape[0])
    size = tf.reverse(tf.cast(stop - start, tf.int32), [0])
    mask = sample_regions(logits[..., None], crop_box[None], size)[0, ..., 0] > 0
    padding = tf.cast(tf.reverse(tf.stack([start, frame_size - stop], 1), [0]), tf.int32)
    return tf.pad(mask, padding)


def compute_bounding_box(mask: tf.Tensor) -> tf.Tensor:
    """Compute the bounding box of `mask`.

    Args:
        mask: Bool [H, W].

    Returns:
        float32 [4], (left, top, width, height) in pixels; zeros if `mask` is empty.
    """
    rows = tf.where(tf.reduce_any(mask, 1))[:, 0]
    # A reduction over axis 0 is slow, so it runs on the non-empty rows only.
    columns = tf.where(tf.reduce_any(tf.gather(mask, rows), 0))[:, 0]
    min_xy, max_xy = (
        tf.cast(tf.stack([reduction(columns), reduction(rows)]), tf.float32)
        for reduction in (tf.reduce_min, tf.reduce_max)
    )
    return tf.where(max_xy[0] >= 0, tf.concat([min_xy, max_xy + 1 - min_xy], 0), 0.0)


def touches_border(box: tf.Tensor, frame_size: tf.Tensor) -> tf.Tensor:
    """Test whether `box` is within 2 pixels of the frame border.

    Args:
        box: float32 [4], (left, top, width, height) in frame pixels.
        frame_size: float32 [2], (width, height) in pixels.

    Returns:
        Bool scalar.
    """
    return tf.reduce_any((box[:2] <= 2) | (box[:2] + box[2:] >= frame_size - 2))


def warp_images(images: tf.Tensor, homographies: tf.Tensor, size: int) -> tf.Tensor:
    """Warp each image by its homography, with bilinear interpolation.

    Args:
        images: float32 [N, H, W, C].
        homographies: float32 [N, 3, 3], from output pixel indices to input pixel indices.
        size: Edge length of each output, in pixels.

    Returns:
        float32 [N, size, size, C]; zero where the source position is outside the image.
    """
    coefficients = tf.reshape(homographies, [-1, 9])
    return tf.raw_ops.ImageProjectiveTransformV3(
        images=images,
        transforms=coefficients[:, :8] / coefficients[:, 8:],
        output_shape=[size, size],
        fill_value=0.0,
        interpolation="BILINEAR",
    )
