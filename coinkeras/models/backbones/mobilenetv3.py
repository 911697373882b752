"""MobileNetV3-Large (Howard et al., 2019)."""

from typing import Any

import keras
from keras import ops

from coinkeras.models.backbones.layers import Conv, Pretrained, Stages, Tensor
from coinkeras.models.backbones.weight_reader import PretrainedWeightReader

# By stride: (block, kernel size, expanded channels, squeezed channels, output channels).
BLOCKS = {
    4: [("1.0", 3, 64, 0, 24), ("1.1", 3, 72, 0, 24)],
    8: [("2.0", 5, 72, 24, 40), ("2.1", 5, 120, 32, 40), ("2.2", 5, 120, 32, 40)],
    16: [
        ("3.0", 3, 240, 0, 80),
        ("3.1", 3, 200, 0, 80),
        ("3.2", 3, 184, 0, 80),
        ("3.3", 3, 184, 0, 80),
        ("4.0", 3, 480, 120, 112),
        ("4.1", 3, 672, 168, 112),
    ],
    32: [("5.0", 5, 672, 168, 160), ("5.1", 5, 960, 240, 160), ("5.2", 5, 960, 240, 160)],
}
FIRST_HARD_SWISH_STRIDE = 16


@keras.saving.register_keras_serializable("coinkeras")
class SqueezeExcite(Pretrained):
    """Scales each channel by 6 times its hard-sigmoid gate; the next kernel includes the 1/6.

    Args:
        squeezed: The channel count of the bottleneck.
    """

    def __init__(self, squeezed: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.squeezed = squeezed

    def build(self, input_shape: tuple) -> None:
        self.reduce_kernel, self.reduce_bias = self.add_kernel_and_bias(
            "reduce", 1, 1, input_shape[-1], self.squeezed
        )
        self.expand_kernel, self.expand_bias = self.add_kernel_and_bias(
            "expand", 1, 1, self.squeezed, input_shape[-1]
        )

    def call(self, x: Tensor) -> Tensor:
        gate = ops.conv(ops.mean(x, (1, 2), keepdims=True), self.reduce_kernel.value)
        gate = ops.relu(ops.add(gate, self.reduce_bias.value))
        gate = ops.conv(gate, self.expand_kernel.value)
        return x * ops.relu6(ops.add(gate, self.expand_bias.value) + 3)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"squeezed": self.squeezed}


def build_mobilenetv3_stages(x: Tensor, reader: PretrainedWeightReader) -> Stages:
    """Build MobileNetV3-Large without its head.

    Args:
        x: The normalized image, [B, H, W, 3].
        reader: The source of the initial weights.

    Yields:
        (stride, feature map) at strides 2 to 32, with 16, 24, 40, 112 and 160 channels.
    """
    x = Conv(
        16,
        3,
        2,
        "hard_swish",
        initial_weights=reader.read_conv("conv_stem", "bn1"),
        name="block0_stem",
    )(x)
    weights = reader.read_conv("blocks.0.0.conv_dw", "blocks.0.0.bn1")
    y = Conv(None, 3, 1, "relu", initial_weights=weights, name="block0_depthwise")(x)
    weights = reader.read_conv("blocks.0.0.conv_pw", "blocks.0.0.bn2")
    x = x + Conv(16, 1, initial_weights=weights, name="block0_project")(y)
    yield 2, x
    for stride, blocks in BLOCKS.items():
        for index, block in enumerate(blocks):
            use_hard_swish = stride >= FIRST_HARD_SWISH_STRIDE
            x = _build_inverted_residual(
                x, reader, *block, stride=1 if index else 2, use_hard_swish=use_hard_swish
            )
        yield stride, x


def _build_inverted_residual(
    x: Tensor,
    reader: PretrainedWeightReader,
    block: str,
    kernel_size: int,
    expanded_channels: int,
    squeezed_channels: int,
    filters: int,
    *,
    stride: int,
    use_hard_swish: bool,
) -> Tensor:
    key, name = f"blocks.{block}", f"block{block.replace('.', '_')}"
    activation, gain = ("hard_swish_x6", 1 / 6) if use_hard_swish else ("relu", 1.0)
    weights = reader.read_conv(f"{key}.conv_pw", f"{key}.bn1")
    y = Conv(expanded_channels, 1, 1, activation, initial_weights=weights, name=f"{name}_expand")(x)
    weights = reader.read_conv(f"{key}.conv_dw", f"{key}.bn2", gain)
    y = Conv(
        None, kernel_size, stride, activation, initial_weights=weights, name=f"{name}_depthwise"
    )(y)
    if squeezed_channels:
        reduce_weights = reader.read_conv(f"{key}.se.conv_reduce", gain=gain)
        expand_weights = reader.read_conv(f"{key}.se.conv_expand")
        weights = reduce_weights + expand_weights if reduce_weights and expand_weights else None
        y = SqueezeExcite(squeezed_channels, initial_weights=weights, name=f"{name}_gate")(y)
        gain /= 6
    weights = reader.read_conv(f"{key}.conv_pwl", f"{key}.bn3", gain)
    y = Conv(filters, 1, initial_weights=weights, name=f"{name}_project")(y)
    return x + y if stride == 1 and x.shape[-1] == filters else y
