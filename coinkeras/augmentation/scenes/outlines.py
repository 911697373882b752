"""Outlines of targets, as uint8 alpha masks of `shape` (height, width)."""

import cv2
import numpy as np

from coinkeras.augmentation.scenes.materials import Shape


def draw_rounded_rectangle(shape: Shape, roundness: float) -> np.ndarray:
    """Draw a rectangle with rounded corners.

    Args:
        shape: (height, width) in pixels.
        roundness: The corner radius, as a fraction of half the shorter edge.

    Returns:
        Alpha, uint8 [height, width].
    """
    radius = max(roundness * min(shape) / 2, 1)
    y, x = (
        (np.abs(np.arange(length, dtype=np.float32) - (length - 1) / 2) - length / 2 + radius)
        for length in shape
    )
    distance = np.sqrt(y.clip(0)[:, None] ** 2 + x.clip(0) ** 2)
    return ((radius + 0.5 - distance).clip(0, 1) * 255).astype(np.uint8)


def draw_blob(shape: Shape, irregularity: float, rng: np.random.Generator) -> np.ndarray:
    """Draw an irregular ellipse.

    Args:
        shape: (height, width) in pixels.
        irregularity: The approximate relative variation of its radius.
        rng: The random generator.

    Returns:
        Alpha, uint8 [height, width].
    """
    angles = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    orders = np.arange(2, 9)[:, None]
    harmonics = rng.normal(0, 1, orders.shape) * np.sin(orders * angles + rng.uniform(0, 7, (7, 1)))
    radii = np.exp(irregularity * (harmonics * 2 / orders).sum(axis=0))
    return _fill_polygon(shape, radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)]))


def draw_polygon(shape: Shape, rng: np.random.Generator) -> np.ndarray:
    """Draw a regular polygon, as of a road sign.

    Args:
        shape: (height, width) in pixels.
        rng: The random generator.

    Returns:
        Alpha, uint8 [height, width].
    """
    corner_count = rng.choice([3, 5, 6, 8])
    angles = (np.arange(corner_count) + 0.5) * 2 * np.pi / corner_count
    return _fill_polygon(shape, np.column_stack([np.sin(angles), np.cos(angles)]))


def draw_key(shape: Shape, rng: np.random.Generator) -> np.ndarray:
    """Draw a key or a paddle: a head on the left, and a shaft that may have teeth.

    Args:
        shape: (height, width) in pixels.
        rng: The random generator.

    Returns:
        Alpha, uint8 [height, width].
    """
    height, width = shape
    alpha = np.zeros(shape, np.uint8)
    head_width = min(int(height * rng.uniform(0.8, 1.3)), int(width * 0.7))
    alpha[:, :head_width] = draw_rounded_rectangle((height, head_width), rng.uniform(0.5, 1))
    half_width = int(height * rng.uniform(0.1, 0.22)) + 1
    top, bottom = height // 2 - half_width, height // 2 + half_width
    alpha[top:bottom, head_width // 2 :] = 255
    for x in rng.integers(head_width, width, rng.integers(6)):
        alpha[top : bottom + int(height * rng.uniform(0.05, 0.25)), x : x + width // 14] = 255
    if rng.random() < 0.7:
        radius = int(min(height, head_width) * rng.uniform(0.08, 0.2))
        cv2.circle(alpha, (head_width // 3, height // 2), radius, (0,), -1, cv2.LINE_AA)
    return alpha


def cut_hole(alpha: np.ndarray, fraction: float) -> np.ndarray:
    """Cut a central hole in place.

    Args:
        alpha: uint8 [H, W].
        fraction: The hole's diameter, as a fraction of the shorter edge.

    Returns:
        `alpha`.
    """
    center = alpha.shape[1] // 2, alpha.shape[0] // 2
    return cv2.circle(alpha, center, int(min(center) * fraction), (0,), -1, cv2.LINE_AA)


def _fill_polygon(shape: Shape, points: np.ndarray) -> np.ndarray:
    points = (points - points.min(axis=0)) / np.ptp(points, axis=0) * (np.array(shape[::-1]) - 1)
    vertices = np.rint(points * 16).astype(np.int32)
    return cv2.fillPoly(np.zeros(shape, np.uint8), [vertices], (255,), cv2.LINE_AA, 4)
