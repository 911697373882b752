"""Localizes the object in a frame with SAM 2.1 and the crop network, in one pass or more."""

from enum import IntEnum
from functools import partial
from typing import NamedTuple

import tensorflow as tf

from coinkeras.ops import crops
from coinkeras.tracking.core.constants import REGION_SCALE
from coinkeras.tracking.core.stage_results import KeyframeMatch
from coinkeras.tracking.core.state import select_state
from coinkeras.tracking.localization.localizer import compute_frame_box
from coinkeras.tracking.localization.motion import (
    LOST_TIMEOUT_FRAMES,
    compute_box_center,
    enclose_box,
    predict_region,
)
from coinkeras.tracking.localization.redetection import score_positions
from coinkeras.tracking.segmentation.region_segmenter import RegionSegmenter
from coinkeras.tracking.segmentation.sam_state import PassResult, SamState, SamTarget
from coinkeras.tracking.segmentation.sam_tracker import (
    SamResult,
    SamTracker,
    compute_context_region,
)

# The IoUs of the crop network's mask above which SAM is skipped: with SAM's on the last frame that
# had both, and since then with the previous mask.
_MIN_SAM_IOU, _MIN_PREVIOUS_IOU = 0.95, 0.85
_MAX_SKIP_COUNT = 2  # Consecutive frames without SAM.
_MIN_CROP_SCALE = 1.35  # The edge length of the crop network's region, in lengths of SAM's mask.
_SAM_WEIGHT, _CROP_WEIGHT = 0.5, 0.2  # Of each network's logits in the combined mask.
_KEYFRAME_LOGIT = 10.0


class Pass(IntEnum):
    """Where a pass looks. A frame runs consecutive passes until one finds the object."""

    CROP_ONLY = 0
    TRAJECTORY = 1
    REDETECTION = 2
    WHOLE_FRAME = 3


