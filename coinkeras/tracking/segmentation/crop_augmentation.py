"""Augmented crops of a prompt, in TensorFlow ops so that an export can enroll an object.

The steps and the ranges are those of the thesis's `SampleAugmenter`, without its deformation of
the background. The random parameters are drawn in NumPy, and are constants of the graph.
"""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from coinkeras.augmentation.rendering.pose import Pose
from coinkeras.ops.crops import compute_bounding_box, get_image_size, sample_regions, warp_images
from coinkeras.tracking.core.constants import REGION_SCALE
from coinkeras.tracking.core.prompt import MaskPrompt, compute_prompt_region, resample_prompt

_SCALE_RANGE = (0.8, 1.15)
_MAX_TILT_DEG = 70.0
_MAX_SHIFT = 0.05  # Of the crop's edge length.
_CAMERA_DISTANCE = 4.0  # In object lengths.
_DILATION_SIZE = 7  # In pixels. It covers the object's blurred edge.
_PYRAMID_LEVEL_COUNT = 7


def augment_crop(crop: tf.Tensor, backgrounds: tf.Tensor, rng: np.random.Generator) -> tf.Tensor:
    """Composite the object over each background, with a random pose and random colors.

    Args:
        crop: [S, S, 4] from `crop_prompt`.
        backgrounds: [N, S, S, 3], RGB in 0..255.
        rng: the random generator.

    Returns:
        [N, S, S, 4], in the form of `crop`.
    """
    count, size = backgrounds.shape[:2]
    homographies = np.stack([_sample_homography(size, rng) for _ in range(count)])
    foreground = tf.concat([crop[..., :3] * crop[..., 3:], crop[..., 3:]], -1)
    layers = warp_images(tf.tile(foreground[None], [count, 1, 1, 1]), homographies, size)
    alpha = layers[..., 3:]
    brightness = rng.normal(1, 0.2, (count, 1, 1, 1)).clip(0.1).astype(np.float32)
    images = tf.minimum(layers[..., :3] * brightness, 255 * alpha) + (1 - alpha) * backgrounds
    rgba = tf.concat([_vary_saturation_and_value(images, rng), alpha], -1)
    return tf.ensure_shape(rgba, [count, size, size, 4])


def crop_background(prompt: MaskPrompt, size: int) -> tf.Tensor:
    """Crop about four search regions' width around the object, and remove the object.

    Args:
        prompt: an image with the object's mask.
        size: the edge length in pixels at which the prompt's search region is cropped.

    Returns:
        [h, w, 3], RGB in 0..255, at the scale of that crop.
    """
    box, region_size = compute_bounding_box(prompt.mask), compute_prompt_region(prompt.mask)[2]
    # Samples within half a pixel of the border would be extrapolated as black.
    limit = get_image_size(prompt.image) - 0.5
    start = tf.maximum(box[:2] - REGION_SCALE * region_size, 0.5)
    extent = tf.minimum(box[:2] + box[2:] + REGION_SCALE * region_size, limit) - start
    shape = tf.cast(tf.maximum(tf.reverse(extent, [0]) * size / region_size, 2.0), tf.int32)
    return inpaint_object(resample_prompt(prompt, tf.concat([start, extent], 0), shape))


def inpaint_object(rgba: tf.Tensor) -> tf.Tensor:
    """Replace the masked pixels by push-pull interpolation of the others.

    Args:
        rgba: [H, W, 4]: RGB in 0..255 and the mask in 0..1.

    Returns:
        [H, W, 3].
    """
    hole = tf.sign(rgba[None, ..., 3:])
    for kernel in ((_DILATION_SIZE, 1), (1, _DILATION_SIZE)):
        hole = tf.nn.max_pool2d(hole, kernel, 1, "SAME")
    pyramid = [tf.concat([rgba[None, ..., :3], tf.ones_like(hole)], -1) * (1 - hole)]
    for _ in range(_PYRAMID_LEVEL_COUNT):
        pyramid.append(tf.nn.avg_pool2d(pyramid[-1], 2, 2, "SAME"))
    filled = pyramid.pop()
    for level in reversed(pyramid):
        filled = level + (1 - level[..., 3:]) * tf.image.resize(filled, tf.shape(level)[1:3])
    return tf.math.divide_no_nan(filled[0, ..., :3], filled[0, ..., 3:])


def sample_patches(
    images: Sequence[tf.Tensor | np.ndarray], count: int, size: int, rng: np.random.Generator
) -> tf.Tensor:
    """Crop random squares of random images. An image smaller than `size` is enlarged.

    Args:
        images: RGB in 0..255, [H, W, 3] of any sizes.
        count: the number of patches.
        size: their edge length in pixels.
        rng: the random generator.

    Returns:
        [count, size, size, 3].
    """
    patches = []
    for index, patch_count in enumerate(np.bincount(rng.integers(len(images), size=count))):
        if patch_count:
            available = get_image_size(images[index]) - 1
            extent = tf.minimum(available, float(size))
            offsets = rng.random((patch_count, 2), np.float32)
            starts = 0.5 + offsets * (available - extent)
            regions = tf.concat([starts, tf.tile(extent[None], [patch_count, 1])], 1)
            patches.append(sample_regions(images[index], regions, [size, size]))
    return tf.ensure_shape(tf.concat(patches, 0), [count, size, size, 3])


def _sample_homography(size: int, rng: np.random.Generator) -> np.ndarray:
    """Return float32 [3, 3], from the pixels of an augmented crop to those of the original."""
    x, y = (0.5 + rng.uniform(-_MAX_SHIFT, _MAX_SHIFT, 2)) * size
    spin_deg, axis_deg = rng.uniform(0, 360, 2)
    scale, tilt_deg = rng.uniform(*_SCALE_RANGE), rng.uniform(0, _MAX_TILT_DEG)
    pose = Pose(x, y, scale, spin_deg, tilt_deg, axis_deg, _CAMERA_DISTANCE * size / REGION_SCALE)
    return np.linalg.inv(pose.compute_homography((size, size))).astype(np.float32)


def _vary_saturation_and_value(images: tf.Tensor, rng: np.random.Generator) -> tf.Tensor:
    """Apply a·I^b + c to the S and V channels of each of `images` [N, S, S, 3]."""
    hue, *channels = tf.unstack(tf.image.rgb_to_hsv(tf.nn.relu(images) * (1 / 255)), axis=-1)
    for index, channel in enumerate(channels):
        gain, gamma, bias = (
            rng.uniform(*limits, (images.shape[0], 1, 1)).astype(np.float32)
            for limits in ((0.95, 1.05), (0.7, 1.3), (-0.07, 0.07))
        )
        channels[index] = tf.clip_by_value(gain * channel**gamma + bias, 0.0, 1.0)
    return 255 * tf.image.hsv_to_rgb(tf.stack([hue, *channels], -1))
