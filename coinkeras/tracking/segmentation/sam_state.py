"""The template and the state of `SamSegmenter`, and what it passes between its two steps."""

from typing import NamedTuple

import tensorflow as tf

from coinkeras.tracking.core.segmenter_state import CropSegmenterState
from coinkeras.tracking.core.target_model import TargetModel
from coinkeras.tracking.localization.localizer import RegionResult
from coinkeras.tracking.segmentation.sam_memory import MemoryBank
from coinkeras.tracking.segmentation.sam_tracker import SamResult


class SamTarget(NamedTuple):
    """The template of `SamSegmenter`: the crop network's target model, and SAM's memories."""

    crop: TargetModel
    prompts: MemoryBank


class SamState(NamedTuple):
    """The state of `SamSegmenter`.

    Attributes:
        crop: The motion model and the crop network's memory.
        frames: SAM's memories of recent frames.
        box_size: [2], the width and height of the last mask, in frame pixels.
        confidence: That of the previous frame.
        skip_count: int32, on how many more frames SAM may be skipped.
    """

    crop: CropSegmenterState
    frames: MemoryBank
    box_size: tf.Tensor
    confidence: tf.Tensor
    skip_count: tf.Tensor


class PassResult(NamedTuple):
    """The result of one pass over a frame.

    Attributes:
        crop: The crop network's.
        sam: SAM's, which means nothing unless `has_sam`.
        logits: [L, L], the combined mask over `crop.region`.
        has_sam: bool, whether SAM ran.
        is_found: bool, whether the mask is accepted.
        is_keyframe: bool, whether the frame is a prompted one.
        confidence: The probability that the mask is on the object.
        skip_count: That of the next state.
    """

    crop: RegionResult
    sam: SamResult
    logits: tf.Tensor
    has_sam: tf.Tensor
    is_found: tf.Tensor
    is_keyframe: tf.Tensor
    confidence: tf.Tensor
    skip_count: tf.Tensor
