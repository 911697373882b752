"""Searches the whole frame for a lost object."""

from collections.abc import Callable

import tensorflow as tf

from coinkeras.ops.crops import get_image_size, sample_regions

SEARCH_CROP_SIZE = 96
"""The frame is searched at the scale at which the search region has this many pixels a row."""
_MAX_SEARCH_SIZE = 1280.0  # Of the resized frame's longer edge, in pixels.
_PIXELS_PER_FRAME = 150_000.0  # Larger searches run on fewer frames, to keep the frame rate.

type ScoreFunction = Callable[[tf.Tensor], tf.Tensor]
"""From images [1, H, W, 3] to the target model's scores [1, h, w, 1]."""


def compute_search_period(image: tf.Tensor, region_size: tf.Tensor) -> tf.Tensor:
    """Compute how often a search fits the time budget.

    Args:
        image: [H, W, 3], the frame.
        region_size: the expected edge length of the search region, in pixels.

    Returns:
        The number of frames from one search to the next, as a float.
    """
    pixel_count = tf.reduce_prod(_compute_search_size(image, region_size))
    return tf.clip_by_value(tf.round(pixel_count / _PIXELS_PER_FRAME), 1, 8)


def score_positions(
    score_image: ScoreFunction,
    image: tf.Tensor,
    region_size: tf.Tensor,
    rejected_positions: tf.Tensor,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Score a grid of positions over the whole frame.

    Args:
        score_image: the network and the target model.
        image: uint8 [H, W, 3].
        region_size: the expected edge length of the search region, in pixels.
        rejected_positions: [M, 2], near which scores are lowered.

    Returns:
        The positions [N, 2] (x, y) in frame pixels, and their scores [N].
    """
    frame_size = get_image_size(image)
    shape = tf.cast(tf.reverse(_compute_search_size(image, region_size), [0]), tf.int32)
    scores = score_image(sample_regions(image, tf.pad(frame_size, [[2, 0]])[None], shape))
    scores = tf.nn.avg_pool(tf.nn.avg_pool(scores, 3, 1, "SAME"), 3, 1, "SAME")[0, ..., 0]
    grid_size = get_image_size(scores)
    axes = [(tf.range(grid_size[i]) + 0.5) * frame_size[i] / grid_size[i] for i in (0, 1)]
    positions = tf.reshape(tf.stack(tf.meshgrid(*axes), -1), [-1, 2])
    distances = tf.reduce_min(tf.norm(positions[:, None] - rejected_positions, axis=-1), 1)
    return positions, tf.reshape(scores, [-1]) * tf.where(distances < region_size / 3, 0.3, 1.0)


def _compute_search_size(image: tf.Tensor, region_size: tf.Tensor) -> tf.Tensor:
    frame_size = get_image_size(image)
    scale = tf.minimum(SEARCH_CROP_SIZE / region_size, _MAX_SEARCH_SIZE / tf.reduce_max(frame_size))
    return tf.maximum(tf.round(frame_size * scale / 32), 2) * 32
