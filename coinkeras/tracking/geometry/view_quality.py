"""Measures how well a rectified view shows a face, and which pattern it shows."""

import cv2
import numpy as np

CELL_COUNT = 8
"""A view's quality is measured in this many cells along each axis."""
_PATTERN_SIZE = 24  # Pixels.
PATTERN_LENGTH = _PATTERN_SIZE**2 + 1

_BOUNDARY_KERNEL = np.ones((7, 7), np.uint8)
_BLACK_LEVEL = 20.0  # Gray levels added before a brightness divides.
_PATTERN_NOISE = 3.0  # Gray levels. Views of less contrast count as equal.


def extract_interior(alpha: np.ndarray) -> np.ndarray:
    """Remove a mask's boundary, which may be a finger or its shadow.

    Args:
        alpha: uint8 [H, W], 255 on the face.

    Returns:
        bool [H, W].
    """
    return cv2.erode(alpha, _BOUNDARY_KERNEL, borderValue=(0,)) == 255


def measure_quality(rgba: np.ndarray) -> np.ndarray:
    """Score the cells of a view by sharpness and visibility. Glare lowers a cell's score.

    Args:
        rgba: uint8 [S, S, 4], with the mask as alpha.

    Returns:
        Non-negative [CELL_COUNT, CELL_COUNT], comparable between views of one face.
    """

    def average_cells(values: np.ndarray) -> np.ndarray:
        return cv2.resize(values, (CELL_COUNT,) * 2, interpolation=cv2.INTER_AREA)

    gray = cv2.GaussianBlur(cv2.cvtColor(rgba, cv2.COLOR_RGBA2GRAY).astype(np.float32), (5, 5), 0.8)
    is_interior = extract_interior(rgba[..., 3]).astype(np.float32)
    visibility = average_cells(is_interior)
    if not visibility.any():
        return visibility
    brightness, sharpness = (
        average_cells(values * is_interior) / (visibility + 1e-6)
        for values in (gray + _BLACK_LEVEL, abs(cv2.Laplacian(gray, cv2.CV_32F)))
    )
    mean_brightness, mean_sharpness = (
        np.average(values, weights=visibility) for values in (brightness, sharpness)
    )
    return visibility * (sharpness + mean_sharpness + 0.1) * mean_brightness / (brightness**2 + 1)


def extract_pattern(rgba: np.ndarray) -> np.ndarray:
    """Describe a view's coarse texture, without its shading.

    Args:
        rgba: uint8 [S, S, 4], with the mask as alpha.

    Returns:
        A unit vector [PATTERN_LENGTH]. The dot product of two is their similarity.
    """
    small = cv2.resize(rgba, (_PATTERN_SIZE,) * 2, interpolation=cv2.INTER_AREA).astype(np.float32)
    gray, weights = small[..., :3].mean(-1), (small[..., 3] == 255).astype(np.float32)
    total, weight_sum = (cv2.GaussianBlur(x, (0, 0), 2) for x in (gray * weights, weights))
    details = weights * (gray - total / (weight_sum + 1e-6))
    pattern = np.append(details, _PATTERN_NOISE * _PATTERN_SIZE)
    return pattern / np.linalg.norm(pattern)
