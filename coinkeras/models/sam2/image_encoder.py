"""SAM 2.1-tiny's image encoder: Hiera (Ryali et al., 2023) and a feature pyramid neck."""

from typing import Any, NamedTuple

from keras import ops

from coinkeras.models.backbones.bicubic import resize_position_embedding
from coinkeras.models.backbones.layers import Normalise, Tensor
from coinkeras.models.backbones.weight_reader import PretrainedWeightReader
from coinkeras.models.sam2.layers import CheckpointLayer, apply_attention

_PATCH_STRIDE = 4
_LAYER_NORM_EPSILON = 1e-6
# The attention window size of each block, by stage. An integer counts input tokens, and a float is
# a fraction of the map. The published windows of the last stages, of 14 and 7 tokens, are half of
# the map at 448 px, and would need padding at smaller sizes.
_WINDOW_SIZES = ((8,), (8, 4), (4, 0.5, 1.0, 0.5, 1.0, 0.5, 1.0), (0.5, 0.5))


class ImageFeatures(NamedTuple):
    """The encoder's output for an image of H×W pixels.

    Attributes:
        stride4: [B, H/4, W/4, 32].
        stride8: [B, H/8, W/8, 64].
        stride16: [B, H/16, W/16, 256].
    """

    stride4: Tensor
    stride8: Tensor
    stride16: Tensor


class HieraBlock(CheckpointLayer):
    """Windowed self-attention and a perceptron, on [B, H, W, C] tokens.

    Args:
        reader: The checkpoint.
        index: The block's index in the whole backbone.
        head_count: The number of attention heads.
        window_size: The attention window's edge length in tokens, or a fraction of H.
        downsample: Whether to max-pool the queries, which halves H and W, and to double C.
    """

    def __init__(
        self,
        reader: PretrainedWeightReader,
        index: int,
        head_count: int,
        window_size: float,
        downsample: bool,
    ) -> None:
        super().__init__(reader, f"vision_encoder.backbone.blocks.{index}.", name=f"block{index}")
        self.head_count, self.window_size, self.downsample = head_count, window_size, downsample
        self.attention_norm = self.load_layer_norm("layer_norm1", _LAYER_NORM_EPSILON)
        self.qkv_projection = self.load_dense("attn.qkv")
        self.output_projection = self.load_dense("attn.proj")
        self.mlp_norm = self.load_layer_norm("layer_norm2", _LAYER_NORM_EPSILON)
        self.mlp = self.load_gelu_mlp("mlp.proj_in", "mlp.proj_out")
        if downsample:
            self.shortcut_projection = self.load_dense("proj")

    def call(self, tokens: Tensor) -> Tensor:
        normalized = self.attention_norm(tokens)
        if self.downsample:
            tokens = ops.max_pool(self.shortcut_projection(normalized), 2)
        size = self.window_size
        size = size if isinstance(size, int) else int(size * normalized.shape[1])
        windows = self._apply_self_attention(_partition_windows(normalized, size))
        attended = _merge_windows(windows, tokens.shape)
        tokens += self.output_projection(attended)
        return tokens + self.mlp(self.mlp_norm(tokens))

    def _apply_self_attention(self, tokens: Tensor) -> Tensor:
        query, key, value = ops.split(self.qkv_projection(tokens), 3, -1)
        if self.downsample:
            query = ops.max_pool(query, 2)
        output_shape = query.shape
        query, key, value = (
            ops.reshape(x, (x.shape[0], -1, x.shape[-1])) for x in (query, key, value)
        )
        return ops.reshape(apply_attention(query, key, value, self.head_count), output_shape)


class ImageEncoder(CheckpointLayer):
    """Maps RGB in 0..255, [B, S, S, 3] with S a multiple of 64, to `ImageFeatures`.

    Args:
        reader: The checkpoint.
    """

    def __init__(self, reader: PretrainedWeightReader, **kwargs: Any) -> None:
        super().__init__(reader, "", **kwargs)
        backbone, channels_last = "vision_encoder.backbone", (0, 2, 3, 1)
        self.normalization = Normalise(dtype="float32")
        self.patch_projection = self.load_conv(f"{backbone}.patch_embed.projection", _PATCH_STRIDE)
        self.global_positions = self.load_weight(f"{backbone}.pos_embed", channels_last)
        self.window_positions = self.load_weight(f"{backbone}.pos_embed_window", channels_last)
        self.stages: list[list[HieraBlock]] = []
        for stage, window_sizes in enumerate(_WINDOW_SIZES):
            first_index = sum(map(len, self.stages))
            blocks = [
                HieraBlock(reader, first_index + offset, 2**stage, size, stage > 0 and offset == 0)
                for offset, size in enumerate(window_sizes)
            ]
            self.stages.append(blocks)
        # The checkpoint numbers the lateral projections from the coarsest level.
        self.laterals = [self.load_dense(f"vision_encoder.neck.convs.{i}") for i in (3, 2, 1, 0)]
        self.stride4_projection = self.load_dense("mask_decoder.conv_s0")
        self.stride8_projection = self.load_dense("mask_decoder.conv_s1")

    def call(self, image: Tensor) -> ImageFeatures:
        tokens, levels = self._embed_patches(image), []
        for blocks, lateral in zip(self.stages, self.laterals, strict=True):
            for block in blocks:
                tokens = block(tokens)
            levels.append(lateral(tokens))
        top_down = ops.repeat(ops.repeat(levels[3], 2, 1), 2, 2)
        return ImageFeatures(
            self.stride4_projection(levels[0]),
            self.stride8_projection(levels[1]),
            levels[2] + top_down,
        )

    def _embed_patches(self, image: Tensor) -> Tensor:
        tokens = self.patch_projection(self.normalization(image))
        height, width = tokens.shape[1:3]
        window_size = self.window_positions.shape[1]
        repeats = (1, height // window_size, width // window_size, 1)
        positions = resize_position_embedding(self.global_positions[0], height, width)
        return tokens + (positions + ops.tile(self.window_positions, repeats))


def _partition_windows(tokens: Tensor, size: int) -> Tensor:
    """Split [B, H, W, C] into [B × window count, size, size, C]."""
    _, _, width, channel_count = tokens.shape
    grid = ops.reshape(tokens, (-1, size, width // size, size * channel_count))
    return ops.reshape(ops.transpose(grid, (0, 2, 1, 3)), (-1, size, size, channel_count))


def _merge_windows(windows: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Invert `_partition_windows`, for a map of `shape`."""
    _, size, _, channel_count = windows.shape
    grid = ops.reshape(windows, (-1, shape[2] // size, size, size * channel_count))
    return ops.reshape(ops.transpose(grid, (0, 2, 1, 3)), shape)
