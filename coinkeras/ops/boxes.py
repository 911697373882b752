"""Box arithmetic. Boxes are float32 [..., 4] corners (x0, y0, x1, y1), on pixel edges."""

from typing import NamedTuple

import tensorflow as tf

_EPSILON = 1e-6
_MAX_LOG_SCALE = 4.0


class ScoredBoxes(NamedTuple):
    """Boxes with one score each.

    Attributes:
        boxes: [..., N, 4] corners.
        scores: [..., N].
    """

    boxes: tf.Tensor
    scores: tf.Tensor


def compute_sizes(boxes: tf.Tensor) -> tf.Tensor:
    """Compute the sizes of boxes.

    Args:
        boxes: Corners [..., 4].

    Returns:
        (width, height) [..., 2]; zero for an inverted box.
    """
    return tf.maximum(boxes[..., 2:] - boxes[..., :2], 0.0)


def compute_centers(boxes: tf.Tensor) -> tf.Tensor:
    """Compute the centers of boxes.

    Args:
        boxes: Corners [..., 4].

    Returns:
        (x, y) [..., 2].
    """
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def compute_area(boxes: tf.Tensor) -> tf.Tensor:
    """Compute the areas of boxes.

    Args:
        boxes: Corners [..., 4].

    Returns:
        [...]; zero for an inverted box.
    """
    width, height = tf.unstack(compute_sizes(boxes), 2, -1)
    return width * height


def compute_intersection(boxes_a: tf.Tensor, boxes_b: tf.Tensor) -> tf.Tensor:
    """Compute the area of the intersection of corresponding boxes.

    Args:
        boxes_a: [..., 4].
        boxes_b: [..., 4], broadcast against `boxes_a`.

    Returns:
        [...] areas.
    """
    # Broadcasting over a last axis of two coordinates is five times slower than over each alone.
    a, b = tf.unstack(boxes_a, 4, -1), tf.unstack(boxes_b, 4, -1)
    width, height = (
        tf.maximum(tf.minimum(a[axis + 2], b[axis + 2]) - tf.maximum(a[axis], b[axis]), 0.0)
        for axis in (0, 1)
    )
    return width * height


def compute_iou(boxes_a: tf.Tensor, boxes_b: tf.Tensor) -> tf.Tensor:
    """Compute the intersection over union (IoU) of corresponding boxes.

    Args:
        boxes_a: [..., 4].
        boxes_b: [..., 4], broadcast against `boxes_a`.

    Returns:
        [...] in [0, 1]; 0 where both boxes are empty.
    """
    intersection = compute_intersection(boxes_a, boxes_b)
    union = compute_area(boxes_a) + compute_area(boxes_b) - intersection
    return intersection / tf.maximum(union, _EPSILON)


def compute_pairwise_iou(boxes_a: tf.Tensor, boxes_b: tf.Tensor) -> tf.Tensor:
    """Compute the IoU of every pair of boxes.

    Args:
        boxes_a: [..., N, 4].
        boxes_b: [..., M, 4].

    Returns:
        [..., N, M].
    """
    return compute_iou(boxes_a[..., :, None, :], boxes_b[..., None, :, :])


def is_inside(boxes: tf.Tensor) -> tf.Tensor:
    """Test every pair of boxes for containment.

    Args:
        boxes: [N, 4].

    Returns:
        bool [N, N]: whether more than 5/6 of the area of box `row` is inside box `column`.
    """
    return 6 * compute_intersection(boxes[:, None], boxes) > 5 * compute_area(boxes)[:, None]


def clip_boxes(boxes: tf.Tensor, image_size: tf.Tensor) -> tf.Tensor:
    """Clip boxes to an image.

    Args:
        boxes: [..., 4].
        image_size: [2] height and width, in pixels.

    Returns:
        [..., 4].
    """
    height, width = tf.unstack(tf.cast(image_size, tf.float32), 2)
    return tf.minimum(tf.maximum(boxes, 0.0), [width, height, width, height])


def convert_to_xywh(boxes: tf.Tensor) -> tf.Tensor:
    """Convert corners to positions and sizes.

    Args:
        boxes: Corners [..., 4].

    Returns:
        (x, y, width, height) [..., 4].
    """
    return tf.concat([boxes[..., :2], compute_sizes(boxes)], -1)


def compute_cell_centers(height: int | tf.Tensor, width: int | tf.Tensor, stride: int) -> tf.Tensor:
    """Compute the center of each cell of a feature map.

    Args:
        height: Number of rows.
        width: Number of columns.
        stride: Edge length of a cell, in pixels.

    Returns:
        [height, width, 2] (x, y) in pixels.
    """
    rows, columns = (tf.cast(tf.range(length), tf.float32) for length in (height, width))
    return (tf.stack(tf.meshgrid(columns, rows), -1) + 0.5) * stride


