"""The segmenter of `fast`: segments a search region, and updates its memory."""

from functools import partial
from typing import NamedTuple

import keras
import tensorflow as tf

from coinkeras.common.config.tracker import TrackerConfig
from coinkeras.models.segmenter.network import SegmentationNetwork
from coinkeras.ops import crops
from coinkeras.ops.filters import apply_box_filter
from coinkeras.tracking.core.prompt import MaskPrompt
from coinkeras.tracking.core.segmenter_state import (
    CropSegmenterState,
    MemoryState,
)
from coinkeras.tracking.core.stage_results import (
    KeyframeMatch,
    PoseEvidence,
    SegmentationProposal,
    SegmentationResult,
    compute_soft_mask,
)
from coinkeras.tracking.core.target_model import TargetModel
from coinkeras.tracking.localization.confidence import (
    compute_confidence_features,
    predict_confidence,
)
from coinkeras.tracking.localization.localizer import (
    RegionResult,
    compute_frame_box,
    localize_target,
)
from coinkeras.tracking.localization.motion import create_motion_state, update_motion_state
from coinkeras.tracking.localization.presence import (
    TrackCandidate,
    create_presence_state,
    decide_presence,
)
from coinkeras.tracking.segmentation.component_filter import suppress_unrelated_components
from coinkeras.tracking.segmentation.region_segmenter import RegionSegmenter
from coinkeras.tracking.segmentation.target_model import (
    create_target_model,
    fit_distractor,
    fit_prompt,
)

_MIN_MEAN_LOGIT = 0.0016  # The mean of the positive logits below which a mask counts as empty.
_KEYFRAME_LOGIT = 6.0  # Of a prompt's pixels.


class CropContext(NamedTuple):
    """What `finalize_mask` needs of `propose_mask`.

    Attributes:
        result: of the selected search region.
        has_jumped: bool, whether the mask is far from the previous one.
        is_keyframe: bool, whether the frame is a prompted one.
    """

    result: RegionResult
    has_jumped: tf.Tensor
    is_keyframe: tf.Tensor


class CropSegmenter:
    """A `Segmenter` that follows the object with a search region. It holds nothing of any object.

    Args:
        network: the encoder and the decoder.
        config: the tracker's options.
    """

    def __init__(self, network: SegmentationNetwork, config: TrackerConfig) -> None:
        self.network, self._config = network, config
        self.region_segmenter = RegionSegmenter(network, config)

    @property
    def models(self) -> list[keras.Model]:
        """See `Segmenter.models`."""
        return self.network.models

    def create_target(self) -> TargetModel:
        """See `Segmenter.create_target`."""
        return create_target_model(self.network)

    def enroll_prompt(
        self, target: TargetModel, prompt: MaskPrompt, prompt_count: tf.Tensor
    ) -> TargetModel:
        """See `Segmenter.enroll_prompt`."""
        return fit_prompt(self.network, self._config, target, prompt, prompt_count)

    def enroll_distractor(self, target: TargetModel, prompt: MaskPrompt) -> TargetModel:
        """See `Segmenter.enroll_distractor`."""
        return fit_distractor(self.network, self._config, target, prompt)

    def create_state(self, target: TargetModel, box: tf.Tensor | None = None) -> CropSegmenterState:
        """See `Segmenter.create_state`."""
        size = self.network.size
        memory = MemoryState(
            normal_equations=target.normal_equations,
            previous_mask=tf.zeros([size // 4, size // 4, 1]),
            previous_keys=tf.zeros([size // 8, size // 8, self.network.channels["keys"]]),
        )
        motion = create_motion_state(target.region_size, box)
        return CropSegmenterState(motion, create_presence_state(), memory)

    def propose_mask(
        self,
        image: tf.Tensor,
        keyframe: KeyframeMatch,
        rigidity: tf.Tensor,
        target: TargetModel,
        state: CropSegmenterState,
        occupied: tf.Tensor,
    ) -> SegmentationProposal[CropContext]:
        """See `Segmenter.propose_mask`."""
        score_image = partial(self.region_segmenter.score_image, target, occupied)
        segment_region = partial(self.region_segmenter.segment_region, image, target, state)
        result = localize_target(segment_region, score_image, image, keyframe, state)
        features = result.features
        scores = features["coarse_scores"][..., :1]
        logits = suppress_unrelated_components(result.logits, features["prior"], scores)
        keyframe_mask = tf.image.resize(keyframe.mask, logits.shape)[..., 0]
        is_restart = keyframe.is_found & ~result.is_tracked
        logits = tf.where(is_restart, _KEYFRAME_LOGIT * (2 * keyframe_mask - 1), logits)

        coarse_mask = tf.nn.avg_pool(compute_soft_mask(logits)[None, ..., None], 4, 4, "VALID")
        prior = features["prior"]
        prior_overlap = apply_box_filter(prior[0, ::2, ::2, 0], 5) * coarse_mask[0, ..., 0]
        has_jumped = (tf.reduce_max(prior) > 0.5) & (tf.reduce_max(prior_overlap) < 0.02)
        context = CropContext(result, has_jumped, keyframe.is_found)
        return self.region_segmenter.create_proposal(result, logits, target, context)

    def finalize_mask(
        self,
        image: tf.Tensor,
        proposal: SegmentationProposal[CropContext],
        evidence: PoseEvidence,
        target: TargetModel,
        state: CropSegmenterState,
    ) -> tuple[SegmentationResult, CropSegmenterState]:
        """See `Segmenter.finalize_mask`."""
        (result, has_jumped, is_keyframe), frame_size = (
            proposal.context,
            crops.get_image_size(image),
        )
        shape_prior = evidence.shape_prior_logits[..., None]
        shape_prior = tf.image.resize(shape_prior, proposal.logits.shape)[..., 0]
        logits = proposal.logits + shape_prior
        # The box includes occluded parts, so that the search region stays centered on the object.
        box = compute_frame_box((logits > 0) | (shape_prior > 0.5), result.region)
        is_confident = is_keyframe | (result.quality_logits[0] > 0)
        candidate = TrackCandidate(
            has_mask=is_confident & (tf.reduce_mean(tf.nn.relu(logits)) > _MIN_MEAN_LOGIT),
            appearance_score=proposal.appearance_score,
            is_tracked=result.is_tracked,
            has_jumped=has_jumped,
            is_keyframe=is_keyframe,
            is_truncated=crops.touches_border(box, frame_size),
        )
        decision, presence = decide_presence(candidate, evidence, state.presence)
        motion = update_motion_state(
            state.motion, frame_size, result.region, box, result.is_tracked, decision
        )
        memory = self.region_segmenter.update_memory(
            result,
            compute_soft_mask(logits),
            decision.update_weight,
            decision.is_accepted,
            state.memory,
        )
        if self.network.has_quality_head:
            confidence = tf.sigmoid(result.quality_logits[0])
        else:
            confidence = predict_confidence(compute_confidence_features(proposal, evidence))
        logits = tf.where(decision.is_reported, logits, -1.0)
        segmentation = SegmentationResult(
            crops.paste_mask(logits, result.region, frame_size),
            tf.where(decision.is_reported, confidence, 0.0),
        )
        return segmentation, CropSegmenterState(motion, presence, memory)
