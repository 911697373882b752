"""Aligns both side templates with a pose crop, and measures how well each explains it."""

import tensorflow as tf

from coinkeras.ops import polar
from coinkeras.ops.crops import warp_images
from coinkeras.ops.filters import apply_box_filter
from coinkeras.ops.graph_tracing import trace_function
from coinkeras.ops.homography import compute_jacobian, compute_singular_values
from coinkeras.ops.moments import compute_central_moments, compute_pseudo_invariants
from coinkeras.ops.ramp import compute_ramp
from coinkeras.tracking.core.constants import (
    OBVERSE_INDEX,
    POSE_CROP_SIZE,
    REVERSE_INDEX,
    TEMPLATE_SIZE,
)
from coinkeras.tracking.core.stage_results import AlignmentResult
from coinkeras.tracking.core.template import SideTemplates
from coinkeras.tracking.pose.homography_refinement import refine_homographies
from coinkeras.tracking.pose.side_templates import SIDE_TEMPLATES_SPEC, compute_canonical_transform
from coinkeras.tracking.pose.similarity import (
    TEXTURELESS_VARIANCE,
    compare_textures,
    normalize_brightness,
)

# For the three initial estimates: each side's from the moments, and the predicted homography.
_OUTLINE_WEIGHTS = (1, 1, 0.15)
_MIN_COMPARED_CELLS = 40


class TemplateAligner:
    """The alignment, traced once for every object.

    Args:
        iteration_count: the number of Gauss-Newton steps.
    """

    def __init__(self, iteration_count: int) -> None:
        self._iteration_count = iteration_count
        self._traced = trace_function(
            self._align_templates,
            tf.TensorSpec([POSE_CROP_SIZE, POSE_CROP_SIZE, 4]),
            SIDE_TEMPLATES_SPEC,
            tf.TensorSpec([3, 3]),
            tf.TensorSpec([], tf.int32),
            tf.TensorSpec([]),
            cache_key=f"align {iteration_count}",
        )

    def align_templates(
        self,
        crop: tf.Tensor,
        sides: SideTemplates,
        predicted_homography: tf.Tensor | None = None,
        predicted_side_index: tf.Tensor | int = OBVERSE_INDEX,
        expected_scale: tf.Tensor | float = 0.0,
    ) -> AlignmentResult:
        """Find the best homography of each side.

        Args:
            crop: [POSE_CROP_SIZE, POSE_CROP_SIZE, 4], RGB in 0..255 and the object's probability.
            sides: the object's templates.
            predicted_homography: [3, 3], a further initial estimate. It is refined mostly on the
                texture, so it survives occlusion, which corrupts the moments.
            predicted_side_index: the side that it belongs to.
            expected_scale: crop pixels per canonical unit, or 0 if unknown. Only this tells a
                textureless card's length from its width.

        Returns:
            The alignment of both sides.
        """
        if predicted_homography is None:
            predicted_homography = tf.eye(3)
        return self._traced(crop, sides, predicted_homography, predicted_side_index, expected_scale)

    def _align_templates(
        self,
        crop: tf.Tensor,
        sides: SideTemplates,
        predicted_homography: tf.Tensor,
        predicted_side_index: tf.Tensor,
        expected_scale: tf.Tensor,
    ) -> AlignmentResult:
        _, moments = compute_central_moments(crop[..., 3] > 0.5)
        whitening = compute_canonical_transform(crop[..., 3] > 0.5)
        gray_and_mask = tf.stack([tf.reduce_mean(crop[..., :3], -1), crop[..., 3]], -1)
        gray_templates = tf.reduce_mean(sides.texture, -1)
        canonical = warp_images(
            gray_and_mask[None], whitening @ sides.cell_to_canonical, TEMPLATE_SIZE
        )[0]
        polar_crop = polar.resample_to_polar(tf.transpose(canonical, [2, 0, 1]))
        rotated = whitening @ polar.build_rotation_matrices(tf.range(polar.ANGLE_COUNT))
        scores = _score_rotations(polar_crop, gray_templates, sides.polar_alpha)
        scores -= _compute_scale_cost(
            rotated, sides.prompt_to_canonical_unit[:, None], expected_scale
        )
        outline_homographies = tf.gather(rotated, tf.argmax(scores, -1))

        side_indices = tf.stack([OBVERSE_INDEX, REVERSE_INDEX, predicted_side_index])
        homographies = refine_homographies(
            sides,
            gray_and_mask,
            tf.gather(gray_templates, side_indices),
            side_indices,
            tf.concat([outline_homographies, predicted_homography[None]], 0),
            _OUTLINE_WEIGHTS,
            self._iteration_count,
        )
        pixels = warp_images(
            tf.tile(crop[None], [3, 1, 1, 1]), homographies @ sides.cell_to_canonical, TEMPLATE_SIZE
        )
        alpha, mask = tf.gather(sides.alpha, side_indices), pixels[..., 3]
        # Both boundaries are excluded, so that an outline error is not taken for a texture error.
        weights = tf.gather(sides.interior, side_indices)
        weights *= tf.nn.relu(5 * apply_box_filter(mask, 3) - 4)
        dissimilarity, correlation = compare_textures(
            pixels[..., :3], tf.gather(sides.texture, side_indices), weights
        )
        # Without any pixels to compare, the textures would count as equal.
        coverage = tf.reduce_sum(weights, (1, 2)) * (1 / _MIN_COMPARED_CELLS)
        dissimilarity = tf.maximum(dissimilarity, 1 - coverage)
        area = tf.cast(moments[0, 0], tf.float32)
        cell_area = tf.abs(tf.linalg.det(homographies)) * sides.cell_to_canonical[0, 0] ** 2
        intersection = tf.reduce_sum(tf.minimum(alpha, mask), (1, 2)) * cell_area
        union = tf.reduce_sum(alpha, (1, 2)) * cell_area + area - intersection
        iou = intersection / (tf.maximum(union, intersection) + 1)

        # Mask pixels outside the template cost more than occluded template pixels.
        cost = 2 * dissimilarity + 1.5 * (1 - intersection / (area + 1)) + 0.5 * (1 - iou)
        cost += _compute_scale_cost(
            homographies, tf.gather(sides.prompt_to_canonical_unit, side_indices), expected_scale
        )
        is_prediction_best = (side_indices[:2] == side_indices[2]) & (cost[2] < cost[:2] + 0.04)
        best = tf.where(is_prediction_best, 2, [OBVERSE_INDEX, REVERSE_INDEX])
        mirror_iou = _compute_polar_iou(polar_crop[1], sides.polar_mirror_pair)
        return AlignmentResult(
            homographies=tf.gather(homographies, best),
            outline_homographies=outline_homographies,
            pixels=tf.gather(pixels, best),
            dissimilarity=tf.gather(dissimilarity, best),
            iou=tf.gather(iou, best),
            local_correlation=tf.gather(correlation, best),
            outline_mismatch=1 - tf.reduce_max(mirror_iou, -1),
            invariants=tf.cast(compute_pseudo_invariants(moments), tf.float32),
            area=area,
            hull_transform=whitening,
        )


