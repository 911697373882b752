"""Layers shared by the backbones. They are initialized from given arrays, so building is fast."""

from collections.abc import Iterator
from typing import Any

import keras
import tensorflow as tf
from keras import ops

from coinkeras.models.backbones.weight_reader import InitialWeights

type Tensor = keras.KerasTensor
type Stages = Iterator[tuple[int, Tensor]]
"""A network's (stride, feature map) pairs. Each stage is built only when it is requested."""

IMAGENET_MEAN = (123.675, 116.28, 103.53)
IMAGENET_STD = (58.395, 57.12, 57.375)

ACTIVATIONS = {
    None: lambda x: x,
    "relu": ops.relu,
    "hard_swish": lambda x: x * ops.relu6(x + 3) * (1 / 6),
    # Saves one multiplication: the factor 1/6 is folded into the next layer's kernel.
    "hard_swish_x6": lambda x: x * ops.relu6(x + 3),
}


def standardize_channels(x: Tensor, epsilon: float) -> Tensor:
    """Apply layer normalization without a scale or an offset, computed in float32.

    Args:
        x: [..., C].
        epsilon: The constant added to the variance.

    Returns:
        [..., C] in the dtype of `x`, with zero mean and unit variance along the last axis.
    """
    x_float32 = ops.cast(x, "float32")
    centered = x_float32 - ops.mean(x_float32, -1, keepdims=True)
    variance = ops.mean(ops.square(centered), -1, keepdims=True)
    return ops.cast(centered * ops.rsqrt(variance + epsilon), x.dtype)


@keras.saving.register_keras_serializable("coinkeras")
class Normalise(keras.layers.Layer):
    """Maps RGB in 0..255 to zero mean and unit standard deviation on ImageNet."""

    def call(self, image: Tensor) -> Tensor:
        offset = ops.array([-mean for mean in IMAGENET_MEAN], image.dtype)
        return ops.add(image, offset) * ops.array([1 / std for std in IMAGENET_STD], image.dtype)

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return input_shape


class Pretrained(keras.layers.Layer):
    """A layer whose weights are initialized from given arrays, or else randomly.

    Args:
        initial_weights: One array for each weight, in order of creation, or None.

    Attributes:
        has_published_weights: Whether it was initialized from a backbone's published weights.
        is_fine_tuned: Whether other weights have been loaded into it since.
    """

    def __init__(self, initial_weights: InitialWeights = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._initial_weights = None if initial_weights is None else iter(initial_weights)
        self.has_published_weights, self.is_fine_tuned = initial_weights is not None, False

    def add_pretrained_weight(
        self, name: str, shape: tuple[int, ...], initializer: str = "he_normal"
    ) -> keras.Variable:
        """Create a weight from the next array of `initial_weights`.

        Args:
            name: The weight's name, unique within the layer.
            shape: The weight's shape.
            initializer: The Keras initializer to use if `initial_weights` is None.

        Returns:
            The weight.
        """
        if self._initial_weights is None:
            return self.add_weight(shape, initializer, name=name)
        arrays = [next(self._initial_weights).reshape(shape)]
        # Keras calls the initializer once; popping the array lets that call free it.
        return self.add_weight(shape, lambda shape, dtype: arrays.pop(), name=name)

    def add_kernel_and_bias(self, name: str, *shape: int) -> tuple[keras.Variable, keras.Variable]:
        """Create the weights `{name}_kernel` and `{name}_bias`.

        Args:
            name: The prefix of both names.
            *shape: The kernel's shape, with the output channels last.

        Returns:
            The kernel and the bias.
        """
        kernel = self.add_pretrained_weight(f"{name}_kernel", shape)
        return kernel, self.add_pretrained_weight(f"{name}_bias", shape[-1:], "zeros")

    def get_config(self) -> dict[str, Any]:
        """Return the config. Keras's automatic config would include `initial_weights`."""
        return super().get_config()

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return input_shape


@keras.saving.register_keras_serializable("coinkeras")
class Conv(Pretrained):
    """Convolution, bias and activation, padded symmetrically as in PyTorch.

    Args:
        filters: The output channel count, or None for a depthwise convolution.
        size: The kernel's edge length, an odd number.
        stride: The stride along both axes.
        activation: A key of `ACTIVATIONS`.
    """

    def __init__(
        self,
        filters: int | None,
        size: int,
        stride: int = 1,
        activation: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.filters, self.size, self.stride, self.activation = filters, size, stride, activation

    def build(self, input_shape: tuple) -> None:
        kernel_shape = (self.size, self.size, input_shape[-1], self.filters or 1)
        self.kernel = self.add_pretrained_weight("kernel", kernel_shape)
        self.bias = self.add_pretrained_weight("bias", (self.filters or input_shape[-1],), "zeros")

    def call(self, x: Tensor) -> Tensor:
        margin = [self.size // 2] * 2
        padding = "SAME" if self.stride == 1 else [[0, 0], margin, margin, [0, 0]]
        # `ops.conv` has no explicit padding, and a separate `ops.pad` would copy the input.
        convolve = tf.nn.conv2d if self.filters else tf.nn.depthwise_conv2d
        x = convolve(x, self.kernel.value, [1, self.stride, self.stride, 1], padding)
        return ACTIVATIONS[self.activation](ops.add(x, self.bias.value))

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        sizes = (size and -(-size // self.stride) for size in input_shape[1:3])
        return (input_shape[0], *sizes, self.filters or input_shape[-1])

    def get_config(self) -> dict[str, Any]:
        names = ("filters", "size", "stride", "activation")
        return super().get_config() | {name: getattr(self, name) for name in names}
