"""The thesis's segmenter: VGG16, four skip branches, and three linear classifiers."""

from collections.abc import Sequence
from itertools import accumulate

import keras
import tensorflow as tf
from keras import ops

from coinkeras.models.backbones import build_backbone

BRANCH_CHANNELS = 16
CLASS_COUNT = 3
STRIDE = 16
PADDING_GRAY_LEVEL = 115


def _compute_padded_size(image: tf.Tensor) -> list[int | tf.Tensor]:
    """Return the height and width of `image`, rounded up to multiples of `STRIDE`."""
    return [-(-size // STRIDE) * STRIDE for size in ops.shape(image)[1:3]]


@keras.saving.register_keras_serializable("coinkeras")
class PadToCells(keras.layers.Layer):
    """Pads the bottom and right with gray, so that pooling drops no pixel and branches align."""

    def call(self, image: tf.Tensor) -> tf.Tensor:
        row_padding, column_padding = (-size % STRIDE for size in ops.shape(image)[1:3])
        padding = [[0, 0], [0, row_padding], [0, column_padding], [0, 0]]
        return ops.pad(image, padding, constant_values=PADDING_GRAY_LEVEL)

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return (input_shape[0], None, None, input_shape[3])


@keras.saving.register_keras_serializable("coinkeras")
class UpsampledClassifier(keras.layers.Layer):
    """Upsamples the branches bilinearly, concatenates them, and applies a 1×1 convolution.

    The convolution commutes with the upsampling, so each branch is classified at its own size and
    3 channels are upsampled, not 64.
    """

    def build(self, branches_shape: Sequence[tuple], image_shape: tuple) -> None:
        self.channel_counts = [shape[-1] for shape in branches_shape]
        self.kernel = self.add_weight((1, 1, sum(self.channel_counts), CLASS_COUNT), name="kernel")
        self.bias = self.add_weight((CLASS_COUNT,), "zeros", name="bias")

    def call(self, branches: Sequence[tf.Tensor], image: tf.Tensor) -> tf.Tensor:
        kernels = ops.split(self.kernel.value, list(accumulate(self.channel_counts[:-1])), 2)
        # `ops.image.resize` requires a static size.
        branch_logits = [
            tf.image.resize(ops.conv(branch, kernel), _compute_padded_size(image))
            for branch, kernel in zip(branches, kernels, strict=True)
        ]
        height, width = ops.shape(image)[1:3]
        return ops.add(tf.add_n(branch_logits)[:, :height, :width], self.bias.value)

    def compute_output_shape(self, branches_shape: Sequence[tuple], image_shape: tuple) -> tuple:
        return (*image_shape[:3], CLASS_COUNT)


def build_thesis_segmenter(pretrained: bool = True) -> keras.Model:
    """Build the thesis's segmenter.

    Args:
        pretrained: Whether the backbone loads its published weights.

    Returns:
        A model from {"image": RGB in 0..255, [B, H, W, 3]}, for any H and W, to logits
        [B, H, W, 3]. Their sigmoids are the soft masks of background, obverse and reverse.
    """
    image = keras.Input((None, None, 3), name="image")
    features = build_backbone("vgg16", pretrained)(PadToCells()(image))
    branches = [
        keras.layers.Conv2D(
            BRANCH_CHANNELS,
            3,
            padding="same",
            kernel_initializer=keras.initializers.RandomNormal(stddev=1e-3),
            name=f"branch_{stride}",
        )(features[stride])
        for stride in ("s2", "s4", "s8", "s16")
    ]
    logits = UpsampledClassifier(name="classifier", dtype="float32")(branches, image)
    return keras.Model({"image": image}, logits, name="thesis_segmenter")
