"""Runs SAM 2.1's video model on a rectangular region of a frame, stretched to a square."""

from typing import NamedTuple

import tensorflow as tf

from coinkeras.models.sam2.layers import EMBEDDING_WIDTH
from coinkeras.models.sam2.memory_attention import FrameMemory
from coinkeras.models.sam2.video_model import Sam2Video, TrackedMask
from coinkeras.ops import crops
from coinkeras.tracking.core.prompt import MaskPrompt, resample_prompt
from coinkeras.tracking.segmentation.sam_memory import MemoryBank, read_memories

_MARGIN = 0.4  # The context on each edge of the object's box, in object lengths.
_MIN_REGION_FRACTION = 0.2  # Of the frame's longer edge. A small object moves far for its size.
_BACKGROUND_LOGIT = -10.0


class SamResult(NamedTuple):
    """The model's output for one region, whose crop has an edge length of S pixels.

    Attributes:
        region: [4], (x, y, w, h) in frame pixels, inside the frame.
        mask: The mask over that region, and its scores.
        stride16: [1, S/16, S/16, 256], the features from which its memory is encoded.
    """

    region: tf.Tensor
    mask: TrackedMask
    stride16: tf.Tensor

    def compute_box(self) -> tf.Tensor:
        """Return the mask's box (x, y, w, h) in frame pixels, of size zero if it is empty."""
        steps = tf.tile(self.region[2:] * (1 / self.mask.logits.shape[0]), [2])
        box = crops.compute_bounding_box(self.mask.logits > 0) * steps
        return box + tf.pad(self.region[:2], [[0, 2]])

    def resample_logits(self, region: tf.Tensor, size: int) -> tf.Tensor:
        """Return the mask's logits [size, size] over `region`, (x, y, w, h) in frame pixels."""
        # The border is replicated, since the sampling returns zeros beyond the outer cell centers.
        padded = tf.pad(self.mask.logits - _BACKGROUND_LOGIT, [[1, 1], [1, 1]], "SYMMETRIC")
        step = self.region[2:] * (1 / self.mask.logits.shape[0])
        padded_region = self.region + tf.concat([-step, 2 * step], 0)
        return _resample_map(padded, padded_region, region, size) + _BACKGROUND_LOGIT


def compute_context_region(box: tf.Tensor, length: tf.Tensor, image: tf.Tensor) -> tf.Tensor:
    """Compute the region that the model sees around an object.

    Args:
        box: [4], the object's (x, y, w, h) in pixels.
        length: The object's recent length in pixels, which sets the margin.
        image: [H, W, 3], the frame.

    Returns:
        [4], (x, y, w, h) in whole pixels, shifted and clipped to lie inside the frame.
    """
    frame_size = crops.get_image_size(image)
    min_size = _MIN_REGION_FRACTION * tf.reduce_max(frame_size)
    size = tf.maximum(box[2:] + 2 * _MARGIN * length, min_size)
    size = tf.minimum(tf.math.ceil(size), frame_size)
    corner = tf.clip_by_value(tf.round(box[:2] + (box[2:] - size) / 2), 0.0, frame_size - size)
    return tf.concat([corner, size], 0)


class SamTracker:
    """The video model at one input size. It holds nothing of any object.

    Args:
        size: The model's input size in pixels, a multiple of 64.

    Attributes:
        model: The Keras model that holds the variables.
    """

    def __init__(self, size: int) -> None:
        self.model, self._size = Sam2Video(), size
        # Enrollment and the step share one trace of each encoder.
        self._encode_image = tf.function(self.model.image_encoder, autograph=False)
        self._encode_memory = tf.function(self.model.memory_encoder, autograph=False)

    def encode_prompt(self, prompt: MaskPrompt) -> FrameMemory:
        """Return the memory of the region around the mask of `prompt`."""
        box = crops.compute_bounding_box(prompt.mask)
        region = compute_context_region(box, tf.reduce_max(box[2:]), prompt.image)
        crop = resample_prompt(prompt, region, tf.constant([self._size] * 2))
        crop = tf.ensure_shape(crop[None], [1, self._size, self._size, 4])
        return self.model.encode_prompt(self._encode_image(crop[..., :3]), crop[..., 3:])

    def track_object(
        self, image: tf.Tensor, region: tf.Tensor, prompts: MemoryBank, frames: MemoryBank
    ) -> SamResult:
        """Segment the object in one region.

        Args:
            image: uint8 [H, W, 3], the frame.
            region: [4], from `compute_context_region`.
            prompts: The memories of the object's prompts.
            frames: Those of recent frames.

        Returns:
            The result.
        """
        pixels = crops.crop_region(image, region, self._size)
        features = self._encode_image(tf.ensure_shape(pixels[None], [1, *[self._size] * 2, 3]))
        mask = self.model.track_object(features, *read_memories(prompts, frames))
        return SamResult(region, mask, features.stride16)

    def create_empty_result(self) -> SamResult:
        """Return a result with the shapes of that of `track_object`, and no mask."""
        zero, grid_size = tf.constant(0.0), self._size // 16
        mask = TrackedMask(tf.zeros([self._size // 4] * 2), zero, zero, tf.zeros([EMBEDDING_WIDTH]))
        return SamResult(tf.ones([4]), mask, tf.zeros([1, grid_size, grid_size, EMBEDDING_WIDTH]))

    def encode_frame(self, result: SamResult, mask: tf.Tensor, region: tf.Tensor) -> FrameMemory:
        """Compute the memory of a tracked frame.

        Args:
            result: From `track_object`.
            mask: [L, L] in 0..1, the frame's final mask.
            region: [4], the region that `mask` covers, (x, y, w, h) in frame pixels.

        Returns:
            The memory of that one frame.
        """
        masks = _resample_map(mask, region, result.region, self._size)[None, ..., None]
        return FrameMemory(self._encode_memory(result.stride16, masks), result.mask.pointer[None])


def _resample_map(values: tf.Tensor, source: tf.Tensor, region: tf.Tensor, size: int) -> tf.Tensor:
    """Resample `values` [L, L], which cover the region `source`, to [size, size] over `region`."""
    scale = tf.tile(values.shape[0] / source[2:], [2])
    relative_region = (region - tf.pad(source[:2], [[0, 2]])) * scale
    resampled = crops.sample_regions(values[..., None], relative_region[None], [size, size])
    return tf.ensure_shape(resampled[0, ..., 0], [size, size])
