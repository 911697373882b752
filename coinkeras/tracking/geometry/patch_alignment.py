"""Aligns a face's patches with a frame by inverse-compositional Gauss-Newton steps.

Each patch is normalized alone, which removes shading, and is weighted by its own residual, which
removes fingers and glare.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from coinkeras.tracking.core.geometry import PatchSet
from coinkeras.tracking.geometry.patches import SAMPLE_COUNT, compute_patch_gains, sample_patches
from coinkeras.tracking.geometry.pyramid import PyramidLevel

# Holds the six affine and two perspective parameters that the patches do not constrain.
_PRIOR_PRECISION = np.array([20] * 6 + [80] * 2, np.float32)
_MAX_STEP = 0.2  # Of each parameter, in face coordinates.
_MIN_OBSERVED_ENERGY = 0.1  # A patch of less contrast correlates less than its pattern does.


class PatchAlignment(NamedTuple):
    """B aligned homographies, or one without the leading dimension.

    Attributes:
        homography: [B, 3, 3], from face coordinates to the frame.
        score: [B], about the fraction of the patches that match.
        hessian: [B, 8, 8], how precisely they determine a step of `apply_steps`.
    """

    homography: tf.Tensor
    score: tf.Tensor
    hessian: tf.Tensor


def align_patches(
    level: PyramidLevel,
    patches: PatchSet,
    homographies: tf.Tensor,
    iteration_count: int,
    inlier_residual: float,
) -> PatchAlignment:
    """Refine B homographies at one scale.

    Args:
        level: the frame at that scale.
        patches: the face's patches at that scale.
        homographies: [B, 3, 3], finite, from face coordinates to the frame.
        iteration_count: the number of steps, at least 1.
        inlier_residual: the squared distance of normalized patches at which the weight is 1/4.

    Returns:
        The alignment. Its score and Hessian are those before the last step.
    """
    count = homographies.shape[0]
    jacobian = tf.reshape(patches.jacobians, [-1, 8])
    patch_hessians = tf.matmul(patches.jacobians, patches.jacobians, transpose_a=True)
    patch_hessians = tf.reshape(patch_hessians, [-1, 64])

    def take_step(current: tf.Tensor, step_sum: tf.Tensor, *_: tf.Tensor) -> tuple[tf.Tensor, ...]:
        observed = sample_patches(level, current, patches.points)
        observed = tf.reshape(observed * compute_patch_gains(observed), [count, -1, SAMPLE_COUNT])
        errors = observed - patches.values
        residuals = tf.reduce_sum(tf.square(errors), -1)
        weights = tf.square(inlier_residual / (residuals + inlier_residual))
        gradients = tf.reshape(errors * weights[..., None], [count, -1]) @ jacobian
        gradients = gradients[..., None] - step_sum * _PRIOR_PRECISION[:, None]
        hessian = tf.reshape(weights @ patch_hessians, [count, 8, 8]) + np.diag(_PRIOR_PRECISION)
        steps = tf.linalg.solve(hessian, gradients)
        return apply_steps(current, steps), step_sum + steps, observed, hessian

    shapes = ([count, 8, 1], [count, *patches.values.shape], [count, 8, 8])
    homographies, _, observed, hessian = tf.while_loop(
        lambda *_: True,
        take_step,
        (homographies, *map(tf.zeros, shapes)),
        maximum_iterations=iteration_count,
    )
    return PatchAlignment(homographies, _score_patches(observed, patches.values), hessian)


def apply_steps(homographies: tf.Tensor, steps: tf.Tensor) -> tf.Tensor:
    """Compose homographies with the inverses of small warps of the face, to first order.

    Args:
        homographies: [B, 3, 3], from face coordinates to the frame.
        steps: [B, 8, 1], the first entries of each warp minus the identity, row by row.

    Returns:
        [B, 3, 3].
    """
    steps = tf.pad(tf.clip_by_value(steps, -_MAX_STEP, _MAX_STEP), [[0, 0], [0, 1], [0, 0]])
    return homographies - homographies @ tf.reshape(steps, [-1, 3, 3])


def _score_patches(observed: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    """Return [B]: the mean fourth power of the correlations, weighted by the prompt's contrast."""
    energy = tf.reduce_sum(tf.square(values), -1)
    observed_energy = tf.maximum(tf.reduce_sum(tf.square(observed), -1), _MIN_OBSERVED_ENERGY)
    squared_products = tf.square(tf.nn.relu(tf.reduce_sum(observed * values, -1)))
    matches = tf.square(squared_products / observed_energy) / (energy + 1e-6)
    return tf.reduce_sum(matches, -1) / (tf.reduce_sum(energy) + 1.0)
