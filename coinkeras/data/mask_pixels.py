"""The pixel values of a mask image, whatever its mode and bit depth."""

import cv2
import numpy as np
from PIL import Image

from coinkeras.data.images import convert_to_rgba

VOID = 255
MAX_LABEL = 32  # Gray values up to this are too dark for display colors, so they are labels.
MAX_COLORS = 64
KERNEL_3X3 = np.ones((3, 3), np.uint8)


def extract_mask_pixels(image: Image.Image) -> tuple[np.ndarray, np.ndarray | None]:
    """Separate the values of a mask image from its transparency.

    Args:
        image: A mask in any Pillow mode.

    Returns:
        The values, uint8 [H, W, 1] (gray values or palette indices) or [H, W, 3] (RGB); and the
        opaque region, bool [H, W], or None if the image is uniformly opaque or transparent.
    """
    if image.mode == "L" and not image.has_transparency_data:
        return np.array(image)[..., None], None
    rgba = convert_to_rgba(image)
    alpha = rgba[..., 3]
    opaque_mask = alpha > alpha.max() // 2
    if image.mode in ("I", "I;16", "I;16B", "I;16L", "F"):
        return _convert_to_uint8(np.asarray(image).clip(0))[..., None], None
    pixels = rgba[..., :3]
    if image.mode == "P" and _has_label_indices(image, pixels):
        pixels = np.array(image)[..., None]
    elif (pixels == pixels[..., :1]).all():
        pixels = pixels[..., :1]
    return pixels, opaque_mask if opaque_mask.any() and not opaque_mask.all() else None


def find_uniform_pixels(pixels: np.ndarray) -> np.ndarray:
    """Find the pixels that equal their eight neighbors.

    Args:
        pixels: uint8 [H, W, C].

    Returns:
        bool [H, W].
    """
    gradient = cv2.morphologyEx(np.ascontiguousarray(pixels), cv2.MORPH_GRADIENT, KERNEL_3X3)
    return np.logical_and.reduce([channel == 0 for channel in cv2.split(gradient)])


def _convert_to_uint8(values: np.ndarray) -> np.ndarray:
    """Keep integers up to 255 and scale other values; renumber IDs that scaling would merge."""
    if values.dtype.kind != "f" and values.max() <= VOID:
        return values.astype(np.uint8)
    unique_values = np.union1d(values, [0])
    levels = np.rint(unique_values * (255 / (unique_values[-1] or 1))).astype(np.uint8)
    if len(set(levels)) < len(unique_values) <= MAX_COLORS:
        levels = np.arange(len(unique_values), dtype=np.uint8)
    return levels[np.searchsorted(unique_values, values)]


def _has_label_indices(image: Image.Image, pixels: np.ndarray) -> bool:
    """Return whether the palette indices are labels, rather than a result of quantization."""
    indices = np.asarray(image)
    used_indices = np.flatnonzero(image.histogram())
    if not all(index <= MAX_LABEL or index == VOID for index in used_indices):
        return False
    is_zero_black = (
        used_indices[0] > 0 or not pixels[np.unravel_index(indices.argmin(), indices.shape)].any()
    )
    uniform_indices = indices[find_uniform_pixels(indices[..., None])]
    return is_zero_black and set(used_indices) - {VOID} <= set(np.unique(uniform_indices))
