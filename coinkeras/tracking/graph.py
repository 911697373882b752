"""Everything that happens to a frame, as one function of stock TensorFlow ops."""

from collections.abc import Callable
from threading import Lock
from typing import NamedTuple

import tensorflow as tf

from coinkeras.common.config.tracker import TrackerConfig
from coinkeras.data.datasets.object_track import BACKGROUND, OBVERSE, REVERSE
from coinkeras.models.side_network import SideNetwork
from coinkeras.ops.crops import compute_bounding_box, get_image_size, touches_border
from coinkeras.ops.graph_tracing import trace_function
from coinkeras.ops.ramp import compute_ramp
from coinkeras.tracking.core.constants import OBVERSE_INDEX, REVERSE_INDEX
from coinkeras.tracking.core.interfaces import Segmenter
from coinkeras.tracking.core.stage_results import KeyframeMatch, SegmentationProposal
from coinkeras.tracking.core.state import TrackerState, select_state
from coinkeras.tracking.core.template import Template, build_template_spec
from coinkeras.tracking.geometry.corner_estimator import (
    create_geometry_state,
    estimate_corners,
    select_coarse_pose,
)
from coinkeras.tracking.localization.keyframe_matcher import apply_keyframe, match_keyframe
from coinkeras.tracking.pose.pose_estimator import estimate_pose
from coinkeras.tracking.pose.rigidity import (
    compute_rigidity_weight,
    create_pose_state,
    update_pose_state,
)
from coinkeras.tracking.pose.template_aligner import TemplateAligner
from coinkeras.tracking.pose.tilt_estimator import create_tilt_state
from coinkeras.tracking.side.features import SideObservation
from coinkeras.tracking.side.side_classifier import (
    classify_side,
    create_side_state,
)
from coinkeras.tracking.step_output import StepOutput

type Proposal = tuple[KeyframeMatch, SegmentationProposal]


class StepFunction(NamedTuple):
    """The step in two halves, between which a session assigns pixels that several objects claim.

    Attributes:
        propose_mask: see `TrackerGraph.propose_mask`.
        complete_step: see `TrackerGraph.complete_step`.
    """

    propose_mask: Callable[..., Proposal]
    complete_step: Callable[..., tuple[StepOutput, TrackerState]]

    def __call__(
        self, image: tf.Tensor, template: Template, state: TrackerState
    ) -> tuple[StepOutput, TrackerState]:
        """Track one object in one frame. `TrackerGraph.step` describes the arguments."""
        proposal = self.propose_mask(image, template, state, tf.zeros([1, 1]))
        return self.complete_step(image, template, state, *proposal)


