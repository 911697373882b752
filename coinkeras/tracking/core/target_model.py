"""The crop segmenter's part of the template. Every field is float32."""

from typing import NamedTuple

import tensorflow as tf


class TargetModel(NamedTuple):
    """Ridge regressions from the network's C features to the object.

    Attributes:
        normal_equations: for each feature scale, [C, C + 1].
        mask_weights: for each feature scale, their solution, [C, 1].
        side_products: [C, 2], the right-hand sides of the coarse equations for each side's mask.
        side_weights: [C, 2], from the coarse features to each side's mask.
        search_equations: [C, C + 1] on the coarse features at the resolution of re-detection.
        search_weights: [C, 1], their solution.
        region_size: edge length in pixels of the search region on a prompted frame;
            `UNKNOWN_SIZE` if all prompts are separate images.
    """

    normal_equations: dict[str, tf.Tensor]
    mask_weights: dict[str, tf.Tensor]
    side_products: tf.Tensor
    side_weights: tf.Tensor
    search_equations: tf.Tensor
    search_weights: tf.Tensor
    region_size: tf.Tensor
