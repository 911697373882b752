"""Fits the enclosing quadrilateral of minimum area to a mask."""

import numpy as np
import tensorflow as tf

from coinkeras.ops.crops import compute_bounding_box, sample_regions
from coinkeras.ops.filters import apply_box_filter

NORMAL_ANGLES = np.radians(np.arange(0, 360, 3, dtype=np.float32))
"""Directions in which a convex hull is sampled by its tangents."""

_CROP_SIZE = 384  # Pixels; the outline is extracted from a crop of this size.
_FINE_OFFSETS = np.radians(np.linspace(-3, 3, 61, dtype=np.float32))
_MIN_CORNER_SINE = 0.15
# Of the distance to the tangents in canonical coordinates. That of a regular octagon is 0.024.
_MAX_DISC_DEVIATION = 0.02
# Of the smallest triangle of three corners to the largest. It equals the ratio of the corners'
# depths if the face is a rectangle.
_MIN_TRIANGLE_RATIO = 0.25


def fit_quadrilateral(mask_points: tf.Tensor, canonical_to_image: tf.Tensor) -> tf.Tensor:
    """Find the four tangents of a mask that enclose the minimum area.

    An ellipse is taken as a tilted disc, and gets the image of a square with a horizontal top.
    Around a triangle the quadrilateral would degenerate, so that gets a parallelogram.

    Args:
        mask_points: [N, 2], from `extract_mask_points`.
        canonical_to_image: [3, 3], affine. The search runs in these coordinates, in which the mask
            is about as wide as it is long.

    Returns:
        [4, 2], (x, y) in pixels, clockwise. The edge from the first to the second faces most
        nearly up.
    """
    linear, center = canonical_to_image[:2, :2], canonical_to_image[:2, 2]
    image_to_canonical = tf.linalg.inv(linear)
    points = tf.matmul(mask_points - center, image_to_canonical, transpose_b=True)
    angles = _select_tangents(points, tf.constant(np.tile(NORMAL_ANGLES, (4, 1))))
    angles = _select_tangents(points, angles[:, None] + _FINE_OFFSETS)
    # Every circumscribed square of a circle has the same area, so noise would select one.
    is_disc = tf.math.reduce_std(compute_support(points, NORMAL_ANGLES)) < _MAX_DISC_DEVIATION
    square = tf.atan2(linear[1, 1], linear[1, 0]) + np.arange(4, dtype=np.float32) * (np.pi / 2)
    angles = tf.where(is_disc, square, angles)

    corners = _intersect_tangents(points, angles)
    edges = tf.roll(corners, -1, 0) - corners
    triangles = tf.linalg.det(tf.stack([edges, tf.roll(edges, -1, 0)], 1))
    is_regular = tf.reduce_min(triangles) > _MIN_TRIANGLE_RATIO * tf.reduce_max(triangles)
    angles = tf.where(is_regular, angles, _select_parallel_tangents(points))

    image_normals = tf.math.l2_normalize(compute_normals(angles) @ image_to_canonical, -1)
    corners = _intersect_tangents(points, tf.roll(angles, -tf.argmin(image_normals[:, 1]), 0))
    return tf.matmul(corners, linear, transpose_b=True) + center


def extract_mask_points(mask: tf.Tensor) -> tf.Tensor:
    """Extract points that have the convex hull of a mask, without its pixel steps.

    Args:
        mask: bool [H, W], not empty.

    Returns:
        [N, 2], (x, y) in pixels: the outer ends of the smoothed mask's rows.
    """
    box = compute_bounding_box(mask)
    region = tf.concat([box[:2] - 1, box[2:] + 2], 0)
    # The padding keeps the outline in place where the mask touches the image's border.
    padded = tf.pad(tf.cast(mask, tf.uint8), [[2, 2], [2, 2]])[..., None]
    crop = sample_regions(padded, region[None] + (2, 2, 0, 0), [_CROP_SIZE] * 2)[0, ..., 0]
    crop = apply_box_filter(crop, 5)
    is_inside = crop >= 0.5 * tf.reduce_max(crop)
    rows = tf.where(tf.reduce_any(is_inside, 1))[:, 0]
    is_inside, columns = tf.gather(is_inside, rows), np.arange(_CROP_SIZE, dtype=np.float32) + 0.5
    left = tf.reduce_min(tf.where(is_inside, columns, np.inf), 1)
    right = tf.reduce_max(tf.where(is_inside, columns, -np.inf), 1)
    y = tf.cast(rows, tf.float32) + 0.5
    points = tf.stack([tf.concat([left, right], 0), tf.concat([y, y], 0)], 1)
    return region[:2] + points * (region[2:] / _CROP_SIZE)


