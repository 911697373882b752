"""The embedder and the decoder of the fast and the recurrent segmenter.

The decoder is object-agnostic. It turns the target models' scores, the encoder's features and the
previous mask into a mask, so adapting to an object only solves the target models. `step` holds the
computation between the encoder and the decoder, for training and for tracking.
"""

from collections.abc import Mapping

import keras
from keras import KerasTensor, layers, ops

from coinkeras.models.segmenter.fast_layers import (
    MaskedAveragePooling,
    PatchResize,
    RidgeFeatures,
    SelfFit,
    Subpixel,
)

# The standard deviation of MobileNetV3's outputs on natural images, by stride.
_FEATURE_STDS = {"s2": 6.0, "s4": 10.0, "s8": 9.0, "s16": 6.0, "s32": 6.5}

type TensorMap = Mapping[str, KerasTensor]


def _create_inputs(tensors: TensorMap) -> dict[str, KerasTensor]:
    return {name: keras.Input((None, None, x.shape[-1]), name=name) for name, x in tensors.items()}


def _apply_convolution(
    name: str, filters: float, kernel_size: int, *inputs: KerasTensor, relu: bool = True
) -> KerasTensor:
    x = layers.Concatenate()(inputs) if len(inputs) > 1 else inputs[0]
    return layers.Conv2D(
        round(filters),
        kernel_size,
        padding="same",
        activation="relu" if relu else None,
        kernel_initializer="he_uniform" if relu else "lecun_uniform",
        name=name,
    )(x)


def _upsample_features(x: KerasTensor) -> KerasTensor:
    return layers.UpSampling2D(interpolation="bilinear")(x)


def _downsample_features(x: KerasTensor, factor: int = 2) -> KerasTensor:
    return layers.AveragePooling2D(factor)(x)


def build_embedder(backbone_features: TensorMap, has_side_head: bool = False) -> keras.Model:
    """Build the model named "embedder", for inputs of any size.

    Args:
        backbone_features: MobileNetV3's outputs, and "image".
        has_side_head: Whether it also gives "side" (stride 8), whose mean in a mask tells the sides
            of an object apart.

    Returns:
        A model from those to the ridge features "coarse" (stride 8) and "fine" (stride 4), the
        propagation "keys" (stride 8), and the decoder's "skip4", "skip8" and "skip16".
    """
    inputs = _create_inputs(backbone_features)
    x = {name: inputs[name] * (1 / std) for name, std in _FEATURE_STDS.items()}
    # This resize equals 2 × 2 average pooling, which is much slower on three channels.
    color = Subpixel(-2)(PatchResize(1, 2)(inputs["image"]) * (1 / 64) - 1.8)
    skip4 = _apply_convolution("skip4", 32, 1, Subpixel(-2)(x["s2"]), x["s4"], color)
    skip8 = _apply_convolution("skip8", 48, 1, x["s8"], _downsample_features(skip4))
    deep = _apply_convolution("deep16", 128, 1, x["s16"], relu=False) + _upsample_features(
        _apply_convolution("deep32", 128, 1, x["s32"], relu=False)
    )
    skip16 = layers.ReLU()(deep)
    coarse = _apply_convolution("coarse8", 95, 1, skip8, relu=False) + _upsample_features(
        _apply_convolution("coarse16", 95, 1, skip16, relu=False)
    )
    keys16 = _upsample_features(_apply_convolution("keys16", 16, 1, skip16))
    outputs = {
        "skip4": skip4,
        "skip8": skip8,
        "skip16": skip16,
        "coarse": RidgeFeatures()(layers.ReLU()(coarse)),
        "keys": _apply_convolution("keys", 16, 1, skip8, keys16, relu=False),
        "fine": RidgeFeatures()(_apply_convolution("fine4", 23, 1, skip4)),
    }
    if has_side_head:
        hidden = _apply_convolution("side8", 64, 1, skip8, relu=False) + _upsample_features(
            _apply_convolution("side16", 64, 1, skip16, relu=False)
        )
        outputs["side"] = _apply_convolution("side", 32, 1, layers.ReLU()(hidden), relu=False)
    return keras.Model(inputs, outputs, name="embedder")


