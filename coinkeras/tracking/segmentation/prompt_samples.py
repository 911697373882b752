"""The weighted images on which a target model is fitted, for one prompt."""

from collections.abc import Iterator
from itertools import batched
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from coinkeras.augmentation.rendering.clutter import draw_clutter
from coinkeras.common.config.tracker import TrackerConfig
from coinkeras.ops.crops import get_image_size
from coinkeras.tracking.core.constants import REVERSE_INDEX
from coinkeras.tracking.core.prompt import MaskPrompt, crop_prompt, resample_prompt
from coinkeras.tracking.segmentation.crop_augmentation import (
    augment_crop,
    crop_background,
    sample_patches,
)

# Total weights of the prompt's own crop, of its augmented crops, and of its whole image.
_PROMPT_WEIGHT, _AUGMENTED_WEIGHT, _SCENE_WEIGHT = 0.4, 0.4, 0.2
_SCENE_PIXEL_COUNT = 130_000
_BATCH_SIZE = 6
_CLUTTER_IMAGE_COUNT, _CLUTTER_SHAPE = 16, (480, 480)


class WeightedSamples(NamedTuple):
    """A batch of images of a fit.

    Attributes:
        rgba: float32 [N, H, W, 4]: RGB in 0..255 and the mask in 0..1.
        side_index: the side that they show.
        weight: of each image.
    """

    rgba: tf.Tensor
    side_index: tf.Tensor | int
    weight: tf.Tensor | float


def create_scene_sample(prompt: MaskPrompt) -> WeightedSamples:
    """Create a sample of the whole image, which teaches the background far from the object.

    Args:
        prompt: an image with the object's mask.

    Returns:
        One image, whose edges are multiples of 32 pixels.
    """
    size = get_image_size(prompt.image)
    scaled_size = size * tf.sqrt(_SCENE_PIXEL_COUNT / tf.reduce_prod(size))
    shape = tf.reverse(tf.maximum(tf.cast(scaled_size, tf.int32) // 32, 1) * 32, [0])
    region = tf.concat([[0.5, 0.5], size - 1], 0)
    rgba = resample_prompt(prompt, region, shape)
    return WeightedSamples(rgba[None], prompt.side_index, _SCENE_WEIGHT)


def generate_crop_samples(
    prompt: MaskPrompt, size: int, config: TrackerConfig
) -> Iterator[WeightedSamples]:
    """Generate the prompt's search region and augmented crops of it.

    Args:
        prompt: an image with the object's mask. Unless it is a frame of the video, it gets twice
            as many crops, and its textures or drawn clutter are their backgrounds.
        size: the crops' edge length in pixels.
        config: gives the count, the seed and the single-side strategy.

    Yields:
        Small batches, so that memory does not grow with `config.views`.
    """
    rng, crop = np.random.default_rng(config.seed), crop_prompt(prompt, size)
    yield WeightedSamples(crop[None], prompt.side_index, _PROMPT_WEIGHT)
    if prompt.is_frame:
        count, backgrounds = config.views, [crop_background(prompt, size)]
    else:
        count, backgrounds = 2 * config.views, [*prompt.textures] or _draw_backgrounds(rng)
    fake_count = max(1, count // 2) if config.single_side == "fake" else 0
    fake_weight = 1 - tf.cast(prompt.has_reverse, tf.float32)
    weight = _AUGMENTED_WEIGHT / (count + fake_weight * fake_count)
    for batch in batched(range(count), _BATCH_SIZE, strict=False):
        rgba = augment_crop(crop, sample_patches(backgrounds, len(batch), size, rng), rng)
        yield WeightedSamples(rgba, prompt.side_index, weight)
    for _ in range(fake_count):
        (texture,) = tf.unstack(sample_patches(prompt.textures or backgrounds, 1, size, rng))
        fake_reverse = tf.concat([texture, crop[:, ::-1, 3:]], -1)
        rgba = augment_crop(fake_reverse, sample_patches(backgrounds, 1, size, rng), rng)
        yield WeightedSamples(rgba, REVERSE_INDEX, fake_weight * weight)


def _draw_backgrounds(rng: np.random.Generator) -> list[np.ndarray]:
    return [
        draw_clutter(_CLUTTER_SHAPE, rng.uniform(30, 220, 3).tolist(), rng)
        for _ in range(_CLUTTER_IMAGE_COUNT)
    ]
