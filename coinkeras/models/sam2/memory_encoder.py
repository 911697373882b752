"""SAM 2.1's memory encoder, which summarizes a frame and the object's mask in it."""

from collections.abc import Sequence
from typing import Any

from keras import ops

from coinkeras.models.backbones.layers import Tensor
from coinkeras.models.backbones.weight_reader import PretrainedWeightReader
from coinkeras.models.sam2.layers import CheckpointLayer, Transform, apply_gelu

MEMORY_WIDTH = 64
_LAYER_NORM_EPSILON = 1e-6
_DOWNSAMPLING_COUNT = 4
_FUSER_BLOCK_COUNT = 2
_MASK_LOGIT = 10.0  # A mask in 0..1 enters the memory encoder in -10..10.


class FuserBlock(CheckpointLayer):
    """A ConvNeXt block on [B, H, W, 256].

    Args:
        reader: The checkpoint.
        index: The block's index in the fuser.
    """

    def __init__(self, reader: PretrainedWeightReader, index: int) -> None:
        prefix = f"memory_encoder.memory_fuser.layers.{index}."
        super().__init__(reader, prefix, name=f"fuser_block{index}")
        self.depthwise_kernel = self.load_weight("depthwise_conv.weight", (2, 3, 0, 1))
        self.depthwise_bias = self.load_weight("depthwise_conv.bias")
        self.norm = self.load_layer_norm("layer_norm", _LAYER_NORM_EPSILON)
        self.mlp = self.load_gelu_mlp("pointwise_conv1", "pointwise_conv2")
        self.scale = self.load_weight("scale")

    def call(self, x: Tensor) -> Tensor:
        mixed = ops.depthwise_conv(x, self.depthwise_kernel, padding="same")
        return x + self.scale.value * self.mlp(self.norm(mixed + self.depthwise_bias.value))


class MemoryEncoder(CheckpointLayer):
    """Fuses a frame's features with its mask, and projects mask tokens to object pointers.

    Args:
        reader: The checkpoint.
    """

    def __init__(self, reader: PretrainedWeightReader, **kwargs: Any) -> None:
        super().__init__(reader, "", **kwargs)
        prefix = "memory_encoder.mask_downsampler"
        self.mask_stages = [
            self._load_stage(f"{prefix}.layers.{index}") for index in range(_DOWNSAMPLING_COUNT)
        ] + [self.load_dense(f"{prefix}.final_conv")]
        self.feature_projection = self.load_dense("memory_encoder.feature_projection")
        self.blocks = [FuserBlock(reader, index) for index in range(_FUSER_BLOCK_COUNT)]
        self.output_projection = self.load_dense("memory_encoder.projection")
        self.pointer_projection = self.load_relu_mlp("object_pointer_proj", layer_count=3)
        self.no_object_pointer = self.load_weight("no_object_pointer")

    def call(self, stride16: Tensor, masks: Tensor) -> Tensor:
        """Encode a memory.

        Args:
            stride16: [B, S/16, S/16, 256], from the image encoder.
            masks: [B, S, S, 1] in 0..1.

        Returns:
            [B, S/16 × S/16, MEMORY_WIDTH].
        """
        embedded = _apply_stages(self.mask_stages, 2 * _MASK_LOGIT * masks - _MASK_LOGIT)
        fused = _apply_stages(self.blocks, self.feature_projection(stride16) + embedded)
        return ops.reshape(self.output_projection(fused), (masks.shape[0], -1, MEMORY_WIDTH))

    def _load_stage(self, key: str) -> Transform:
        convolve = self.load_conv(f"{key}.conv", stride=2)
        normalize = self.load_layer_norm(f"{key}.layer_norm", _LAYER_NORM_EPSILON)
        return lambda x: apply_gelu(normalize(convolve(x)))


def _apply_stages(stages: Sequence[Transform], x: Tensor) -> Tensor:
    for stage in stages:
        x = stage(x)
    return x
