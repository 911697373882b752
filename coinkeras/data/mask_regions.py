"""Separation of a mask image into one region per color."""

import cv2
import numpy as np
from PIL import Image

from coinkeras.data.mask_pixels import (
    KERNEL_3X3,
    MAX_COLORS,
    MAX_LABEL,
    VOID,
    extract_mask_pixels,
    find_uniform_pixels,
)


def extract_regions(image: Image.Image) -> dict[str, np.ndarray] | None:
    """Extract the region of each color other than the background.

    Antialiased edges and JPEG ringing are assigned to the nearest dominant color.

    Args:
        image: A mask in any Pillow mode.

    Returns:
        bool [H, W] masks by name (`3`, `#ff0000` or `opaque`), or None for a natural image.
    """
    pixels, opaque_mask = extract_mask_pixels(image)
    visible_pixels = pixels if opaque_mask is None else pixels * opaque_mask[..., None]
    regions = _segment_by_color(visible_pixels, is_lossy=image.format == "JPEG")
    if opaque_mask is None:
        return regions
    if regions and np.mean(np.logical_or.reduce(list(regions.values()))[opaque_mask]) > 0.98:
        return regions if len(regions) > 1 else {"opaque": opaque_mask}
    # A uniform opaque region is a mask on black with transparent margins. Otherwise the alpha
    # channel is the mask: the object is photographic, or it is drawn in black.
    if regions and find_uniform_pixels(pixels)[opaque_mask].mean() > 0.9:
        return regions
    return {"opaque": opaque_mask}


def get_border_pixels(pixels: np.ndarray) -> np.ndarray:
    """Return the first and last rows and columns of an image.

    Args:
        pixels: [H, W, ...].

    Returns:
        [2 * (H + W), ...].
    """
    return np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])


def find_background_index(colors: np.ndarray, labels: np.ndarray) -> int | None:
    """Choose the background: black unless the border is white, else the border's main color.

    Args:
        colors: [N, C], from 0 to 255.
        labels: Integer [H, W] indices into `colors`.

    Returns:
        An index into `colors`, or None if the only color is not black.
    """
    border_labels = get_border_pixels(labels)
    border_fractions = np.bincount(border_labels, minlength=len(colors)) / len(border_labels)
    border_index, darkest_index = int(border_fractions.argmax()), int(colors.max(axis=1).argmin())
    has_black = colors[darkest_index].max() <= colors.max() / 16
    if len(colors) == 1:
        return 0 if has_black else None
    # A white card that fills the image also covers the border, except at its rounded corners.
    corner_count = np.count_nonzero(labels[[0, 0, -1, -1], [0, -1, 0, -1]] == border_index)
    has_white_border = (
        colors[border_index].min() >= 240
        and border_fractions[border_index] > 0.9
        and corner_count > 2
    )
    return darkest_index if has_black and not has_white_border else border_index


def _segment_by_color(pixels: np.ndarray, is_lossy: bool = False) -> dict[str, np.ndarray] | None:
    """Implement `extract_regions` for uint8 [H, W, 1 or 3] values without transparency."""
    channel_count = pixels.shape[2]
    codes = pixels[..., 0].astype(np.int32)
    for channel in range(1, channel_count):
        codes = codes << 8 | pixels[..., channel]
    used_codes = np.unique(codes)
    uniform_mask = find_uniform_pixels(pixels)
    uniform_codes, pixel_counts = np.unique(codes[uniform_mask], return_counts=True)
    has_void = (
        channel_count == 1
        and used_codes[-1] == VOID
        and used_codes[:-1].max(initial=0) <= MAX_LABEL
    )
    if has_void and set(uniform_codes) - {0, VOID}:  # Among small labels, 255 means unlabeled.
        return _segment_by_color(np.where(pixels == VOID, 0, pixels))

    used_colors = _unpack_colors(used_codes, channel_count)
    is_exact = len(uniform_codes) == len(used_codes) <= MAX_COLORS and not is_lossy
    if len(used_codes) <= 2 or is_exact:
        colors = used_colors
    elif uniform_mask.mean() < 0.4:
        return None
    else:
        uniform_colors = _unpack_colors(uniform_codes, channel_count)
        colors = _select_dominant_colors(uniform_colors, pixel_counts, used_colors)
    label_by_code = np.zeros(used_codes[-1] + 1, np.uint8)
    distances = [_compute_distances(used_colors, color) for color in colors]
    label_by_code[used_codes] = np.argmin(distances, axis=0)
    labels = label_by_code[codes]
    background_index = find_background_index(colors, labels)
    if len(used_codes) > MAX_COLORS:  # It may be an object on a uniform background.
        contrast_by_code = np.zeros_like(label_by_code)
        contrast_by_code[used_codes] = np.abs(used_colors - colors[background_index]).max(axis=1)
        if _is_textured(contrast_by_code[codes]):
            return None
    return {
        _format_color_name(color): labels == index
        for index, color in enumerate(colors)
        if index != background_index
    }


def _unpack_colors(codes: np.ndarray, channel_count: int) -> np.ndarray:
    """Convert [N] integers with 8 bits per channel to float [N, channel_count]."""
    return (codes[:, None] >> np.array([16, 8, 0][-channel_count:]) & 255).astype(float)


def _compute_distances(colors: np.ndarray, reference_color: np.ndarray) -> np.ndarray:
    """Return the [N] Euclidean distances of [N, C] `colors` from [C] `reference_color`."""
    return np.linalg.norm(colors - reference_color, axis=1)


def _select_dominant_colors(
    uniform_colors: np.ndarray, pixel_counts: np.ndarray, used_colors: np.ndarray
) -> np.ndarray:
    """Return [N, C], the most frequent `uniform_colors` that are well separated."""
    colors = [uniform_colors[pixel_counts.argmax()]]
    distances = _compute_distances(used_colors, colors[0])
    min_pixel_count = 0
    for _ in range(MAX_COLORS):
        is_distinct = _compute_distances(uniform_colors, colors[-1]) > distances.max() / 4
        pixel_counts = pixel_counts * is_distinct
        if pixel_counts.max() <= min_pixel_count:
            break
        colors.append(uniform_colors[pixel_counts.argmax()])
        min_pixel_count = min_pixel_count or max(8, pixel_counts.max() // 100)
    if len(colors) == 1:  # The object is too small or too blurred to have a uniform interior.
        colors.append(used_colors[distances.argmax()])
    return np.array(colors)


def _is_textured(contrast: np.ndarray) -> bool:
    """Return whether the foreground's interior has more noise than a blurred or JPEG mask has.

    Args:
        contrast: uint8 [H, W], each pixel's distance from the background color.
    """
    foreground = (contrast > contrast.max() / 8).view(np.uint8)
    foreground = cv2.morphologyEx(foreground, cv2.MORPH_CLOSE, KERNEL_3X3)
    interior = cv2.erode(foreground, np.ones((25, 25), np.uint8)) > 0
    is_noisy = cv2.absdiff(contrast, cv2.medianBlur(contrast, 3))[interior] > 1
    return is_noisy.size >= 100 and bool(is_noisy.mean() > 0.2)


def _format_color_name(color: np.ndarray) -> str:
    """Return the name by which the user selects a region: `3` or `#ff0000`."""
    return str(int(color[0])) if len(color) == 1 else "#" + bytes(color.astype(np.uint8)).hex()
