"""The state of the crop segmenter and of the stages that it runs.

Every field is a tensor of fixed shape, and a float32 scalar unless its description says otherwise.
"""

from typing import NamedTuple

import tensorflow as tf


class MotionState(NamedTuple):
    """Where the object was. Positions and sizes are in frame pixels.

    Attributes:
        lost_frame_count: consecutive frames without an accepted mask.
        center: [2], x and y of the last accepted box.
        velocity: [2], in pixels per frame.
        region_size: edge length of the next search region.
        mean_region_size: its running mean; `UNKNOWN_SIZE` until the object's size is known.
        previous_region: [4], the search region of the last accepted mask.
        rejected_positions: [3, 2], centers of the last re-detections that failed.
    """

    lost_frame_count: tf.Tensor
    center: tf.Tensor
    velocity: tf.Tensor
    region_size: tf.Tensor
    mean_region_size: tf.Tensor
    previous_region: tf.Tensor
    rejected_positions: tf.Tensor


class PresenceState(NamedTuple):
    """How well the track has been confirmed.

    Attributes:
        uncertainty: grows on consecutive unconfirmed frames.
        match_confidence: positive once a side template has matched the track.
        suppressed_frame_count: consecutive frames that were tracked but not reported.
        mean_dissimilarity: [2], the running mean for each side on confirmed frames.
    """

    uncertainty: tf.Tensor
    match_confidence: tf.Tensor
    suppressed_frame_count: tf.Tensor
    mean_dissimilarity: tf.Tensor


class MemoryState(NamedTuple):
    """What the crop segmenter has learned from recent frames, for crops of S pixels.

    Attributes:
        normal_equations: for each feature scale, their running mean, [C, C + 1].
        previous_mask: [S/4, S/4, 1] in the previous search region.
        previous_keys: [S/8, S/8, K], the features by which that mask is propagated.
    """

    normal_equations: dict[str, tf.Tensor]
    previous_mask: tf.Tensor
    previous_keys: tf.Tensor


class CropSegmenterState(NamedTuple):
    """The states of the stages that the crop segmenter runs."""

    motion: MotionState
    presence: PresenceState
    memory: MemoryState
