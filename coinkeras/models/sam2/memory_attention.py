"""SAM 2.1's memory attention, which conditions a frame's features on memories of other frames.

T is a frame's token count, S/16 × S/16. The memory count M may be dynamic.
"""

from typing import Any, NamedTuple

import numpy as np
from keras import ops

from coinkeras.models.backbones.layers import Tensor
from coinkeras.models.backbones.weight_reader import PretrainedWeightReader
from coinkeras.models.sam2.layers import EMBEDDING_WIDTH, CheckpointLayer
from coinkeras.models.sam2.memory_encoder import MEMORY_WIDTH

_BLOCK_COUNT = 4
_LAYER_NORM_EPSILON = 1e-5
_POSITION_BASE = 10_000.0
_INPUT_POSITION_WEIGHT = 0.1
_MAX_POINTER_AGE = 15
# The checkpoint rotates adjacent channels. With this order, a pair has one in each half.
_ROTARY_ORDER = np.arange(EMBEDDING_WIDTH).reshape(-1, 2).T.ravel()


class FrameMemory(NamedTuple):
    """Memories of M frames.

    Attributes:
        features: [M, T, MEMORY_WIDTH], from the memory encoder.
        pointers: [M, 256], each a summary of the object in its frame.
    """

    features: Tensor
    pointers: Tensor


class MemoryTokens(NamedTuple):
    """The inputs of the cross-attention: M × T spatial tokens, then 4 × M pointer tokens.

    Attributes:
        spatial_keys: [M × T, MEMORY_WIDTH], with their positions added.
        pointer_keys: [4 × M, MEMORY_WIDTH], likewise.
        values: [M × T + 4 × M, MEMORY_WIDTH].
    """

    spatial_keys: Tensor
    pointer_keys: Tensor
    values: Tensor


class Rotation(NamedTuple):
    """The rotary position embedding's factors for each token and channel, each [T × 256]."""

    cosines: Tensor
    sines: Tensor


class MemoryAttentionBlock(CheckpointLayer):
    """Single-head self-attention, cross-attention to the memory, and a perceptron, on [T, 256].

    Args:
        reader: The checkpoint.
        index: The block's index.
    """

    def __init__(self, reader: PretrainedWeightReader, index: int) -> None:
        super().__init__(reader, f"memory_attention.layers.{index}.", name=f"memory_block{index}")
        self.norms = [
            self.load_layer_norm(f"layer_norm{n}", _LAYER_NORM_EPSILON) for n in (1, 2, 3)
        ]
        self.self_projections, self.cross_projections = (
            [self.load_dense(f"{key}.{name}_proj", _ROTARY_ORDER) for name in "qk"]
            + [self.load_dense(f"{key}.{name}_proj") for name in "vo"]
            for key in ("self_attn", "cross_attn_image")
        )
        self.mlp_input, self.mlp_output = self.load_dense("linear1"), self.load_dense("linear2")

    def call(self, tokens: Tensor, memory: MemoryTokens, rotation: Rotation) -> Tensor:
        query, key, value, output = self.self_projections
        x = self.norms[0](tokens)
        weights = _compute_weights(query(x), _rotate_channels(key(x), rotation), rotation)
        tokens += output(ops.matmul(weights, value(x)))

        query, key, value, output = self.cross_projections
        spatial_keys = _rotate_channels(key(memory.spatial_keys), rotation)
        keys = ops.concatenate([spatial_keys, key(memory.pointer_keys)])
        weights = _compute_weights(query(self.norms[1](tokens)), keys, rotation)
        # Each row of weights sums to 1, so the projection can follow the product, at 1/4 the cost.
        tokens += output(value(ops.matmul(weights, memory.values)))
        return tokens + self.mlp_output(ops.relu(self.mlp_input(self.norms[2](tokens))))


