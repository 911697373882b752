"""Aligns a face's outline with the edges of a frame, which constrain it where texture does not."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from coinkeras.ops.crops import get_image_size
from coinkeras.ops.homography import compute_adjugate, compute_jacobian
from coinkeras.tracking.core.geometry import Outline
from coinkeras.tracking.geometry.patch_alignment import apply_steps
from coinkeras.tracking.geometry.pyramid import PyramidLevel

# Distances along a normal are in samples. Those are a pixel apart, or more on a large face.
_RELATIVE_SPACING = 0.008  # Of half the face's diagonal.
_PROFILE_OFFSETS = np.arange(-5, 6, dtype=np.float32)
_DISTANCE_SIGMA = 3.0  # Of the prior on an edge's distance.
_MIN_EDGE_CONTRAST = 12.0  # Gray levels per sample at which an edge's weight is about 1/2.
_INLIER_DISTANCES = (2.0, 1.0, 0.7)  # At which a weight is 1/4, for each reweighting.
_PRIOR_PRECISION = np.eye(8, dtype=np.float32) * 300  # Of the initial homography's parameters.
_TEXTURE_WEIGHT = 4.0  # Of a patch's squared residual, against a squared distance.
_MIN_DEPTH = 0.05  # Relative to the face's center.


class EdgeMeasurement(NamedTuple):
    """The edges at M points of an outline. Each field is [M, 1].

    Attributes:
        distances: outward along the normal, in samples.
        weights: from 0 to 1; low for a weak or ambiguous edge, and 0 at the frame's border.
        scales: samples per unit of face coordinates along the normal.
    """

    distances: tf.Tensor
    weights: tf.Tensor
    scales: tf.Tensor


def measure_edges(level: PyramidLevel, outline: Outline, homography: tf.Tensor) -> EdgeMeasurement:
    """Find the strongest color edge near each point of an outline, along its normal.

    Args:
        level: the frame at full resolution.
        outline: of M points.
        homography: [3, 3], from face coordinates to the frame. Its last entry is 1, and its
            determinant is positive.

    Returns:
        The edges.
    """
    spacing = tf.maximum(tf.norm(compute_jacobian(homography)) * _RELATIVE_SPACING, 1.0)
    points = tf.matmul(outline.points, homography, transpose_b=True)
    depths = tf.maximum(points[:, 2:], _MIN_DEPTH)
    points /= depths
    normals = outline.lines @ compute_adjugate(homography)[:, :2]
    inverse_lengths = tf.math.rsqrt(tf.reduce_sum(tf.square(normals), 1, keepdims=True) + 1e-12)
    steps = tf.pad(normals * (inverse_lengths * spacing), [[0, 0], [0, 1]])
    profile_points = points[:, None] + _PROFILE_OFFSETS[:, None] * steps[:, None]
    profiles = level.sample_points(tf.eye(3)[None], tf.reshape(profile_points, [-1, 3]))
    distances, weights = _locate_edges(tf.reshape(profiles, [points.shape[0], -1]))
    margins = tf.minimum(points[:, :2], get_image_size(level.image) - points[:, :2])
    is_inside = tf.reduce_min(margins, 1, keepdims=True) > spacing * (_PROFILE_OFFSETS[-1] + 1)
    scales = (tf.linalg.det(homography) / spacing) * (inverse_lengths / depths)
    return EdgeMeasurement(distances, tf.where(is_inside, weights * outline.weights, 0.0), scales)


def align_edges(
    level: PyramidLevel, outline: Outline, homography: tf.Tensor, texture_hessian: tf.Tensor
) -> tf.Tensor:
    """Fit a homography to the edges, as far as the texture leaves it free.

    Args:
        level: as for `measure_edges`.
        outline: likewise.
        homography: likewise; within a few samples of the edges.
        texture_hessian: [8, 8], of the patches at `homography`; zeros if they do not match.

    Returns:
        [3, 3].
    """
    distances, weights, scales = measure_edges(level, outline, homography)
    products = outline.lines[..., None] * outline.points[:, None]
    jacobian = tf.reshape(products, [-1, 9])[:, :8] * scales
    prior = texture_hessian * _TEXTURE_WEIGHT + _PRIOR_PRECISION
    residuals = distances
    for inlier_distance in _INLIER_DISTANCES:
        outlier_factors = tf.square(tf.square(residuals * (1 / inlier_distance)) + 1.0)
        weighted = jacobian * (weights / outlier_factors)
        hessian = tf.matmul(weighted, jacobian, transpose_a=True) + prior
        step = tf.linalg.solve(hessian, tf.matmul(weighted, distances, transpose_a=True))
        residuals = distances - jacobian @ step
    return apply_steps(homography[None], -step[None])[0]


def _locate_edges(profiles: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Return the distances and weights for RGB `profiles` [M, 3·samples], by a soft argmax."""
    offsets = _PROFILE_OFFSETS[1:, None] - 0.5
    difference = np.kron(np.diff(np.eye(len(_PROFILE_OFFSETS))), np.eye(3)).astype(np.float32)
    channel_mean = np.kron(np.eye(len(offsets)), np.full((3, 1), 1 / 3)).astype(np.float32)
    energy = tf.square(profiles @ difference) @ channel_mean + 0.3
    powers = np.exp(-0.5 * (offsets / _DISTANCE_SIGMA) ** 2) * offsets ** np.arange(3)
    total, first, second = tf.split(tf.square(energy) @ powers.astype(np.float32), 3, 1)
    distances = first / total
    variances = second / total - tf.square(distances)
    return distances, total / ((total + 2 * _MIN_EDGE_CONTRAST**4) * (variances + 1.0))
