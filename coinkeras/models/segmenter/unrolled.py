"""The recurrent segmenter unrolled over a sequence of crops, and its training loss."""

from collections.abc import Mapping

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from coinkeras.models.segmenter import step
from coinkeras.models.segmenter.step import TensorMap
from coinkeras.ops import ridge

# The weights of the three prompt crops: two at the tracking scale, then one at the search scale.
_PROMPT_WEIGHTS = np.array([0.4, 0.4, 0.2], np.float32)
_SEARCH_WEIGHTS = np.array([0.15, 0.15, 0.7], np.float32)
# Lower than a tracker's threshold, so that training also continues from doubtful masks.
_MIN_CONFIDENCE = 0.25
_SEARCH_TEMPERATURE = 0.08
_IOU_SMOOTHING_PIXELS = 20.0
# Two descriptors are of one side with the logit (similarity - threshold) / temperature.
_SIDE_THRESHOLD, _SIDE_TEMPERATURE = 0.6, 0.08
_LOSS_WEIGHTS = {
    "cross_entropy": 2.0,
    "coarse_cross_entropy": 1.0,
    "soft_iou": 1.0,
    "confidence": 0.3,
    "predicted_iou": 0.2,
    "search": 0.05,
    "side": 0.4,
    "side_background": 0.1,
}


class UnrolledSegmenter(keras.Model):
    """Segments T consecutive crops, updating the memory from its own predictions.

    The first crop is a re-detection, without a previous mask. Where `initial_rate` is positive,
    `initial_mask` then replaces the prediction, which simulates the end of a long track.

    It maps a batch of `augmentation.sequences.sampler.SequenceSampler` to the outputs of
    `step.decode_masks` with shapes [B, T, ...], to "search_scores" [B, S/8, S/8, 1], and to the
    cosine similarities [B, T, 2] of the two prompts' side descriptors with those of each predicted
    mask ("side_similarity") and of its complement ("background_similarity").

    Args:
        segmenter: A recurrent segmenter.
    """

    input = ("images", "prompt_masks", "regions", "initial_mask", "initial_rate")

    def __init__(self, segmenter: keras.Model) -> None:
        # The segmenter's policy enables loss scaling. The step itself computes in float32.
        super().__init__(dtype=segmenter.dtype_policy, autocast=False)
        self.segmenter, self.built = segmenter, True

    def call(self, inputs: Mapping[str, tf.Tensor]) -> TensorMap:
        images, regions = ops.cast(inputs["images"], "float32"), inputs["regions"]
        crop_count, prompt_count = images.shape[1], len(_PROMPT_WEIGHTS)
        features = step.encode_images(self.segmenter, _merge_batch_axes(images))
        features = {name: _split_batch_axis(x, crop_count) for name, x in features.items()}
        equations = step.build_target_equations(
            {scale: _merge_batch_axes(features[scale][:, :prompt_count]) for scale in step.SCALES},
            _merge_batch_axes(_convert_mask(inputs["prompt_masks"])),
        )
        prompt_equations = {s: _sum_prompts(x, _PROMPT_WEIGHTS) for s, x in equations.items()}
        prompt_weights = {scale: ridge.solve_weights(x) for scale, x in prompt_equations.items()}
        search_weights = ridge.solve_weights(_sum_prompts(equations["coarse"], _SEARCH_WEIGHTS))

        crops = {name: ops.unstack(x, axis=1) for name, x in features.items()}
        initial_mask = _convert_mask(inputs["initial_mask"])
        initial_rate = inputs["initial_rate"][:, 0]
        memory = step.SegmenterMemory(
            prompt_equations, ops.zeros_like(initial_mask[:, ::2, ::2]), crops["keys"][0]
        )
        is_tracked, previous_region = ops.zeros_like(initial_rate, "bool"), regions[:, 0]
        prompt_masks = ops.unstack(_convert_mask(inputs["prompt_masks"]), axis=1)
        descriptors = ops.stack(
            [step.compute_side_descriptors(crops["side"][i], prompt_masks[i]) for i in (0, 1)], 1
        )
        predictions = []
        for index, region in enumerate(ops.unstack(regions, axis=1)):
            crop = {name: x[prompt_count + 1 + index] for name, x in crops.items()}
            weights = step.solve_target_weights(
                prompt_equations, prompt_weights, memory, is_tracked
            )
            relative_region = region - ops.pad(previous_region[:, :2], [[0, 0], [0, 2]])
            relative_region /= previous_region[:, 2:3]
            hints = step.compute_hints(crop, weights, memory, relative_region, is_tracked)
            predictions.append(step.decode_masks(self.segmenter, crop | hints))

            mask = step.compute_soft_masks(ops.stop_gradient(predictions[-1]["mask"]))
            for name, coverage in (("side", mask), ("background", 1 - mask)):
                descriptor = step.compute_side_descriptors(crop["side"], coverage)
                predictions[-1][f"{name}_similarity"] = ops.sum(
                    descriptors * descriptor[:, None], -1
                )
            quality = ops.stop_gradient(predictions[-1]["quality"])
            rate = step.compute_update_rates(quality)
            is_accepted = ops.sigmoid(quality[:, 0]) > _MIN_CONFIDENCE
            if index == 0:
                is_given = initial_rate > 0
                mask = ops.where(is_given[:, None, None, None], initial_mask, mask)
                rate, is_accepted = ops.where(is_given, initial_rate, rate), is_given | is_accepted
            memory = step.update_memory(memory, crop, mask, rate, is_accepted)
            previous_region = ops.where(is_accepted[:, None], region, previous_region)
            is_tracked |= is_accepted
        outputs = {name: ops.stack([x[name] for x in predictions], 1) for name in predictions[0]}
        search_scores = ridge.predict_scores(crops["coarse"][prompt_count], search_weights)
        return outputs | {"search_scores": search_scores}


