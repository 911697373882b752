"""DINOv2-S (Oquab et al., 2023): a vision transformer on patches of 14 px."""

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from coinkeras.models.backbones.bicubic import resize_position_embedding
from coinkeras.models.backbones.layers import Pretrained, Stages, Tensor, standardize_channels
from coinkeras.models.backbones.weight_reader import InitialWeights, PretrainedWeightReader

PATCH_SIZE = 14
WIDTH = 384
_HEAD_COUNT = 6
_HEAD_WIDTH = WIDTH // _HEAD_COUNT
_BLOCK_COUNT = 12
_POSITION_GRID_SIZE = 37
_LAYER_NORM_EPSILON = 1e-6


def build_dinov2_small_stages(x: Tensor, reader: PretrainedWeightReader) -> Stages:
    """Build DINOv2-S.

    Args:
        x: The normalized image, [B, H, W, 3].
        reader: The source of the initial weights.

    Yields:
        One (stride, feature map) pair: the normalized patch tokens, [B, H // 14, W // 14, 384].
    """
    weights = reader.read_conv("embeddings.patch_embeddings.projection")
    patches = Patches(weights, name="block0")(x)
    keys = ("embeddings.cls_token", "embeddings.position_embeddings")
    tokens = Tokens(reader.read_tensors(*keys) if reader else None, name="block0_tokens")(patches)
    for index in range(_BLOCK_COUNT):
        weights = _read_block_weights(reader, f"encoder.layer.{index}")
        tokens = TransformerBlock(weights, name=f"block{index + 1}")(tokens)
    weights = reader.read_tensors("layernorm.weight", "layernorm.bias") if reader else None
    yield PATCH_SIZE, PatchMap(weights, name=f"block{_BLOCK_COUNT}_map")(tokens, patches)


def get_block_tokens(backbone: keras.Model, block_number: int) -> Tensor:
    """Return the symbolic output of a transformer block.

    Args:
        backbone: The model from `build_backbone("dinov2_small")`.
        block_number: From 1 to 12.

    Returns:
        [B, 1 + patch_count, 384]: the class token, then the patch tokens.
    """
    return backbone.get_layer(f"block{block_number}").output


