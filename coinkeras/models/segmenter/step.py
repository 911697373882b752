"""One step of a crop segmenter, on batches. Tracking and `unrolled` both call these functions.

A step encodes a crop, scores it with the target models, decodes a mask and updates the memory.
S is the crop's edge length in px, and "per scale" means a dict with the keys `SCALES`.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from coinkeras.ops import ridge
from coinkeras.ops.mask_propagation import propagate_mask

type TensorMap = dict[str, tf.Tensor]

SCALES = ("coarse", "fine")
"""The embedder outputs on which target models are fitted."""
STRIDES = {"coarse": 8, "fine": 4}
MIN_IOU = 0.2
"""A mask is on the prompted object if its IoU with the true mask exceeds this."""
UPDATE_RATE = 0.25
"""The weight, in the running normal equations, of a crop whose confidence and IoU are 1."""

# The weight of the running normal equations against the prompts'. It is halved without a track.
_RECENT_WEIGHT = 0.6
_CERTAIN_LOGIT = 20.0  # The confidence and the IoU of a decoder without a quality head.


class SegmenterMemory(NamedTuple):
    """What the previous crops leave for the next one.

    Attributes:
        normal_equations: Per scale, the running normal equations [B, C, C + 1].
        previous_mask: The last accepted mask [B, S/4, S/4, 1], in 0..1.
        previous_keys: The propagation keys [B, S/8, S/8, K] of that mask's crop.
    """

    normal_equations: TensorMap
    previous_mask: tf.Tensor
    previous_keys: tf.Tensor


def encode_images(model: keras.Model, images: tf.Tensor) -> TensorMap:
    """Return the embedder's float32 feature maps.

    Args:
        model: A fast or a recurrent segmenter.
        images: float32 [B, H, W, 3], RGB in 0..255. H and W are multiples of 32.
    """
    embedder = model.get_layer("embedder")
    inputs = model.get_layer("backbone")(images) | {"image": images}
    return {name: ops.cast(x, "float32") for name, x in embedder(inputs).items()}


def decode_masks(model: keras.Model, inputs: Mapping[str, tf.Tensor]) -> TensorMap:
    """Return the float32 logits "mask", "coarse_mask" and "quality" (see `build_decoder`).

    Args:
        model: A fast or a recurrent segmenter.
        inputs: The outputs of `encode_images` and of `compute_hints`.
    """
    decoder = model.get_layer("decoder")
    outputs = decoder({name: inputs[name] for name in decoder.input})
    outputs = {name: ops.cast(x, "float32") for name, x in outputs.items()}
    if "quality" not in outputs:
        outputs["quality"] = ops.full((ops.shape(outputs["mask"])[0], 2), _CERTAIN_LOGIT)
    return outputs


def compute_soft_masks(logits: tf.Tensor) -> tf.Tensor:
    """Return masks in 0..1 that are 0 where `logits` < -2 and 1 where `logits` > 2."""
    return ops.clip(0.5 + 0.25 * logits, 0, 1)


def compute_appearance_scores(coarse_scores: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    """Return the mean score [B] of the prompts' target model in each mask: about 0 to 1.

    Args:
        coarse_scores: [B, S/8, S/8, 2], from `compute_hints`.
        logits: The mask logits [B, S/2, S/2, 1].
    """
    masks = ops.average_pool(compute_soft_masks(logits), 4)
    return ops.sum(coarse_scores[..., :1] * masks, (1, 2, 3)) / (ops.sum(masks, (1, 2, 3)) + 1)


def compute_side_descriptors(features: tf.Tensor, masks: tf.Tensor) -> tf.Tensor:
    """Return unit vectors [B, D], which are similar for views of one side of an object.

    Args:
        features: The embedder's "side", [B, S/8, S/8, D].
        masks: [B, S/2, S/2, 1], in 0..1. An empty mask gives zeros.
    """
    total = ops.sum(features * ops.average_pool(masks, 4) ** 2, (1, 2))
    return total * ops.rsqrt(ops.sum(total * total, -1, keepdims=True) + 1e-3)


def build_target_equations(
    features: TensorMap, masks: tf.Tensor, scales: Sequence[str] = SCALES
) -> TensorMap:
    """Return, for each of `scales`, each crop's normal equations [B, C, C + K].

    Args:
        features: The output of `encode_images`.
        masks: K regression targets at stride 2, [B, H/2, W/2, K].
        scales: Keys of `features` and of `STRIDES`.
    """
    return {
        scale: ridge.build_normal_equations(
            features[scale], ops.average_pool(masks, STRIDES[scale] // 2)
        )
        for scale in scales
    }


def solve_target_weights(
    prompt_equations: TensorMap,
    prompt_weights: TensorMap,
    memory: SegmenterMemory,
    is_tracked: tf.Tensor,
) -> TensorMap:
    """Return per scale the weights [B, C, 2] of the prompts' model and of the running model.

    Args:
        prompt_equations: Per scale, the normal equations [B, C, C + 1] of the prompts.
        prompt_weights: Per scale, their solution [B, C, 1].
        memory: The memory before this step.
        is_tracked: bool [B], whether the crop continues a track.
    """
    weight = ops.where(is_tracked, _RECENT_WEIGHT, _RECENT_WEIGHT / 2)[:, None, None]
    running_weights = {
        scale: ridge.solve_weights((1 - weight) * prompt_equations[scale] + weight * equations)
        for scale, equations in memory.normal_equations.items()
    }
    return {s: ops.concatenate([prompt_weights[s], running_weights[s]], -1) for s in SCALES}


def predict_target_scores(features: TensorMap, weights: TensorMap) -> TensorMap:
    """Return "coarse_scores" and "fine_scores": `features` times the per-scale `weights`."""
    return {f"{s}_scores": ridge.predict_scores(features[s], weights[s]) for s in SCALES}


def compute_hints(
    features: TensorMap,
    weights: TensorMap,
    memory: SegmenterMemory,
    regions: tf.Tensor,
    is_tracked: tf.Tensor,
) -> TensorMap:
    """Return the decoder inputs that depend on the object.

    Args:
        features: The output of `encode_images`, with static height and width.
        weights: The output of `solve_target_weights`.
        memory: The memory before this step.
        regions: [B, 4], each crop as (x, y, width, height) in edge lengths of the crop of
            `memory.previous_mask`, less the predicted motion since that crop.
        is_tracked: bool [B]. Where false, the previous mask is replaced by zeros.

    Returns:
        The outputs of `predict_target_scores`; "prior", the previous mask resampled to this crop
        at stride 4; and "propagated_mask", the previous mask moved by key matching at stride 8.
    """
    previous_mask = memory.previous_mask * ops.cast(is_tracked, "float32")[:, None, None, None]
    propagated_mask = propagate_mask(
        features["keys"], memory.previous_keys, ops.average_pool(previous_mask, 2)
    )
    return predict_target_scores(features, weights) | {
        "prior": _resample_masks(previous_mask, regions),
        "propagated_mask": propagated_mask,
    }


def compute_update_rates(quality_logits: tf.Tensor) -> tf.Tensor:
    """Return the memory's update rates [B], from the decoder's "quality" logits [B, 2]."""
    return UPDATE_RATE * ops.prod(ops.sigmoid(quality_logits), -1)


def update_memory(
    memory: SegmenterMemory,
    features: TensorMap,
    masks: tf.Tensor,
    rates: tf.Tensor,
    is_accepted: tf.Tensor,
) -> SegmenterMemory:
    """Return the memory after this step.

    Args:
        memory: The memory before this step.
        features: The output of `encode_images`.
        masks: [B, S/2, S/2, 1], in 0..1.
        rates: [B], the weight of this crop in the running normal equations.
        is_accepted: bool [B]. Where false, the memory is unchanged.
    """
    rates = ops.where(is_accepted, rates, 0.0)[:, None, None]
    is_accepted = is_accepted[:, None, None, None]
    return SegmenterMemory(
        {
            scale: (1 - rates) * memory.normal_equations[scale] + rates * equations
            for scale, equations in build_target_equations(features, masks).items()
        },
        ops.where(is_accepted, ops.average_pool(masks, 2), memory.previous_mask),
        ops.where(is_accepted, features["keys"], memory.previous_keys),
    )


def _resample_masks(masks: tf.Tensor, regions: tf.Tensor) -> tf.Tensor:
    """Sample `regions` of square `masks` bilinearly, as two matrix products that XLA compiles."""
    size = masks.shape[1]
    centers = np.arange(size, dtype=np.float32) + 0.5
    positions = size * regions[:, :2, None] + regions[:, 2:, None] * centers
    weights = ops.relu(1 - ops.abs(positions[..., None] - centers))
    rows = ops.matmul(weights[:, 1], masks[..., 0])
    return ops.matmul(rows, ops.swapaxes(weights[:, 0], 1, 2))[..., None]