def compute_mask_ious(batch: Mapping[str, tf.Tensor], logits: tf.Tensor) -> tf.Tensor:
    """Return the IoU [B, T] of the predicted and the true masks; 0 where both are empty.

    Args:
        batch: A batch of `SequenceSampler`.
        logits: The mask logits [B, T, S/2, S/2, 1].
    """
    intersection, union = _compute_overlap(batch, ops.cast(logits > 0, "float32"))
    return intersection / ops.maximum(union, 1.0)


def compute_sequence_loss(
    batch: Mapping[str, tf.Tensor], outputs: Mapping[str, tf.Tensor]
) -> dict[str, tuple[tf.Tensor, tf.Tensor]]:
    """Return the weighted (sum, count) of each loss term.

    Args:
        batch: A batch of `SequenceSampler`.
        outputs: The outputs of `UnrolledSegmenter` for `batch`.
    """
    masks, weights = (_merge_batch_axes(_convert_mask(batch[x])) for x in ("masks", "valid"))
    coarse_masks, coarse_weights = (ops.average_pool(x, 4) for x in (masks, weights))
    logits, coarse_logits = (_merge_batch_axes(outputs[x]) for x in ("mask", "coarse_mask"))
    intersection, union = _compute_overlap(batch, ops.sigmoid(outputs["mask"]))
    soft_ious = (intersection + _IOU_SMOOTHING_PIXELS) / (union + _IOU_SMOOTHING_PIXELS)
    ious = compute_mask_ious(batch, outputs["mask"])
    is_on_object, ones = ops.cast(ious > step.MIN_IOU, "float32"), ops.ones_like(ious)
    confidence_logits, iou_logits = ops.unstack(outputs["quality"], axis=-1)
    terms = {
        "cross_entropy": (_compute_cross_entropy(masks, logits), weights),
        "coarse_cross_entropy": (
            _compute_cross_entropy(coarse_masks, coarse_logits),
            coarse_weights,
        ),
        "soft_iou": (1 - soft_ious, ones),
        "confidence": (_compute_cross_entropy(is_on_object, confidence_logits), ones),
        "predicted_iou": (_compute_cross_entropy(ious, iou_logits), is_on_object),
        "search": _compute_search_loss(batch["search_mask"], outputs["search_scores"]),
        **_compute_side_losses(batch["tilt_cosines"], outputs, ious),
    }
    return {
        name: (_LOSS_WEIGHTS[name] * ops.sum(losses * counts), ops.sum(counts))
        for name, (losses, counts) in terms.items()
    }


def _compute_search_loss(masks: tf.Tensor, scores: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Return -log P(a cell drawn from softmax(scores) is on the object), and if there is one."""
    coverage = ops.average_pool(_convert_mask(masks), 4)
    max_coverage = ops.max(coverage, (1, 2, 3), keepdims=True)
    logits = scores / _SEARCH_TEMPERATURE
    object_logits = logits + ops.log(coverage / (max_coverage + 1e-6) + 1e-6)
    losses = ops.logsumexp(logits, (1, 2, 3)) - ops.logsumexp(object_logits, (1, 2, 3))
    return losses, ops.cast(max_coverage[:, 0, 0, 0] > 0.25, "float32")


def _compute_side_losses(
    tilt_cosines: tf.Tensor, outputs: Mapping[str, tf.Tensor], ious: tf.Tensor
) -> dict[str, tuple[tf.Tensor, tf.Tensor]]:
    """Return the losses and weights [B, T, 2] of telling whether a crop shows a prompt's side.

    The background is a further negative, since photographs have no reverse.
    """
    products = tilt_cosines[:, 2:, None] * tilt_cosines[:, None, :2]
    weights = ops.minimum(2 * ops.abs(products), 1) * ious[..., None]
    labels = {"side": ops.cast(products > 0, "float32"), "background": ops.zeros_like(products)}
    side, background = (
        _compute_cross_entropy(
            label, (outputs[f"{name}_similarity"] - _SIDE_THRESHOLD) / _SIDE_TEMPERATURE
        )
        for name, label in labels.items()
    )
    return {"side": (side, weights), "side_background": (background, weights)}


def _compute_overlap(
    batch: Mapping[str, tf.Tensor], masks: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    true_masks, weights = _convert_mask(batch["masks"]), _convert_mask(batch["valid"])
    return (
        ops.sum(ops.minimum(masks, true_masks) * weights, (2, 3, 4)),
        ops.sum(ops.maximum(masks, true_masks) * weights, (2, 3, 4)),
    )


def _compute_cross_entropy(targets: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    return ops.binary_crossentropy(targets, logits, from_logits=True)


def _convert_mask(mask: tf.Tensor) -> tf.Tensor:
    return ops.cast(mask, "float32") / 255


def _sum_prompts(equations: tf.Tensor, weights: np.ndarray) -> tf.Tensor:
    return ops.sum(_split_batch_axis(equations, len(weights)) * weights[:, None, None], 1)


def _merge_batch_axes(x: tf.Tensor) -> tf.Tensor:
    return ops.reshape(x, (-1, *x.shape[2:]))


def _split_batch_axis(x: tf.Tensor, count: int) -> tf.Tensor:
    return ops.reshape(x, (-1, count, *x.shape[1:]))
