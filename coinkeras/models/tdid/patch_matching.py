"""Weightless matching of the patches of a crop with those of a target's templates.

A template is a cropped view of n×n patches. A crop is a proposed box of n×n patches, with a margin
of one patch. Einsum indices: p pair of a crop and a target, t template, j template patch, i crop
patch, k feature type, c channel.
"""

from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from coinkeras.models.tdid.color_histogram import BIN_CENTERS, COLOR_BIN_COUNT, LIGHTNESS_LEVELS
from coinkeras.models.tdid.patch_features import (
    TOKEN_EMBEDDING_SIZE,
    compute_patch_centers,
    normalize_vectors,
)

MATCH_MAP_COUNT, MATCH_STATISTIC_COUNT = 19, 23
_FEATURE_WEIGHTS = np.array([0.4, 0.4, 0.1, 0.1], np.float32)  # Deep, shallow, color and hue.
_INVERSE_TEMPERATURE = 30.0
_INLIER_DISTANCE = 0.15  # In box sizes.
_REWEIGHTING_ITERATIONS = 3
_IDENTITY_PRIOR_WEIGHT = 0.003


class AffineFit(NamedTuple):
    """The affine transform from each template to its crop.

    Attributes:
        assignment: [P, T, n², (n + 2)²] soft position of each transformed template patch.
        inlier_fraction: [P, T] fraction of the matches that the transform explains.
        deformation: The transform's area scale, shear and rotation, each [P, T].
    """

    assignment: tf.Tensor
    inlier_fraction: tf.Tensor
    deformation: list[tf.Tensor]


