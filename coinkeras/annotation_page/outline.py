"""Converts a mask to a vector outline, which stays sharp at any zoom."""

from typing import TypedDict

import cv2
import numpy as np


class Outline(TypedDict):
    """A mask as the page draws it.

    Attributes:
        path: SVG path data along the edges of its pixels, for the even-odd fill rule.
        box: Its (x, y, w, h) in pixels.
    """

    path: str
    box: tuple[int, int, int, int]


def trace_outline(mask: np.ndarray) -> Outline:
    """Trace a mask.

    Args:
        mask: [H, W], non-zero on the object.

    Returns:
        The outline. Its path is empty for an empty mask.
    """
    binary_mask = (mask != 0).view(np.uint8)
    x, y, w, h = cv2.boundingRect(binary_mask)
    # Contours join pixel centers. At twice the size, those round to the original pixels' edges.
    doubled_mask = binary_mask[y : y + h, x : x + w].repeat(2, 0).repeat(2, 1)
    contours, _ = cv2.findContours(doubled_mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    polygons = (((contour[:, 0] + 1) // 2 + (x, y)).ravel().tolist() for contour in contours)
    path = "".join(f"M{' '.join(map(str, polygon))}Z" for polygon in polygons)
    return Outline(path=path, box=(x, y, w, h))
