"""TDID's loss: anchors are matched to the target's instances, sampled, classified and regressed."""

from collections.abc import Mapping

import tensorflow as tf
from keras import ops

from coinkeras.ops import boxes as box_ops

# The positive and negative IoU thresholds of each stage, by the prefix of its outputs.
_IOU_THRESHOLDS = {"rpn": (0.6, 0.3), "head": (0.5, 0.5)}
_SAMPLED_ANCHOR_COUNT = 300
_BOX_LOSS_WEIGHT = 10.0


def match_anchors(
    anchors: tf.Tensor,
    true_boxes: tf.Tensor,
    ignored_boxes: tf.Tensor,
    positive_iou: float,
    negative_iou: float,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Label each anchor by its IoU with the target's instances.

    Args:
        anchors: [B, N, 4] corners.
        true_boxes: [B, M, 4], padded with empty boxes.
        ignored_boxes: [B, M, 4], padded likewise. An anchor that overlaps one is not negative.
        positive_iou: An anchor with at least this IoU is positive.
        negative_iou: An anchor below this IoU is negative. Each true box's best anchor is
            positive if it reaches this IoU.

    Returns:
        int32 labels [B, N] (1 positive, 0 negative, -1 ignored), and the true box that each
        anchor overlaps most, [B, N, 4].
    """
    ious = box_ops.compute_pairwise_iou(anchors, true_boxes)
    max_iou = ops.max(ious, 2)
    is_best_anchor = (ious >= ops.max(ious, 1, keepdims=True)) & (ious >= negative_iou)
    max_ignored_iou = ops.max(box_ops.compute_pairwise_iou(anchors, ignored_boxes), 2)
    labels = ops.where(ops.maximum(max_iou, max_ignored_iou) < negative_iou, 0, -1)
    labels = ops.where((max_iou >= positive_iou) | ops.any(is_best_anchor, 2), 1, labels)
    return labels, ops.take_along_axis(true_boxes, ops.argmax(ious, 2)[..., None], 1)


def sample_anchors(labels: tf.Tensor, order: tf.Tensor, count: int) -> tf.Tensor:
    """Keep `count` labeled anchors per row, of which at most half are positive.

    Args:
        labels: int32 [B, N], from `match_anchors`.
        order: [B, N] random permutations. Anchors are kept in this order.
        count: Number of anchors to keep.

    Returns:
        `labels`, with -1 for the anchors that were not kept.
    """
    shuffled = ops.take_along_axis(labels, order, 1)
    positive_rank, negative_rank = (ops.cumsum(shuffled == label, 1) for label in (1, 0))
    negative_count = count - ops.minimum(positive_rank[:, -1:], count // 2)
    is_kept = ops.where(shuffled == 1, positive_rank <= count // 2, negative_rank <= negative_count)
    return ops.take_along_axis(ops.where(is_kept, shuffled, -1), ops.argsort(order), 1)


def compute_tdid_loss(
    batch: Mapping[str, tf.Tensor], outputs: Mapping[str, tf.Tensor], positive_weight: float = 1.0
) -> dict[str, tuple[tf.Tensor, tf.Tensor]]:
    """Compute cross-entropy and 10 × smooth L1 for each stage that the model has.

    Each term is summed over a pair's anchors, as in the authors' code, and averaged over the pairs.

    Args:
        batch: The corners "truths" and "ignored" [..., M, 4], whose leading axes hold the B pairs.
            With "sampling_noise" [..., at least N], its random values select 300 anchors per pair;
            without it, all anchors count.
        outputs: The outputs of the model from `build_thesis_tdid`, or of its heads.
        positive_weight: Weight of the RPN's positive anchors. A small scene has only two or three.

    Returns:
        (sum, count) of the terms "rpn_class", "rpn_box", "head_class" and "head_box".
    """
    pair_count, terms = ops.shape(outputs["rpn_logits"])[0], {}
    true_boxes, ignored_boxes = (
        ops.reshape(batch[key], (pair_count, -1, 4)) for key in ("truths", "ignored")
    )
    for stage, iou_thresholds in _IOU_THRESHOLDS.items():
        if f"{stage}_logits" not in outputs:
            continue
        logits, offsets, anchors = (
            outputs[f"{stage}_{key}"] for key in ("logits", "offsets", "anchors")
        )
        labels, boxes = match_anchors(anchors, true_boxes, ignored_boxes, *iou_thresholds)
        if "sampling_noise" in batch:
            noise = ops.reshape(batch["sampling_noise"], (pair_count, -1))
            order = ops.argsort(noise[:, : ops.shape(labels)[1]])
            labels = sample_anchors(labels, order, _SAMPLED_ANCHOR_COUNT)
        is_sampled, is_positive = ops.cast(labels >= 0, "float32"), ops.cast(labels == 1, "float32")
        cross_entropy = ops.sparse_categorical_crossentropy(
            ops.maximum(labels, 0), logits, from_logits=True
        )
        error = ops.abs(offsets - box_ops.encode_offsets(boxes, anchors) * is_positive[..., None])
        smooth_l1 = ops.sum(ops.where(error < 1, error**2 / 2, error - 0.5), -1)
        weight = positive_weight if stage == "rpn" else 1.0
        class_weights, box_weights = is_sampled + (weight - 1) * is_positive, weight * is_positive
        terms[f"{stage}_class"] = ops.sum(cross_entropy * class_weights), pair_count
        terms[f"{stage}_box"] = _BOX_LOSS_WEIGHT * ops.sum(smooth_l1 * box_weights), pair_count
    return terms
