"""Image decoding in stock TensorFlow ops, with the same pixels as `coinkeras.data.images`."""

import tensorflow as tf

from coinkeras.data.images import MAX_PIXELS
from coinkeras.export import exif
from coinkeras.export.checks import require_condition

JPEG_MAGIC, PNG_MAGIC = b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n"


def decode_image(content: tf.Tensor, input_name: str, keep_alpha: bool = False) -> tf.Tensor:
    """Decode a JPEG or PNG file and apply its EXIF orientation.

    Args:
        content: A string scalar, the file's bytes.
        input_name: The input's name in error messages and in the decoder's node name.
        keep_alpha: Whether to keep the alpha channel instead of compositing onto white.

    Returns:
        RGB uint8 [H, W, 3], or RGBA uint8 [H, W, 4] if `keep_alpha` is true.
    """
    is_jpeg, is_png = (
        tf.strings.substr(content, 0, len(magic)) == magic for magic in (JPEG_MAGIC, PNG_MAGIC)
    )
    message = f"{input_name} is damaged, or is not a JPEG or PNG image. Send the file's bytes."
    content = require_condition(is_jpeg | is_png, message, content)
    data, node_name = tf.io.decode_raw(content, tf.uint8), f"{input_name}_is_damaged"

    def decode_jpeg() -> tuple[tf.Tensor, tf.Tensor]:
        size = tf.io.extract_jpeg_shape(content, tf.int64, name=node_name)[:2]
        checked_content = _require_valid_size(size, input_name, content)
        # The default method is less exact than Pillow's, which the command line uses.
        image = tf.io.decode_jpeg(checked_content, 3, dct_method="INTEGER_ACCURATE", name=node_name)
        return _add_opaque_alpha(image) if keep_alpha else image, exif.read_jpeg_orientation(data)

    def decode_png() -> tuple[tf.Tensor, tf.Tensor]:
        checked_content = _require_valid_size(
            exif.read_uint(data, tf.constant([16, 20]), 4), input_name, content
        )
        # With channels=4, the decoder returns a wrong alpha for bit depths below 8.
        image = tf.io.decode_png(checked_content, 0, name=node_name)
        return _convert_channels(image, keep_alpha), exif.read_png_orientation(data)

    return exif.apply_orientation(*tf.cond(is_jpeg, decode_jpeg, decode_png))


def decode_mask(content: tf.Tensor, input_name: str) -> tf.Tensor:
    """Decode a PNG file whose pixels are black or transparent except on the object.

    Args:
        content: A string scalar, the file's bytes.
        input_name: The input's name in error messages.

    Returns:
        Bool [H, W].
    """
    is_png = tf.strings.substr(content, 0, len(PNG_MAGIC)) == PNG_MAGIC
    message = f"{input_name} is damaged, or is not a PNG image. Send the file's bytes."
    rgba = decode_image(require_condition(is_png, message, content), input_name, keep_alpha=True)
    return tf.reduce_any(rgba[..., :3] > 0, -1) & (rgba[..., 3] > 0)


def validate_raw_image(image: tf.Tensor, input_name: str) -> tf.Tensor:
    """Fail the request if an image is empty or has more than `MAX_PIXELS` pixels.

    Args:
        image: uint8 [H, W, C].
        input_name: The input's name in the error message.

    Returns:
        `image`, with a control dependency on the check.
    """
    return _require_valid_size(tf.shape(image)[:2], input_name, image)


def _require_valid_size(size: tf.Tensor, input_name: str, value: tf.Tensor) -> tf.Tensor:
    pixel_count = tf.reduce_prod(tf.cast(size, tf.float64))
    message = (
        f"{input_name} is damaged, empty or over the limit of {MAX_PIXELS // 10**6} megapixels."
    )
    return require_condition((pixel_count > 0) & (pixel_count <= MAX_PIXELS), message, value)


def _convert_channels(image: tf.Tensor, alpha: bool) -> tf.Tensor:
    """Convert gray, gray with alpha, RGB or RGBA to RGBA if `alpha` is true, else to RGB."""
    channel_count = tf.shape(image)[-1]
    image = tf.cond(
        channel_count < 3, lambda: tf.concat([image[..., :1]] * 2 + [image], -1), lambda: image
    )
    if alpha:
        image = tf.cond(channel_count % 2 == 0, lambda: image, lambda: _add_opaque_alpha(image))
    else:
        image = tf.cond(channel_count % 2 == 0, lambda: _composite_on_white(image), lambda: image)
    return tf.ensure_shape(image, (None, None, 3 + alpha))


def _add_opaque_alpha(image: tf.Tensor) -> tf.Tensor:
    return tf.pad(image, [[0, 0], [0, 0], [0, 1]], constant_values=255)


def _composite_on_white(image: tf.Tensor) -> tf.Tensor:
    rgba = tf.cast(image, tf.float32)
    return tf.cast(255.5 + (rgba[..., :3] - 255) * rgba[..., 3:] / 255, tf.uint8)
