"""The DAVIS benchmark's per-frame mask metrics."""

import math

import cv2
import numpy as np

BOUNDARY_TOLERANCE = 0.008  # A fraction of the image diagonal.


def compute_region_similarity(predicted: np.ndarray, truth: np.ndarray) -> float:
    """Compute J, the intersection over union.

    Args:
        predicted: bool [H, W].
        truth: bool [H, W].

    Returns:
        A value from 0 to 1; 1 if both masks are empty.
    """
    union = np.count_nonzero(predicted | truth)
    return np.count_nonzero(predicted & truth) / union if union else 1.0


def compute_boundary_accuracy(predicted: np.ndarray, truth: np.ndarray) -> float:
    """Compute F, the F-measure of boundary pixels matched within `BOUNDARY_TOLERANCE`.

    Args:
        predicted: bool [H, W].
        truth: bool [H, W].

    Returns:
        A value from 0 to 1; 1 if neither mask has a boundary.
    """
    predicted_boundary, true_boundary = _extract_boundary(predicted), _extract_boundary(truth)
    if not predicted_boundary.any() or not true_boundary.any():
        return float(predicted_boundary.any() == true_boundary.any())
    radius = math.ceil(BOUNDARY_TOLERANCE * math.hypot(*truth.shape))
    y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    kernel = (x * x + y * y <= radius * radius).astype(np.uint8)
    precision = cv2.dilate(true_boundary.view(np.uint8), kernel)[predicted_boundary].mean()
    recall = cv2.dilate(predicted_boundary.view(np.uint8), kernel)[true_boundary].mean()
    return float(2 * precision * recall / (precision + recall)) if precision + recall else 0.0


def _extract_boundary(mask: np.ndarray) -> np.ndarray:
    """Return bool [H, W]: pixels that differ from the right, lower or lower-right neighbor."""
    padded = np.pad(mask, ((0, 1), (0, 1)), "edge")
    return (mask != padded[:-1, 1:]) | (mask != padded[1:, :-1]) | (mask != padded[1:, 1:])
