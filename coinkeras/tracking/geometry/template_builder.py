"""Builds a side's geometry template from a prompt, in TensorFlow ops."""

from operator import itemgetter

import numpy as np
import tensorflow as tf

from coinkeras.ops.crops import build_crop_to_frame_transform, compute_bounding_box, sample_regions
from coinkeras.ops.homography import compute_adjugate, convert_to_homogeneous
from coinkeras.tracking.core.constants import OBVERSE_INDEX, REVERSE_INDEX
from coinkeras.tracking.core.geometry import (
    FACE_CORNERS,
    INDEX_TO_FRAME,
    GeometryTemplate,
    Outline,
    PatchSet,
)
from coinkeras.tracking.core.state import select_state
from coinkeras.tracking.geometry.outline import POINT_COUNT, build_outline
from coinkeras.tracking.geometry.patches import SAMPLE_COUNT, build_patch_set
from coinkeras.tracking.geometry.pyramid import ImagePyramid
from coinkeras.tracking.geometry.quadrilateral import extract_mask_points, fit_quadrilateral
from coinkeras.tracking.pose.side_templates import compute_canonical_transform

_MASK_CROP_SIZE = 192  # Pixels; the canonical transform is computed from a crop of this size.
# For each pyramid level: the number of samples that would span the face, and of patches.
_LEVELS = ((22, 16), (50, 32), (125, 40))
_MIN_SAMPLE_SPACING = 1.0  # In pixels of the prompt.
_MIRROR = np.diag(np.array([-1, 1, 1], np.float32))


def create_geometry_template() -> GeometryTemplate:
    """Create the template of an object without prompts.

    Returns:
        Zeros for both sides.
    """
    patch_sets = tuple(
        PatchSet(
            points=tf.zeros([2, count * SAMPLE_COUNT, 3]),
            values=tf.zeros([2, count, SAMPLE_COUNT]),
            jacobians=tf.zeros([2, count, SAMPLE_COUNT, 8]),
        )
        for _, count in _LEVELS
    )
    outline = Outline(*(tf.zeros([2, POINT_COUNT, size]) for size in (3, 3, 1)))
    return GeometryTemplate(tf.zeros([2, 3, 3]), tf.zeros([2, 3, 3]), patch_sets, outline)


def enroll_geometry(
    template: GeometryTemplate,
    image: tf.Tensor,
    mask: tf.Tensor,
    corners: tf.Tensor | None,
    side_index: tf.Tensor,
    has_reverse: tf.Tensor,
) -> GeometryTemplate:
    """Make a prompt the reference of its side.

    Args:
        template: of both sides.
        image: uint8 [H, W, 3], the prompt from which the pose stage's template is built too.
        mask: bool [H, W], not empty.
        corners: [4, 2], the prompted corners in pixels; None to fit them to `mask`.
        side_index: int32, the prompted side.
        has_reverse: bool, whether this or an earlier prompt shows the reverse.

    Returns:
        The template of both sides.
    """
    side = _build_side_template(image, mask, corners)
    obverse, reverse = (
        select_state(side_index == index, side, tf.nest.map_structure(itemgetter(index), template))
        for index in (OBVERSE_INDEX, REVERSE_INDEX)
    )
    reverse = select_state(has_reverse, reverse, _mirror_template(obverse))
    return tf.nest.map_structure(lambda *fields: tf.stack(fields), obverse, reverse)


def _build_side_template(
    image: tf.Tensor, mask: tf.Tensor, corners: tf.Tensor | None
) -> GeometryTemplate:
    box, mask_points = compute_bounding_box(mask), extract_mask_points(mask)
    pyramid = ImagePyramid(image, mask, box)
    canonical_to_image = _compute_canonical_to_image(pyramid.mask_level.image, box)
    if corners is None:
        corners = fit_quadrilateral(mask_points, canonical_to_image)
    face_to_image = _compute_face_homography(corners)
    edge_lengths = tf.norm(tf.roll(corners, -1, 0) - corners, axis=1)
    extent = tf.reduce_mean(tf.reshape(edge_lengths, [2, 2]), 0)
    face_size = tf.sqrt(tf.reduce_prod(extent))
    patch_sets = tuple(
        build_patch_set(
            pyramid.build_level(index),
            pyramid.mask_level,
            face_to_image,
            2 * tf.maximum(face_size / resolution, _MIN_SAMPLE_SPACING) / extent,
            patch_count,
        )
        for index, (resolution, patch_count) in enumerate(_LEVELS)
    )
    return GeometryTemplate(
        face_to_canonical=tf.linalg.solve(canonical_to_image, face_to_image),
        face_to_prompt=face_to_image,
        patch_sets=patch_sets,
        outline=build_outline(pyramid, mask_points, face_to_image),
    )


def _mirror_template(obverse: GeometryTemplate) -> GeometryTemplate:
    """Return the template of a reverse without a prompt: the mirrored outline and no texture."""
    points, lines, weights = obverse.outline
    return GeometryTemplate(
        face_to_canonical=tf.matmul(_MIRROR, obverse.face_to_canonical @ _MIRROR),
        face_to_prompt=obverse.face_to_prompt,
        patch_sets=tf.nest.map_structure(tf.zeros_like, obverse.patch_sets),
        outline=Outline(points @ _MIRROR, lines @ _MIRROR, weights),
    )


def _compute_canonical_to_image(mask_image: tf.Tensor, box: tf.Tensor) -> tf.Tensor:
    size = tf.reduce_max(box[2:]) + 2
    start = box[:2] + (box[2:] - size) / 2
    region = tf.concat([start, [size, size]], 0)
    crop = sample_regions(mask_image, region[None], [_MASK_CROP_SIZE] * 2)[0, ..., 0]
    canonical_to_crop = compute_canonical_transform(crop >= tf.reduce_max(crop) / 2)
    crop_to_image = build_crop_to_frame_transform(region, _MASK_CROP_SIZE)
    return tf.matmul(INDEX_TO_FRAME, crop_to_image @ canonical_to_crop)


def _compute_face_homography(corners: tf.Tensor) -> tf.Tensor:
    """Return [3, 3], which maps `FACE_CORNERS` to `corners` [4, 2]; its last entry is 1."""

    def map_projective_basis(points: tf.Tensor) -> tf.Tensor:
        columns = tf.transpose(points[:3])
        return columns * tf.linalg.matvec(compute_adjugate(columns), points[3])

    # Float32 would lose a small face that is far from the origin.
    target, source = (
        map_projective_basis(tf.cast(points, tf.float64))
        for points in (convert_to_homogeneous(corners), FACE_CORNERS)
    )
    homography = target @ compute_adjugate(source)
    return tf.cast(homography / homography[2, 2], tf.float32)
