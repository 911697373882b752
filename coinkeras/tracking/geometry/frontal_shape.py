"""Recovers a face's true proportions from its homographies."""

from collections.abc import Sequence

import cv2
import numpy as np

UNIT_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)

_MIN_RECTANGLE_FILL = 0.88  # Of the quadrilateral. A disc fills 0.785.
_MAX_RECTANGLE_RESIDUAL = 0.08  # About the cosine of 85 degrees.
_MIN_DISC_IOU = 0.92
# In lengths of the frame's longer edge. The prior is a phone's main camera.
_FOCAL_LENGTHS, _PRIOR_FOCAL_LENGTH = np.geomspace(0.3, 8, 100), 0.9
_PRIOR_WEIGHT = 0.003  # Of the logarithm of the focal length, against the mean residual.
_FRONTAL_EXPONENT = 8  # On the cosine of the tilt: a frontal view needs no focal length.


def estimate_frontal_corners(
    alpha: np.ndarray, homographies: Sequence[np.ndarray], tilts_deg: Sequence[float]
) -> np.ndarray:
    """Estimate where a face's corners are when it is seen frontally.

    A rectangle's aspect ratio follows from its right angles, and a disc's is 1. Any other outline
    is shown as in its most frontal view.

    Args:
        alpha: bool [H, W], the face's outline in its unit square.
        homographies: each [3, 3], from the unit square to a frame whose center is the origin and
            whose longer edge has length 1.
        tilts_deg: the tracker's tilt for each.

    Returns:
        [4, 2], at any scale and offset, with a horizontal top edge.
    """
    hull = np.zeros(alpha.shape, np.uint8)
    cv2.fillConvexPoly(hull, cv2.convexHull(np.argwhere(alpha)[:, ::-1].astype(np.int32)), (1,))
    y, x = np.meshgrid(*(np.linspace(-1, 1, length) for length in alpha.shape), indexing="ij")
    disc = np.hypot(x, y) < 1
    if (disc & hull).sum() > _MIN_DISC_IOU * (disc | hull).sum():
        return UNIT_SQUARE
    aspect_ratio, residual = _fit_rectangle(np.stack(homographies))
    if hull.mean() > _MIN_RECTANGLE_FILL and residual < _MAX_RECTANGLE_RESIDUAL:
        return UNIT_SQUARE * (aspect_ratio, 1)
    corners = project_unit_square(homographies[int(np.argmin(tilts_deg))]) @ (1, 1j)
    corners = corners / (corners[1] - corners[0])
    return np.stack([corners.real, corners.imag], 1)


def project_unit_square(homography: np.ndarray) -> np.ndarray:
    """Map the corners of the unit square.

    Args:
        homography: [3, 3].

    Returns:
        float32 [4, 2].
    """
    return cv2.perspectiveTransform(UNIT_SQUARE[None], homography)[0]


def _fit_rectangle(homographies: np.ndarray) -> tuple[float, float]:
    """Estimate a rectangle's width over its height, with a pinhole camera of unknown focal length.

    Under the right focal length, the edges are orthogonal in space and their ratio is constant.

    Args:
        homographies: [N, 3, 3], as for `estimate_frontal_corners`.

    Returns:
        The ratio, and the median deviation from those two conditions.
    """
    edges = np.tile(homographies[..., :2].astype(float), (len(_FOCAL_LENGTHS), 1, 1, 1))
    edges[:, :, 2] *= _FOCAL_LENGTHS[:, None, None]
    lengths = np.linalg.norm(edges, axis=2)
    horizontal, vertical = np.moveaxis(edges / lengths[:, :, None], -1, 0)
    log_ratios = np.log(lengths[..., 0] / lengths[..., 1])
    residuals = np.hypot(
        (horizontal * vertical).sum(-1), log_ratios - np.median(log_ratios, 1, keepdims=True)
    )
    prior_costs = _PRIOR_WEIGHT * abs(np.log(_FOCAL_LENGTHS / _PRIOR_FOCAL_LENGTH))
    best = np.argmin(np.minimum(residuals, 0.2).mean(1) + prior_costs)
    weights = abs(np.cross(horizontal[best], vertical[best])[:, 2]) ** _FRONTAL_EXPONENT + 1e-12
    log_ratio = np.quantile(log_ratios[best], 0.5, weights=weights, method="inverted_cdf")
    return float(np.exp(log_ratio)), float(np.median(residuals[best]))
