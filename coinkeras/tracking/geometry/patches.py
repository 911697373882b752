"""Samples small patches of a face, and selects those of a prompt that are worth aligning."""

import numpy as np
import tensorflow as tf

from coinkeras.ops.homography import convert_to_homogeneous
from coinkeras.tracking.core.geometry import PatchSet
from coinkeras.tracking.geometry.pyramid import PyramidLevel

_PATCH_SIZE = 5  # Samples along each edge.
SAMPLE_COUNT = _PATCH_SIZE**2

_NOISE_LEVEL = 2.0  # Gray levels. A patch of this contrast has a squared norm of 1/2.
_MAX_SPACING = 0.25  # In face coordinates, so that a patch fits across a narrow face.
_MASK_MARGIN = 1.4  # The factor by which a patch can grow and still lie in the mask.
_EDGE_WEIGHT = 0.1  # Of a patch's gradient energy, against its cornerness.
_CONTRAST_EXPONENT = 3  # On its squared norm: low contrast is lost to noise and compression.
# Selecting a patch lowers the scores of its neighbors, which spreads patches against occlusion.
_SUPPRESSION_RADIUS, _SUPPRESSION_SIGMA = 0.2, 0.1


def _build_grid(coordinates: np.ndarray) -> np.ndarray:
    return np.stack(np.meshgrid(coordinates, coordinates), -1).reshape(-1, 2).astype(np.float32)


_SAMPLE_OFFSETS = _build_grid(np.arange(_PATCH_SIZE) - _PATCH_SIZE // 2)
_CANDIDATE_CENTERS = _build_grid(np.linspace(-1, 1, 32))


def sample_patches(level: PyramidLevel, homographies: tf.Tensor, points: tf.Tensor) -> tf.Tensor:
    """Sample the brightness of patches, without each patch's mean.

    Args:
        level: the image.
        homographies: [B, 3, 3], from face coordinates to the frame.
        points: [K·SAMPLE_COUNT, 3], patch by patch.

    Returns:
        [B·K, SAMPLE_COUNT], in gray levels.
    """
    channel_count = level.image.shape[-1]
    centering = np.repeat(np.eye(SAMPLE_COUNT) - 1 / SAMPLE_COUNT, channel_count, 0) / channel_count
    samples = tf.reshape(level.sample_points(homographies, points), [-1, len(centering)])
    return samples @ centering.astype(np.float32)


def compute_patch_gains(patches: tf.Tensor) -> tf.Tensor:
    """Compute the factors that give patches a norm of 1, or less if their contrast is noise.

    Args:
        patches: [K, SAMPLE_COUNT], from `sample_patches`.

    Returns:
        [K, 1].
    """
    energy = tf.reduce_sum(tf.square(patches), -1, keepdims=True)
    return tf.math.rsqrt(energy + SAMPLE_COUNT * _NOISE_LEVEL**2)


def build_patch_set(
    level: PyramidLevel,
    mask_level: PyramidLevel,
    face_to_image: tf.Tensor,
    spacing: tf.Tensor,
    patch_count: int,
) -> PatchSet:
    """Select patches inside a prompt's mask at one scale.

    Args:
        level: the prompted image at that scale.
        mask_level: its mask.
        face_to_image: [3, 3].
        spacing: [2], between the samples of a patch along x and y, in face coordinates.
        patch_count: K.

    Returns:
        K patches.
    """

    def sample_prompt(points: tf.Tensor) -> tf.Tensor:
        return sample_patches(level, face_to_image[None], convert_to_homogeneous(points))

    spacing = tf.minimum(spacing, _MAX_SPACING)
    offsets = _SAMPLE_OFFSETS * spacing
    centers = (_CANDIDATE_CENTERS * (0.99 - _MASK_MARGIN * offsets[-1]))[:, None]
    margin_points = convert_to_homogeneous(centers + _MASK_MARGIN * offsets)
    coverage = mask_level.sample_points(face_to_image[None], margin_points)
    is_inside = tf.reduce_min(tf.reshape(coverage, [-1, SAMPLE_COUNT]), 1, keepdims=True) > 0.5
    patches = sample_prompt(centers + offsets)
    gains = tf.where(is_inside, compute_patch_gains(patches), 0.0)
    indices = _select_candidates(patches * gains, patch_count)

    points, gains = tf.gather(centers, indices) + offsets, tf.gather(gains, indices)
    values = tf.gather(patches, indices) * gains
    dx, dy = (
        (sample_prompt(points + shift) - sample_prompt(points - shift)) * gains / spacing[axis]
        for axis, shift in enumerate(tf.unstack(tf.linalg.diag(spacing / 2)))
    )
    x, y = tf.unstack(points, axis=-1)
    dz = -(dx * x + dy * y)
    jacobians = tf.stack([dx * x, dx * y, dx, dy * x, dy * y, dy, dz * x, dz * y], -1)
    # The normalization cancels a change along the patch's own values.
    jacobians -= values[..., None] @ (values[:, None] @ jacobians)
    return PatchSet(convert_to_homogeneous(points), values, jacobians)


def _select_candidates(values: tf.Tensor, count: int) -> tf.Tensor:
    """Return int32 [count], the indices of well-spread patches with corners or edges."""
    identity = np.eye(_PATCH_SIZE, dtype=np.float32)
    difference = np.transpose(np.gradient(identity, axis=0))
    dx, dy = values @ np.kron(identity, difference), values @ np.kron(difference, identity)
    xx, yy, xy = (tf.reduce_sum(product, 1) for product in (dx * dx, dy * dy, dx * dy))
    cornerness = tf.sqrt(tf.nn.relu(xx * yy - xy * xy))
    scores = tf.sqrt(cornerness + _EDGE_WEIGHT * (xx + yy))
    scores *= tf.reduce_sum(tf.square(values), 1) ** _CONTRAST_EXPONENT
    boxes = np.hstack([_CANDIDATE_CENTERS + sign * _SUPPRESSION_RADIUS for sign in (-1, 1)])
    indices, _ = tf.image.non_max_suppression_with_scores(
        boxes, scores + 1e-6, count, iou_threshold=1.0, soft_nms_sigma=_SUPPRESSION_SIGMA
    )
    return tf.ensure_shape(indices, [count])
