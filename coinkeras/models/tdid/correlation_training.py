"""Both stages as models of a batch of `augmentation.products.examples.build_example`."""

from collections.abc import Mapping

import keras
import tensorflow as tf

from coinkeras.models.tdid.aligned_verifier import CROP_SIZE, AlignedVerifier
from coinkeras.models.tdid.alignment import add_crop_margin, compute_box_features
from coinkeras.models.tdid.correlation_loss import assign_instances
from coinkeras.models.tdid.correlation_search import TEMPLATE_SIZE, CorrelationSearch
from coinkeras.ops import boxes as box_ops
from coinkeras.ops.resampling import resample_boxes

type TensorMap = Mapping[str, tf.Tensor]

_PEAK_COUNT = 6
# Pairs per scene that the verifier trains on.
_POSITIVE_COUNT, _NEGATIVE_COUNT = 3, 4


class CorrelationTrainer(keras.Model):
    """Proposes boxes, and matches the best of them and the example's seed boxes.

    Its outputs are "dense_boxes" [B, T, h, w, 4], "dense_logits" [B, T, h, w], the "proposals"
    [B, T, K, 4], and the fields of `Matches` for those.

    Args:
        model: A model from `build_correlation_tdid`.
    """

    input = ("scene", "templates", "log_aspect_ratios", "seeds")

    def __init__(self, model: keras.Model) -> None:
        super().__init__(dtype=model.dtype_policy, autocast=False)
        self.model, self.built = model, True

    def call(self, batch: TensorMap) -> dict[str, tf.Tensor]:
        search, ratios = CorrelationSearch(self.model), batch["log_aspect_ratios"]
        images = tf.reshape(batch["templates"], (-1, TEMPLATE_SIZE, TEMPLATE_SIZE, 4))
        templates = tf.nest.map_structure(
            lambda x: tf.reshape(x, (-1, *ratios.shape[1:], *x.shape[1:])),
            search.encode_templates(tf.cast(images, tf.float32), tf.reshape(ratios, [-1])),
        )
        scenes = search.encode_scenes(batch["scene"])
        boxes, logits = search.propose_boxes(scenes, templates.bins)
        peaks = _select_peaks(tf.stop_gradient(boxes), tf.stop_gradient(logits))
        proposals = tf.concat([peaks, batch["seeds"]], 2)
        proposals = box_ops.clip_boxes(proposals, tf.shape(batch["scene"])[1:3])
        outputs = {"dense_boxes": boxes, "dense_logits": logits, "proposals": proposals}
        return outputs | search.match_boxes(scenes, proposals, templates)._asdict()


class VerifierTrainer(keras.Model):
    """Verifies some instances of each scene, and the first stage's worst false positives.

    Its outputs are the "proposals" [B, P, 4], their "target_indices" [B, P], and the verifier's
    "boxes" [B, P, 4] and "logits" [B, P].

    Args:
        model: A model from `build_aligned_verifier`.
        first_stage: A frozen model from `build_correlation_tdid`.
    """

    input = (*CorrelationTrainer.input, "boxes", "labels", "noise")

    def __init__(self, model: keras.Model, first_stage: keras.Model) -> None:
        super().__init__(dtype=model.dtype_policy, autocast=False)
        self.model, self.first_stage, self.built = model, CorrelationTrainer(first_stage), True

    def call(self, batch: TensorMap) -> dict[str, tf.Tensor]:
        return self.verify_matches(batch, self.first_stage(batch))

    def verify_matches(self, batch: TensorMap, matches: TensorMap) -> dict[str, tf.Tensor]:
        """Run the verifier on a sample of the first stage's matches.

        Args:
            batch: The examples.
            matches: The outputs of `CorrelationTrainer` for them.

        Returns:
            This model's outputs.
        """
        boxes, logits = (tf.stop_gradient(matches[name]) for name in ("boxes", "logits"))
        boxes = box_ops.clip_boxes(boxes, tf.shape(batch["scene"])[1:3])
        _, target_count, count = matches["proposals"].shape[:3]
        _, ious, is_valid = assign_instances(boxes, batch["boxes"], batch["labels"])
        noise, is_positive = batch["noise"][..., :count], ious > 0.5
        priorities = (
            (tf.where(is_valid & is_positive, noise, noise - 100), _POSITIVE_COUNT),
            (tf.where(is_valid & ~is_positive, logits + 2 * noise, noise - 100), _NEGATIVE_COUNT),
        )
        indices = tf.concat(
            [tf.math.top_k(tf.reshape(x, (-1, target_count * count)), k)[1] for x, k in priorities],
            1,
        )

        def select_pairs(values: tf.Tensor) -> tf.Tensor:
            values = tf.reshape(values, (-1, target_count * count, *values.shape[3:]))
            return tf.gather(values, indices, batch_dims=1)

        proposals, target_indices = select_pairs(boxes), indices // count
        pair_indices = tf.stack([target_indices, select_pairs(matches["template_indices"])], -1)
        images, ratios = (
            tf.gather_nd(batch[name], pair_indices, batch_dims=1)
            for name in ("templates", "log_aspect_ratios")
        )
        scenes, verifier = tf.cast(batch["scene"], tf.float32), AlignedVerifier(self.model)
        crops = resample_boxes(scenes, add_crop_margin(proposals), CROP_SIZE)
        images = tf.reshape(images, (-1, TEMPLATE_SIZE, TEMPLATE_SIZE, 4))
        logits, offsets = verifier.match_pairs(
            verifier.encode_crops(tf.reshape(crops, (-1, CROP_SIZE, CROP_SIZE, 3))),
            verifier.encode_templates(tf.cast(images, tf.float32)),
            tf.reshape(compute_box_features(proposals, ratios), (-1, 3)),
        )
        return {
            "proposals": proposals,
            "target_indices": target_indices,
            "boxes": box_ops.decode_offsets(tf.reshape(offsets, tf.shape(proposals)), proposals),
            "logits": tf.reshape(logits, tf.shape(indices)),
        }


def get_backbone(model: keras.Model) -> keras.Model:
    """Return the pretrained part of either stage.

    Args:
        model: A model from `build_correlation_tdid` or `build_aligned_verifier`.

    Returns:
        Its backbone.
    """
    return model.get_layer("encoder").get_layer("backbone")


def _select_peaks(boxes: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    """Return the boxes [B, T, _PEAK_COUNT, 4] of the highest local maxima of the logits."""
    maxima = tf.nn.max_pool2d(tf.transpose(logits, (0, 2, 3, 1)), 3, 1, "SAME")
    peaks = tf.where(logits >= tf.transpose(maxima, (0, 3, 1, 2)), logits, logits - 100)
    shape = (tf.shape(logits)[0], logits.shape[1], -1)
    indices = tf.math.top_k(tf.reshape(peaks, shape), _PEAK_COUNT).indices
    peak_boxes = tf.gather(tf.reshape(boxes, (*shape, 4)), indices, batch_dims=2)
    return tf.ensure_shape(peak_boxes, (None, logits.shape[1], _PEAK_COUNT, 4))
