"""A prompt as tensors, and crops of it that are framed as the tracker frames the object."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from coinkeras.ops.crops import build_square_region, compute_bounding_box, sample_regions
from coinkeras.tracking.core.constants import MIN_REGION_SIZE, REGION_SCALE

_MAX_OVERSAMPLED_SIZE = 2048.0  # In pixels. It bounds the memory of `resample_prompt`.


class MaskPrompt(NamedTuple):
    """One image with the object's mask. The fields after `has_reverse` are not graph inputs.

    Attributes:
        image: uint8 [H, W, 3], RGB.
        mask: bool [H, W], not empty.
        side_index: int32, the side that it shows.
        has_reverse: bool, whether the object's reverse has a prompt, or is about to get one.
        corners: float32 [4, 2] in pixels, clockwise from the side's top left; or None.
        is_frame: whether `image` is a frame of the video, and so shows its background and scale.
        textures: RGB images for fake reverses, and backgrounds unless `is_frame`.
    """

    image: tf.Tensor
    mask: tf.Tensor
    side_index: tf.Tensor
    has_reverse: tf.Tensor | bool = False
    corners: tf.Tensor | None = None
    is_frame: bool = True
    textures: Sequence[np.ndarray] = ()


def compute_prompt_region(mask: tf.Tensor) -> tf.Tensor:
    """Return the square search region [4] (x, y, w, h) around a bool `mask` [H, W], in pixels."""
    box = compute_bounding_box(mask)
    size = tf.maximum(REGION_SCALE * tf.reduce_max(box[2:]), MIN_REGION_SIZE)
    return build_square_region(box[:2] + box[2:] / 2, size)


def resample_prompt(prompt: MaskPrompt, region: tf.Tensor, shape: tf.Tensor) -> tf.Tensor:
    """Resample a region of the image and the mask, with antialiasing.

    Args:
        prompt: an image with the object's mask.
        region: [4], (x, y, w, h) in pixels. Values outside the image are zero.
        shape: int32 [2], the height and width of the output.

    Returns:
        float32 [height, width, 4]: RGB in 0..255 and the mask in 0..1.
    """
    length = tf.cast(tf.reduce_max(shape), tf.float32)
    factor = tf.minimum(tf.reduce_max(region[2:]), _MAX_OVERSAMPLED_SIZE) / length
    factor = tf.cast(tf.maximum(tf.round(factor), 1.0), tf.int32)
    samples = [
        sample_regions(source, region[None], factor * shape)[0]
        for source in (prompt.image, tf.cast(prompt.mask[..., None], tf.uint8))
    ]
    return tf.image.resize(tf.concat(samples, -1), shape, "area")


def crop_prompt(prompt: MaskPrompt, size: int) -> tf.Tensor:
    """Crop a prompt's search region.

    Args:
        prompt: an image with the object's mask.
        size: the crop's edge length in pixels.

    Returns:
        float32 [size, size, 4]: RGB in 0..255 and the mask in 0..1.
    """
    crop = resample_prompt(prompt, compute_prompt_region(prompt.mask), tf.constant([size, size]))
    return tf.ensure_shape(crop, [size, size, 4])
