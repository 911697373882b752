"""TDID after its backbone: the region proposal network (RPN) and the box detection head (BDH)."""

from collections.abc import Sequence
from dataclasses import dataclass

import keras
import tensorflow as tf
from keras import KerasTensor, layers, ops

from coinkeras.models.tdid.thesis_layers import (
    ANCHOR_SIZES,
    EMBEDDING_FEATURES,
    AnchorGenerator,
    JointEmbeddingFeatures,
    RoiCorrelation,
    RoiPooling,
)
from coinkeras.models.tdid.thesis_proposals import (
    DETECTION_NMS_IOU,
    PROPOSAL_NMS_IOU,
    AnchorPredictions,
    ProposalSelection,
    SplitPredictions,
    decode_predictions,
)
from coinkeras.ops.boxes import ScoredBoxes


@dataclass(frozen=True)
class HeadConfig:
    """The options of both stages.

    Attributes:
        channel_count: C, the backbone's output channels.
        stride: The backbone's output stride, in pixels.
        embedding: The `EMBEDDING_FEATURES` that the joint embedding uses.
        filters: Filters of each convolution.
        proposal_count: RPN proposals that the BDH receives; 0 omits the BDH.
        is_normalized: Whether the joint embedding's inputs and each hidden convolution's outputs
            are standardized along the channels.
    """

    channel_count: int
    stride: int
    embedding: Sequence[str]
    filters: int
    proposal_count: int
    is_normalized: bool


def build_heads(config: HeadConfig) -> keras.Model:
    """Build both stages as one model, which can train on cached backbone features.

    Args:
        config: The options.

    Returns:
        A model of the scene's "features" [B, h, w, C], the "pooled" views [B, V, 4C] and, with a
        BDH, additional "regions" [B, R, 4]. Its outputs are those of `build_thesis_tdid`.
    """
    inputs = _create_inputs(config.channel_count, has_regions=config.proposal_count > 0)
    rpn = _build_region_proposal_network(config)
    rpn_outputs = rpn({name: inputs[name] for name in ("features", "pooled")})
    outputs = {f"rpn_{name}": values for name, values in rpn_outputs.items()}
    if config.proposal_count:
        proposals = ProposalSelection(config.proposal_count, dtype="float32")(rpn_outputs)
        regions = layers.Concatenate(1, dtype="float32")([proposals, inputs["regions"]])
        head_outputs = _build_box_detection_head(config)(inputs | {"regions": regions})
        outputs |= {f"head_{name}": values for name, values in head_outputs.items()}
    return keras.Model(inputs, outputs, name="heads")


class TdidHeadParts:
    """Exposes the two stages, and the layers that need a data-dependent initialization.

    Args:
        model: A model from `build_heads`.

    Attributes:
        model: That model.
        region_proposal_network: The RPN.
        box_detection_head: The BDH, or None.
        proposal_count: Proposals that the BDH receives, in training and in inference; or 0.
        pooled_view_size: 4C, the length of a pooled view.
        scene_normalizers: Each stage's fixed affine normalization of the scene's features.
        view_normalizers: Each stage's fixed affine normalization of the pooled views.
        embedding_convs: The joint embedding's convolution for each feature that it uses.
        roi_correlation_conv: The BDH's convolution of the correlation, or None.
        rpn_output_conv: The RPN's last convolution, whose kernel is initialized to zero.
    """

    def __init__(self, model: keras.Model) -> None:
        rpn = model.get_layer("rpn")
        box_head = model.get_layer("box_head") if "regions" in model.input else None
        stages = [rpn] if box_head is None else [rpn, box_head]
        self.model, self.region_proposal_network, self.box_detection_head = model, rpn, box_head
        self.proposal_count = sum(x.count for x in model.layers if isinstance(x, ProposalSelection))
        self.pooled_view_size: int = model.input["pooled"].shape[-1]
        self.scene_normalizers = [stage.get_layer("scale_features") for stage in stages]
        self.view_normalizers = [stage.get_layer("scale_pooled") for stage in stages]
        self.embedding_convs = {x.name: x for x in rpn.layers if x.name in EMBEDDING_FEATURES}
        self.roi_correlation_conv = None if box_head is None else box_head.get_layer("mix")
        self.rpn_output_conv = rpn.get_layer("out")

    def detect_target(
        self,
        scene_features: tf.Tensor,
        pooled_views: tf.Tensor,
        count: int,
        use_box_head: bool = True,
    ) -> ScoredBoxes:
        """Run the RPN and then, if the model has one, the BDH on the RPN's proposals.

        Args:
            scene_features: [h, w, C].
            pooled_views: [V, 4C].
            count: Number of detections to return.
            use_box_head: If false, the RPN's own detections are returned.

        Returns:
            Corners [count, 4] in pixels and scores [count], padded with zeros.
        """
        inputs = {"features": scene_features[None], "pooled": pooled_views[None]}
        predictions = AnchorPredictions.from_outputs(self.region_proposal_network(inputs))
        if use_box_head and self.box_detection_head is not None:
            proposals = decode_predictions(predictions, self.proposal_count, PROPOSAL_NMS_IOU)
            outputs = self.box_detection_head(inputs | {"regions": proposals.boxes[None]})
            predictions = AnchorPredictions.from_outputs(outputs)
        return decode_predictions(predictions, count, DETECTION_NMS_IOU)


