"""Foreground segmentation of an image that shows only one object."""

import cv2
import numpy as np

from coinkeras.data.mask_regions import get_border_pixels

BACKGROUND_TOLERANCE = 24
UNIFORM_FRACTION = 0.95


def segment_foreground(rgba: np.ndarray) -> np.ndarray | None:
    """Segment the opaque region or, without transparency, the object on a uniform background.

    On a uniform background, holes are filled, because they cannot be distinguished from object
    regions of the background color.

    Args:
        rgba: uint8 [H, W, 4].

    Returns:
        bool [H, W], or None if the background is not uniform or the foreground is empty.
    """
    mask = rgba[..., 3] > 127
    if mask.all():
        background_color = np.median(get_border_pixels(rgba), axis=0)
        background_mask = cv2.inRange(
            rgba, background_color - BACKGROUND_TOLERANCE, background_color + BACKGROUND_TOLERANCE
        )
        if (get_border_pixels(background_mask) > 0).mean() < UNIFORM_FRACTION:
            return None
        contours, _ = cv2.findContours(
            255 - background_mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
        )
        largest_contours = sorted(contours, key=cv2.contourArea)[-1:]
        mask = (
            cv2.drawContours(np.zeros_like(background_mask), largest_contours, -1, 1, cv2.FILLED)
            > 0
        )
    return mask if mask.any() else None
