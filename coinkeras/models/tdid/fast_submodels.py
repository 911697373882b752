"""The four submodels of the fast proposal network.

Each builder takes symbolic tensors, and returns a model whose inputs have their keys and shapes.
"""

import keras
from keras import KerasTensor, layers, ops

from coinkeras.models.tdid.color_histogram import COLOR_BIN_COUNT
from coinkeras.models.tdid.fast_layers import (
    AddSceneFeatures,
    CellColorHistograms,
    DecodeCellBoxes,
    GroupedCorrelation,
    GroupedL2Normalization,
    MaskedAveragePooling,
)

_FINE_CHANNELS, _COARSE_CHANNELS = 32, 128
_FINE_GROUP_SIZE, _COARSE_GROUP_SIZE = 16, 32
DESCRIPTOR_SIZE = _FINE_CHANNELS + _COARSE_CHANNELS + COLOR_BIN_COUNT
"""A view's descriptor is its mean fine embedding, coarse embedding and color histogram."""

type FeatureMaps = dict[str, KerasTensor]


def build_embedder(features: FeatureMaps) -> keras.Model:
    """Build the neck that scenes and views share.

    Args:
        features: The "image" [N, H, W, 3] and the backbone's "s4", "s8" and "s16".

    Returns:
        A model that outputs normalized features at those strides, the embeddings "fine"
        (stride 8) and "coarse" (stride 16), and the histograms "colour" (stride 8).
    """
    inputs = _create_inputs_like(features)
    s4, s8, s16 = (
        GroupedL2Normalization(x.shape[-1])(x) * x.shape[-1] ** 0.5
        for x in (inputs["s4"], inputs["s8"], inputs["s16"])
    )
    histograms = CellColorHistograms()(inputs["image"])
    s8 = ops.concatenate([_apply_conv(s4, 32, 2, 2), s8, ops.sqrt(histograms + 1e-6) * 4], -1)
    s8 = _apply_conv(s8, 64, 1)
    fine = GroupedL2Normalization(_FINE_GROUP_SIZE)(_project_features(s8, _FINE_CHANNELS))
    outputs = {"s4": s4, "s8": s8, "s16": s16, "colour": histograms, "fine": fine}
    s16 = ops.concatenate([s16, layers.AveragePooling2D(2)(s8)], -1)
    outputs["coarse"] = GroupedL2Normalization(_COARSE_GROUP_SIZE)(
        _project_features(s16, _COARSE_CHANNELS)
    )
    return keras.Model(inputs, outputs, name="embedder")


def build_scene_encoder(embeddings: FeatureMaps) -> keras.Model:
    """Build the part that depends on the scene but not on the target.

    Args:
        embeddings: The embedder's outputs.

    Returns:
        A model that outputs the embeddings, color histograms over 8, 24, 48 and 112 pixels and
        over the scene, and the objectness features "context8" and "context16".
    """
    inputs = _create_inputs_like(embeddings)
    s16 = ops.concatenate([inputs["s16"], layers.MaxPooling2D(2)(inputs["s8"])], -1)
    s16 = _apply_residual(_apply_conv(s16, 80, 1))
    s16 = _apply_residual(_add_upsampled(s16, _apply_residual(_apply_conv(s16, 80, stride=2))))
    s8 = _apply_conv(_add_upsampled(_apply_conv(inputs["s8"], 48, 1), s16), 48)
    color8, color16 = inputs["colour"], layers.AveragePooling2D(2)(inputs["colour"])
    outputs = {name: layers.Identity()(inputs[name]) for name in ("fine", "coarse", "colour")}
    for size_px, histograms, pool_size in ((24, color8, 3), (48, color16, 3), (112, color16, 7)):
        pooled = layers.AveragePooling2D(pool_size, 1, "same")(histograms)
        outputs[f"colour{size_px}"] = ops.sqrt(pooled + 1e-6)
    outputs |= {
        "all_colours": ops.mean(color16, (1, 2)),
        "context8": _project_features(s8, 24),
        "context16": _project_features(s16, 48),
    }
    return keras.Model(inputs, outputs, name="scene_encoder")


def build_view_encoder(embeddings: FeatureMaps) -> keras.Model:
    """Build the part that pools each view to one descriptor.

    Args:
        embeddings: The embedder's outputs for N views, and their "alpha" [N, 64, 64, 1].

    Returns:
        A model that outputs the descriptor "description" [N, DESCRIPTOR_SIZE], the "silhouette"
        [N, 16, 16, 1] that it is pooled over, and the predicted silhouette's logits "outline".
    """
    inputs = _create_inputs_like(embeddings)
    s16 = _apply_conv(_apply_conv(inputs["s16"], 32, 1), 32)
    s8 = _apply_conv(_add_upsampled(_apply_conv(inputs["s8"], 24, 1), s16), 24)
    logits = _apply_conv(_add_upsampled(_apply_conv(inputs["s4"], 12, 1), s8), 1, use_relu=False)
    feature_maps = [inputs[name] for name in ("fine", "coarse", "colour")]
    descriptor, silhouette = MaskedAveragePooling()(feature_maps, inputs["alpha"], logits)
    outputs = {"description": descriptor, "silhouette": silhouette, "outline": logits}
    return keras.Model(inputs, outputs, name="view_encoder")