def compute_normals(angles: tf.Tensor) -> tf.Tensor:
    """Convert angles to unit vectors.

    Args:
        angles: [...], in radians.

    Returns:
        [..., 2], (x, y).
    """
    return tf.stack([tf.cos(angles), tf.sin(angles)], -1)


def compute_support(points: tf.Tensor, angles: tf.Tensor) -> tf.Tensor:
    """Compute the signed distances from the origin to tangents of a convex hull.

    Args:
        points: [N, 2], inside the hull.
        angles: [..., A], of each tangent's outward normal, in radians.

    Returns:
        [..., A].
    """
    return tf.reduce_max(tf.matmul(compute_normals(angles), points, transpose_b=True), -1)


def _intersect_tangents(points: tf.Tensor, angles: tf.Tensor) -> tf.Tensor:
    """Return [4, 2], where each of four tangents meets the one before it."""
    lines = tf.concat([compute_normals(angles), -compute_support(points, angles)[:, None]], 1)
    corners = tf.linalg.cross(tf.roll(lines, 1, 0), lines)
    return corners[:, :2] / corners[:, 2:]


def _select_parallel_tangents(points: tf.Tensor) -> tf.Tensor:
    """Return the four normal angles of the enclosing parallelogram of minimum area."""
    support = compute_support(points, NORMAL_ANGLES)
    widths = support + tf.roll(support, len(NORMAL_ANGLES) // 2, 0)
    sines = np.sin(NORMAL_ANGLES - NORMAL_ANGLES[:, None])
    areas = widths[:, None] * widths / sines.clip(1e-6)
    first = tf.argmin(tf.reduce_min(areas, 1))
    angles = tf.gather(NORMAL_ANGLES, [first, tf.argmin(areas[first])])
    return tf.concat([angles, angles + np.pi], 0)


def _select_tangents(points: tf.Tensor, candidates: tf.Tensor) -> tf.Tensor:
    """Select one normal angle from each row of `candidates` [4, N], for the minimum area.

    The area is a sum of one term for each pair of adjacent tangents, so the search is exact.
    """
    distances = compute_support(points, candidates)
    first, second = distances[:, :, None], tf.roll(distances, -1, 0)[:, None]
    rotation = tf.roll(candidates, -1, 0)[:, None] - candidates[:, :, None]
    areas = (first * second - 0.5 * (first**2 + second**2) * tf.cos(rotation)) / tf.sin(rotation)
    areas = tf.where(tf.sin(rotation) > _MIN_CORNER_SINE, areas, 1e6)
    # Both are indexed by tangent 0, tangent 2 and the tangent between them.
    via_1 = areas[0][:, None] + tf.transpose(areas[1])
    via_3 = tf.transpose(areas[3])[:, None] + areas[2]
    totals = tf.reduce_min(via_1, -1) + tf.reduce_min(via_3, -1)
    index_0 = tf.argmin(tf.reduce_min(totals, 1))
    index_2 = tf.argmin(totals[index_0])
    index_1, index_3 = (tf.argmin(via[index_0, index_2]) for via in (via_1, via_3))
    return tf.gather(candidates, tf.stack([index_0, index_1, index_2, index_3]), batch_dims=1)
