"""SAM 2.1's prompt encoder, for points and box corners."""

import math
from enum import IntEnum
from typing import Any

from keras import ops

from coinkeras.models.backbones.layers import Tensor
from coinkeras.models.backbones.weight_reader import PretrainedWeightReader
from coinkeras.models.sam2.layers import EMBEDDING_WIDTH, CheckpointLayer


class PointLabel(IntEnum):
    """The meaning of a prompt point. The values index the checkpoint's label embeddings."""

    NEGATIVE = 0
    POSITIVE = 1
    BOX_TOP_LEFT = 2
    BOX_BOTTOM_RIGHT = 3


class PromptEncoder(CheckpointLayer):
    """Embeds labeled points and the image grid with the same random Fourier features.

    Args:
        reader: The checkpoint.
    """

    def __init__(self, reader: PretrainedWeightReader, **kwargs: Any) -> None:
        super().__init__(reader, "", **kwargs)
        self.frequencies = self.load_weight("prompt_encoder.shared_embedding.positional_embedding")
        self.label_embeddings = self.load_weight("prompt_encoder.point_embed.weight")
        self.padding_embedding = self.load_weight("prompt_encoder.not_a_point_embed.weight")
        self.no_mask_embedding = self.load_weight("prompt_encoder.no_mask_embed.weight")
        self.no_memory_embedding = self.load_weight("no_memory_embedding")

    def call(self, points: Tensor, labels: Tensor) -> Tensor:
        """Embed a prompt.

        Args:
            points: float32 [B, N, 2], as (x, y) with the image spanning 0 to 1.
            labels: int32 [B, N], of `PointLabel`.

        Returns:
            [B, N + 1, 256]: a token for each point, and the padding token.
        """
        tokens = self._embed_coordinates(points) + ops.take(self.label_embeddings, labels, 0)
        return ops.concatenate([tokens, self.embed_padding(points.shape[0], 1)], 1)

    def embed_padding(self, batch_size: int, token_count: int) -> Tensor:
        """Return [batch_size, token_count, 256] copies of the token that stands for no point."""
        return ops.broadcast_to(self.padding_embedding, (batch_size, token_count, EMBEDDING_WIDTH))

    def embed_grid(self, height: int, width: int) -> Tensor:
        """Embed the cell centers of a feature map.

        Args:
            height: The map's row count.
            width: The map's column count.

        Returns:
            [1, height × width, 256], in row-major order.
        """
        x, y = ops.meshgrid(*((ops.arange(n, dtype="float32") + 0.5) / n for n in (width, height)))
        return self._embed_coordinates(ops.reshape(ops.stack([x, y], -1), (1, -1, 2)))

    def _embed_coordinates(self, points: Tensor) -> Tensor:
        phases = 2 * math.pi * ops.matmul(2 * points - 1, self.frequencies)
        return ops.concatenate([ops.sin(phases), ops.cos(phases)], -1)