def _build_region_proposal_network(config: HeadConfig) -> keras.Model:
    inputs = _create_inputs(config.channel_count)
    scene_features, pooled_views = _normalize_inputs(inputs)
    joint_embedding = _compute_joint_embedding(scene_features, pooled_views, config)
    output_conv = layers.Conv2D(6 * len(ANCHOR_SIZES), 1, kernel_initializer="zeros", name="out")
    values = output_conv(joint_embedding)
    anchors = AnchorGenerator(config.stride, dtype="float32")(inputs["features"])
    return keras.Model(inputs, SplitPredictions(dtype="float32")(values, anchors), name="rpn")


def _compute_joint_embedding(
    scene_features: KerasTensor, pooled_views: KerasTensor, config: HeadConfig
) -> KerasTensor:
    """Convolve each of the selected features, concatenate them, and convolve the result."""
    features = JointEmbeddingFeatures(config.is_normalized)(scene_features, pooled_views)
    names = [name for name in EMBEDDING_FEATURES if name in config.embedding]
    branches = [_apply_conv(features[name], config, 3, name) for name in names]
    return _apply_conv(ops.concatenate(branches, -1), config, 3, "joint")


def _build_box_detection_head(config: HeadConfig) -> keras.Model:
    inputs = _create_inputs(config.channel_count, has_regions=True)
    scene_features, pooled_views = _normalize_inputs(inputs)
    roi_features = RoiPooling(config.stride, autocast=False)(scene_features, inputs["regions"])
    x = _apply_conv(RoiCorrelation()(roi_features, pooled_views), config, 1, "mix")
    for name in ("conv1", "conv2"):
        x = _apply_conv(x, config, 3, name, "valid")
    values = layers.Conv2D(6, 3, kernel_initializer="zeros", name="out")(x)
    outputs = SplitPredictions(dtype="float32")(values, inputs["regions"])
    return keras.Model(inputs, outputs, name="box_head")


def _create_inputs(channel_count: int, has_regions: bool = False) -> dict[str, KerasTensor]:
    shapes = {"features": (None, None, channel_count), "pooled": (None, 4 * channel_count)}
    shapes |= {"regions": (None, 4)} if has_regions else {}
    return {name: keras.Input(shape, name=name) for name, shape in shapes.items()}


def _normalize_inputs(inputs: dict[str, KerasTensor]) -> list[KerasTensor]:
    """Return the scene's features and the pooled views after a fixed per-channel normalization.

    It is initialized to a factor of 1/4, which limits the magnitude of the correlations.
    """
    frozen = {"center": False, "scale": False, "trainable": False}
    variance = keras.initializers.Constant(16)
    return [
        layers.BatchNormalization(
            moving_variance_initializer=variance, name=f"scale_{name}", **frozen
        )(inputs[name])
        for name in ("features", "pooled")
    ]


def _apply_conv(
    x: KerasTensor, config: HeadConfig, kernel_size: int, name: str, padding: str = "same"
) -> KerasTensor:
    """Apply a convolution, layer normalization if `config.is_normalized`, and a ReLU."""
    activation = None if config.is_normalized else "relu"
    x = layers.Conv2D(
        config.filters, kernel_size, padding=padding, activation=activation, name=name
    )(x)
    if config.is_normalized:
        x = ops.relu(layers.LayerNormalization(name=f"{name}_norm")(x))
    return x
