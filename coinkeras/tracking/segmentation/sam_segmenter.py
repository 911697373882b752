"""The segmenter of `accurate`: SAM 2.1 finds the object, and the crop network refines its edge."""

import tensorflow as tf

from coinkeras.common.config.tracker import TrackerConfig
from coinkeras.ops import crops
from coinkeras.tracking.core.prompt import MaskPrompt
from coinkeras.tracking.core.stage_results import (
    KeyframeMatch,
    PoseEvidence,
    SegmentationProposal,
    SegmentationResult,
    compute_soft_mask,
)
from coinkeras.tracking.core.state import select_state
from coinkeras.tracking.localization.localizer import compute_frame_box
from coinkeras.tracking.localization.motion import update_motion_state
from coinkeras.tracking.localization.presence import PresenceDecision
from coinkeras.tracking.segmentation.crop_segmenter import CropSegmenter
from coinkeras.tracking.segmentation.sam_localizer import SamLocalizer
from coinkeras.tracking.segmentation.sam_memory import (
    add_frame_memory,
    add_prompt_memory,
    create_memory_bank,
)
from coinkeras.tracking.segmentation.sam_state import PassResult, SamState, SamTarget
from coinkeras.tracking.segmentation.sam_tracker import SamTracker

_MIN_MEMORY_CONFIDENCE = 0.5  # Below it, a mask is reported but not memorized.


class SamSegmenter:
    """A `Segmenter` on SAM 2.1's video model. It holds nothing of any object.

    Args:
        crop_segmenter: Supplies the crop network and its target model.
        config: The tracker's options.
    """

    def __init__(self, crop_segmenter: CropSegmenter, config: TrackerConfig) -> None:
        self._crop, self._size = crop_segmenter, config.sam_size
        self._sam = SamTracker(self._size)
        self._localizer = SamLocalizer(self._sam, crop_segmenter.region_segmenter)
        self.models = [*crop_segmenter.models, self._sam.model]

    def create_target(self) -> SamTarget:
        """See `Segmenter.create_target`."""
        return SamTarget(self._crop.create_target(), create_memory_bank(self._size))

    def enroll_prompt(
        self, target: SamTarget, prompt: MaskPrompt, prompt_count: tf.Tensor
    ) -> SamTarget:
        """See `Segmenter.enroll_prompt`."""
        return SamTarget(
            self._crop.enroll_prompt(target.crop, prompt, prompt_count),
            add_prompt_memory(target.prompts, self._sam.encode_prompt(prompt), prompt.side_index),
        )

    def enroll_distractor(self, target: SamTarget, prompt: MaskPrompt) -> SamTarget:
        """See `Segmenter.enroll_distractor`."""
        return target._replace(crop=self._crop.enroll_distractor(target.crop, prompt))

    def create_state(self, target: SamTarget, box: tf.Tensor | None = None) -> SamState:
        """See `Segmenter.create_state`."""
        return SamState(
            crop=self._crop.create_state(target.crop, box),
            frames=create_memory_bank(self._size),
            box_size=tf.zeros([2]) if box is None else box[2:],
            confidence=tf.constant(0.0),
            skip_count=tf.constant(0),
        )

    def propose_mask(
        self,
        image: tf.Tensor,
        keyframe: KeyframeMatch,
        rigidity: tf.Tensor,
        target: SamTarget,
        state: SamState,
        occupied: tf.Tensor,
    ) -> SegmentationProposal[PassResult]:
        """See `Segmenter.propose_mask`."""
        result = self._localizer.localize_target(image, keyframe, target, state, occupied)
        return self._crop.region_segmenter.create_proposal(
            result.crop, result.logits, target.crop, result
        )

    def finalize_mask(
        self,
        image: tf.Tensor,
        proposal: SegmentationProposal[PassResult],
        evidence: PoseEvidence,
        target: SamTarget,
        state: SamState,
    ) -> tuple[SegmentationResult, SamState]:
        """See `Segmenter.finalize_mask`. The shape prior is unused: it does not improve SAM."""
        result, region, frame_size = proposal.context, proposal.region, crops.get_image_size(image)
        logits = proposal.logits
        mask, box = compute_soft_mask(logits), compute_frame_box(logits > 0, region)
        is_visible = result.is_found & (box[2] > 0)
        is_confident = result.is_keyframe | (result.confidence > _MIN_MEMORY_CONFIDENCE)
        is_reliable = is_visible & is_confident
        weight = tf.cast(is_reliable, tf.float32)

        decision = PresenceDecision(is_visible, is_visible, tf.constant(False), weight)
        crop_state = state.crop._replace(
            motion=update_motion_state(
                state.crop.motion, frame_size, region, box, result.crop.is_tracked, decision
            ),
            memory=self._crop.region_segmenter.update_memory(
                result.crop, mask, weight, is_visible, state.crop.memory
            ),
        )
        frames = select_state(result.is_keyframe, create_memory_bank(self._size), state.frames)
        next_frames = tf.cond(
            result.has_sam & is_reliable,
            lambda: add_frame_memory(frames, self._sam.encode_frame(result.sam, mask, region)),
            lambda: frames,
        )
        confidence = tf.where(is_visible, result.confidence, 0.0)
        next_state = SamState(
            crop=crop_state,
            frames=next_frames,
            box_size=tf.where(is_visible, box[2:], state.box_size),
            confidence=confidence,
            skip_count=tf.where(is_visible, result.skip_count, 0),
        )
        frame_mask = crops.paste_mask(tf.where(is_visible, logits, -1.0), region, frame_size)
        return SegmentationResult(frame_mask, confidence), next_state
