"""A procedural cluttered background."""

from collections.abc import Sequence

import cv2
import numpy as np

_RECTANGLE_COUNT = 28


def draw_clutter(
    size: tuple[int, int], base_color: Sequence[float], rng: np.random.Generator
) -> np.ndarray:
    """Draw random colored rectangles on a noise texture.

    Args:
        size: (height, width), in pixels.
        base_color: Mean RGB color of the noise texture, in [0, 255].
        rng: Random generator.

    Returns:
        RGB uint8 [height, width, 3].
    """
    noise = cv2.resize(rng.normal(0, 14, (90, 8)), size[::-1], interpolation=cv2.INTER_CUBIC)
    image = (noise[..., None] + base_color).clip(0, 255).astype(np.uint8)
    for _ in range(_RECTANGLE_COUNT):
        center, edge_lengths = rng.uniform(0, 1, 2) * size[::-1], rng.uniform(20, 130, 2)
        corners = cv2.boxPoints((center.tolist(), edge_lengths.tolist(), rng.uniform(0, 90)))
        color = rng.uniform(40, 220, 3).tolist()
        cv2.fillPoly(image, [corners.astype(np.int32)], color, cv2.LINE_AA)
    return cv2.GaussianBlur(image, (0, 0), 1.2)
