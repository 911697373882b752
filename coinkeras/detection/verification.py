"""The selection of the boxes that a verifier receives, and the update of their scores."""

from typing import NamedTuple

import tensorflow as tf

from coinkeras.models.tdid.aligned_verifier import CROP_SIZE, EMBEDDING_SIZE, AlignedVerifier
from coinkeras.models.tdid.alignment import (
    TEMPLATE_GRID_SIZE,
    add_crop_margin,
    compute_box_features,
)
from coinkeras.ops import boxes as box_ops
from coinkeras.ops.rotations import ROTATION_COUNT, rotate_template
from coinkeras.ops.target_views import crop_box

# A box above the first score is always verified, and one below the second never is.
_HIGH_SCORE, _MIN_SCORE = 0.1, 0.01
_VERIFIER_WEIGHT = 0.5  # Of its logit, against that of the preceding stages.


class Hypotheses(NamedTuple):
    """K boxes, each with the template that it resembles most.

    Attributes:
        boxes: [K, 4] corners in scene pixels.
        logits: [K], that the box is an instance of its target.
        target_indices: int32 [K], in ascending order.
        template_indices: int32 [K], 8 times the index among all views, plus the rotation's.
    """

    boxes: tf.Tensor
    logits: tf.Tensor
    target_indices: tf.Tensor
    template_indices: tf.Tensor


def verify_hypotheses(
    verifier: AlignedVerifier,
    scene: tf.Tensor,
    hypotheses: Hypotheses,
    templates: tuple[tf.Tensor, tf.Tensor],
    count_range: tuple[int, int],
) -> Hypotheses:
    """Compare each target's best boxes with their templates.

    Args:
        verifier: The verifier.
        scene: uint8 [H, W, 3] RGB, at full resolution.
        hypotheses: The boxes of all targets.
        templates: Of all N views, the base templates [N, 2, S, S, 4] and the log aspect ratios
            [N, 8].
        count_range: Per target, the number of boxes to verify even if their scores are low, and
            the maximum number.

    Returns:
        The hypotheses, with new boxes and logits for those that were verified.
    """
    indices = _select_hypotheses(hypotheses, *count_range)
    boxes, logits, _, template_indices = (tf.gather(field, indices) for field in hypotheses)
    images, log_aspect_ratios = templates
    log_aspect_ratios = tf.gather(tf.reshape(log_aspect_ratios, [-1]), template_indices)
    unique_indices, template_rows = tf.unique(template_indices)

    def encode_template(index: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        image = rotate_template(images[index // ROTATION_COUNT], index % ROTATION_COUNT)
        return verifier.encode_templates(image[None])

    encoded = tf.map_fn(
        encode_template,
        unique_indices,
        parallel_iterations=2,
        fn_output_signature=tuple(
            tf.TensorSpec((1, TEMPLATE_GRID_SIZE**2, size)) for size in (EMBEDDING_SIZE, 1)
        ),
    )

    def verify_box(row: tuple[tf.Tensor, ...]) -> tuple[tf.Tensor, tf.Tensor]:
        box, template_row, features = row
        crop = tf.ensure_shape(
            crop_box(scene, add_crop_margin(box), CROP_SIZE), (CROP_SIZE,) * 2 + (3,)
        )
        template = (encoded[0][template_row], encoded[1][template_row])
        outputs = verifier.match_pairs(verifier.encode_crops(crop[None]), template, features[None])
        return outputs.logits[0], outputs.offsets[0]

    verifier_logits, offsets = tf.map_fn(
        verify_box,
        (boxes, template_rows, compute_box_features(boxes, log_aspect_ratios)),
        parallel_iterations=2,
        fn_output_signature=(tf.TensorSpec(()), tf.TensorSpec((4,))),
    )
    boxes = box_ops.clip_boxes(box_ops.decode_offsets(offsets, boxes), tf.shape(scene)[:2])
    logits += _VERIFIER_WEIGHT * (verifier_logits - logits)
    return hypotheses._replace(
        boxes=tf.tensor_scatter_nd_update(hypotheses.boxes, indices[:, None], boxes),
        logits=tf.tensor_scatter_nd_update(hypotheses.logits, indices[:, None], logits),
    )


def _select_hypotheses(hypotheses: Hypotheses, min_count: int, max_count: int) -> tf.Tensor:
    """Return the indices of the boxes to verify, by their scores and their ranks in each target."""
    scores, targets = tf.sigmoid(hypotheses.logits), hypotheses.target_indices
    order = tf.argsort(hypotheses.logits, direction="DESCENDING", stable=True)
    order = tf.gather(order, tf.argsort(tf.gather(targets, order), stable=True))
    ranks = tf.range(tf.size(targets)) - tf.searchsorted(targets, targets)
    min_scores = tf.where(ranks < min_count, _MIN_SCORE, _HIGH_SCORE)
    return tf.boolean_mask(order, (tf.gather(scores, order) > min_scores) & (ranks < max_count))
