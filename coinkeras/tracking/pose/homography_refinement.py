"""Refines the homographies of side templates against the image and the network's mask.

Inverse-compositional Gauss-Newton (Baker and Matthews, 2004) on two residuals: the texture, which
is robust to clutter, and the outline, which also constrains a textureless side.
"""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from coinkeras.ops.crops import warp_images
from coinkeras.ops.filters import apply_box_filter, compute_gradients, compute_weighted_mean
from coinkeras.tracking.core.constants import TEMPLATE_SIZE
from coinkeras.tracking.core.template import SideTemplates

_TEXTURE_NOISE = 0.12  # Standard deviation, as a fraction of the side's mean brightness.
_OUTLINE_NOISE = 0.3  # Standard deviation of the mask's probability.
# Regularizes unobservable parameters, such as the rotation and perspective of a textureless disc.
_DAMPING = np.diag(np.array([20] * 6 + [400] * 2, np.float32))


def refine_homographies(
    sides: SideTemplates,
    crop: tf.Tensor,
    gray_templates: tf.Tensor,
    side_indices: tf.Tensor,
    homographies: tf.Tensor,
    outline_weights: Sequence[float],
    iteration_count: int,
) -> tf.Tensor:
    """Refine N homographies from canonical coordinates to a pose crop.

    Args:
        sides: the object's templates.
        crop: [S, S, 2], brightness in 0..255 and the object's probability.
        gray_templates: [N, TEMPLATE_SIZE, TEMPLATE_SIZE], the brightness to match.
        side_indices: int32 [N], the side of each homography.
        homographies: [N, 3, 3], the initial estimates.
        outline_weights: N factors on the outline residual.
        iteration_count: the number of Gauss-Newton steps.

    Returns:
        [N, 3, 3], each with a last entry of 1.
    """
    count = homographies.shape[0]
    alpha, interior = tf.gather(sides.alpha, side_indices), tf.gather(sides.interior, side_indices)
    gray = gray_templates / (compute_weighted_mean(gray_templates, interior) + 10)
    warp_jacobian = _compute_warp_jacobian(sides.cell_to_canonical)
    jacobian = _compute_steepest_descent_images(tf.stack([gray, alpha], 1), warp_jacobian)
    crops, jacobians = tf.tile(crop[None], [count, 1, 1, 1]), tf.unstack(jacobian)
    outline_gain = np.reshape(outline_weights, (-1, 1, 1)).astype(np.float32) / _OUTLINE_NOISE**2

    def take_step(iteration: tf.Tensor, current: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        warped = warp_images(crops, current @ sides.cell_to_canonical, TEMPLATE_SIZE)
        observed, mask = tf.unstack(warped, 2, -1)
        inside = interior * (0.2 + 0.8 * mask)
        texture_error = _match_illumination(observed, gray, inside) - gray
        texture_weight = inside / (_TEXTURE_NOISE**2 + 2 * tf.square(texture_error))
        # Away from the mask's boundary, the outline is occluded or missed and has no weight.
        blurred = apply_box_filter(mask, 3)
        outline_weight = tf.minimum(6 * blurred * (1 - blurred), 1) * outline_gain
        weights = tf.reshape(tf.stack([texture_weight, outline_weight], 1), [count, 1, -1])
        errors = tf.reshape(tf.stack([texture_error, mask - alpha], 1), [count, -1, 1])
        weighted = jacobian * weights
        # For these shapes, separate products are four times as fast as one batched product.
        pairs = zip(tf.unstack(weighted), jacobians, strict=True)
        hessian = tf.stack([tf.matmul(a, b, transpose_b=True) for a, b in pairs]) + _DAMPING
        step = tf.clip_by_value(tf.linalg.solve(hessian, weighted @ errors), -0.1, 0.1)
        step = tf.reshape(tf.pad(step, [[0, 0], [0, 1], [0, 0]]), [-1, 3, 3])
        return iteration + 1, current @ (tf.eye(3) - step + step @ step)

    _, refined = tf.while_loop(
        lambda iteration, _: iteration < iteration_count, take_step, (0, homographies)
    )
    return refined / refined[:, 2:, 2:]


def _match_illumination(observed: tf.Tensor, template: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """Give `observed` the template's mean, and its contrast unless either is textureless."""
    mean, template_mean = (compute_weighted_mean(x, weights) for x in (observed, template))
    centered = (observed - mean) / (mean + 10)
    variance, template_variance = (
        compute_weighted_mean(tf.square(deviation), weights) + 0.002
        for deviation in (centered, template - template_mean)
    )
    return template_mean + centered * tf.sqrt(template_variance / variance)


def _compute_warp_jacobian(cell_to_canonical: tf.Tensor) -> tf.Tensor:
    """Return [2, 8, 1, G·G]: each cell's motion along x and y per unit of each parameter."""
    step = cell_to_canonical[0, 0]
    cells = np.indices((TEMPLATE_SIZE, TEMPLATE_SIZE), np.float32)
    v, u = tf.unstack(step * cells + cell_to_canonical[0, 2])
    one, zero = tf.ones_like(u), tf.zeros_like(u)
    along_u = [u, v, one, zero, zero, zero, -u * u, -u * v]
    along_v = [zero, zero, zero, u, v, one, -u * v, -v * v]
    return tf.reshape(tf.stack(along_u + along_v), (2, 8, 1, -1)) / step


def _compute_steepest_descent_images(templates: tf.Tensor, warp_jacobian: tf.Tensor) -> tf.Tensor:
    """Return [N, 8, 2·G·G]: the derivatives of templates [N, 2, G, G] by the 8 parameters."""
    along_u, along_v = (
        tf.reshape(gradient, [-1, 1, 2, TEMPLATE_SIZE**2]) * warp_jacobian[axis]
        for axis, gradient in enumerate(compute_gradients(templates))
    )
    return tf.reshape(along_u + along_v, [-1, 8, 2 * TEMPLATE_SIZE**2])
