"""The fast detector's first stage: a target-driven proposal network on a frozen MobileNetV3.

The scene is encoded once. A target enters only through similarity maps, of color and of learned
embeddings, so the network that runs per target is small and is specific to no object.
"""

from collections.abc import Mapping
from typing import NamedTuple, Self

import keras
import tensorflow as tf

from coinkeras.models.backbones import build_backbone
from coinkeras.models.tdid.fast_layers import AverageViewDescriptors, CompositeViews
from coinkeras.models.tdid.fast_submodels import (
    build_embedder,
    build_proposal_head,
    build_scene_encoder,
    build_view_encoder,
)

VIEW_SIZE = 64
"""Edge length of the square that a view is resized to, in pixels."""


def build_fast_tdid(pretrained: bool = True) -> keras.Model:
    """Build the fast proposal network.

    Args:
        pretrained: Whether the backbone loads its published weights.

    Returns:
        A model of "scene" [B, H, W, 3] (RGB in 0..255; H and W are multiples of 32) and "views"
        [B, T, V, 64, 64, 4] (premultiplied RGBA). It outputs "boxes" [B·T, H/8, W/8, 4], the
        logits "score" and "mask" [B·T, H/8, W/8, 1], and the logits of each view's silhouette,
        "outline" [B·T·V, 16, 16, 1].
    """
    scene = keras.Input((None, None, 3), name="scene")
    views = keras.Input((None, None, VIEW_SIZE, VIEW_SIZE, 4), name="views")
    backbone = build_backbone("mobilenetv3", pretrained, max_stride=16)
    backbone_features = backbone(scene) | {"image": scene}
    embedder = build_embedder(backbone_features)
    scene_embeddings = embedder(backbone_features)
    features = build_scene_encoder(scene_embeddings)(scene_embeddings)

    view_images, alpha = CompositeViews()(views)
    view_embeddings = embedder(backbone(view_images) | {"image": view_images}) | {"alpha": alpha}
    view_outputs = build_view_encoder(view_embeddings)(view_embeddings)
    features["targets"] = AverageViewDescriptors()(view_outputs["description"], views)
    outputs = build_proposal_head(features)(features) | {"outline": view_outputs["outline"]}
    return keras.Model({"scene": scene, "views": views}, outputs, name="fast_tdid")


class DensePredictions(NamedTuple):
    """The proposal head's outputs for N pairs of a scene and a target, at stride 8.

    Attributes:
        boxes: [N, h, w, 4] corners in pixels.
        score_logits: [N, h, w, 1] quality of each cell's box.
        mask_logits: [N, h, w, 1] whether each cell is on the target.
    """

    boxes: tf.Tensor
    score_logits: tf.Tensor
    mask_logits: tf.Tensor

    @classmethod
    def from_outputs(cls, outputs: Mapping[str, tf.Tensor]) -> Self:
        """Convert an output dictionary.

        Args:
            outputs: The outputs of the model or of its proposal head.

        Returns:
            The predictions.
        """
        return cls(outputs["boxes"], outputs["score"], outputs["mask"])


class ViewDescriptors(NamedTuple):
    """The view encoder's outputs for N views.

    Attributes:
        descriptors: [N, DESCRIPTOR_SIZE].
        silhouettes: [N, 16, 16, 1] in [0, 1].
    """

    descriptors: tf.Tensor
    silhouettes: tf.Tensor


class FastTdidParts:
    """Runs the stages of the fast proposal network separately.

    Args:
        model: A model from `build_fast_tdid`, or one loaded from a `.keras` file.
    """

    def __init__(self, model: keras.Model) -> None:
        self.backbone = model.get_layer("backbone")
        self.embedder = model.get_layer("embedder")
        self.scene_encoder = model.get_layer("scene_encoder")
        self.view_encoder = model.get_layer("view_encoder")
        self.proposal_head = model.get_layer("proposer")

    def encode_views(self, images: tf.Tensor, alpha: tf.Tensor) -> ViewDescriptors:
        """Pool each view to a descriptor.

        Args:
            images: [N, 64, 64, 3] RGB in 0..255.
            alpha: [N, 64, 64, 1] in [0, 1].

        Returns:
            The descriptors, and the silhouettes that they were pooled over.
        """
        outputs = self.view_encoder(self.embed_images(images) | {"alpha": alpha})
        return ViewDescriptors(outputs["description"], outputs["silhouette"])

    def encode_scene(self, embeddings: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        """Compute the features that all targets share.

        Args:
            embeddings: From `embed_images`, of one scene whose edges are multiples of 32.

        Returns:
            The `scene_features` of `predict_boxes`. Their keys are private to the model.
        """
        return self.scene_encoder(embeddings)

    def predict_boxes(
        self, scene_features: dict[str, tf.Tensor], descriptor: tf.Tensor
    ) -> DensePredictions:
        """Run the proposal head for one target.

        Args:
            scene_features: The result of `encode_scene`.
            descriptor: [DESCRIPTOR_SIZE] mean of the descriptors of the target's views.

        Returns:
            The predictions, with N = 1.
        """
        outputs = self.proposal_head(scene_features | {"targets": descriptor[None, None]})
        return DensePredictions.from_outputs(outputs)

    def embed_images(self, images: tf.Tensor) -> dict[str, tf.Tensor]:
        """Run the backbone and the neck.

        Args:
            images: [N, H, W, 3] RGB in 0..255. H and W are multiples of 16.

        Returns:
            The outputs of `build_embedder`.
        """
        return self.embedder(self.backbone(images) | {"image": images})
