"""Conversion of a mask to the single polygon that a YOLO label holds."""

import cv2
import numpy as np

_MAX_BRIDGE_CANDIDATES = 256


def convert_mask_to_polygon(mask: np.ndarray) -> np.ndarray:
    """Trace a mask's components and holes, and join them by bridges of zero width.

    Args:
        mask: [H, W], non-zero on at least one pixel.

    Returns:
        int [N, 2], at least three (x, y) pixels. Filled by the even-odd rule, they give the mask
        and the bridges between its components.
    """
    contours, _ = cv2.findContours(
        (mask > 0).astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE
    )
    polygon, *others = sorted((contour[:, 0] for contour in contours), key=len, reverse=True)
    for contour in others:
        stride = -(-len(polygon) // _MAX_BRIDGE_CANDIDATES)
        distances = np.linalg.norm(polygon[::stride, None] - contour, axis=2)
        row, column = np.unravel_index(distances.argmin(), distances.shape)
        index, loop = row * stride, np.roll(contour, -column, 0)
        polygon = np.vstack([polygon[: index + 1], loop, loop[:1], polygon[index:]])
    return np.resize(polygon, (max(3, len(polygon)), 2))
