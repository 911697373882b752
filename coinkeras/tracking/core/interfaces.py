"""What the step requires of a segmenter."""

from typing import Any, Protocol

import keras
import tensorflow as tf

from coinkeras.tracking.core.prompt import MaskPrompt
from coinkeras.tracking.core.stage_results import (
    KeyframeMatch,
    PoseEvidence,
    SegmentationProposal,
    SegmentationResult,
)


class Segmenter(Protocol):
    """Finds the object's pixels in two steps, between which the pose is estimated.

    `target` is `Template.target` and `state` is `TrackerState.segmenter`. Their types are the
    segmenter's own.
    """

    @property
    def models(self) -> list[keras.Model]:
        """The Keras models that hold its variables."""

    def create_target(self) -> Any:
        """Create the target model of an object without prompts."""

    def enroll_prompt(self, target: Any, prompt: MaskPrompt, prompt_count: tf.Tensor) -> Any:
        """Add a prompt to a target model, in TensorFlow ops that an export can trace.

        Args:
            target: the model of the earlier prompts.
            prompt: the new one.
            prompt_count: float32, the number of earlier prompts.

        Returns:
            The model, with the same shapes.
        """

    def enroll_distractor(self, target: Any, prompt: MaskPrompt) -> Any:
        """Add a negative example to a target model.

        Args:
            target: the object's target model.
            prompt: an image without the object, with the mask of something that resembles it.

        Returns:
            The model, with the same shapes.
        """

    def create_state(self, target: Any, box: tf.Tensor | None = None) -> Any:
        """Create the state before the first frame.

        Args:
            target: the object's target model.
            box: [4], where to expect the object (x, y, w, h) in pixels; None searches everywhere.

        Returns:
            The state.
        """

    def propose_mask(
        self,
        image: tf.Tensor,
        keyframe: KeyframeMatch,
        rigidity: tf.Tensor,
        target: Any,
        state: Any,
        occupied: tf.Tensor,
    ) -> SegmentationProposal:
        """Segment one frame.

        Args:
            image: uint8 [H, W, 3].
            keyframe: the nearest prompted image.
            rigidity: 0 to 1, how far the object has behaved as a rigid plane.
            target: the object's target model.
            state: that of the previous frame.
            occupied: [h, w] in 0..1, covering the frame at any resolution: where other objects are
                expected. Re-detection does not select these positions.

        Returns:
            The proposal. Its logits are lowered where another object owns the pixel.
        """

    def finalize_mask(
        self,
        image: tf.Tensor,
        proposal: SegmentationProposal,
        evidence: PoseEvidence,
        target: Any,
        state: Any,
    ) -> tuple[SegmentationResult, Any]:
        """Accept or reject a proposal.

        Args:
            image: uint8 [H, W, 3].
            proposal: the result of `propose_mask`.
            evidence: the result of the pose stage.
            target: the object's target model.
            state: that of the previous frame.

        Returns:
            The result and the next state.
        """