class MemoryAttention(CheckpointLayer):
    """The stack of blocks, with the position embeddings of the frame and of the memories.

    Args:
        reader: The checkpoint.
    """

    def __init__(self, reader: PretrainedWeightReader, **kwargs: Any) -> None:
        super().__init__(reader, "", **kwargs)
        self.blocks = [MemoryAttentionBlock(reader, index) for index in range(_BLOCK_COUNT)]
        self.norm = self.load_layer_norm("memory_attention.layer_norm", _LAYER_NORM_EPSILON)
        self.age_embeddings = self.load_weight("memory_temporal_positional_encoding")
        self.age_projection = self.load_dense("temporal_positional_encoding_projection_layer")

    def call(self, stride16: Tensor, memory: FrameMemory, ages: Tensor) -> Tensor:
        """Condition one frame's features on the memory.

        Args:
            stride16: [1, S/16, S/16, 256], from the image encoder.
            memory: At least one frame's.
            ages: int32 [M], 1 to 6 for a tracked frame, with 1 the latest; 0 for a prompted one.

        Returns:
            Features of the shape of `stride16`.
        """
        grid_size = stride16.shape[1]
        tokens = ops.reshape(stride16, (-1, EMBEDDING_WIDTH))
        tokens += _INPUT_POSITION_WEIGHT * _embed_grid(grid_size, EMBEDDING_WIDTH)
        memory_tokens = self._embed_memory(memory, ages, grid_size)
        rotation = _build_rotation(grid_size)
        for block in self.blocks:
            tokens = block(tokens, memory_tokens, rotation)
        return ops.reshape(self.norm(tokens), stride16.shape)

    def _embed_memory(self, memory: FrameMemory, ages: Tensor, grid_size: int) -> MemoryTokens:
        # The last embedding is that of a prompted frame.
        indices = ops.mod(ages - 1, self.age_embeddings.shape[0])
        positions = ops.take(self.age_embeddings[:, 0], indices, 0)
        positions += _embed_grid(grid_size, MEMORY_WIDTH)
        # A prompt's distance in time is unknown, so its pointer counts as the oldest.
        fractions = ops.where(ages > 0, ops.cast(ages, "float32") * (1 / _MAX_POINTER_AGE), 1.0)
        phases = fractions[:, None] * np.repeat(_compute_frequencies(EMBEDDING_WIDTH // 4), 2)
        offsets = self.age_projection(ops.concatenate([ops.sin(phases), ops.cos(phases)], -1))
        pointers = ops.reshape(memory.pointers, (-1, EMBEDDING_WIDTH // MEMORY_WIDTH, MEMORY_WIDTH))
        spatial_keys, pointer_keys, features, pointers = (
            ops.reshape(x, (-1, MEMORY_WIDTH))
            for x in (memory.features + positions, pointers + offsets[:, None], *memory)
        )
        return MemoryTokens(spatial_keys, pointer_keys, ops.concatenate([features, pointers]))


def _compute_frequencies(count: int) -> np.ndarray:
    return (_POSITION_BASE ** -(np.arange(count) / count)).astype(np.float32)


def _embed_grid(grid_size: int, width: int) -> np.ndarray:
    """Return the [T, width] sine embedding of each token's row and column."""
    coordinates = 2 * np.pi * (np.indices((grid_size, grid_size)).reshape(2, -1).T + 1) / grid_size
    phases = coordinates[..., None] * _compute_frequencies(width // 4)
    return np.stack([np.sin(phases), np.cos(phases)], -1).reshape(-1, width).astype(np.float32)


def _build_rotation(grid_size: int) -> Rotation:
    coordinates = np.indices((grid_size, grid_size)).reshape(2, -1).T[:, ::-1]
    phases = coordinates[..., None] * _compute_frequencies(EMBEDDING_WIDTH // 4)
    phases = np.hstack([sign * phases.reshape(grid_size**2, -1) for sign in (-1, 1)]).ravel()
    # As tensors, so that a traced graph holds one copy of each and not one for each use.
    return Rotation(*(ops.convert_to_tensor(f(phases), "float32") for f in (np.cos, np.sin)))


def _rotate_channels(x: Tensor, rotation: Rotation) -> Tensor:
    """Apply the rotary position embedding to [N × T, 256]."""
    swapped = ops.concatenate(ops.split(x, 2, -1)[::-1], -1)
    frames, swapped = (ops.reshape(y, (-1, rotation.sines.shape[0])) for y in (x, swapped))
    return ops.reshape(frames * rotation.cosines + swapped * rotation.sines, (-1, EMBEDDING_WIDTH))


def _compute_weights(query: Tensor, keys: Tensor, rotation: Rotation) -> Tensor:
    """Return the [T, K] attention weights of an unrotated `query` and rotated `keys`."""
    query = _rotate_channels(query * EMBEDDING_WIDTH**-0.5, rotation)
    return ops.softmax(ops.matmul(query, ops.transpose(keys)))
