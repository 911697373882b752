"""Clips of identical coins that collide and cross, to test whether tracks keep their identities."""

from collections.abc import Iterator
from itertools import combinations

import cv2
import numpy as np

from coinkeras.augmentation.rendering.clutter import draw_clutter
from coinkeras.augmentation.rendering.demo_clip import draw_coin_side
from coinkeras.augmentation.rendering.planar_objects import TEXTURE_SIZE, PlanarObject
from coinkeras.augmentation.rendering.pose import Pose
from coinkeras.augmentation.rendering.renderer import Lighting, draw_object

_DIAMETER_RANGE = (52, 76)  # In pixels.
_SPEED_RANGE = (0.04, 0.11)  # In diameters per frame.
_MAX_SPIN_RATE, _MAX_TILT_DEG = 4.0, 25.0  # The rate is in degrees per frame.
_COINS_PER_LAYER = 2
_CELL_SIZE = 1.9  # Of the grid on which the coins start, in diameters.


def draw_crossing_clip(
    seed: int, coin_count: int = 6, frame_count: int = 60
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Render identical coins that start apart, spin, and rebound from the frame's border.

    Coins of one layer collide elastically. Those of different layers pass over each other.

    Args:
        seed: selects the design, the background and the motion.
        coin_count: the number of coins.
        frame_count: the number of frames.

    Yields:
        Each RGB frame, and uint8 labels: 1 + the index of the coin that is visible at each pixel.
    """
    rng = np.random.default_rng(seed)
    diameter, column_count = rng.uniform(*_DIAMETER_RANGE), (coin_count + 1) // 2
    size = np.round(np.array([column_count, 2]) * _CELL_SIZE * diameter).astype(int)
    cells = np.stack(np.divmod(rng.permutation(coin_count), 2), 1)
    centers = (cells + 0.5 + rng.uniform(-0.15, 0.15, cells.shape)) * _CELL_SIZE * diameter
    directions = size / 2 - centers + rng.normal(0, 0.7 * diameter, centers.shape)
    speeds = diameter * rng.uniform(*_SPEED_RANGE, (coin_count, 1))
    velocities = speeds * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    spins, axes = rng.uniform(0, 360, (2, coin_count))
    spin_rates = rng.uniform(-_MAX_SPIN_RATE, _MAX_SPIN_RATE, coin_count)
    tilts = rng.uniform(0, _MAX_TILT_DEG, coin_count)
    coin, lighting = _draw_coin(rng), Lighting()
    background = draw_clutter((size[1], size[0]), rng.uniform(30, 200, 3).tolist(), rng)

    def create_pose(index: int, center: np.ndarray) -> Pose:
        (x, y), angles = center, (spins[index], tilts[index], axes[index])
        return Pose(x, y, diameter / TEXTURE_SIZE, *angles, 5 * TEXTURE_SIZE)

    for _ in range(frame_count):
        frame, labels = background, np.zeros(background.shape[:2], np.uint8)
        for index, (center, velocity) in enumerate(zip(centers, velocities, strict=True)):
            poses = create_pose(index, center), create_pose(index, center - velocity)
            frame, alpha = draw_object(frame, coin, *poses, lighting)
            labels[alpha > 127] = index + 1
        yield np.clip(frame + rng.normal(0, 2, frame.shape), 0, 255).astype(np.uint8), labels
        _apply_collisions(centers, velocities, diameter, size)
        centers += velocities
        spins += spin_rates


def _draw_coin(rng: np.random.Generator) -> PlanarObject:
    side = draw_coin_side(str(rng.integers(1, 99)), int(rng.integers(0, 16)))
    desaturation = rng.uniform(0, 1)
    color_matrix = np.eye(4)
    color_matrix[:3, :3] = (1 - desaturation) * np.eye(3) + desaturation / 3
    side = cv2.transform(side, color_matrix)
    return PlanarObject(side, side, thickness=5)


def _apply_collisions(
    centers: np.ndarray, velocities: np.ndarray, diameter: float, size: np.ndarray
) -> None:
    """Update `velocities` [N, 2] in place, for `centers` [N, 2] in a frame of `size` [2]."""
    offsets = centers - size / 2
    velocities[(abs(offsets) > (size - diameter) / 2) & (offsets * velocities > 0)] *= -1
    for first, second in combinations(range(len(centers)), 2):
        normal = centers[second] - centers[first]
        if first // _COINS_PER_LAYER == second // _COINS_PER_LAYER and np.hypot(*normal) < diameter:
            approach = max(0, (velocities[first] - velocities[second]) @ normal / (normal @ normal))
            velocities[first] -= approach * normal
            velocities[second] += approach * normal
