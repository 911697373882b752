"""The patch features that the verifier compares: DINOv2 tokens and color histograms."""

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from coinkeras.models.backbones import build_backbone
from coinkeras.models.backbones.dinov2 import PATCH_SIZE, WIDTH, get_block_tokens
from coinkeras.models.tdid.color_histogram import COLOR_BIN_COUNT, compute_color_histogram

TOKEN_BLOCKS = (9, 6)
"""The DINOv2 blocks whose tokens are matched. They separate instances; later ones, categories."""
PATCH_FEATURE_SIZE = len(TOKEN_BLOCKS) * WIDTH + COLOR_BIN_COUNT
TOKEN_EMBEDDING_SIZE = 128
PATCH_EMBEDDING_SIZE = len(TOKEN_BLOCKS) * TOKEN_EMBEDDING_SIZE + COLOR_BIN_COUNT
"""An embedded patch is one unit vector per block, and the square root of its color histogram."""


def build_feature_extractor() -> keras.Model:
    """Build DINOv2-S up to the last of `TOKEN_BLOCKS`, with its published weights.

    Returns:
        A model from RGB images [B, H, W, 3] in 0..255 to the tokens of each of `TOKEN_BLOCKS`,
        [B, 1 + patch_count, 384].
    """
    backbone = build_backbone("dinov2_small")
    tokens = [get_block_tokens(backbone, index) for index in TOKEN_BLOCKS]
    return keras.Model(backbone.input, tokens)


def extract_patch_features(feature_extractor: keras.Model, images: tf.Tensor) -> tf.Tensor:
    """Compute the features of each 14×14 patch.

    Args:
        feature_extractor: The model from `build_feature_extractor`.
        images: float32 [B, H, W, 3] RGB in 0..255. H and W are multiples of 14.

    Returns:
        [B, patch_count, PATCH_FEATURE_SIZE]: the standardized tokens of each block, then the
        square root of the color histogram.
    """
    centered = [x[:, 1:] - ops.mean(x[:, 1:], -1, keepdims=True) for x in feature_extractor(images)]
    tokens = [normalize_vectors(x) * WIDTH**0.5 for x in centered]
    histograms = compute_color_histogram(ops.average_pool(images, 2, 2))
    histograms = ops.sqrt(ops.average_pool(histograms, PATCH_SIZE // 2, PATCH_SIZE // 2))
    histograms = ops.reshape(histograms, (ops.shape(images)[0], -1, COLOR_BIN_COUNT))
    return ops.concatenate([*tokens, histograms], -1)


def normalize_vectors(vectors: tf.Tensor) -> tf.Tensor:
    """Scale vectors to unit length.

    Args:
        vectors: [..., C].

    Returns:
        [..., C]. A zero vector stays zero.
    """
    return ops.normalize(vectors, epsilon=1e-6)


def compute_patch_centers(grid_size: int, margin: int = 0) -> np.ndarray:
    """Return the centers of the patches of a box, in row-major order.

    Args:
        grid_size: Patches along each edge of the box.
        margin: Additional patches beyond each edge.

    Returns:
        float32 [(grid_size + 2 · margin)², 2] (x, y) relative to the box's center, in box sizes.
    """
    offsets = (np.arange(-margin, grid_size + margin, dtype=np.float32) + 0.5) / grid_size - 0.5
    return np.stack(np.meshgrid(offsets, offsets), -1).reshape(-1, 2)
