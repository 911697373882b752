"""Simulates the search regions of a tracker. Boxes and regions are (x, y, width, height) in px."""

import numpy as np

_MARGIN_RANGE = (1.35, 2.15)  # A region's edge length, in object lengths.
_MIN_REGION_SIZE = 32.0
_MAX_PREDICTION_ERROR = 0.3  # In edge lengths of the region.
_GROWTH_RANGE = (0.93, 1.3)  # The factor on the edge length from one crop to the next.
_JUMP_PROBABILITY = 0.14
_JUMP_DISTANCE_RANGE = (0.4, 1.5)  # In edge lengths of the region.


def build_region(center: np.ndarray, size: float) -> np.ndarray:
    """Return the square region with edge length `size` around `center` (x, y)."""
    return np.array([*(center - size / 2), size, size])


def sample_region(
    box: np.ndarray, rng: np.random.Generator, scale: float = 1.0, max_offset: float = 0.03
) -> np.ndarray:
    """Return a square region that contains `box`.

    Args:
        box: The object's box.
        rng: The random generator.
        scale: The factor on the edge length that a tracker would use.
        max_offset: The largest offset of the box from the region's center, in edge lengths.
    """
    size = scale * max(rng.uniform(1.5, 1.9) * box[2:].max(), _MIN_REGION_SIZE)
    offset = size * rng.uniform(-max_offset, max_offset, 2)
    return build_region(box[:2] + box[2:] / 2 + offset, size)


def sample_direction(rng: np.random.Generator) -> np.ndarray:
    """Return a uniformly distributed unit vector (x, y)."""
    angle = rng.uniform(0, 2 * np.pi)
    return np.array([np.cos(angle), np.sin(angle)])


def simulate_regions(
    boxes: np.ndarray, frame_height: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Follow `boxes` with a constant-velocity tracker that has a bias and may lose the object.

    Args:
        boxes: [T, 4], the object's box in T consecutive frames.
        frame_height: In px. A region that would exceed it has a smaller margin.
        rng: The random generator.

    Returns:
        The square regions [T, 4], and the same regions less the accumulated predicted motion.
        The mask of one crop is expected at the same coordinates of the latter in the next crop.
    """
    centers, lengths = boxes[:, :2] + boxes[:, 2:] / 2, boxes[:, 2:].max(1)
    sizes = np.clip(frame_height, _MARGIN_RANGE[0] * lengths, rng.uniform(*_MARGIN_RANGE) * lengths)
    sizes = np.maximum(sizes, _MIN_REGION_SIZE)
    bias_std = rng.choice([0.01, 0.03, 0.08])
    bias = rng.normal(0, bias_std, 2)
    size = sizes[0] * rng.lognormal(0, 0.12)
    center = centers[0] + size * rng.normal(0, 0.06, 2)
    velocity = (centers[:2][-1] - centers[0]) * rng.uniform(0, 1.2)
    has_jump = rng.random() < _JUMP_PROBABILITY
    jump_index = rng.integers(len(boxes)) if has_jump else len(boxes)
    jump = rng.uniform(*_JUMP_DISTANCE_RANGE) * size * sample_direction(rng)
    regions, compensated_regions = [], []
    estimate, motion = center, np.zeros(2)
    for index, true_center in enumerate(centers):
        if index:
            size = np.clip(sizes[index - 1], *np.multiply(_GROWTH_RANGE, size))
            size = np.clip(size * rng.lognormal(0, 0.03), 0.55 * sizes[index], 3 * sizes[index])
            error = estimate + velocity - true_center
            error *= min(1, _MAX_PREDICTION_ERROR * size / (np.linalg.norm(error) + 1e-6))
            center = true_center + error
            motion = motion + center - estimate
            velocity = 0.7 * (true_center - centers[index - 1]) + 0.25 * velocity
        regions.append(build_region(center + jump * (index >= jump_index), size))
        compensated_regions.append(build_region(center - motion, size))
        bias = 0.9 * bias + rng.normal(0, 0.4 * bias_std, 2)
        estimate = true_center + size * bias
    return np.array(regions), np.array(compensated_regions)
