"""The verifier's loss."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import tensorflow as tf
from keras import ops

from coinkeras.ops import boxes as box_ops

POSITIVE_IOU, NEGATIVE_IOU = 0.25, 0.05
"""A proposal is positive above the first IoU with an instance, and negative up to the second."""
_UNIT_BOX = np.array([0, 0, 1, 1], np.float32)
_compute_cross_entropy = partial(ops.binary_crossentropy, from_logits=True)


def compute_verifier_loss(
    batch: Mapping[str, tf.Tensor], outputs: Mapping[str, tf.Tensor]
) -> dict[str, tuple[tf.Tensor, tf.Tensor]]:
    """Compute the loss of the verifier's head.

    Args:
        batch: "true_box" [P, 4], the corners of the target's nearest instance in coordinates in
            which the proposal is (0, 0, 1, 1), or an empty box; and that instance's "mask"
            [P, 8, 8] over the crop.
        outputs: The verifier's outputs for P proposals.

    Returns:
        (sum, count) of the terms "same", "fits", "box" and "mask".
    """
    true_boxes, refined_boxes = batch["true_box"], outputs["shifts"] + _UNIT_BOX
    proposal_iou = box_ops.compute_iou(_UNIT_BOX, true_boxes)
    refined_iou = box_ops.compute_iou(refined_boxes, true_boxes)
    is_positive = ops.cast(proposal_iou > POSITIVE_IOU, "float32")
    has_overlap = ops.cast(proposal_iou > NEGATIVE_IOU, "float32")
    true_quality = ops.clip((ops.stop_gradient(refined_iou) - 0.35) / 0.3, 0, 1)
    true_sizes = ops.tile(box_ops.compute_sizes(true_boxes) + 0.5, (1, 2))
    corner_errors = ops.abs(refined_boxes - true_boxes) / true_sizes
    class_losses = _compute_cross_entropy(is_positive, outputs["same"][:, 0])
    mask_losses = _compute_cross_entropy(batch["mask"], outputs["mask"][..., 0])
    terms = {
        "same": (class_losses, 1 - has_overlap + is_positive),
        "fits": (0.5 * _compute_cross_entropy(true_quality, outputs["fits"][:, 0]), has_overlap),
        "box": (2 * (1 - refined_iou) + ops.sum(corner_errors, 1), has_overlap),
        "mask": (3 * ops.mean(mask_losses, (1, 2)), has_overlap),
    }
    return {
        name: (ops.sum(losses * weights), ops.sum(weights))
        for name, (losses, weights) in terms.items()
    }
