"""The fast segmenter: a frozen backbone, ridge target models and a small decoder.

It trains on episodes: four crops, with true or corrupted masks in place of a tracker's memory.
"""

from collections.abc import Mapping

import keras
import tensorflow as tf

from coinkeras.models.backbones import build_backbone
from coinkeras.models.segmenter.episode_layers import EpisodeFit, EpisodePropagate, Regroup
from coinkeras.models.segmenter.fast_modules import build_decoder, build_embedder

CROP_COUNT = 4
"""The number of crops in an episode."""


def build_fast_segmenter(size: int = 224, pretrained: bool = True) -> keras.Model:
    """Build the model as it trains, on the episodes of `augmentation.episodes`.

    Args:
        size: The edge length of a crop in px, a multiple of 32.
        pretrained: Whether the backbone starts from its published weights.

    Returns:
        A model from an episode to logits: "mask" [B, 4, size/2, size/2, 1], and "rough" at stride
        8. Its layers "backbone", "embedder" and "decoder" are models for crops of any size.
    """
    mask_shape = (size // 4, size // 4, 1)
    inputs = {
        "images": keras.Input((CROP_COUNT, size, size, 3), name="images"),
        "masks": keras.Input((2 * CROP_COUNT, *mask_shape), name="masks"),
        "priors": keras.Input((CROP_COUNT, *mask_shape), name="priors"),
        "mixing": keras.Input((CROP_COUNT, 2, 2 * CROP_COUNT), name="mixing"),
    }
    images = Regroup((size, size, 3))(inputs["images"])
    backbone = build_backbone("mobilenetv3", pretrained)
    features = backbone(images) | {"image": images}
    features = build_embedder(features)(features)
    features |= {
        f"{name}_scores": EpisodeFit()(features[name], inputs["masks"], inputs["mixing"])
        for name in ("coarse", "fine")
    }
    features["prior"] = Regroup(mask_shape)(inputs["priors"])
    features["propagated_mask"] = EpisodePropagate()(
        features["keys"], inputs["masks"], inputs["mixing"]
    )
    del features["coarse"], features["keys"]
    decoded = build_decoder(features)(features)
    outputs = {
        name: Regroup((CROP_COUNT, *logits.shape[1:]), name=name, dtype="float32")(logits)
        for name, logits in (("mask", decoded["mask"]), ("rough", decoded["coarse_mask"]))
    }
    return keras.Model(inputs, outputs, name="fast_segmenter")


def compute_episode_loss(
    batch: Mapping[str, tf.Tensor], outputs: Mapping[str, tf.Tensor]
) -> dict[str, tuple[tf.Tensor, tf.Tensor]]:
    """Return the (sum, count) of the cross-entropy at both strides and of 1 - soft IoU.

    Args:
        batch: A batch of `build_episode`.
        outputs: The model's outputs for `batch`.
    """
    target, valid, logits = batch["target"], batch["valid"], outputs["mask"]
    coarse_target, coarse_valid = (
        tf.nn.avg_pool3d(x, (1, 4, 4), (1, 4, 4), "VALID") for x in (target, valid)
    )
    cross_entropy = tf.nn.sigmoid_cross_entropy_with_logits
    mask = tf.sigmoid(logits) * valid
    intersection = tf.reduce_sum(tf.minimum(mask, target), (2, 3, 4))
    union = tf.reduce_sum(tf.maximum(mask, target * valid), (2, 3, 4))
    iou_losses = 1 - (intersection + 20) / (union + 20)
    coarse_entropy = cross_entropy(coarse_target, outputs["rough"]) * coarse_valid
    return {
        "entropy": (2 * tf.reduce_sum(cross_entropy(target, logits) * valid), tf.reduce_sum(valid)),
        "rough": (tf.reduce_sum(coarse_entropy), tf.reduce_sum(coarse_valid)),
        "iou": (tf.reduce_sum(iou_losses), tf.cast(tf.size(iou_losses), tf.float32)),
    }
