"""Target Driven Instance Detection as published (Ammirato et al.): one backbone, and two heads."""

from collections.abc import Sequence

import keras
import tensorflow as tf
from keras import ops

from coinkeras.errors import InputError
from coinkeras.models.backbones import build_backbone
from coinkeras.models.tdid.thesis_heads import HeadConfig, TdidHeadParts, build_heads
from coinkeras.models.tdid.thesis_layers import (
    EMBEDDING_FEATURES,
    FillViewPadding,
    TargetQuadrantPooling,
)

TARGET_IMAGE_SIZE = 128
"""Length of the shorter edge of a resized view, in pixels."""
PADDED_VIEW_SHAPE = (TARGET_IMAGE_SIZE, 2 * TARGET_IMAGE_SIZE, 3)
"""Shape of a view in a training batch."""


def build_thesis_tdid(
    backbone: str = "vgg16",
    embedding: Sequence[str] = ("cc", "diff"),
    box_head: bool = True,
    width: int = 512,
    proposals: int = 128,
    pretrained: bool = True,
    normalized: bool = False,
) -> keras.Model:
    """Build TDID.

    Args:
        backbone: Name of the backbone network that the scene and the views share.
        embedding: The features of the joint embedding: one or more of `EMBEDDING_FEATURES`.
        box_head: Whether the box detection head follows the region proposal network.
        width: Filters of each convolution after the backbone.
        proposals: Number of proposals that the box detection head receives.
        pretrained: Whether the backbone loads its published weights.
        normalized: Whether the heads use layer normalization, which the paper does not mention.

    Returns:
        A model of "scene" [B, H, W, 3], padded "views" [B, V, H', W', 3] (both RGB in 0..255) and
        the views' heights and widths "sizes" [B, V, 2]. It outputs "rpn_logits" [B, N, 2], and
        "rpn_offsets" and "rpn_anchors" [B, N, 4]. With `box_head` it also takes "regions"
        [B, R, 4], and has the same outputs with the prefix "head_" for the proposals and regions.
    """
    if not embedding or set(embedding) - set(EMBEDDING_FEATURES):
        choices = ", ".join(EMBEDDING_FEATURES)
        raise InputError(f"embedding={embedding} must list one or more of {choices}.")
    inputs = {
        "scene": keras.Input((None, None, 3), name="scene"),
        "views": keras.Input((None, None, None, 3), name="views"),
        "sizes": keras.Input((None, 2), dtype="int32", name="sizes"),
    }
    encoder, stride = _build_shared_backbone(backbone, pretrained)
    view_features = encoder(FillViewPadding()(inputs["views"], inputs["sizes"]))
    head_inputs = {
        "features": encoder(inputs["scene"]),
        "pooled": TargetQuadrantPooling(stride, name="pool_views")(view_features, inputs["sizes"]),
    }
    if box_head:
        inputs["regions"] = head_inputs["regions"] = keras.Input((None, 4), name="regions")
    proposal_count = proposals if box_head else 0
    config = HeadConfig(
        view_features.shape[-1], stride, embedding, width, proposal_count, normalized
    )
    return keras.Model(inputs, build_heads(config)(head_inputs), name="thesis_tdid")


def build_multi_target_model(
    model: keras.Model, target_count: int, view_count: int, region_count: int
) -> keras.Model:
    """Build a model that pairs each scene with several targets, and encodes the scene once.

    Args:
        model: A model from `build_thesis_tdid`. The result shares its weights.
        target_count: T, the number of targets per scene.
        view_count: V, the number of views per target.
        region_count: R, the number of additional regions per target.

    Returns:
        A model like `model`, in which every input but "scene" has the leading axes [B, T], and
        every output has the leading axis B·T. Views are padded to `PADDED_VIEW_SHAPE`.
    """
    pair_shapes = {"views": (view_count, *PADDED_VIEW_SHAPE), "sizes": (view_count, 2)}
    pair_shapes |= {"regions": (region_count, 4)} if "regions" in model.input else {}
    inputs, pairs = {"scene": keras.Input((None, None, 3), name="scene")}, {}
    for name, shape in pair_shapes.items():
        inputs[name] = keras.Input((target_count, *shape), dtype=model.input[name].dtype, name=name)
        pairs[name] = ops.reshape(inputs[name], (-1, *shape))
    encoder, views, sizes = model.get_layer("encoder"), pairs.pop("views"), pairs.pop("sizes")
    pairs["features"] = ops.repeat(encoder(inputs["scene"]), target_count, 0)
    pairs["pooled"] = model.get_layer("pool_views")(encoder(FillViewPadding()(views, sizes)), sizes)
    return keras.Model(inputs, model.get_layer("heads")(pairs), name="multi_target_tdid")


class ThesisTdidParts:
    """Runs the stages of TDID separately.

    Args:
        model: A model from `build_thesis_tdid`, or one loaded from a `.keras` file.

    Attributes:
        backbone: The backbone network that the scene and the views share.
        heads: The region proposal network and the box detection head.
    """

    def __init__(self, model: keras.Model) -> None:
        self.backbone = model.get_layer("encoder")
        self.heads = TdidHeadParts(model.get_layer("heads"))
        self._quadrant_pooling = model.get_layer("pool_views")

    def extract_scene_features(self, scene: tf.Tensor) -> tf.Tensor:
        """Run the backbone on a scene.

        Args:
            scene: float32 [H, W, 3] RGB in 0..255.

        Returns:
            [h, w, C].
        """
        return self.backbone(scene[None])[0]

    def extract_target_features(self, view: tf.Tensor) -> tf.Tensor:
        """Run the backbone on one view, and max-pool its features to 2×2.

        Args:
            view: float32 [H, W, 3] RGB in 0..255, without padding.

        Returns:
            [4C].
        """
        size = ops.stack(ops.shape(view)[:2])
        return self._quadrant_pooling(self.backbone(view[None]), size[None, None])[0, 0]


def _build_shared_backbone(name: str, pretrained: bool) -> tuple[keras.Model, int]:
    """Return a model from images to one feature map, and its stride: 16, or 14 for DINOv2."""
    backbone = build_backbone(name, pretrained, max_stride=14)
    stride = max(int(key.removeprefix("s")) for key in backbone.output)
    image = keras.Input((None, None, 3))
    return keras.Model(image, backbone(image)[f"s{stride}"], name="encoder"), stride