def _compute_scale_cost(
    homographies: tf.Tensor, prompt_to_canonical: tf.Tensor, expected_scale: tf.Tensor
) -> tf.Tensor:
    """Penalize homographies that imply a jump in the distance from the camera."""
    scale, _ = compute_singular_values(compute_jacobian(homographies) @ prompt_to_canonical)
    log_ratio = tf.abs(tf.math.log(scale / (expected_scale + 1e-6)))
    return 0.6 * tf.clip_by_value(log_ratio - 0.08, 0, 0.35)


def _score_rotations(
    polar_crop: tf.Tensor, gray_templates: tf.Tensor, polar_alpha: tf.Tensor
) -> tf.Tensor:
    """Return [2, ANGLE_COUNT]: each side's similarity in texture and outline at each rotation."""
    alphas = tf.concat([polar_crop[1:], polar_alpha], 0)
    gray = tf.concat([polar_crop[:1], polar.resample_to_polar(gray_templates)], 0)
    patterns = normalize_brightness(gray, alphas) * alphas
    variances = tf.reduce_mean(tf.square(patterns) + TEXTURELESS_VARIANCE * alphas, (1, 2), True)
    patterns /= tf.sqrt(variances + 1e-6)
    correlation = polar.correlate_rotations(patterns[:1], patterns[1:])
    # Concavities from fingers match at wrong rotations, so a matching texture halves this weight.
    outline_weight = 2 - compute_ramp(tf.reduce_max(correlation, 1, keepdims=True), 0.3, 0.5)
    return correlation + outline_weight * _compute_polar_iou(polar_crop[1], polar_alpha)


def _compute_polar_iou(mask: tf.Tensor, outlines: tf.Tensor) -> tf.Tensor:
    """Return [2, ANGLE_COUNT]: the soft IoU of a polar mask with each rotation of two outlines."""
    intersection = polar.correlate_rotations(mask, outlines)
    areas = tf.reduce_mean(tf.square(mask)) + tf.reduce_mean(tf.square(outlines), (1, 2))[:, None]
    return intersection / (areas - intersection + 1e-6)