@keras.saving.register_keras_serializable("coinkeras")
class Patches(Pretrained):
    """The patch embedding: [B, H, W, 3] to [B, H // 14, W // 14, 384]."""

    def build(self, input_shape: tuple) -> None:
        self.kernel, self.bias = self.add_kernel_and_bias("patch", PATCH_SIZE, PATCH_SIZE, 3, WIDTH)

    def call(self, x: Tensor) -> Tensor:
        return ops.add(ops.conv(x, self.kernel.value, PATCH_SIZE), self.bias.value)

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return (input_shape[0], *(size and size // PATCH_SIZE for size in input_shape[1:3]), WIDTH)


@keras.saving.register_keras_serializable("coinkeras")
class Tokens(Pretrained):
    """Adds the class token and position embeddings: [B, h, w, 384] to [B, 1 + h w, 384]."""

    def build(self, input_shape: tuple) -> None:
        self.class_token = self.add_pretrained_weight("class_token", (1, 1, WIDTH))
        self.position_embeddings = self.add_pretrained_weight(
            "position_embeddings", (1, 1 + _POSITION_GRID_SIZE**2, WIDTH)
        )

    def call(self, patches: Tensor) -> Tensor:
        batch_size, height, width, _ = ops.shape(patches)
        positions = self.position_embeddings.value
        grid = ops.reshape(positions[0, 1:], (_POSITION_GRID_SIZE, _POSITION_GRID_SIZE, WIDTH))
        patches += resize_position_embedding(grid, height, width)
        class_token = ops.tile(self.class_token.value + positions[:, :1], (batch_size, 1, 1))
        patch_tokens = ops.reshape(patches, (batch_size, height * width, WIDTH))
        return ops.concatenate([class_token, patch_tokens], 1)

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return (input_shape[0], None, WIDTH)


@keras.saving.register_keras_serializable("coinkeras")
class TransformerBlock(Pretrained):
    """Self-attention and a perceptron, with the norms' and layer scales' factors in the kernels."""

    def build(self, input_shape: tuple) -> None:
        self.qkv = self.add_kernel_and_bias("qkv", WIDTH, 3 * WIDTH)
        self.attention_output = self.add_kernel_and_bias("attention_output", WIDTH, WIDTH)
        self.mlp_hidden = self.add_kernel_and_bias("mlp_hidden", WIDTH, 4 * WIDTH)
        self.mlp_output = self.add_kernel_and_bias("mlp_output", 4 * WIDTH, WIDTH)

    def call(self, tokens: Tensor) -> Tensor:
        batch_size, token_count, _ = ops.shape(tokens)
        x = ops.reshape(tokens, (-1, WIDTH))
        qkv = _apply_dense(standardize_channels(x, _LAYER_NORM_EPSILON), *self.qkv)
        qkv = ops.reshape(qkv, (batch_size, token_count, 3, _HEAD_COUNT, _HEAD_WIDTH))
        query, key, value = ops.unstack(ops.transpose(qkv, (2, 0, 3, 1, 4)))
        # `ops.matmul` would need a transposed copy of `key`.
        attended = ops.matmul(ops.softmax(tf.matmul(query, key, transpose_b=True)), value)
        attended = ops.reshape(ops.transpose(attended, (0, 2, 1, 3)), (-1, WIDTH))
        x += _apply_dense(attended, *self.attention_output)
        hidden = _apply_dense(standardize_channels(x, _LAYER_NORM_EPSILON), *self.mlp_hidden)
        x += _apply_dense(hidden * (1 + ops.erf(hidden)), *self.mlp_output)
        return ops.reshape(x, (batch_size, token_count, WIDTH))


@keras.saving.register_keras_serializable("coinkeras")
class PatchMap(Pretrained):
    """The final layer normalization of the patch tokens, reshaped to the shape of `patches`."""

    def build(self, tokens_shape: tuple, patches_shape: tuple) -> None:
        self.gamma = self.add_pretrained_weight("gamma", (WIDTH,), "ones")
        self.beta = self.add_pretrained_weight("beta", (WIDTH,), "zeros")

    def call(self, tokens: Tensor, patches: Tensor) -> Tensor:
        standardized = standardize_channels(tokens[:, 1:], _LAYER_NORM_EPSILON)
        return ops.reshape(standardized * self.gamma.value + self.beta.value, ops.shape(patches))

    def compute_output_shape(self, tokens_shape: tuple, patches_shape: tuple) -> tuple:  # type: ignore[override]
        return patches_shape


def _apply_dense(x: Tensor, kernel: keras.Variable, bias: keras.Variable) -> Tensor:
    return ops.add(ops.matmul(x, kernel.value), bias.value)


def _read_block_weights(reader: PretrainedWeightReader, prefix: str) -> InitialWeights:
    """Return the weights of a `TransformerBlock`, with the constant factors folded in."""
    if not reader:
        return None

    def read_affine(key: str) -> list[np.ndarray]:
        weight, bias = reader.read_tensors(f"{prefix}.{key}.weight", f"{prefix}.{key}.bias")
        return [weight.T, bias]

    def fold_norm(key: str, norm_key: str, gain: float = 1.0) -> list[np.ndarray]:
        (kernel, bias), (gamma, beta) = read_affine(key), read_affine(norm_key)
        return [kernel * (gamma[:, None] * gain), (bias + beta @ kernel) * gain]

    def fold_layer_scale(key: str, scale_key: str, gain: float = 1.0) -> list[np.ndarray]:
        kernel, bias = read_affine(key)
        (scale,) = reader.read_tensors(f"{prefix}.{scale_key}.lambda1")
        return [kernel * (scale * gain), bias * scale]

    gains = {"query": _HEAD_WIDTH**-0.5, "key": 1.0, "value": 1.0}
    qkv = [fold_norm(f"attention.attention.{name}", "norm1", gain) for name, gain in gains.items()]
    # GELU(x) = h (1 + erf h) / sqrt 2, with h = x / sqrt 2.
    return [
        *(np.concatenate(arrays, -1) for arrays in zip(*qkv, strict=True)),
        *fold_layer_scale("attention.output.dense", "layer_scale1"),
        *fold_norm("mlp.fc1", "norm2", 0.5**0.5),
        *fold_layer_scale("mlp.fc2", "layer_scale2", 0.5**0.5),
    ]
