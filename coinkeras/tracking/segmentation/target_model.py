"""Fits ridge regressions to an object's prompts, one prompt at a time.

The normal equations are a running mean over the prompts, so no image has to be kept.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import tensorflow as tf

from coinkeras.common.config.tracker import TrackerConfig
from coinkeras.models.segmenter.network import SegmentationNetwork
from coinkeras.models.segmenter.step import SCALES, TensorMap, build_target_equations
from coinkeras.ops import ridge
from coinkeras.tracking.core.constants import UNKNOWN_SIZE
from coinkeras.tracking.core.prompt import MaskPrompt, compute_prompt_region
from coinkeras.tracking.core.target_model import TargetModel
from coinkeras.tracking.localization.redetection import SEARCH_CROP_SIZE
from coinkeras.tracking.segmentation.prompt_samples import (
    WeightedSamples,
    create_scene_sample,
    generate_crop_samples,
)

_SEARCH = "search"  # The key of the re-detection's equations, beside those of `SCALES`.
_DISTRACTOR_WEIGHT = 1 / 3  # Of a distractor in the normal equations.


def create_target_model(network: SegmentationNetwork) -> TargetModel:
    """Create the target model of an object without prompts.

    Args:
        network: gives the channel counts.

    Returns:
        A model of zeros.
    """
    channels = {scale: network.channels[scale] for scale in SCALES}
    coarse_count = channels["coarse"]
    return TargetModel(
        normal_equations={scale: tf.zeros([count, count + 1]) for scale, count in channels.items()},
        mask_weights={scale: tf.zeros([count, 1]) for scale, count in channels.items()},
        side_products=tf.zeros([coarse_count, 2]),
        side_weights=tf.zeros([coarse_count, 2]),
        search_equations=tf.zeros([coarse_count, coarse_count + 1]),
        search_weights=tf.zeros([coarse_count, 1]),
        region_size=tf.constant(UNKNOWN_SIZE),
    )


def fit_prompt(
    network: SegmentationNetwork,
    config: TrackerConfig,
    target: TargetModel,
    prompt: MaskPrompt,
    prompt_count: tf.Tensor,
) -> TargetModel:
    """Add a prompt to the regressions for the mask, for the sides and for re-detection.

    Args:
        network: the encoder.
        config: the tracker's options.
        target: the model of the earlier prompts.
        prompt: the new one.
        prompt_count: float32, the number of earlier prompts.

    Returns:
        The refitted model.
    """
    rate, added = 1 / (prompt_count + 1), _build_prompt_equations(network, config, prompt)
    equations = {
        name: (1 - rate) * x + rate * added[name][:, : x.shape[1]]
        for name, x in _get_equations(target).items()
    }
    size = compute_prompt_region(prompt.mask)[2] if prompt.is_frame else UNKNOWN_SIZE
    size = tf.where(target.region_size < UNKNOWN_SIZE, target.region_size, size)
    return _solve_equations(target, equations)._replace(region_size=size)


def fit_distractor(
    network: SegmentationNetwork, config: TrackerConfig, target: TargetModel, prompt: MaskPrompt
) -> TargetModel:
    """Add negative samples to the regressions, and preserve the mean score of the object's pixels.

    Without that constraint, a distractor that resembles the object would lower the object's score
    below the threshold of re-detection.

    Args:
        network: the encoder.
        config: the tracker's options.
        target: the model of the prompts.
        prompt: an image without the object, with the distractor's mask.

    Returns:
        The refitted model.
    """
    added = _build_prompt_equations(network, replace(config, single_side="ignore"), prompt)
    equations = {}
    for name, previous in _get_equations(target).items():
        count = previous.shape[0]
        gram_matrix, products = previous[:, :count], previous[:, count:]
        gram_matrix += _DISTRACTOR_WEIGHT * (added[name][:, :count] - gram_matrix)
        # The dot product of the weights and XᵀY is the sum of the scores of the object's pixels.
        previous_score, score = (
            tf.reduce_sum(ridge.solve_weights(x)[:, 0] * products[:, 0])
            for x in (previous, tf.concat([gram_matrix, products], 1))
        )
        equations[name] = tf.concat([gram_matrix, products * (previous_score / score)], 1)
    return _solve_equations(target, equations)


def sum_normal_equations(
    encode: Callable[[tf.Tensor], TensorMap], samples: WeightedSamples, scales: Sequence[str]
) -> TensorMap:
    """Sum a batch's weighted normal equations for three targets: object, obverse and reverse.

    Args:
        encode: from images [B, H, W, 3] to feature maps.
        samples: the images.
        scales: the feature maps to use.

    Returns:
        [C, C + 3] for each scale.
    """
    masks = tf.nn.avg_pool2d(samples.rgba[..., 3:], 2, 2, "VALID")
    masks *= tf.concat([[1.0], tf.one_hot(samples.side_index, 2)], 0)
    equations = build_target_equations(encode(samples.rgba[..., :3]), masks, scales)
    return {scale: samples.weight * tf.reduce_sum(x, 0) for scale, x in equations.items()}


def _build_prompt_equations(
    network: SegmentationNetwork, config: TrackerConfig, prompt: MaskPrompt
) -> TensorMap:
    encode = network.encode_images
    totals = sum_normal_equations(encode, create_scene_sample(prompt), SCALES)
    totals[_SEARCH] = totals["coarse"]
    for samples in generate_crop_samples(prompt, network.size, config):
        rgba = tf.image.resize(samples.rgba, [SEARCH_CROP_SIZE] * 2, "area")
        search = sum_normal_equations(encode, samples._replace(rgba=rgba), ["coarse"])["coarse"]
        added = sum_normal_equations(encode, samples, SCALES) | {_SEARCH: search}
        totals = {name: x + added[name] for name, x in totals.items()}
    return totals


def _get_equations(target: TargetModel) -> TensorMap:
    coarse = tf.concat([target.normal_equations["coarse"], target.side_products], 1)
    return target.normal_equations | {"coarse": coarse, _SEARCH: target.search_equations}


def _solve_equations(target: TargetModel, equations: TensorMap) -> TargetModel:
    weights = {name: ridge.solve_weights(x) for name, x in equations.items()}
    return target._replace(
        normal_equations={s: equations[s][:, : equations[s].shape[0] + 1] for s in SCALES},
        mask_weights={scale: weights[scale][:, :1] for scale in SCALES},
        side_products=equations["coarse"][:, -2:],
        side_weights=weights["coarse"][:, 1:],
        search_equations=equations[_SEARCH],
        search_weights=weights[_SEARCH],
    )
