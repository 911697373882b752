"""The networks of the first stage: it correlates a scene with the cells of a target's templates.

A scene is encoded once. A target enters only through similarities, so the networks that run per
target are small and specific to no object.
"""

from typing import Any

import keras
from keras import layers, ops

from coinkeras.models.backbones import build_backbone
from coinkeras.models.tdid.alignment import build_matcher

EMBEDDING_SIZE = 64
EMBEDDING_STRIDE = 8
OUTPUT_STRIDE = 16
BIN_GRID_SIZES = (4, 3)
"""Bins along each edge of a template, at its full size and at half of it."""
BIN_COUNT = sum(size**2 for size in BIN_GRID_SIZES)
_NECK_FILTERS, _HEAD_FILTERS = 128, 48


def build_correlation_tdid(pretrained: bool = True) -> keras.Model:
    """Build the first stage. `correlation_search.CorrelationSearch` connects its three parts.

    Args:
        pretrained: Whether the backbone loads its published weights.

    Returns:
        A model that holds the encoder, the proposal head and the matcher side by side. Its inputs
        are "image" [B, H, W, 3] (RGB in 0..255; H and W are multiples of 32), "correlation"
        [B, H/8, W/8, BIN_COUNT] and those of `build_matcher`. Its outputs are "embeddings"
        [B, H/8, W/8, 64], "proposals" [B, H/16, W/16, 5] and those of `build_matcher`.
    """
    image = keras.Input((None, None, 3), name="image")
    correlation = keras.Input((None, None, BIN_COUNT), name="correlation")
    features = _build_encoder(pretrained)(image)
    context = _build_context_encoder()(features["hidden"])
    proposals = _build_proposal_head()({"correlation": correlation, "context": context})
    matcher = build_matcher(EMBEDDING_SIZE)
    pair = {name: keras.Input(x.shape[1:], name=name) for name, x in matcher.input.items()}
    return keras.Model(
        {"image": image, "correlation": correlation} | pair,
        {"embeddings": features["embeddings"], "proposals": proposals} | matcher(pair),
        name="correlation_tdid",
    )


def _build_encoder(pretrained: bool) -> keras.Model:
    image = keras.Input((None, None, 3), name="image")
    features = build_backbone("resnet18", pretrained, max_stride=16)(image)
    fine, coarse = (
        layers.Dense(_NECK_FILTERS, name=f"in_{key}")(
            layers.LayerNormalization(name=f"norm_{key}")(features[key])
        )
        for key in ("s8", "s16")
    )
    colors = layers.Conv2D(32, 2, 2, activation="relu", name="colors")(
        layers.AveragePooling2D(4)(image / 48 - 2.5)
    )
    hidden = fine + layers.UpSampling2D(interpolation="bilinear")(coarse)
    hidden += layers.Dense(_NECK_FILTERS, name="in_colors")(colors)
    hidden += layers.Dense(_NECK_FILTERS, name="mix_out")(
        layers.Dense(_NECK_FILTERS, "relu", name="mix_in")(hidden)
    )
    embeddings = layers.Dense(EMBEDDING_SIZE, name="embed")(hidden)
    embeddings = layers.UnitNormalization(dtype="float32")(embeddings)
    return keras.Model(image, {"embeddings": embeddings, "hidden": hidden}, name="encoder")


def _build_context_encoder() -> keras.Model:
    """Build the features that do not depend on the target, such as the boundaries of objects."""
    hidden = keras.Input((None, None, _NECK_FILTERS), name="hidden")
    x = _convolve(hidden * 0.3, 96, "down", stride=2)
    return keras.Model(hidden, _convolve(x, _HEAD_FILTERS, "out", None), name="context")


def _build_proposal_head() -> keras.Model:
    inputs = {
        "correlation": keras.Input((None, None, BIN_COUNT), name="correlation"),
        "context": keras.Input((None, None, _HEAD_FILTERS), name="context"),
    }
    x = layers.Conv2D(_HEAD_FILTERS, 2, 2, name="input")(inputs["correlation"] * 4 - 1)
    x = ops.relu(x + ops.cast(inputs["context"], x.dtype))
    x += _convolve(x, _HEAD_FILTERS, "fine")
    coarse = _convolve(x, 64, "down", stride=2)
    for index in range(3):
        coarse += _convolve(coarse, 64, f"coarse{index}")
    coarse = layers.Dense(_HEAD_FILTERS, name="up")(coarse)
    x = ops.relu(x + layers.UpSampling2D(interpolation="bilinear")(coarse))
    x = _convolve(x, _HEAD_FILTERS, "merge")
    outputs = layers.Dense(5, kernel_initializer="zeros", name="output", dtype="float32")(x)
    return keras.Model(inputs, outputs, name="proposer")


def _convolve(
    x: Any, filters: int, name: str, activation: str | None = "relu", stride: int = 1
) -> Any:
    return layers.Conv2D(filters, 3, stride, "same", activation=activation, name=name)(x)
