"""Training episodes for the fast segmenter: four crops of one object, as two consecutive pairs.

For each crop, the other pair stands for the prompts, and its neighbor, with a corrupted mask, for
the previous frame.
"""

import cv2
import numpy as np

from coinkeras.augmentation.compositing import compute_mask_box, warp_foreground
from coinkeras.augmentation.spline import deform_image

CROP_COUNT = 4

type Crop = tuple[np.ndarray, np.ndarray]  # RGB; and [S, S, 2]: alpha, and 255 to ignore.


def build_episode(crops: list[Crop], size: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Return the inputs of `build_fast_segmenter`, and "target" and "valid" at stride 2.

    Args:
        crops: Two pairs of consecutive uint8 crops.
        size: The edge length of the output images, in px.
        rng: The random generator.
    """
    fine_masks = [_resize_image(masks, size // 2) for _, masks in crops]
    true_masks = [_resize_image(masks[..., 0], size // 4) for masks in fine_masks]
    corrupted_masks = [_corrupt_mask(mask, rng) for mask in true_masks]
    box_index = rng.integers(CROP_COUNT) if rng.random() < 0.3 else None
    priors, mixing = [], np.zeros((CROP_COUNT, 2, 2 * CROP_COUNT), np.float32)
    for i in range(CROP_COUNT):
        neighbor, others = i ^ 1, [i ^ 2, i ^ 3]
        mixing[i, :, others] = 0.5
        if i == box_index and true_masks[i].any():
            corrupted_masks[i] = _draw_box_mask(true_masks[i], rng)
            mixing[i] = np.eye(2 * CROP_COUNT)[CROP_COUNT + i]
            priors.append(corrupted_masks[i])
        elif rng.random() < 0.12:  # A re-detection, which has no previous mask.
            priors.append(np.zeros_like(true_masks[i]))
        else:
            recent_weight = 0 if neighbor == box_index else rng.uniform(0.2, 0.7)
            mixing[i, 1] *= 1 - recent_weight
            mixing[i, 1, CROP_COUNT + neighbor] = recent_weight
            priors.append(
                _center_mask(
                    true_masks[neighbor] if neighbor == box_index else corrupted_masks[neighbor]
                )
            )
    masks = np.stack(fine_masks).astype(np.float32) / 255
    return {
        "images": np.stack([_resize_image(image, size) for image, _ in crops]),
        "masks": np.stack(true_masks + corrupted_masks)[..., None].astype(np.float32) / 255,
        "priors": np.stack(priors)[..., None].astype(np.float32) / 255,
        "mixing": mixing,
        "target": masks[..., :1],
        "valid": (masks[..., 1:] < 0.5).astype(np.float32),
    }


def _resize_image(image: np.ndarray, size: int) -> np.ndarray:
    method = cv2.INTER_AREA if len(image) > size else cv2.INTER_LINEAR
    return cv2.resize(image, (size, size), interpolation=method)


def _center_mask(mask: np.ndarray) -> np.ndarray:
    x, y, w, h = compute_mask_box(mask > 100)
    shift = np.eye(3)
    shift[:2, 2] = (len(mask) - w) / 2 - x, (len(mask) - h) / 2 - y
    return warp_foreground(mask, [shift], mask.shape)


def _draw_box_mask(mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    x, y, w, h = compute_mask_box(mask > 100)
    left, top, right, bottom = (np.array([x, y, x + w, y + h]) + rng.normal(0, 0.5, 4)).round()
    rows, columns = np.indices(mask.shape)
    inside = (columns >= left) & (columns < right) & (rows >= top) & (rows < bottom)
    return inside.astype(np.uint8) * 255


def _corrupt_mask(mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return `mask` deformed, and with ellipses added or removed."""
    mask = deform_image(mask, rng, shift=rng.uniform(0, 2.5))
    rows, columns = np.nonzero(mask > 127)
    for _ in range(rng.choice([0, 0, 1, 2]) if len(rows) else 0):
        index = rng.integers(len(rows))
        center = np.add([columns[index], rows[index]], rng.normal(0, 3, 2)).astype(int).tolist()
        radii = (rng.uniform(0.1, 0.55, 2) * len(rows) ** 0.5).astype(int).tolist()
        cv2.ellipse(
            mask, center, radii, rng.uniform(0, 180), 0, 360, (255 * int(rng.integers(2)),), -1
        )
    return mask
