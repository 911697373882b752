"""Builds the templates of both sides, in coordinates in which only their rotation is unknown."""

import numpy as np
import tensorflow as tf

from coinkeras.ops.crops import warp_images
from coinkeras.ops.distance_transform import compute_signed_distance
from coinkeras.ops.filters import apply_gaussian_filter
from coinkeras.ops.hull import compute_convex_hull
from coinkeras.ops.moments import compute_central_moments, compute_whitening_transform
from coinkeras.ops.polar import ANGLE_COUNT, RING_COUNT, resample_to_polar
from coinkeras.tracking.core.constants import (
    OBVERSE_INDEX,
    OUTLINE_SIZE,
    REVERSE_INDEX,
    TEMPLATE_SIZE,
)
from coinkeras.tracking.core.template import SideTemplates

SIDE_TEMPLATES_SPEC = SideTemplates(
    has_reverse=tf.TensorSpec([], tf.bool),
    texture=tf.TensorSpec([2, TEMPLATE_SIZE, TEMPLATE_SIZE, 3]),
    alpha=tf.TensorSpec([2, TEMPLATE_SIZE, TEMPLATE_SIZE]),
    interior=tf.TensorSpec([2, TEMPLATE_SIZE, TEMPLATE_SIZE]),
    polar_alpha=tf.TensorSpec([2, RING_COUNT, ANGLE_COUNT]),
    polar_mirror_pair=tf.TensorSpec([2, RING_COUNT, ANGLE_COUNT]),
    signed_distance=tf.TensorSpec([2, OUTLINE_SIZE, OUTLINE_SIZE], tf.float16),
    area=tf.TensorSpec([]),
    cell_to_canonical=tf.TensorSpec([3, 3]),
    canonical_to_cell=tf.TensorSpec([3, 3]),
    canonical_to_outline=tf.TensorSpec([3, 3]),
    prompt_to_canonical=tf.TensorSpec([2, 2, 2]),
    prompt_to_canonical_unit=tf.TensorSpec([2, 2, 2]),
)
# A concavity may be a finger that will move, so it is only this far outside, in canonical units.
_CONCAVITY_DISTANCE = 0.012
_OUTLINE_BLUR_SIGMA = 0.8  # In cells.


def build_side_templates(crops: tf.Tensor, has_reverse: tf.Tensor) -> SideTemplates:
    """Build each side's template from its reference crop.

    Args:
        crops: [2, POSE_CROP_SIZE, POSE_CROP_SIZE, 4], each side as `crop_prompt` gives it.
        has_reverse: bool. If false, the reverse has the obverse's mirrored outline and a gray
            texture, whatever its crop.

    Returns:
        The templates.
    """
    obverse = crops[OBVERSE_INDEX]
    crops = tf.stack([obverse, tf.where(has_reverse, crops[REVERSE_INDEX], obverse[:, ::-1])])
    masks = tf.unstack(crops[..., 3] >= tf.reduce_max(crops[..., 3], (1, 2), True) / 2)
    transforms = tf.stack([compute_canonical_transform(mask) for mask in masks])
    radius = 1.15 * _compute_radius(tf.stack(masks), transforms)
    cell_to_canonical = _build_grid_transform(radius, TEMPLATE_SIZE)
    outline_to_canonical = _build_grid_transform(radius, OUTLINE_SIZE)
    warped = warp_images(crops, transforms @ outline_to_canonical, OUTLINE_SIZE)
    warped = tf.ensure_shape(warped, [2, OUTLINE_SIZE, OUTLINE_SIZE, 4])
    rgba = tf.image.resize(warped, [TEMPLATE_SIZE] * 2, "area")
    texture, alpha = rgba[..., :3], rgba[..., 3]
    canonical_to_prompt = transforms[:, :2, :2]
    prompt_to_canonical = tf.linalg.inv(canonical_to_prompt)
    prompt_scales = tf.sqrt(tf.linalg.det(canonical_to_prompt))[:, None, None]
    outlines = tf.unstack(warped[..., 3] > 0.5)
    return SideTemplates(
        has_reverse=has_reverse,
        texture=tf.stack([texture[0], tf.where(has_reverse, texture[1], 128.0)]),
        alpha=alpha,
        interior=tf.nn.max_pool2d(-alpha[..., None], 3, 1, "SAME")[..., 0] ** 2,
        polar_alpha=resample_to_polar(alpha),
        polar_mirror_pair=resample_to_polar(tf.stack([alpha[0], alpha[0, ::-1]])),
        signed_distance=tf.stack(
            [_compute_outline_distance(mask, outline_to_canonical[0, 0]) for mask in outlines]
        ),
        area=tf.reduce_sum(alpha[0]) * cell_to_canonical[0, 0] ** 2,
        cell_to_canonical=cell_to_canonical,
        canonical_to_cell=tf.linalg.inv(cell_to_canonical),
        canonical_to_outline=tf.linalg.inv(outline_to_canonical),
        prompt_to_canonical=prompt_to_canonical,
        prompt_to_canonical_unit=prompt_to_canonical * prompt_scales,
    )


def compute_canonical_transform(mask: tf.Tensor) -> tf.Tensor:
    """Compute the whitening transform of a mask's convex hull, which fingers barely change.

    Args:
        mask: bool [H, W].

    Returns:
        [3, 3], from canonical coordinates to the mask's pixels.
    """
    return compute_whitening_transform(*compute_central_moments(compute_convex_hull(mask)))


def _compute_radius(masks: tf.Tensor, canonical_to_crop: tf.Tensor) -> tf.Tensor:
    rows, columns = np.indices(masks.shape[1:], np.float32).reshape(2, -1)
    points = tf.linalg.inv(canonical_to_crop) @ np.stack([columns, rows, np.ones_like(rows)])
    radii = tf.where(tf.reshape(masks, [2, -1]), tf.norm(points[:, :2], axis=1), 0.0)
    return tf.clip_by_value(tf.reduce_max(radii), 1.0, 2.5)


def _build_grid_transform(radius: tf.Tensor, cell_count: int) -> tf.Tensor:
    step = 2 * radius / cell_count
    start = step / 2 - radius
    return tf.convert_to_tensor([[step, 0.0, start], [0.0, step, start], [0.0, 0.0, 1.0]])


def _compute_outline_distance(mask: tf.Tensor, cell_size: tf.Tensor) -> tf.Tensor:
    distances = tf.stack([compute_signed_distance(x) for x in (mask, compute_convex_hull(mask))])
    to_outline, to_hull = tf.unstack(
        apply_gaussian_filter(distances, _OUTLINE_BLUR_SIGMA) * cell_size
    )
    return tf.cast(tf.maximum(to_outline, tf.minimum(to_hull, -_CONCAVITY_DISTANCE)), tf.float16)
