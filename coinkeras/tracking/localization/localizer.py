"""Localizes the object in a frame: in one search region or, if that fails, in a second."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from coinkeras.ops import crops
from coinkeras.tracking.core.segmenter_state import CropSegmenterState, MotionState
from coinkeras.tracking.core.stage_results import KeyframeMatch
from coinkeras.tracking.core.state import select_state
from coinkeras.tracking.localization.motion import LOST_TIMEOUT_FRAMES, compute_box_center
from coinkeras.tracking.localization.presence import HIGH_APPEARANCE_SCORE, LOW_APPEARANCE_SCORE
from coinkeras.tracking.localization.redetection import ScoreFunction
from coinkeras.tracking.localization.search_region import select_search_region


class RegionResult(NamedTuple):
    """The network's output for one search region, whose crop has an edge length of S px.

    Attributes:
        region: [4], (x, y, w, h) in frame pixels.
        is_tracked: bool, whether the region continues a track.
        pixels: [S/2, S/2, 3], RGB in 0..255.
        logits: [S/2, S/2], of the mask.
        quality_logits: [2], of the confidence and of the mask's IoU.
        appearance_score: About 1 if the masked pixels resemble the prompts; 0 without a mask.
        features: Feature maps and decoder hints by name, each with a batch axis.
    """

    region: tf.Tensor
    is_tracked: tf.Tensor
    pixels: tf.Tensor
    logits: tf.Tensor
    quality_logits: tf.Tensor
    appearance_score: tf.Tensor
    features: dict[str, tf.Tensor]


def compute_frame_box(mask: tf.Tensor, region: tf.Tensor) -> tf.Tensor:
    """Return the box (x, y, w, h) in frame pixels of a bool `mask` [L, L] that covers `region`."""
    box = crops.compute_bounding_box(mask) * (region[2] / mask.shape[0])
    return box + tf.pad(region[:2], [[0, 2]])


def localize_target(
    segment_region: Callable[[tf.Tensor, tf.Tensor], RegionResult],
    score_image: ScoreFunction,
    image: tf.Tensor,
    keyframe: KeyframeMatch,
    state: CropSegmenterState,
) -> RegionResult:
    """Segment the region of `select_search_region`, and at most one more.

    If a stable track finds nothing like the object, the whole frame is searched at once. If the
    region's border cuts the mask, the second region is centered on that mask.

    Args:
        segment_region: From (region [4], is_tracked) to the network's result.
        score_image: The network and the target model, for re-detection.
        image: uint8 [H, W, 3].
        keyframe: The nearest prompted image.
        state: That of the previous frame.

    Returns:
        The second region's result if it resembles the prompts, and otherwise the first's.
    """
    # One trace serves both passes, and gives the shapes of the loop's initial value.
    segment = tf.function(segment_region, autograph=False).get_concrete_function(
        tf.TensorSpec([4]), tf.TensorSpec([], tf.bool)
    )
    is_track_stable = (state.motion.lost_frame_count == 0) & (state.presence.uncertainty == 0)

    def run_pass(index: tf.Tensor, motion: MotionState, best: RegionResult) -> tuple:
        region, is_tracked = select_search_region(
            score_image, image, keyframe, motion, state.presence
        )
        result = segment(tf.ensure_shape(region, [4]), tf.ensure_shape(is_tracked, []))
        mask, score = result.logits > 0, result.appearance_score
        min_score = tf.where(is_tracked, LOW_APPEARANCE_SCORE, HIGH_APPEARANCE_SCORE)
        best = select_state((index == 0) | (score > min_score), result, best)
        box, is_missed = crops.compute_bounding_box(mask), score < LOW_APPEARANCE_SCORE
        is_truncated_by_region = tf.reduce_any(
            (box[:2] == 0) | (box[:2] + box[2:] == mask.shape[0])
        )
        motion = motion._replace(
            lost_frame_count=tf.where(is_missed, LOST_TIMEOUT_FRAMES, 0.0),
            center=compute_box_center(compute_frame_box(mask, result.region)),
            velocity=tf.zeros([2]),
        )
        is_retried = is_track_stable & (is_missed | is_truncated_by_region) & ~keyframe.is_found
        return index + tf.where(is_retried, 1, 2), motion, best

    empty = tf.nest.map_structure(lambda x: tf.zeros(x.shape, x.dtype), segment.structured_outputs)
    initial_values = (tf.constant(0), state.motion, empty)
    return tf.while_loop(lambda index, *_: index < 2, run_pass, initial_values)[2]
