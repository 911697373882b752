"""ResNet-18 (He et al., 2016)."""

import keras

from coinkeras.models.backbones.layers import Conv, Stages, Tensor
from coinkeras.models.backbones.weight_reader import PretrainedWeightReader


def build_resnet18_stages(x: Tensor, reader: PretrainedWeightReader) -> Stages:
    """Build ResNet-18's stem and its four stages.

    Args:
        x: The normalized image, [B, H, W, 3].
        reader: The source of the initial weights.

    Yields:
        (stride, feature map) at strides 2 to 32, with 64, 64, 128, 256 and 512 channels.
    """
    x = Conv(
        64, 7, 2, "relu", initial_weights=reader.read_conv("conv1", "bn1"), name="block0_stem"
    )(x)
    yield 2, x
    # After a ReLU, padding with zeros cannot change a maximum.
    x = keras.layers.MaxPool2D(3, 2, name="block1_pool")(keras.layers.ZeroPadding2D(1)(x))
    for stage, filters in enumerate((64, 128, 256, 512), start=1):
        x = _build_basic_block(x, reader, stage, 0, filters, stride=1 if stage == 1 else 2)
        x = _build_basic_block(x, reader, stage, 1, filters, stride=1)
        yield 2 ** (stage + 1), x


def _build_basic_block(
    x: Tensor,
    reader: PretrainedWeightReader,
    stage: int,
    index: int,
    filters: int,
    stride: int,
) -> Tensor:
    key, name = f"layer{stage}.{index}", f"block{stage}_{index}"
    weights = reader.read_conv(f"{key}.conv1", f"{key}.bn1")
    y = Conv(filters, 3, stride, "relu", initial_weights=weights, name=f"{name}_conv1")(x)
    y = Conv(
        filters,
        3,
        initial_weights=reader.read_conv(f"{key}.conv2", f"{key}.bn2"),
        name=f"{name}_conv2",
    )(y)
    if stride > 1:
        weights = reader.read_conv(f"{key}.downsample.0", f"{key}.downsample.1")
        x = Conv(filters, 1, stride, initial_weights=weights, name=f"{name}_shortcut")(x)
    return keras.ops.relu(x + y)
