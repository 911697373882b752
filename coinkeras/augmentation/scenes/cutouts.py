"""Read asset files as premultiplied RGBA cutouts."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np

from coinkeras.augmentation.compositing import compute_mask_box, premultiply_alpha
from coinkeras.data.images import read_image, read_rgba
from coinkeras.data.segmentation import decode_mask


def read_cutout(path: Path) -> np.ndarray:
    """Read an image, and crop it to its opaque pixels.

    Args:
        path: An image file.

    Returns:
        Premultiplied RGBA uint8 [H, W, 4].
    """
    image = read_rgba(path)
    return _crop_to_alpha(image[..., :3], image[..., 3])


def read_instance(path: Path, segmentation: Any) -> np.ndarray:
    """Cut a COCO instance out of its image.

    Args:
        path: The image file.
        segmentation: COCO polygons or run-length encoding.

    Returns:
        Premultiplied RGBA uint8, with a feathered edge.
    """
    image = read_image(path)
    mask = 255 * decode_mask(segmentation, path, *image.shape[:2])
    return _crop_to_alpha(image, cv2.GaussianBlur(mask, (3, 3), 0.6))


def _crop_to_alpha(image: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    x, y, width, height = compute_mask_box(alpha > 32)
    if not width:
        return np.zeros((8, 8, 4), np.uint8)
    box = np.s_[y : y + height, x : x + width]
    return premultiply_alpha(image[box], alpha[box])
