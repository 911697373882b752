"""SAM 2.1-tiny's video model, for one object in one frame of S×S pixels at a time."""

from typing import NamedTuple

from keras import ops

from coinkeras.models.backbones.layers import Tensor
from coinkeras.models.backbones.weight_reader import PretrainedWeightReader
from coinkeras.models.sam2.image_encoder import ImageFeatures
from coinkeras.models.sam2.memory_attention import FrameMemory, MemoryAttention
from coinkeras.models.sam2.memory_encoder import MemoryEncoder
from coinkeras.models.sam2.model import HUB_MODEL_NAME, Sam2

_EMPTY_PROMPT_TOKEN_COUNT = 2


class TrackedMask(NamedTuple):
    """The candidate mask with the highest predicted IoU.

    Attributes:
        logits: [S/4, S/4], positive on the object.
        predicted_iou: The model's estimate of the mask's IoU.
        object_logit: Positive if the object is visible.
        pointer: [256], for the frame's memory.
    """

    logits: Tensor
    predicted_iou: Tensor
    object_logit: Tensor
    pointer: Tensor


class Sam2Video(Sam2):
    """The image model with a memory encoder and memory attention. The caller holds the memories."""

    def __init__(self) -> None:
        super().__init__()
        reader = PretrainedWeightReader(HUB_MODEL_NAME)
        self.memory_encoder = MemoryEncoder(reader, name="memory_encoder")
        self.memory_attention = MemoryAttention(reader, name="memory_attention")

    def encode_prompt(self, features: ImageFeatures, mask: Tensor) -> FrameMemory:
        """Compute the memory of a prompted frame.

        Args:
            features: The encoded image, with a batch size of 1.
            mask: [1, S, S, 1] in 0..1.

        Returns:
            The memory of that one frame.
        """
        # The published model decodes a pointer from the mask, but scores that pass as having no
        # object, and so replaces the pointer by this constant.
        pointers = self.memory_encoder.no_object_pointer.value
        return FrameMemory(self.memory_encoder(features.stride16, mask), pointers)

    def track_object(
        self, features: ImageFeatures, memory: FrameMemory, ages: Tensor
    ) -> TrackedMask:
        """Segment the object that the memory shows.

        Args:
            features: The encoded image, with a batch size of 1.
            memory: At least one frame's.
            ages: See `MemoryAttention.call`.

        Returns:
            The mask.
        """
        stride16 = self.memory_attention(features.stride16, memory, ages)
        stride16 += self.prompt_encoder.no_mask_embedding.value
        padding = self.prompt_encoder.embed_padding(1, _EMPTY_PROMPT_TOKEN_COUNT)
        prediction = self.decode_tokens(features, stride16, padding)
        index = 1 + ops.argmax(prediction.predicted_ious[0, 1:])
        return TrackedMask(
            logits=prediction.logits[0, index],
            predicted_iou=prediction.predicted_ious[0, index],
            object_logit=prediction.object_logits[0],
            pointer=self.memory_encoder.pointer_projection(prediction.mask_tokens[:, index])[0],
        )
