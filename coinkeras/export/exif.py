"""EXIF orientation in stock TensorFlow ops, because TensorFlow's decoders ignore it.

Every read is clamped to the file, so corrupt metadata never causes an error.
"""

from functools import partial

import tensorflow as tf

ORIENTATION_TAG = 0x0112
_START_OF_SCAN, _APP1, _FILL = 0xFFDA, 0xFFE1, 0xFFFF
_EXIF, _PNG_EXIF, _PNG_IDAT = (int.from_bytes(tag) for tag in (b"Exif", b"eXIf", b"IDAT"))


def read_uint(
    data: tf.Tensor, offset: tf.Tensor, byte_count: int, is_little_endian: tf.Tensor | bool = False
) -> tf.Tensor:
    """Read unsigned integers from a byte array.

    Args:
        data: uint8 [N].
        offset: Integer byte offsets, of any shape.
        byte_count: Bytes per integer.
        is_little_endian: The byte order.

    Returns:
        int64, with the shape of `offset`.
    """
    byte_offsets = tf.range(byte_count, dtype=tf.int64)
    indices = tf.minimum(
        tf.cast(offset, tf.int64)[..., None] + byte_offsets, tf.size(data, tf.int64) - 1
    )
    shifts = 8 * tf.where(is_little_endian, byte_offsets, byte_offsets[::-1])
    return tf.reduce_sum(
        tf.bitwise.left_shift(tf.cast(tf.gather(data, indices), tf.int64), shifts), -1
    )


def read_jpeg_orientation(data: tf.Tensor) -> tf.Tensor:
    """Read the orientation from the Exif segment, at any position before the scan data.

    Args:
        data: uint8 [N], a JPEG file.

    Returns:
        An int64 scalar; 1 if there is no orientation tag.
    """

    def is_exif(offset: tf.Tensor) -> tf.Tensor:
        return (read_uint(data, offset, 2) == _APP1) & (read_uint(data, offset + 4, 4) == _EXIF)

    def is_before_exif(offset: tf.Tensor) -> tf.Tensor:
        is_in_header = (offset < tf.size(data, tf.int64)) & (
            read_uint(data, offset, 2) != _START_OF_SCAN
        )
        return is_in_header & (read_uint(data, offset, 1) == 0xFF) & ~is_exif(offset)

    def skip_block(offset: tf.Tensor) -> list[tf.Tensor]:
        is_fill_byte = read_uint(data, offset, 2) == _FILL
        return [tf.where(is_fill_byte, offset + 1, offset + 2 + read_uint(data, offset + 2, 2))]

    (offset,) = tf.while_loop(is_before_exif, skip_block, [tf.constant(2, tf.int64)])
    return _read_tiff_orientation(data, offset + 10, is_exif(offset))


def read_png_orientation(data: tf.Tensor) -> tf.Tensor:
    """Read the orientation from an eXIf chunk before the image data.

    Args:
        data: uint8 [N], a PNG file.

    Returns:
        An int64 scalar; 1 if there is no orientation tag.
    """

    def is_before_exif(offset: tf.Tensor) -> tf.Tensor:
        chunk_type = read_uint(data, offset + 4, 4)
        return (
            (offset < tf.size(data, tf.int64))
            & (chunk_type != _PNG_EXIF)
            & (chunk_type != _PNG_IDAT)
        )

    def skip_block(offset: tf.Tensor) -> list[tf.Tensor]:
        return [offset + 12 + read_uint(data, offset, 4)]

    (offset,) = tf.while_loop(is_before_exif, skip_block, [tf.constant(8, tf.int64)])
    return _read_tiff_orientation(data, offset + 8, read_uint(data, offset + 4, 4) == _PNG_EXIF)


def apply_orientation(image: tf.Tensor, orientation: tf.Tensor) -> tf.Tensor:
    """Rotate and mirror a stored image to its display orientation.

    Args:
        image: [H, W, C].
        orientation: An int64 scalar. Values outside 2 to 8 leave the image unchanged.

    Returns:
        [H, W, C], or [W, H, C] for orientations 5 to 8.
    """

    def is_one_of(*values: int) -> tf.Tensor:
        return tf.reduce_any(orientation == tf.constant(values, tf.int64))

    def transform_image() -> tf.Tensor:
        axes = tf.where([is_one_of(3, 4, 6, 7), is_one_of(2, 3, 7, 8)])[:, 0]
        return tf.transpose(
            tf.reverse(image, axes), tf.where(is_one_of(5, 6, 7, 8), [1, 0, 2], [0, 1, 2])
        )

    oriented_image = tf.cond(is_one_of(*range(2, 9)), transform_image, lambda: image)
    return tf.ensure_shape(oriented_image, (None, None, image.shape[-1]))


def _read_tiff_orientation(
    data: tf.Tensor, header_offset: tf.Tensor, has_exif: tf.Tensor
) -> tf.Tensor:
    is_little_endian = read_uint(data, header_offset, 1) == ord("I")
    read_field = partial(read_uint, data, is_little_endian=is_little_endian)
    directory_offset = header_offset + read_field(header_offset + 4, 4)
    entry_count = read_field(directory_offset, 2) * tf.cast(has_exif, tf.int64)
    entry_offsets = directory_offset + 2 + 12 * tf.range(entry_count)
    # TIFF type 4 (LONG) has 4 bytes; other types are read as SHORT, 2 bytes.
    is_long = read_field(entry_offsets + 2, 2) == 4
    values = tf.where(is_long, read_field(entry_offsets + 8, 4), read_field(entry_offsets + 8, 2))
    values *= tf.cast(read_field(entry_offsets, 2) == ORIENTATION_TAG, tf.int64)
    return tf.maximum(tf.reduce_max(values), 1)
