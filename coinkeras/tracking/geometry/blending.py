"""Blends aligned views of a face, without what only some of them show."""

from collections.abc import Sequence

import cv2
import numpy as np

from coinkeras.tracking.geometry.view_quality import extract_interior

_CONSENSUS_SIZE = (128, 128)  # Pixels; views are compared at this size.
_BOUNDARY_WEIGHT = 1e-4  # Of a pixel near the mask's boundary.
_REFERENCE_QUANTILE = 0.35  # Of the views' brightness. Below the median, since glare only adds.
_COLOR_TOLERANCE = 10.0  # Gray levels from the reference at which a view's weight is 1/16.
_MIN_QUALITY, _QUALITY_EXPONENT = 0.05, 4  # Of a view's quality relative to the best in that cell.


def blend_views(
    views: Sequence[np.ndarray], qualities: Sequence[np.ndarray], size: tuple[int, int]
) -> np.ndarray:
    """Average each pixel over the sharpest of the views that agree on its color.

    Args:
        views: each uint8 [h, w, 4] of any size, with the mask as alpha.
        qualities: each from `measure_quality`.
        size: the result's (width, height).

    Returns:
        uint8 [height, width, 4], at the median exposure. A pixel is opaque if two views
        show it, or one of at most three.
    """
    small = np.stack([cv2.resize(v, _CONSENSUS_SIZE, interpolation=cv2.INTER_AREA) for v in views])
    is_interior = np.stack([extract_interior(view[..., 3]) for view in small])
    colors = np.stack([cv2.GaussianBlur(view[..., :3], (0, 0), 1.5) for view in small])
    colors = colors + np.float32(1)
    best = int(np.argmax(np.sum(qualities, (1, 2))))
    gains = np.ones((len(views), 1, 1, 3), np.float32)
    for index, is_shared in enumerate(is_interior & is_interior[best]):
        if is_shared.any():
            gains[index] = np.median(colors[best][is_shared] / colors[index][is_shared], 0)
    gains /= np.median(gains, 0)
    visibility = np.maximum(is_interior, _BOUNDARY_WEIGHT) * (small[..., 3] + 1e-3) / 255
    relative = np.divide(qualities, np.max(qualities, 0) + 1e-9, dtype=np.float32) + _MIN_QUALITY
    quality_maps = np.stack([cv2.resize(quality, _CONSENSUS_SIZE) for quality in relative])
    agreement = _measure_agreement(colors * gains, visibility * quality_maps)
    weight_maps = (agreement * visibility * quality_maps**_QUALITY_EXPONENT).astype(np.float32)

    total = np.zeros((size[1], size[0], 3), np.float32)
    weight_sum, view_count = np.zeros((2, size[1], size[0], 1), np.float32)
    for view, gain, weight_map in zip(views, gains, weight_maps, strict=True):
        rgba = cv2.resize(view, size, interpolation=cv2.INTER_CUBIC)
        is_visible = rgba[..., 3:] > 127
        weights = cv2.resize(weight_map, size)[..., None] * (is_visible + np.float32(1e-6))
        total += weights * gain * rgba[..., :3]
        weight_sum += weights
        view_count += is_visible
    alpha = 255 * (view_count >= min(2, len(views) / 3))
    return np.dstack([total / (weight_sum + 1e-37), alpha]).round().clip(0, 255).astype(np.uint8)


def _measure_agreement(colors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return [N, S, S] from 0 to 1: how near each of `colors` [N, S, S, 3] is to the consensus."""
    # `np.quantile` with weights loops over the pixels in Python.
    order = np.argsort(colors @ np.ones(3, np.float32), 0)
    cumulative = np.take_along_axis(weights, order, 0).cumsum(0)
    ranks = (cumulative < _REFERENCE_QUANTILE * cumulative[-1]).sum(0, keepdims=True)
    reference = np.take_along_axis(colors, np.take_along_axis(order, ranks, 0)[..., None], 0)
    distances = np.square(colors - reference) @ np.full(3, 1 / 3 / _COLOR_TOLERANCE**2, np.float32)
    distances = np.stack([cv2.GaussianBlur(distance, (0, 0), 2) for distance in distances])
    return (1 + distances - distances.min(0)) ** -4
