"""The thesis's segmenter: a fine-tuned network on every whole frame, and its post-processing."""

import keras
import tensorflow as tf

from coinkeras.common.config.tracker import TrackerConfig
from coinkeras.ops.components import fill_holes, select_largest_component
from coinkeras.ops.crops import compute_bounding_box, crop_region
from coinkeras.ops.side_probability import compute_obverse_probability
from coinkeras.tracking.core.constants import POSE_CROP_SIZE
from coinkeras.tracking.core.prompt import MaskPrompt
from coinkeras.tracking.core.stage_results import (
    KeyframeMatch,
    PoseEvidence,
    SegmentationProposal,
    SegmentationResult,
)
from coinkeras.tracking.localization.motion import enclose_box

_MASK_LOGIT = 8.0  # Stands for a pixel of the binary mask.


class FullFrameSegmenter:
    """A `Segmenter` without state: the largest foreground component, with its holes filled.

    Args:
        model: the network, fine-tuned on one object.
        config: gives the working size, and the threshold on 1 - background.
    """

    def __init__(self, model: keras.Model, config: TrackerConfig) -> None:
        self.models, self._config = [model], config

    def create_target(self) -> tuple[()]:
        """See `Segmenter.create_target`. The network's weights are the only model."""
        return ()

    def enroll_prompt(
        self, target: tuple[()], prompt: MaskPrompt, prompt_count: tf.Tensor
    ) -> tuple[()]:
        """See `Segmenter.enroll_prompt`."""
        return ()

    def enroll_distractor(self, target: tuple[()], prompt: MaskPrompt) -> tuple[()]:
        """See `Segmenter.enroll_distractor`."""
        return ()

    def create_state(self, target: tuple[()], box: tf.Tensor | None = None) -> tuple[()]:
        """See `Segmenter.create_state`."""
        return ()

    def propose_mask(
        self,
        image: tf.Tensor,
        keyframe: KeyframeMatch,
        rigidity: tf.Tensor,
        target: tuple[()],
        state: tuple[()],
        occupied: tf.Tensor,
    ) -> SegmentationProposal[SegmentationResult]:
        """See `Segmenter.propose_mask`. The proposal's context is the final result."""
        working_image = _limit_image_size(image, self._config.working_size)
        scores = tf.sigmoid(self.models[0]({"image": working_image[None]}))
        foreground = 1 - scores[0, ..., 0]
        margins = foreground - self._config.threshold
        component = fill_holes(select_largest_component(margins > 0))
        weights = tf.cast(component, tf.float32)
        confidence = tf.math.divide_no_nan(
            tf.reduce_sum(foreground * weights), tf.reduce_sum(weights)
        )
        # Interpolating the margins, not the binary mask, gives the contour subpixel precision.
        margins = (2 * weights - 1) * tf.abs(margins)
        mask = tf.image.resize(margins[..., None], tf.shape(image)[:2])[..., 0] > 0
        region = enclose_box(compute_bounding_box(mask))
        coverage = crop_region(tf.cast(mask[..., None], tf.uint8), region, POSE_CROP_SIZE)[..., 0]
        return SegmentationProposal(
            region=region,
            pixels=crop_region(image, region, POSE_CROP_SIZE),
            logits=_MASK_LOGIT * (2 * coverage - 1),
            p_obverse=compute_obverse_probability(scores[..., 1:], component[None, ..., None])[0],
            appearance_score=tf.constant(1.0),
            context=SegmentationResult(mask, confidence),
        )

    def finalize_mask(
        self,
        image: tf.Tensor,
        proposal: SegmentationProposal[SegmentationResult],
        evidence: PoseEvidence,
        target: tuple[()],
        state: tuple[()],
    ) -> tuple[SegmentationResult, tuple[()]]:
        """See `Segmenter.finalize_mask`."""
        return proposal.context, ()


def _limit_image_size(image: tf.Tensor, max_size: int) -> tf.Tensor:
    """Return `image` [H, W, 3] as float32, reduced by area averaging if it exceeds `max_size`."""
    size = tf.cast(tf.shape(image)[:2], tf.float32)
    size = tf.maximum(tf.round(size * tf.minimum(1.0, max_size / tf.reduce_max(size))), 1.0)
    return tf.image.resize(image, tf.cast(size, tf.int32), "area")
