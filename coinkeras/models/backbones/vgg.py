"""VGG16 (Simonyan and Zisserman, 2015) without its dense layers."""

import keras

from coinkeras.models.backbones.layers import Conv, Stages, Tensor
from coinkeras.models.backbones.weight_reader import PretrainedWeightReader

# For each block: (output channels, the convolutions' indices in the checkpoint's `features`).
BLOCKS = (
    (64, (0, 2)),
    (128, (5, 7)),
    (256, (10, 12, 14)),
    (512, (17, 19, 21)),
    (512, (24, 26, 28)),
)


def build_vgg16_stages(x: Tensor, reader: PretrainedWeightReader) -> Stages:
    """Build VGG16. Pooling rounds odd sizes down.

    Args:
        x: The normalized image, [B, H, W, 3].
        reader: The source of the initial weights.

    Yields:
        (stride, feature map) of conv2_2, conv3_3, conv4_3 and conv5_3, at strides 2 to 16.
    """
    for block, (filters, layer_indices) in enumerate(BLOCKS, start=1):
        if block > 1:
            x = keras.layers.MaxPool2D(name=f"block{block}_pool")(x)
        for number, layer_index in enumerate(layer_indices, start=1):
            weights = reader.read_conv(f"features.{layer_index}")
            x = Conv(
                filters, 3, 1, "relu", initial_weights=weights, name=f"block{block}_conv{number}"
            )(x)
        if block > 1:
            yield 2 ** (block - 1), x