def encode_offsets(boxes: tf.Tensor, anchors: tf.Tensor) -> tf.Tensor:
    """Encode boxes relative to anchors, as Faster R-CNN does.

    Args:
        boxes: [..., 4].
        anchors: [..., 4].

    Returns:
        [..., 4]: the center's offset (x, y) in anchor sizes, and the log of the size ratios.
    """
    anchor_sizes = tf.maximum(compute_sizes(anchors), _EPSILON)
    log_scales = tf.math.log(tf.maximum(compute_sizes(boxes), _EPSILON) / anchor_sizes)
    center_offsets = (compute_centers(boxes) - compute_centers(anchors)) / anchor_sizes
    return tf.concat([center_offsets, log_scales], -1)


def decode_offsets(offsets: tf.Tensor, anchors: tf.Tensor) -> tf.Tensor:
    """Invert `encode_offsets`.

    Args:
        offsets: [..., 4]. Log size ratios are limited to 4.
        anchors: [..., 4].

    Returns:
        [..., 4] corners.
    """
    centers = compute_centers(anchors) + offsets[..., :2] * compute_sizes(anchors)
    half_sizes = compute_sizes(anchors) * tf.exp(tf.minimum(offsets[..., 2:], _MAX_LOG_SCALE)) / 2
    return tf.concat([centers - half_sizes, centers + half_sizes], -1)


def select_top_k(scores: tf.Tensor, count: int | tf.Tensor) -> tf.Tensor:
    """Select the highest scores.

    Args:
        scores: [N].
        count: Maximum number to select.

    Returns:
        int32 [min(count, N)] indices, in descending order of score.
    """
    return tf.math.top_k(scores, tf.minimum(count, tf.size(scores))).indices


def suppress_non_maxima(
    boxes: tf.Tensor,
    scores: tf.Tensor,
    max_count: int,
    iou_threshold: float,
    groups: tf.Tensor | None = None,
) -> tf.Tensor:
    """Apply greedy non-maximum suppression (NMS).

    Args:
        boxes: [N, 4].
        scores: [N].
        max_count: Maximum number of boxes to keep.
        iou_threshold: A box is suppressed if its IoU with a kept box exceeds this.
        groups: [N] integers. Boxes of different groups do not suppress each other.

    Returns:
        int32 indices of the kept boxes, in descending order of score.
    """
    if groups is None:
        return tf.image.non_max_suppression(boxes, scores, max_count, iou_threshold)
    is_same_group = tf.cast(tf.equal(groups[:, None], groups), tf.float32)
    ious = compute_pairwise_iou(boxes, boxes) * is_same_group
    return tf.image.non_max_suppression_overlaps(ious, scores, max_count, iou_threshold)


def keep_maxima(scored: ScoredBoxes, count: int, iou_threshold: float) -> ScoredBoxes:
    """Apply `suppress_non_maxima`, and pad the result.

    Args:
        scored: Corners [N, 4] and scores [N].
        count: Length of the result.
        iou_threshold: As in `suppress_non_maxima`.

    Returns:
        Corners [count, 4] and scores [count], in descending order of score and padded with 0.
    """
    indices = suppress_non_maxima(*scored, count, iou_threshold)
    return ScoredBoxes(*(pad_rows(tf.gather(field, indices), count) for field in scored))


def average_overlapping_boxes(
    boxes: tf.Tensor, scores: tf.Tensor, is_member: tf.Tensor
) -> tf.Tensor:
    """Average subsets of boxes, with the cubes of their scores as weights (box voting).

    Args:
        boxes: [N, 4].
        scores: [N].
        is_member: bool [K, N]; each row selects one subset.

    Returns:
        [K, 4]; zero for a subset whose total weight is zero.
    """
    weights = tf.cast(is_member, tf.float32) * scores**3
    return tf.math.divide_no_nan(weights @ boxes, tf.reduce_sum(weights, 1, keepdims=True))


def pad_rows(rows: tf.Tensor, row_count: int, fill_value: float = 0) -> tf.Tensor:
    """Pad the first axis to a static length.

    Args:
        rows: [N, ...], with N at most `row_count`.
        row_count: Length of the result.
        fill_value: Value of the appended rows.

    Returns:
        [row_count, ...].
    """
    paddings = [[0, row_count - tf.shape(rows)[0]]] + [[0, 0]] * (len(rows.shape) - 1)
    padded = tf.pad(rows, paddings, constant_values=fill_value)
    return tf.ensure_shape(padded, (row_count, *rows.shape[1:]))
