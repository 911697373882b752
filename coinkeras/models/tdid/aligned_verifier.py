"""The second stage: it compares a crop with a template, at a size at which print is legible."""

import keras
import tensorflow as tf
from keras import layers, ops

from coinkeras.models.backbones import build_backbone
from coinkeras.models.backbones.dinov2 import PATCH_SIZE, get_block_tokens
from coinkeras.models.tdid.alignment import (
    CROP_GRID_SIZE,
    TEMPLATE_GRID_SIZE,
    MatchOutputs,
    build_matcher,
)
from coinkeras.ops.resampling import resize_squares
from coinkeras.ops.target_views import composite_on_gray

CROP_SIZE = CROP_GRID_SIZE * PATCH_SIZE
EMBEDDING_SIZE = 128
_TOKEN_BLOCKS = (2, 5, 8)


def build_aligned_verifier(pretrained: bool = True) -> keras.Model:
    """Build the verifier: the first eight blocks of DINOv2-S, a projection and a matcher.

    Args:
        pretrained: Whether the backbone loads its published weights.

    Returns:
        A model of "crop_image" [P, 168, 168, 3] and "template_image" [P, 140, 140, 3] (RGB in
        0..255), and of "alpha" and "box_features" as in `build_matcher`, with its outputs.
    """
    encoder, matcher = _build_encoder(pretrained), build_matcher(EMBEDDING_SIZE)
    inputs = {
        "crop_image": keras.Input((CROP_SIZE, CROP_SIZE, 3), name="crop_image"),
        "template_image": keras.Input(
            (TEMPLATE_GRID_SIZE * PATCH_SIZE,) * 2 + (3,), name="template_image"
        ),
        "alpha": keras.Input((TEMPLATE_GRID_SIZE**2, 1), name="alpha"),
        "box_features": keras.Input((3,), name="box_features"),
    }
    pairs = {name: inputs[name] for name in ("alpha", "box_features")}
    pairs |= {name: encoder(inputs[f"{name}_image"]) for name in ("crop", "template")}
    return keras.Model(inputs, matcher(pairs), name="aligned_verifier")


class AlignedVerifier:
    """Runs the verifier, encoding each distinct crop and template once.

    Args:
        model: A model from `build_aligned_verifier`, or one loaded from a `.keras` file.
    """

    def __init__(self, model: keras.Model) -> None:
        self._encoder, self._matcher = model.get_layer("encoder"), model.get_layer("matcher")

    def encode_crops(self, crops: tf.Tensor) -> tf.Tensor:
        """Embed the cells of crops.

        Args:
            crops: float32 [N, 168, 168, 3] RGB in 0..255, of boxes with `add_crop_margin`.

        Returns:
            [N, 144, EMBEDDING_SIZE].
        """
        return self._encoder(crops)

    def encode_templates(self, images: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Embed the cells of templates.

        Args:
            images: float32 [N, 140, 140, 4] premultiplied RGBA in 0..255.

        Returns:
            Embeddings [N, 100, EMBEDDING_SIZE], and alpha [N, 100, 1] in [0, 1].
        """
        colors, alpha = composite_on_gray(images)
        alpha = resize_squares(alpha, TEMPLATE_GRID_SIZE)
        return self._encoder(colors), tf.reshape(alpha, (-1, TEMPLATE_GRID_SIZE**2, 1))

    def match_pairs(
        self, crops: tf.Tensor, templates: tuple[tf.Tensor, tf.Tensor], box_features: tf.Tensor
    ) -> MatchOutputs:
        """Compare P pairs.

        Args:
            crops: Rows of the result of `encode_crops`.
            templates: Rows of the results of `encode_templates`.
            box_features: [P, 3], from `compute_box_features`.

        Returns:
            The logits and the refinements of the boxes.
        """
        pairs = {"crop": crops, "template": templates[0], "alpha": templates[1]}
        return MatchOutputs(**self._matcher(pairs | {"box_features": box_features}))


def _build_encoder(pretrained: bool) -> keras.Model:
    """Build the embedding of each patch: tokens of three depths, and its colors."""
    dinov2 = build_backbone("dinov2_small", pretrained)
    tokens = [get_block_tokens(dinov2, index) for index in _TOKEN_BLOCKS]
    image = keras.Input((None, None, 3), name="image")
    x = ops.concatenate(
        [
            layers.LayerNormalization(name=f"norm{index}")(block_tokens[:, 1:])
            for index, block_tokens in zip(
                _TOKEN_BLOCKS,
                keras.Model(dinov2.input, tokens, name="backbone")(image),
                strict=True,
            )
        ],
        -1,
    )
    colors = layers.Conv2D(64, 2, 2, activation="relu", name="colors")(
        layers.AveragePooling2D(PATCH_SIZE // 2)(image / 48 - 2.5)
    )
    x = layers.Dense(256, name="in_tokens")(x)
    x += layers.Dense(256, name="in_colors")(layers.Reshape((-1, 64))(colors))
    x += layers.Dense(256, name="mix_out")(layers.Dense(256, "relu", name="mix_in")(x))
    embeddings = layers.Dense(EMBEDDING_SIZE, name="embed")(x)
    return keras.Model(image, layers.UnitNormalization(dtype="float32")(embeddings), name="encoder")
