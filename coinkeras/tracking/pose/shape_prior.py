"""The shape prior: logits from the aligned outline of a side and the object's rim."""

from itertools import accumulate

import numpy as np
import tensorflow as tf

from coinkeras.ops.crops import warp_images
from coinkeras.ops.homography import (
    compute_adjugate,
    compute_jacobian,
    compute_minor_axis,
    compute_singular_values,
)
from coinkeras.ops.ramp import compute_ramp
from coinkeras.tracking.core.constants import POSE_CROP_SIZE, REGION_SCALE
from coinkeras.tracking.core.stage_results import AlignmentResult
from coinkeras.tracking.core.template import SideTemplates

# Candidate thicknesses in pixels of a prompt's pose crop, up to a tenth of the object's length.
# Both signs are tried, because a homography does not tell which edge is nearer to the camera.
_THICKNESSES = np.outer(np.linspace(0, 0.1 * POSE_CROP_SIZE / REGION_SCALE, 5), [1, -1])
# Added to the distances during the warp, so that its zero fill is far outside. Canonical units.
_DISTANCE_OFFSET = 10.0


def compute_shape_prior(
    sides: SideTemplates,
    alignment: AlignmentResult,
    side_index: tf.Tensor,
    tilt_deg: tf.Tensor,
    logits: tf.Tensor,
) -> tf.Tensor:
    """Compute logits that are negative outside the silhouette and positive inside it.

    Inside, they outweigh a confident network only where the texture matches, so an occluder
    stays background.

    Args:
        sides: the object's templates.
        alignment: of both sides with the pose crop.
        side_index: int32, the side to use.
        tilt_deg: its tilt.
        logits: [POSE_CROP_SIZE, POSE_CROP_SIZE], the network's. They select the thickness.

    Returns:
        Logits of the same shape, to add to the network's.
    """
    homography = alignment.homographies[side_index]
    distances = _compute_silhouette_distances(sides, side_index, homography, tilt_deg)
    silhouettes = tf.clip_by_value(distances + 0.5, 0, 1)
    distance = distances[tf.argmax(tf.tensordot(silhouettes, tf.clip_by_value(logits, -2, 2), 2))]
    crop_to_cell = sides.canonical_to_cell @ compute_adjugate(homography)
    correlation = alignment.local_correlation[side_index][None, ..., None]
    correlation = warp_images(correlation, crop_to_cell, POSE_CROP_SIZE)[0, ..., 0]
    return tf.clip_by_value(6 * distance, -12.0, 2 + 6 * compute_ramp(correlation, 0.3, 0.7))


def _compute_silhouette_distances(
    sides: SideTemplates, side_index: tf.Tensor, homography: tf.Tensor, tilt_deg: tf.Tensor
) -> tf.Tensor:
    """Return, for each thickness, the signed distance in pixels inside the side and its rim.

    The rim is the area that the side sweeps when it is translated across the tilt's axis.
    """
    prompt_to_crop = compute_jacobian(homography) @ tf.gather(sides.prompt_to_canonical, side_index)
    scale, _ = compute_singular_values(prompt_to_crop)
    direction = scale * tf.sin(tilt_deg * (np.pi / 180)) * compute_minor_axis(prompt_to_crop)
    thicknesses = _THICKNESSES.reshape(-1, 1, 1).astype(np.float32)
    translations = tf.eye(3) + tf.pad(direction[:, None], [[0, 1], [2, 0]]) * thicknesses
    crop_to_outline = sides.canonical_to_outline @ compute_adjugate(homography) @ translations
    distance = tf.cast(sides.signed_distance[side_index], tf.float32)[None, ..., None]
    distance += _DISTANCE_OFFSET
    translated = warp_images(
        tf.tile(distance, [_THICKNESSES.size, 1, 1, 1]), crop_to_outline, POSE_CROP_SIZE
    )
    steps = tf.reshape(translated, [*_THICKNESSES.shape, POSE_CROP_SIZE, POSE_CROP_SIZE])
    swept = tf.concat(list(accumulate(tf.unstack(steps), tf.maximum)), 0)
    return (swept - _DISTANCE_OFFSET) * tf.sqrt(tf.abs(tf.linalg.det(homography)))