def match_patches(
    crop: tf.Tensor, templates: tf.Tensor, weights: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Match each of P crops with T templates, in both directions.

    Args:
        crop: [P, (n + 2)², PATCH_EMBEDDING_SIZE].
        templates: [P, T, n², PATCH_EMBEDDING_SIZE].
        weights: [P, T, n²] foreground weight of each template patch.

    Returns:
        Match maps [P, n + 2, n + 2, MATCH_MAP_COUNT] and match statistics
        [P, MATCH_STATISTIC_COUNT].
    """
    grid_size = round(weights.shape[-1] ** 0.5)
    crop_features, template_features = _split_feature_types(crop), _split_feature_types(templates)
    similarity = ops.stack(  # Indices kptji.
        [
            ops.einsum("ptjc,pic->ptji", *features)
            for features in zip(template_features, crop_features, strict=True)
        ]
    )
    combined_similarity = _combine_feature_types(similarity)
    patch_weights = weights / ops.sum(weights, -1, keepdims=True)

    def average_foreground(values: tf.Tensor) -> tf.Tensor:
        return ops.sum(values * patch_weights, -1)

    # From each template patch to the crop.
    template_to_crop = ops.softmax(_INVERSE_TEMPERATURE * combined_similarity)
    max_scores = average_foreground(ops.max(similarity, -1))
    soft_scores = average_foreground(ops.sum(similarity * template_to_crop, -1))
    affine_fit = _fit_affine_transform(template_to_crop, patch_weights, grid_size)
    aligned_scores = average_foreground(ops.sum(similarity * affine_fit.assignment, -1))
    template_weights = ops.softmax(
        _INVERSE_TEMPERATURE * _combine_feature_types(soft_scores + aligned_scores)
    )

    # From each crop patch to the foreground of the templates.
    background_penalty = 0.3 * (1 - weights[..., None] / ops.max(weights, -1)[..., None, None])
    crop_to_template = ops.softmax(
        _INVERSE_TEMPERATURE * (combined_similarity - background_penalty), 2
    )
    max_maps = ops.max(similarity - background_penalty, (2, 3))
    soft_maps = ops.einsum(
        "kpti,pt->kpi", ops.sum(similarity * crop_to_template, 3), template_weights
    )
    mutual_fraction = average_foreground(ops.sum(template_to_crop * crop_to_template, -1))
    template_means = [ops.einsum("ptjc,ptj->ptc", x, patch_weights) for x in template_features]
    uniformity = [ops.sum(mean * mean, -1) for mean in template_means]
    mean_similarity_maps = [
        ops.einsum("pic,pc->pi", features, normalize_vectors(ops.mean(mean, 1)))
        for features, mean in zip(crop_features, template_means, strict=True)
    ]
    match_density, aligned_coverage = (
        grid_size**2 * ops.einsum("ptji,ptj->pi", x, patch_weights * template_weights[..., None])
        for x in (template_to_crop, affine_fit.assignment)
    )

    maps = [
        *ops.unstack(max_maps),
        *ops.unstack(soft_maps),
        *mean_similarity_maps,
        *_compute_self_similarity(crop_features[:3], soft_maps, grid_size),
        *(ops.sqrt(match_density) / 2, ops.sqrt(aligned_coverage) / 2),
        *(_compute_lightness(crop), _compute_saturation(crop)),
    ]
    statistics = [
        *(x for scores in (max_scores, soft_scores, aligned_scores) for x in ops.unstack(scores)),
        *uniformity,
        *(affine_fit.inlier_fraction, mutual_fraction, *affine_fit.deformation),
        average_foreground(_compute_lightness(templates)),
        average_foreground(_compute_saturation(templates)),
    ]
    return (
        ops.reshape(ops.stack(maps, -1), (-1, grid_size + 2, grid_size + 2, MATCH_MAP_COUNT)),
        ops.einsum("ptm,pt->pm", ops.stack(statistics, -1), template_weights),
    )


@keras.saving.register_keras_serializable("coinkeras")
class MatchPatches(keras.layers.Layer):
    """`match_patches` as a layer."""

    def call(self, crop: tf.Tensor, templates: tf.Tensor, weights: tf.Tensor) -> tuple:
        return match_patches(crop, templates, weights)

    def compute_output_shape(
        self, crop_shape: tuple, templates_shape: tuple, weights_shape: tuple
    ) -> tuple:
        pair_count, size = crop_shape[0], round(crop_shape[1] ** 0.5)
        return (pair_count, size, size, MATCH_MAP_COUNT), (pair_count, MATCH_STATISTIC_COUNT)


def _fit_affine_transform(
    template_to_crop: tf.Tensor, patch_weights: tf.Tensor, grid_size: int
) -> AffineFit:
    """Fit the soft matches by iteratively reweighted least squares, with Cauchy weights."""
    sources = np.pad(compute_patch_centers(grid_size), [(0, 0), (0, 1)], constant_values=1)
    destinations = compute_patch_centers(grid_size, margin=1)
    inlier_weights = match_weights = template_to_crop * patch_weights[..., None]
    for _ in range(_REWEIGHTING_ITERATIONS):
        normal_matrix = ops.einsum(
            "ptj,jab->ptab", ops.sum(inlier_weights, -1), sources[:, None] * sources[..., None]
        )
        moments = ops.einsum(
            "ja,ptjb->ptab", sources, ops.tensordot(inlier_weights, destinations, 1)
        )
        # The identity prior regularizes a textureless object, whose patches match everywhere.
        affine = ops.solve(
            normal_matrix + _IDENTITY_PRIOR_WEIGHT * np.eye(3, dtype=np.float32),
            moments + _IDENTITY_PRIOR_WEIGHT * np.eye(3, 2, dtype=np.float32),
        )
        warped = ops.einsum("ja,ptab->ptjb", sources, affine)
        squared_error = ops.sum(warped**2, -1, True) - 2 * ops.tensordot(warped, destinations.T, 1)
        squared_error = (squared_error + np.sum(destinations**2, -1)) / _INLIER_DISTANCE**2
        inlier_weights = match_weights / (1 + squared_error)
    linear_part = ops.reshape(affine[..., :2, :], (*ops.shape(patch_weights)[:2], 4))
    a, b, c, d = ops.unstack(linear_part, 4, -1)
    deformation = [a * d - b * c, ops.abs(a - d) + ops.abs(b + c), ops.abs(b - c)]
    return AffineFit(ops.softmax(-2 * squared_error), ops.sum(inlier_weights, (2, 3)), deformation)


def _compute_self_similarity(
    crop_features: list[tf.Tensor], soft_maps: tf.Tensor, grid_size: int
) -> list[tf.Tensor]:
    """Return each patch's similarity [P, (n + 2)²] to the crop's central, best-matched patches.

    Patches of one object are similar to each other even where they differ from the templates.
    """
    squared_radii = np.sum(compute_patch_centers(grid_size, margin=1) ** 2, -1)
    center_prior = -6 * squared_radii / _INVERSE_TEMPERATURE
    weights = ops.softmax(
        _INVERSE_TEMPERATURE * (_combine_feature_types(soft_maps) / 2 + center_prior)
    )
    return [
        ops.einsum("pic,pc->pi", x, normalize_vectors(ops.einsum("pic,pi->pc", x, weights)))
        for x in crop_features
    ]


def _split_feature_types(patches: tf.Tensor) -> list[tf.Tensor]:
    """Return unit vectors of the deep tokens, the shallow tokens, color, and hue alone."""
    boundaries = [TOKEN_EMBEDDING_SIZE, 2 * TOKEN_EMBEDDING_SIZE]
    deep, shallow, color = ops.split(patches, boundaries, -1)
    first_level, *other_levels = ops.split(color**2, len(LIGHTNESS_LEVELS), -1)
    return [deep, shallow, color, ops.sqrt(sum(other_levels, first_level))]


def _combine_feature_types(values: tf.Tensor) -> tf.Tensor:
    return ops.tensordot(_FEATURE_WEIGHTS, values, 1)


def _compute_lightness(patches: tf.Tensor) -> tf.Tensor:
    return ops.tensordot(patches[..., -COLOR_BIN_COUNT:] ** 2, BIN_CENTERS[:, 0] / 6, 1)


def _compute_saturation(patches: tf.Tensor) -> tf.Tensor:
    bin_saturation = np.hypot(*BIN_CENTERS[:, 1:].T) / 4.5
    return ops.tensordot(patches[..., -COLOR_BIN_COUNT:] ** 2, bin_saturation, 1)