def build_decoder(
    tensors: TensorMap, width: float = 1.0, residual_blocks: int = 0, has_quality_head: bool = False
) -> keras.Model:
    """Build the model named "decoder", for inputs of any size.

    Args:
        tensors: The embedder's "fine" and skip features, and the outputs of `step.compute_hints`.
        width: The multiplier of the channel counts at strides 8 to 32.
        residual_blocks: The number of additional residual blocks at stride 16.
        has_quality_head: Whether it also predicts its mask's confidence and IoU.

    Returns:
        A model from `tensors` to logits: "mask" at stride 2, "coarse_mask" at stride 8 and, with
        a quality head, "quality" [B, 2].
    """
    x = _create_inputs(tensors)
    hints4 = layers.Concatenate()([x["fine_scores"], x["prior"]]) * 3 - 1
    hints8 = layers.Concatenate()(
        [x["coarse_scores"] * 3 - 1, x["propagated_mask"] * 3 - 1, _downsample_features(hints4)]
    )
    skip16 = _apply_convolution("reduce16", 40 * width, 1, x["skip16"])
    y = _apply_convolution("in16", 64 * width, 3, skip16, Subpixel(-2)(hints8))
    context = _apply_convolution("in32", 64 * width, 3, layers.MaxPooling2D(2)(y))
    context = _apply_convolution("context32", 64 * width, 3, context)
    y = _apply_convolution("out16", 64 * width, 3, y + _upsample_features(context))
    for index in range(residual_blocks):
        hidden = _apply_convolution(f"residual{index}_in", 64 * width, 3, y)
        y = y + _apply_convolution(f"residual{index}_out", 64 * width, 3, hidden, relu=False) * 0.25
    upsampled = _upsample_features(_apply_convolution("lift16", 26 * width, 1, y))
    skip8 = _apply_convolution("reduce8", 16 * width, 1, x["skip8"])
    y = _apply_convolution("in8", 40 * width, 3, upsampled, skip8, hints8)
    features8 = y + _apply_convolution("out8", 40 * width, 3, y)
    coarse_mask = _apply_convolution("rough", 1, 1, features8, relu=False)
    mask4 = _upsample_features(coarse_mask)
    refitted = SelfFit()(x["fine"], mask4) * 3 - 1
    upsampled = _upsample_features(_apply_convolution("lift8", 12, 1, features8))
    y = _apply_convolution("mix4", 24, 1, upsampled, x["skip4"], hints4, refitted)
    y = y + _apply_convolution("out4", 24, 3, _apply_convolution("in4", 16, 3, y))
    mask = Subpixel(2)(_apply_convolution("mask", 4, 1, y, relu=False)) + _upsample_features(mask4)
    outputs = {"mask": mask, "coarse_mask": coarse_mask}
    if has_quality_head:
        outputs["quality"] = _predict_quality(mask, features8, hints8, context)
    return keras.Model(x, outputs, name="decoder")


def _predict_quality(
    logits: KerasTensor, features8: KerasTensor, hints8: KerasTensor, context: KerasTensor
) -> KerasTensor:
    """Predict the logits of (confidence, IoU) from features pooled in the mask and overall."""
    mask = _downsample_features(ops.sigmoid(ops.stop_gradient(logits)), 4)
    features = _apply_convolution("quality8", 32, 1, features8, hints8, mask * 3 - 1)
    pooled = [
        MaskedAveragePooling()(features, mask),
        *(layers.GlobalAveragePooling2D()(x) for x in (features, context)),
    ]
    hidden = layers.Dense(64, "relu", name="quality_hidden")(layers.Concatenate()(pooled))
    return layers.Dense(2, name="quality")(hidden)
