"""SAM 2.1's mask decoder: a two-way transformer and a hypernetwork for each candidate mask."""

from typing import Any, NamedTuple

from keras import ops

from coinkeras.models.backbones.layers import Tensor
from coinkeras.models.backbones.weight_reader import PretrainedWeightReader
from coinkeras.models.sam2.image_encoder import ImageFeatures
from coinkeras.models.sam2.layers import (
    EMBEDDING_WIDTH,
    CheckpointLayer,
    Transform,
    apply_attention,
    apply_gelu,
)

MASK_COUNT = 4
_HEAD_COUNT = 8
_BLOCK_COUNT = 2
_TRANSFORMER_NORM_EPSILON = 1e-5
_UPSAMPLING_NORM_EPSILON = 1e-6
# The output tokens, in order: object score, IoU, and one for each mask.
_OUTPUT_TOKEN_KEYS = ("obj_score_token", "iou_token", "mask_tokens")
_OBJECT_TOKEN_INDEX = 0
_IOU_TOKEN_INDEX = 1
_FIRST_MASK_TOKEN_INDEX = 2


class MaskPrediction(NamedTuple):
    """Four candidate masks: index 0 for an unambiguous prompt, 1 to 3 for an ambiguous one.

    Attributes:
        logits: [B, 4, H/4, W/4], positive on the object.
        predicted_ious: [B, 4], the model's estimate of each mask's IoU.
        object_logits: [B], positive if the object is visible.
        mask_tokens: [B, 4, 256], the output token of each mask.
    """

    logits: Tensor
    predicted_ious: Tensor
    object_logits: Tensor
    mask_tokens: Tensor


