"""Prompts that give the four corners of a face."""

from collections.abc import Sequence

import numpy as np

from coinkeras.errors import InputError

_MIN_VISIBLE_PIXELS = 16


def validate_corners(corners: object, image_shape: Sequence[int], name: str) -> np.ndarray:
    """Check that `corners` are a convex quadrilateral in clockwise order that overlaps the image.

    Args:
        corners: The user's value. A corner may lie outside the image.
        image_shape: (height, width, ...) of the prompted image.
        name: The input's name for error messages, such as "obverse.corners".

    Returns:
        float32 [4, 2], (x, y) in pixels.
    """
    try:
        points = np.array(corners, np.float64)
    except TypeError, ValueError, OverflowError:
        points = np.empty(0)
    if points.shape != (4, 2) or not np.isfinite(points).all():
        raise InputError(f"{name} is not four points. Give [[x,y],[x,y],[x,y],[x,y]] in pixels.")
    height, width = image_shape[:2]
    is_near_image = (abs(points - (width / 2, height / 2)) < 10 * max(width, height)).all()
    edges = np.roll(points, -1, 0) - points
    if is_near_image and (np.linalg.det(np.stack([edges, np.roll(edges, -1, 0)], 1)) <= 0).any():
        raise InputError(
            f"{name}={points.tolist()} is not a convex quadrilateral in clockwise order. "
            "List the corners clockwise from the face's top left."
        )
    if not is_near_image or rasterize_corners(points, image_shape).sum() < _MIN_VISIBLE_PIXELS:
        raise InputError(
            f"{name}={points.tolist()} is too small or lies outside the {width}x{height} image. "
            "Give the corners in the pixels of that image."
        )
    return points.astype(np.float32)


def rasterize_corners(corners: np.ndarray, image_shape: Sequence[int]) -> np.ndarray:
    """Create the mask of the pixels whose centers lie in a quadrilateral.

    Args:
        corners: [4, 2], convex and clockwise: (x, y) in pixels, where pixel i covers [i, i + 1).
        image_shape: (height, width, ...) of the mask.

    Returns:
        bool [height, width].
    """
    rows, columns = np.ogrid[: image_shape[0], : image_shape[1]]
    mask = np.ones(image_shape[:2], bool)
    for (x0, y0), (x1, y1) in zip(corners, np.roll(corners, -1, 0), strict=True):
        mask &= (x1 - x0) * (rows + 0.5 - y0) >= (y1 - y0) * (columns + 0.5 - x0)
    return mask
