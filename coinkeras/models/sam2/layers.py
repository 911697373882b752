"""The base class and the operations that SAM 2.1's layers share."""

from collections.abc import Callable
from functools import partial
from typing import Any

import keras
import numpy as np
from keras import ops

from coinkeras.models.backbones.layers import Tensor, standardize_channels
from coinkeras.models.backbones.weight_reader import PretrainedWeightReader

type Transform = Callable[[Tensor], Tensor]

EMBEDDING_WIDTH = 256


class CheckpointLayer(keras.layers.Layer):
    """A frozen float32 layer that reads its weights from a PyTorch checkpoint on construction.

    The `load_*` methods return plain functions instead of sublayers, because constructing
    hundreds of Keras layers takes longer than the one forward pass that a prompt needs.

    Args:
        reader: The checkpoint.
        prefix: The prefix of this layer's keys in the checkpoint, with its trailing dot.
    """

    def __init__(self, reader: PretrainedWeightReader, prefix: str, **kwargs: Any) -> None:
        super().__init__(trainable=False, dtype="float32", **kwargs)
        self._reader, self._prefix = reader, prefix
        self.built = True

    def load_weight(self, key: str, axes: tuple[int, ...] | None = None) -> keras.Variable:
        """Add a checkpoint tensor as a weight.

        Args:
            key: The tensor's key, after the layer's prefix.
            axes: The permutation from PyTorch's axis order to Keras's, if they differ.

        Returns:
            The weight, named after `key`.
        """
        (array,) = self._reader.read_tensors(self._prefix + key)
        return self._add_constant(key, array if axes is None else ops.transpose(array, axes))

    def load_dense(self, key: str, columns: slice | np.ndarray = slice(None)) -> Transform:
        """Load a linear layer or a 1×1 convolution.

        Args:
            key: The module's key, after the layer's prefix.
            columns: The output channels to keep, in their new order.

        Returns:
            A function from [..., input channels] to [..., output channels].
        """
        weight, bias = self._read_module(key)
        return self._add_dense(key, weight[columns], bias[columns])

    def load_conv(self, key: str, stride: int) -> Transform:
        """Load a convolution of an odd kernel size, padded symmetrically.

        Args:
            key: The module's key, after the layer's prefix.
            stride: The stride along both axes.

        Returns:
            A function from [B, H, W, input channels] to [B, H/stride, W/stride, output channels].
        """
        kernel = self.load_weight(f"{key}.weight", (2, 3, 1, 0))
        bias, margin = self.load_weight(f"{key}.bias"), (kernel.shape[0] // 2,) * 2
        padding = ((0, 0), margin, margin, (0, 0))
        return lambda x: ops.conv(ops.pad(x, padding), kernel, stride) + bias.value

    def load_layer_norm(self, key: str, epsilon: float) -> Transform:
        """Load a layer normalization.

        Args:
            key: The module's key, after the layer's prefix.
            epsilon: The constant added to the variance.

        Returns:
            A function that normalizes the last axis.
        """
        gamma, beta = self.load_weight(f"{key}.weight"), self.load_weight(f"{key}.bias")
        return partial(_apply_layer_norm, gamma, beta, epsilon)

    def load_gelu_mlp(self, input_key: str, output_key: str) -> Transform:
        """Load two linear layers with the exact GELU between them.

        GELU's constant factors are folded into the weights, which saves two passes over the
        largest tensors of the model.

        Args:
            input_key: The first module's key, after the layer's prefix.
            output_key: The second module's.

        Returns:
            A function from [..., input channels] to [..., output channels].
        """
        scale = np.float32(0.5**0.5)
        input_layer = self._add_dense(input_key, *(scale * x for x in self._read_module(input_key)))
        weight, bias = self._read_module(output_key)
        output_layer = self._add_dense(output_key, scale * weight, bias)

        def apply_mlp(x: Tensor) -> Tensor:
            hidden = input_layer(x)
            return output_layer(hidden * (ops.erf(hidden) + 1))

        return apply_mlp

    def load_relu_mlp(self, key: str, layer_count: int = 2) -> Transform:
        """Load a multilayer perceptron with ReLU between its layers.

        Args:
            key: The module's key, after the layer's prefix.
            layer_count: The number of linear layers, at least 2.

        Returns:
            A function from [..., input channels] to [..., output channels].
        """
        names = ["proj_in", *(f"layers.{index}" for index in range(layer_count - 2)), "proj_out"]
        *hidden_layers, output_layer = (self.load_dense(f"{key}.{name}") for name in names)

        def apply_mlp(x: Tensor) -> Tensor:
            for hidden_layer in hidden_layers:
                x = ops.relu(hidden_layer(x))
            return output_layer(x)

        return apply_mlp

    def _read_module(self, key: str) -> list[np.ndarray]:
        return self._reader.read_tensors(*(f"{self._prefix}{key}.{x}" for x in ("weight", "bias")))

    def _add_dense(self, key: str, weight: np.ndarray, bias: np.ndarray) -> Transform:
        kernel = self._add_constant(f"{key}.kernel", ops.transpose(weight.reshape(len(weight), -1)))
        return partial(_apply_dense, kernel, self._add_constant(f"{key}.bias", bias))

    def _add_constant(self, key: str, value: np.ndarray | Tensor) -> keras.Variable:
        # The weight keeps its initializer, so the initializer must not keep a copy of `value`.
        values = [value]
        return self.add_weight(
            tuple(value.shape), lambda shape, dtype: values.pop(), name=key.replace(".", "_")
        )


def apply_gelu(x: Tensor) -> Tensor:
    """Return the exact GELU of `x`; Keras's default is the tanh approximation."""
    return ops.gelu(x, approximate=False)


def apply_attention(query: Tensor, key: Tensor, value: Tensor, head_count: int) -> Tensor:
    """Compute multi-head scaled dot-product attention.

    Args:
        query: [B, Q, C].
        key: [B, K, C].
        value: [B, K, C].
        head_count: The number of heads, which divides C.

    Returns:
        [B, Q, C].
    """
    head_width = query.shape[-1] // head_count

    def split_heads(x: Tensor, axes: tuple[int, ...]) -> Tensor:
        return ops.transpose(ops.reshape(x, (x.shape[0], -1, head_count, head_width)), axes)

    scaled_query = split_heads(query * head_width**-0.5, (0, 2, 1, 3))
    weights = ops.softmax(ops.matmul(scaled_query, split_heads(key, (0, 2, 3, 1))))
    attended = ops.matmul(weights, split_heads(value, (0, 2, 1, 3)))
    return ops.reshape(ops.transpose(attended, (0, 2, 1, 3)), (query.shape[0], -1, query.shape[2]))


def _apply_dense(kernel: keras.Variable, bias: keras.Variable, x: Tensor) -> Tensor:
    if len(x.shape) > 2:
        rows = _apply_dense(kernel, bias, ops.reshape(x, (-1, x.shape[-1])))
        return ops.reshape(rows, (*(size or -1 for size in x.shape[:-1]), kernel.shape[1]))
    return ops.add(ops.matmul(x, kernel), bias)


def _apply_layer_norm(
    gamma: keras.Variable, beta: keras.Variable, epsilon: float, x: Tensor
) -> Tensor:
    return standardize_channels(x, epsilon) * gamma.value + beta.value