class SamLocalizer(NamedTuple):
    """The two networks."""

    sam: SamTracker
    region_segmenter: RegionSegmenter

    def localize_target(
        self,
        image: tf.Tensor,
        keyframe: KeyframeMatch,
        target: SamTarget,
        state: SamState,
        occupied: tf.Tensor,
    ) -> PassResult:
        """Run the passes of one frame. `Segmenter.propose_mask` describes the arguments.

        SAM is skipped while both networks have agreed and the mask hardly changes. The frame in
        which a track is lost is searched again. Later ones alternate between the last two passes.

        Returns:
            The result of the last pass.
        """
        lost_count = tf.cast(state.crop.motion.lost_frame_count, tf.int32)
        search_count = lost_count - int(LOST_TIMEOUT_FRAMES)
        first = tf.where(search_count < 0, Pass.TRAJECTORY, Pass.REDETECTION + search_count % 2)
        first = tf.where(state.skip_count > 0, Pass.CROP_ONLY, first)
        first = tf.where(keyframe.is_found, Pass.TRAJECTORY, first)
        last = tf.where(search_count == 0, Pass.WHOLE_FRAME, first)
        last = tf.where(lost_count == 0, Pass.REDETECTION, last)
        # One trace serves every pass, and gives the shapes of the loop's initial value.
        run_pass = tf.function(
            partial(self._run_pass, image, keyframe, target, state, occupied), autograph=False
        ).get_concrete_function(tf.TensorSpec([], tf.int32))
        empty = tf.nest.map_structure(
            lambda x: tf.zeros(x.shape, x.dtype), run_pass.structured_outputs
        )
        return tf.while_loop(
            lambda index, result: (index <= last) & ~result.is_found,
            lambda index, _: (index + 1, run_pass(index)),
            (first, empty),
        )[1]

    def _run_pass(
        self,
        image: tf.Tensor,
        keyframe: KeyframeMatch,
        target: SamTarget,
        state: SamState,
        occupied: tf.Tensor,
        index: tf.Tensor,
    ) -> PassResult:
        has_sam, is_tracked = index > Pass.CROP_ONLY, index <= Pass.TRAJECTORY
        is_tracked &= ~keyframe.is_found
        predicted = predict_region(state.crop.motion)

        def run_sam() -> SamResult:
            context = self._select_context(image, keyframe, target, state, occupied, index)
            return self.sam.track_object(image, context, target.prompts, state.frames)

        sam = tf.cond(has_sam, run_sam, self.sam.create_empty_result)
        sam_box = sam.compute_box()
        size = tf.maximum(_MIN_CROP_SCALE * tf.reduce_max(sam_box[2:]), predicted[2])
        size = tf.where(is_tracked, size, enclose_box(sam_box)[2])
        region = crops.build_square_region(compute_box_center(sam_box), size)
        region = tf.where(keyframe.is_found, keyframe.region, tf.where(has_sam, region, predicted))
        crop = self.region_segmenter.segment_region(
            image, target.crop, state.crop, region, is_tracked
        )

        shape = crop.logits.shape
        sam_logits = sam.resample_logits(region, shape[0])
        prior = tf.image.resize(crop.features["prior"][0], shape)[..., 0]
        reference = tf.where(has_sam, sam_logits > 0, prior > 0.5)
        min_iou = tf.where(has_sam, _MIN_SAM_IOU, _MIN_PREVIOUS_IOU)
        is_consistent = _compute_iou(crop.logits > 0, reference) > min_iou
        combined = _SAM_WEIGHT * sam_logits + _CROP_WEIGHT * crop.logits
        keyframe_logits = _KEYFRAME_LOGIT * (2 * tf.image.resize(keyframe.mask, shape)[..., 0] - 1)
        logits = tf.where(has_sam, combined, crop.logits)
        confidence = tf.sigmoid(sam.mask.object_logit) * sam.mask.predicted_iou
        is_found = tf.where(has_sam, (sam.mask.object_logit > 0) & (sam_box[2] > 0), is_consistent)
        skip_count = tf.where(has_sam, _MAX_SKIP_COUNT, state.skip_count - 1)
        return PassResult(
            crop=crop,
            sam=sam,
            logits=tf.where(keyframe.is_found, keyframe_logits, logits),
            has_sam=has_sam,
            is_found=is_found | keyframe.is_found,
            is_keyframe=keyframe.is_found,
            confidence=tf.where(has_sam, confidence, state.confidence),
            skip_count=tf.where(is_consistent, skip_count, 0),
        )

    def _select_context(
        self,
        image: tf.Tensor,
        keyframe: KeyframeMatch,
        target: SamTarget,
        state: SamState,
        occupied: tf.Tensor,
        index: tf.Tensor,
    ) -> tf.Tensor:
        """Return the region that SAM sees in the pass `index`."""
        motion, frame_size = state.crop.motion, crops.get_image_size(image)
        region_size = tf.minimum(motion.mean_region_size, tf.reduce_min(frame_size))

        def redetect_object() -> tf.Tensor:
            score_image = partial(self.region_segmenter.score_image, target.crop, occupied)
            positions, scores = score_positions(
                score_image, image, region_size, motion.rejected_positions
            )
            return crops.build_square_region(
                positions[tf.argmax(scores)], region_size * (1 / REGION_SCALE)
            )

        def predict_box() -> tf.Tensor:
            size = state.box_size + tf.abs(motion.velocity)
            return tf.concat([compute_box_center(predict_region(motion)) - size / 2, size], 0)

        box = tf.cond(index == Pass.REDETECTION, redetect_object, predict_box)
        box = tf.where(index == Pass.WHOLE_FRAME, tf.pad(frame_size, [[2, 0]]), box)
        length = tf.maximum(tf.reduce_max(box[2:]), motion.region_size * (1 / REGION_SCALE))
        prompt_box = compute_frame_box(keyframe.mask[..., 0] > 0.5, keyframe.region)
        box, length = select_state(
            keyframe.is_found, (prompt_box, tf.reduce_max(prompt_box[2:])), (box, length)
        )
        return compute_context_region(box, length, image)


def _compute_iou(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    intersection, union = (
        tf.reduce_sum(tf.cast(x, tf.float32)) for x in (first & second, first | second)
    )
    return intersection / tf.maximum(union, 1.0)
