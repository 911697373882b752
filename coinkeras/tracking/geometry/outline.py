"""Builds the outline of a face from a prompt."""

import numpy as np
import tensorflow as tf

from coinkeras.ops.homography import compute_adjugate, convert_to_homogeneous
from coinkeras.tracking.core.geometry import Outline
from coinkeras.tracking.geometry.edge_alignment import measure_edges
from coinkeras.tracking.geometry.pyramid import ImagePyramid
from coinkeras.tracking.geometry.quadrilateral import (
    NORMAL_ANGLES,
    compute_normals,
    compute_support,
)

POINT_COUNT = 48

_RAY_ANGLES = (np.arange(POINT_COUNT, dtype=np.float32) + 0.5) * (2 * np.pi / POINT_COUNT)
_MIN_RAY_COSINE = 0.1  # To a tangent's normal.
_RADIUS_RANGE = (0.1, 1.5)  # In face coordinates.
# A point is moved onto an edge of the prompted image of this weight, within this many samples.
_MIN_EDGE_WEIGHT, _MAX_EDGE_DISTANCE = 0.3, 1.5
_UNCONFIRMED_WEIGHT = 0.2  # Of a point without such an edge.
_INSET = 2.5  # Samples inward at which the mask must cover the face.


def build_outline(
    pyramid: ImagePyramid, mask_points: tf.Tensor, face_to_image: tf.Tensor
) -> Outline:
    """Sample the mask's convex hull, and move the points onto the prompted image's edges.

    Args:
        pyramid: of the prompt.
        mask_points: [N, 2], from `extract_mask_points`.
        face_to_image: [3, 3], with a last entry of 1.

    Returns:
        `POINT_COUNT` points. Those on a concavity or at the image's border have no weight.
    """
    image_to_face = compute_adjugate(face_to_image)
    projected = tf.matmul(convert_to_homogeneous(mask_points), image_to_face, transpose_b=True)
    support = compute_support(
        tf.math.divide_no_nan(projected[:, :2], projected[:, 2:]), NORMAL_ANGLES
    )
    cosines = np.cos(_RAY_ANGLES[:, None] - NORMAL_ANGLES)
    radii = tf.where(cosines > _MIN_RAY_COSINE, support / cosines.clip(_MIN_RAY_COSINE), np.inf)
    normals = compute_normals(tf.gather(NORMAL_ANGLES, tf.argmin(radii, 1)))
    radius = tf.clip_by_value(tf.reduce_min(radii, 1, keepdims=True), *_RADIUS_RANGE)
    points = compute_normals(_RAY_ANGLES) * radius

    hull = _create_outline(points, normals, tf.ones([POINT_COUNT, 1]))
    distances, weights, scales = measure_edges(pyramid.fine_level, hull, face_to_image)
    sample_steps = tf.math.divide_no_nan(normals, scales)
    inner_points = convert_to_homogeneous(points - _INSET * sample_steps)
    coverage = pyramid.mask_level.sample_points(face_to_image[None], inner_points)[:, 0, 0]
    is_confirmed = (weights > _MIN_EDGE_WEIGHT) & (tf.abs(distances) < _MAX_EDGE_DISTANCE)
    return _create_outline(
        points + tf.where(is_confirmed, distances, 0.0) * sample_steps,
        normals,
        coverage * tf.where(is_confirmed, 1.0, _UNCONFIRMED_WEIGHT * tf.sign(weights)),
    )


def _create_outline(points: tf.Tensor, normals: tf.Tensor, weights: tf.Tensor) -> Outline:
    offsets = -tf.reduce_sum(points * normals, 1, keepdims=True)
    return Outline(convert_to_homogeneous(points), tf.concat([normals, offsets], 1), weights)