class TrackerGraph:
    """The step. The object's template is an input, so one trace serves every object.

    Args:
        segmenter: the segmentation stage.
        aligner: the traced alignment of the pose stage.
        config: the tracker's options.
        cache_key: identifies those three and their weights; see `trace_function`.
    """

    def __init__(
        self,
        segmenter: Segmenter,
        aligner: TemplateAligner,
        config: TrackerConfig,
        cache_key: str | None = None,
    ) -> None:
        self.segmenter, self.aligner, self.config = segmenter, aligner, config
        self._cache_key = cache_key
        self._side_network = SideNetwork()
        self._side_network.load_weights()
        self._traced_step: StepFunction | None = None
        self._trace_lock = Lock()

    def create_state(self, template: Template, box: tf.Tensor | None = None) -> TrackerState:
        """Create the state before the first frame.

        Args:
            template: the object's.
            box: [4], where to expect it (x, y, w, h) in pixels; None searches the whole frame.

        Returns:
            The state.
        """
        return TrackerState(
            prompt_count=template.prompt_count,
            segmenter=self.segmenter.create_state(template.target, box),
            pose=create_pose_state(),
            tilt=create_tilt_state(template.tilt_hypotheses),
            side=create_side_state(template.sides),
            geometry=create_geometry_state(),
        )

    def trace_step(self, example: Template) -> StepFunction:
        """Trace and optimize `step` on the first call, and return that trace on every call.

        Args:
            example: any object's template, for its shapes.

        Returns:
            The traced function. It can be called inside another graph.
        """
        with self._trace_lock:
            if self._traced_step is None:
                state = self.create_state(example)
                specs = (
                    tf.TensorSpec([None, None, 3], tf.uint8),
                    build_template_spec(example),
                    tf.nest.map_structure(tf.TensorSpec.from_tensor, state),
                )
                key = self._cache_key
                propose_mask = trace_function(
                    self.propose_mask,
                    *specs,
                    tf.TensorSpec([None, None]),
                    cache_key=key and f"propose {key}",
                )
                complete_step = trace_function(
                    self.complete_step,
                    *specs,
                    *propose_mask.output_specs,
                    cache_key=key and f"complete {key}",
                )
                traced = StepFunction(propose_mask, complete_step)
                traced(tf.zeros([64, 64, 3], tf.uint8), example, state)  # The first run optimizes.
                self._traced_step = traced
        return self._traced_step

    def step(
        self, image: tf.Tensor, template: Template, state: TrackerState
    ) -> tuple[StepOutput, TrackerState]:
        """Track the object in one frame.

        Args:
            image: uint8 [H, W, 3], RGB.
            template: the object's.
            state: that of the previous frame.

        Returns:
            The frame's result and the next state.
        """
        return StepFunction(self.propose_mask, self.complete_step)(image, template, state)

    def propose_mask(
        self, image: tf.Tensor, template: Template, state: TrackerState, occupied: tf.Tensor
    ) -> Proposal:
        """Run the first half of `step`. `Segmenter.propose_mask` describes `occupied`."""
        keyframe = match_keyframe(image, template.keyframes)
        rigidity = compute_rigidity_weight(state.pose)
        return keyframe, self.segmenter.propose_mask(
            image, keyframe, rigidity, template.target, state.segmenter, occupied
        )

    def complete_step(
        self,
        image: tf.Tensor,
        template: Template,
        state: TrackerState,
        keyframe: KeyframeMatch,
        proposal: SegmentationProposal,
    ) -> tuple[StepOutput, TrackerState]:
        """Run the second half of `step`, on the results of `propose_mask`."""
        # The reverse may have been prompted since the state was created.
        side_state = state.side._replace(
            reverse_template=template.sides.texture[REVERSE_INDEX], reverse_confidence=1.0
        )
        is_outdated = template.sides.has_reverse & (state.prompt_count != template.prompt_count)
        state = state._replace(side=select_state(is_outdated, side_state, state.side))
        pose, tilt_state = estimate_pose(self.aligner, proposal, template, state)
        segmentation, segmenter_state = self.segmenter.finalize_mask(
            image, proposal, pose.evidence, template.target, state.segmenter
        )
        mask, confidence = apply_keyframe(segmentation, keyframe)
        box = compute_bounding_box(mask)
        is_visible, is_truncated = box[2] > 0, touches_border(box, get_image_size(image))

        def zero_if_invisible(value: tf.Tensor) -> tf.Tensor:
            return tf.where(is_visible, value, 0.0)

        observation = SideObservation(keyframe, proposal, pose, is_visible, is_truncated)
        side, side_state = classify_side(
            self._side_network, observation, template, state, self.config
        )
        visibility_weight = zero_if_invisible(compute_ramp(pose.evidence.tilt_deg, 80, 62))
        frame_weight = visibility_weight * compute_ramp(proposal.appearance_score, 0.1, 0.4)
        pose_state = update_pose_state(state.pose, pose, tf.where(is_truncated, 0.0, frame_weight))

        is_obverse = side.p_obverse >= 0.5
        side_index = tf.where(is_obverse, OBVERSE_INDEX, REVERSE_INDEX)
        coarse_pose = select_coarse_pose(pose, proposal.region, side_index, is_visible)
        geometry, geometry_state = estimate_corners(
            image, mask, coarse_pose, template.geometry, state.geometry
        )
        label = tf.where(is_visible, tf.where(is_obverse, OBVERSE, REVERSE), BACKGROUND)
        output = StepOutput(
            mask=tf.cast(mask, tf.uint8) * tf.cast(label, tf.uint8),
            visible=is_visible,
            label=label,
            box=box,
            confidence=confidence,
            p_network=proposal.p_obverse,
            tilt_deg=zero_if_invisible(pose.evidence.tilt_deg),
            tilt_outline_deg=zero_if_invisible(pose.outline_tilt_deg),
            tilt_texture_deg=zero_if_invisible(pose.texture_tilt_deg),
            i5=zero_if_invisible(pose.alignment.invariants[0]),
            i10=zero_if_invisible(pose.alignment.invariants[1]),
            side=side,
            geometry=geometry,
        )
        return output, TrackerState(
            template.prompt_count,
            segmenter_state,
            pose_state,
            tilt_state,
            side_state,
            geometry_state,
        )
