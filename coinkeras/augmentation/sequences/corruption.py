"""Adds a tracker's errors to a true mask."""

import cv2
import numpy as np

from coinkeras.augmentation.spline import deform_image


def corrupt_mask(mask: np.ndarray, image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return `mask` deformed, and with a region near its boundary added or removed.

    The region is connected and of similar color, as when a mask leaks onto a touching object.

    Args:
        mask: uint8 [H, W], 255 on the object.
        image: uint8 [H, W, 3], the pixels under `mask`.
        rng: The random generator.
    """
    mask = deform_image(mask, rng, shift=rng.uniform(0, 0.025) * len(mask))
    is_leak = rng.random() < 0.65
    is_inside = mask > 127
    band = cv2.morphologyEx(is_inside.astype(np.uint8), cv2.MORPH_GRADIENT, np.ones((7, 7), "u1"))
    seeds = np.argwhere((band > 0) & (is_inside != is_leak))
    if not len(seeds):
        return mask
    seed = seeds[rng.integers(len(seeds))][::-1].tolist()
    # floodFill fills only the zeros of `region`, which has a border of one pixel.
    region = np.ones(np.add(mask.shape, 2), np.uint8)
    cv2.circle(region, seed, int(rng.uniform(0.12, 0.45) * len(mask)), (0,), -1)
    tolerance = (rng.uniform(20, 70),) * 3
    flags = 4 | cv2.FLOODFILL_FIXED_RANGE | cv2.FLOODFILL_MASK_ONLY | 255 << 8
    cv2.floodFill(cv2.blur(image, (3, 3)), region, seed, (0,), tolerance, tolerance, flags)
    return np.where(region[1:-1, 1:-1] == 255, np.uint8(255 * is_leak), mask)
