"""What the stages pass to each other within one frame.

Fields are float32 scalars unless their description says otherwise. V is `POSE_CROP_SIZE`.
"""

from typing import NamedTuple

import tensorflow as tf

from coinkeras.models.segmenter.step import compute_soft_masks
from coinkeras.tracking.core.constants import SUPPRESSED_LOGIT


class KeyframeMatch(NamedTuple):
    """The prompted image that is nearest to a frame.

    Attributes:
        is_found: bool, whether the frame is that image. If not, the other fields mean nothing.
        region: [4], the search region around the prompted object.
        mask: [V, V, 1], the prompt's mask in that region.
        side_index: int32, the prompted side.
        encoded_mask: string, the prompt's whole mask as a PNG.
    """

    is_found: tf.Tensor
    region: tf.Tensor
    mask: tf.Tensor
    side_index: tf.Tensor
    encoded_mask: tf.Tensor


class SegmentationProposal[Context](NamedTuple):
    """A segmenter's mask, before the pose is known.

    Attributes:
        region: [4], the search region (x, y, w, h) in frame pixels.
        pixels: [L, L, 3], RGB in 0..255 of that region.
        logits: [L, L], of the object.
        p_obverse: the network's N_obv / (N_obv + N_rev).
        appearance_score: about 1 if the masked pixels resemble the prompts, about 0 if not.
        context: what the segmenter needs to finalize the mask.
    """

    region: tf.Tensor
    pixels: tf.Tensor
    logits: tf.Tensor
    p_obverse: tf.Tensor
    appearance_score: tf.Tensor
    context: Context


class SegmentationResult(NamedTuple):
    """A segmenter's final mask.

    Attributes:
        mask: bool [H, W], empty if the object is not visible.
        confidence: the probability that the proposed mask is on the prompted object.
    """

    mask: tf.Tensor
    confidence: tf.Tensor


class AlignmentResult(NamedTuple):
    """Both side templates aligned with a pose crop. A leading dimension of 2 is the side index.

    Attributes:
        homographies: [2, 3, 3], from canonical coordinates to the pose crop.
        outline_homographies: [2, 3, 3], the same from the mask's moments alone.
        pixels: [2, TEMPLATE_SIZE, TEMPLATE_SIZE, 4], RGB and mask warped onto each template.
        dissimilarity: [2], of pattern and color; 0 is equal and 1 is unrelated.
        iou: [2], of each warped template with the mask.
        local_correlation: [2, TEMPLATE_SIZE, TEMPLATE_SIZE] in -1..1; 0 where there is no texture.
        outline_mismatch: [2], 1 - IoU with the obverse's outline and with its mirror image, each
            at its best rotation.
        invariants: [2], the pseudo-invariants I5 and I10 of the mask.
        area: of the mask, in pixels of the pose crop.
        hull_transform: [3, 3], from a unit disc to the ellipse with the moments of the mask's
            convex hull.
    """

    homographies: tf.Tensor
    outline_homographies: tf.Tensor
    pixels: tf.Tensor
    dissimilarity: tf.Tensor
    iou: tf.Tensor
    local_correlation: tf.Tensor
    outline_mismatch: tf.Tensor
    invariants: tf.Tensor
    area: tf.Tensor
    hull_transform: tf.Tensor


class PoseEvidence(NamedTuple):
    """What the aligned side templates say about a proposal.

    Attributes:
        shape_prior_logits: [V, V], to add to the proposal's logits.
        rigidity: 0 to 1, how far the object has behaved as a rigid plane.
        side_index: int32, the side that fits best.
        pose_confidence: 0 to 1, of that side's pose.
        dissimilarity: the lower of the well-aligned sides' dissimilarities.
        tilt_deg: 0 is frontal and 90 is edge-on.
        has_unknown_side: bool, whether the reverse's texture is still to be learned.
        is_oversized: bool, whether the mask is larger than a whole side.
    """

    shape_prior_logits: tf.Tensor
    rigidity: tf.Tensor
    side_index: tf.Tensor
    pose_confidence: tf.Tensor
    dissimilarity: tf.Tensor
    tilt_deg: tf.Tensor
    has_unknown_side: tf.Tensor
    is_oversized: tf.Tensor


class PoseEstimate(NamedTuple):
    """The result of the pose stage.

    Attributes:
        alignment: of both sides.
        side_confidences: [2], the pose confidence of each side.
        evidence: what the segmenter needs of the pose.
        homography: [3, 3], from the best side's canonical coordinates to frame pixels.
        planarity: 0 to 1, whether that side fits as exactly as only a rigid plane does.
        outline_tilt_deg: the tilt by the mask's outline.
        texture_tilt_deg: the tilt by the aligned texture.
    """

    alignment: AlignmentResult
    side_confidences: tf.Tensor
    evidence: PoseEvidence
    homography: tf.Tensor
    planarity: tf.Tensor
    outline_tilt_deg: tf.Tensor
    texture_tilt_deg: tf.Tensor


def compute_soft_mask(logits: tf.Tensor) -> tf.Tensor:
    """Convert logits to a mask that is soft only near its boundary.

    Args:
        logits: float32 of any shape.

    Returns:
        Values in 0..1 of that shape; 0 for suppressed components.
    """
    is_kept = tf.cast(logits != SUPPRESSED_LOGIT, tf.float32)
    return compute_soft_masks(logits) * is_kept