class ProjectedAttention(CheckpointLayer):
    """Multi-head attention with input and output projections, on [B, N, 256] sequences.

    Args:
        reader: The checkpoint.
        prefix: The prefix of the layer's keys in the checkpoint.
    """

    def __init__(self, reader: PretrainedWeightReader, prefix: str) -> None:
        super().__init__(reader, prefix)
        self.query_projection = self.load_dense("q_proj")
        self.key_projection = self.load_dense("k_proj")
        self.value_projection = self.load_dense("v_proj")
        self.output_projection = self.load_dense("o_proj")

    def call(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        query, key = self.query_projection(query), self.key_projection(key)
        attended = apply_attention(query, key, self.value_projection(value), _HEAD_COUNT)
        return self.output_projection(attended)


class TwoWayBlock(CheckpointLayer):
    """Updates the prompt tokens from the image tokens, then the image tokens from them.

    Args:
        reader: The checkpoint.
        index: The block's index in the transformer.
    """

    def __init__(self, reader: PretrainedWeightReader, index: int) -> None:
        prefix = f"mask_decoder.transformer.layers.{index}."
        super().__init__(reader, prefix, name=f"two_way_block{index}")
        self.is_first = index == 0
        self.self_attention = ProjectedAttention(reader, f"{prefix}self_attn.")
        self.token_to_image = ProjectedAttention(reader, f"{prefix}cross_attn_token_to_image.")
        self.image_to_token = ProjectedAttention(reader, f"{prefix}cross_attn_image_to_token.")
        self.mlp = self.load_relu_mlp("mlp")
        self.norms = [
            self.load_layer_norm(f"layer_norm{number}", _TRANSFORMER_NORM_EPSILON)
            for number in range(1, 5)
        ]

    def call(
        self, tokens: Tensor, image: Tensor, token_positions: Tensor, image_positions: Tensor
    ) -> tuple[Tensor, Tensor]:
        if self.is_first:
            tokens = self.self_attention(tokens, tokens, tokens)
        else:
            query = tokens + token_positions
            tokens += self.self_attention(query, query, tokens)
        tokens = self.norms[0](tokens)
        image_keys = image + image_positions
        tokens += self.token_to_image(tokens + token_positions, image_keys, image)
        tokens = self.norms[1](tokens)
        tokens = self.norms[2](tokens + self.mlp(tokens))
        image += self.image_to_token(image_keys, tokens + token_positions, tokens)
        return tokens, self.norms[3](image)


class MaskDecoder(CheckpointLayer):
    """Predicts candidate masks from image features and prompt tokens.

    Args:
        reader: The checkpoint.
    """

    def __init__(self, reader: PretrainedWeightReader, **kwargs: Any) -> None:
        super().__init__(reader, "mask_decoder.", **kwargs)
        self.output_tokens = [self.load_weight(f"{key}.weight") for key in _OUTPUT_TOKEN_KEYS]
        self.blocks = [TwoWayBlock(reader, index) for index in range(_BLOCK_COUNT)]
        self.final_attention = ProjectedAttention(
            reader, "mask_decoder.transformer.final_attn_token_to_image."
        )
        self.final_norm = self.load_layer_norm(
            "transformer.layer_norm_final_attn", _TRANSFORMER_NORM_EPSILON
        )
        self.stride8_upsampling = self._load_upsampling("upscale_conv1")
        self.stride8_norm = self.load_layer_norm("upscale_layer_norm", _UPSAMPLING_NORM_EPSILON)
        self.stride4_upsampling = self._load_upsampling("upscale_conv2")
        self.hypernetworks = [
            self.load_relu_mlp(f"output_hypernetworks_mlps.{index}", layer_count=3)
            for index in range(MASK_COUNT)
        ]
        self.iou_head = self.load_relu_mlp("iou_prediction_head", layer_count=3)
        self.object_head = self.load_relu_mlp("pred_obj_score_head", layer_count=3)

    def call(
        self, features: ImageFeatures, image_positions: Tensor, prompt_tokens: Tensor
    ) -> MaskPrediction:
        """Decode one prompt for each image.

        Args:
            features: The image features, with the dense prompt embedding added to `stride16`.
            image_positions: [1, H/16 × W/16, 256], from `PromptEncoder.embed_grid`.
            prompt_tokens: [B, N, 256], from `PromptEncoder`.

        Returns:
            The candidate masks.
        """
        batch_size = prompt_tokens.shape[0]
        output_tokens = ops.tile(
            ops.concatenate(list(self.output_tokens))[None], (batch_size, 1, 1)
        )
        tokens = token_positions = ops.concatenate([output_tokens, prompt_tokens], 1)
        image = ops.reshape(features.stride16, (batch_size, -1, EMBEDDING_WIDTH))
        for block in self.blocks:
            tokens, image = block(tokens, image, token_positions, image_positions)
        tokens += self.final_attention(tokens + token_positions, image + image_positions, image)
        tokens = self.final_norm(tokens)

        pixels = self.stride8_upsampling(ops.reshape(image, features.stride16.shape))
        pixels = apply_gelu(self.stride8_norm(pixels + features.stride8))
        pixels = apply_gelu(self.stride4_upsampling(pixels) + features.stride4)
        mask_kernels = [
            hypernetwork(tokens[:, index])
            for index, hypernetwork in enumerate(self.hypernetworks, _FIRST_MASK_TOKEN_INDEX)
        ]
        return MaskPrediction(
            ops.einsum("bmc,bhwc->bmhw", ops.stack(mask_kernels, 1), pixels),
            ops.sigmoid(self.iou_head(tokens[:, _IOU_TOKEN_INDEX])),
            self.object_head(tokens[:, _OBJECT_TOKEN_INDEX])[:, 0],
            tokens[:, _FIRST_MASK_TOKEN_INDEX : _FIRST_MASK_TOKEN_INDEX + MASK_COUNT],
        )

    def _load_upsampling(self, key: str) -> Transform:
        kernel = self.load_weight(f"{key}.weight", (2, 3, 1, 0))
        bias = self.load_weight(f"{key}.bias")
        return lambda x: ops.conv_transpose(x, kernel, strides=2) + bias.value