def build_proposal_head(scene_features: FeatureMaps) -> keras.Model:
    """Build the U-Net that runs once for each pair of a scene and a target.

    Args:
        scene_features: The scene encoder's outputs, and "targets" [B, T, DESCRIPTOR_SIZE].

    Returns:
        A model that outputs the logits "score" and "mask" [B·T, H/8, W/8, 1], and "boxes"
        [B·T, H/8, W/8, 4].
    """
    inputs = _create_inputs_like(scene_features)
    similarity8, similarity16 = _compute_similarity_maps(inputs)
    s8 = AddSceneFeatures()(_project_features(similarity8, 24), inputs["context8"])
    s8 = _add_upsampled(s8, similarity16)
    s16 = _apply_conv(s8, 48, stride=2, use_relu=False) + _project_features(similarity16, 48)
    s16 = _apply_residual(ops.relu(AddSceneFeatures()(s16, inputs["context16"])))
    s32 = _apply_residual(_apply_residual(_apply_conv(s16, 64, stride=2)))
    s16 = _apply_residual(_add_upsampled(s16, s32))
    s8 = _apply_conv(_add_upsampled(_apply_conv(s8, 32, 1), s16), 32)
    bias = keras.initializers.Constant([-4, -3, 0, 0, 0, 0])
    head = layers.Conv2D(6, 1, kernel_initializer="zeros", bias_initializer=bias, dtype="float32")
    score_logits, mask_logits, log_distances = ops.split(head(s8), [1, 2], -1)
    boxes = DecodeCellBoxes(dtype="float32")(log_distances)
    outputs = {"score": score_logits, "mask": mask_logits, "boxes": boxes}
    return keras.Model(inputs, outputs, name="proposer")


def _compute_similarity_maps(inputs: FeatureMaps) -> tuple[KerasTensor, KerasTensor]:
    """Return the similarities of each scene cell to each target, at strides 8 and 16."""
    boundaries = [_FINE_CHANNELS, _FINE_CHANNELS + _COARSE_CHANNELS]
    fine, coarse, histogram = ops.split(inputs["targets"], boundaries, -1)
    sqrt_histogram = ops.sqrt(histogram + 1e-6)
    target_to_scene_ratio = histogram / (histogram + inputs["all_colours"][:, None] + 0.01)

    def correlate_embeddings(name: str, target: KerasTensor, group_size: int) -> KerasTensor:
        correlation = GroupedCorrelation(target.shape[-1] // group_size)
        return correlation(inputs[name], GroupedL2Normalization(group_size)(target))

    maps8 = [
        correlate_embeddings("fine", fine, _FINE_GROUP_SIZE),
        GroupedCorrelation()(inputs["colour"], target_to_scene_ratio),
        GroupedCorrelation()(inputs["colour"], histogram / (histogram + 0.02)),
        GroupedCorrelation()(inputs["colour24"], sqrt_histogram),
    ]
    maps16 = [
        correlate_embeddings("coarse", coarse, _COARSE_GROUP_SIZE),
        GroupedCorrelation()(inputs["colour48"], sqrt_histogram),
        GroupedCorrelation()(inputs["colour112"], sqrt_histogram),
    ]
    return ops.concatenate(maps8, -1) * 4 - 1.5, ops.concatenate(maps16, -1) * 4 - 1.5


def _create_inputs_like(tensors: FeatureMaps) -> FeatureMaps:
    return {name: keras.Input(x.shape[1:], name=name) for name, x in tensors.items()}


def _apply_conv(
    x: KerasTensor, filters: int, kernel_size: int = 3, stride: int = 1, use_relu: bool = True
) -> KerasTensor:
    activation, initializer = ("relu", "he_normal") if use_relu else (None, "lecun_normal")
    return layers.Conv2D(
        filters, kernel_size, stride, "same", activation=activation, kernel_initializer=initializer
    )(x)


def _project_features(x: KerasTensor, filters: int) -> KerasTensor:
    """Apply a linear 1×1 convolution."""
    return _apply_conv(x, filters, 1, use_relu=False)


def _apply_residual(x: KerasTensor) -> KerasTensor:
    """Apply a residual convolution that is initialized to the identity."""
    residual = layers.Conv2D(x.shape[-1], 3, padding="same", kernel_initializer="zeros")(x)
    return ops.relu(x + residual)


def _add_upsampled(x: KerasTensor, coarser: KerasTensor) -> KerasTensor:
    """Add `coarser`, which has twice the stride of `x`, as a feature pyramid does."""
    projected = _project_features(coarser, x.shape[-1])
    return ops.relu(x + layers.UpSampling2D(interpolation="bilinear")(projected))
