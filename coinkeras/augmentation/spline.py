"""Thin-plate spline deformation."""

import cv2
import numpy as np

# The spline is evaluated on a grid of this size, then upsampled: with five control points it is
# smooth enough for bilinear interpolation.
_GRID_SIZE = 24


def evaluate_thin_plate_spline(
    points: np.ndarray, values: np.ndarray, queries: np.ndarray
) -> np.ndarray:
    """Fit a thin-plate spline to control points and evaluate it.

    Args:
        points: [N, 2] control points.
        values: [N, D] values at `points`.
        queries: [M, 2] positions to evaluate, in the units of `points`.

    Returns:
        [M, D] interpolated values.
    """

    def evaluate_basis(positions: np.ndarray) -> np.ndarray:
        squared_distances = ((positions[:, None] - points) ** 2).sum(-1)
        radial_terms = squared_distances * np.log(np.maximum(squared_distances, 1e-12)) / 2
        return np.column_stack([radial_terms, np.ones(len(positions)), positions])

    basis = evaluate_basis(points)
    system = np.vstack([basis, np.pad(basis[:, -3:].T, ((0, 0), (0, 3)))])
    return evaluate_basis(queries) @ np.linalg.solve(system, np.pad(values, ((0, 3), (0, 0))))


def deform_image(image: np.ndarray, rng: np.random.Generator, shift: float = 25.0) -> np.ndarray:
    """Apply the thesis's random thin-plate spline deformation, with five control points.

    The control points are the four corners and a random interior point.

    Args:
        image: [H, W] or [H, W, C].
        rng: Random generator.
        shift: Maximum displacement of a control point along each axis, in pixels.

    Returns:
        The deformed image, with the shape and dtype of `image`.
    """
    height, width = image.shape[:2]
    control_points = np.array([[0, 0], [1, 0], [0, 1], [1, 1], rng.uniform(0.25, 0.75, 2)])
    coordinates = (np.arange(_GRID_SIZE) + 0.5) / _GRID_SIZE
    grid = np.stack(np.meshgrid(coordinates, coordinates), axis=-1).reshape(-1, 2)
    flow = evaluate_thin_plate_spline(control_points, rng.uniform(-shift, shift, (5, 2)), grid)
    flow = flow.reshape(_GRID_SIZE, _GRID_SIZE, 2).astype(np.float32)
    source_map = cv2.resize(flow, (width, height))
    source_map[..., 0] += np.arange(width)
    source_map[..., 1] += np.arange(height)[:, None]
    return cv2.remap(
        image, source_map[..., 0], source_map[..., 1], cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT
    )
