"""Foreground extraction, warping and alpha compositing.

Throughout `coinkeras.augmentation`, a foreground is uint8 [H, W, 4]: RGBA with premultiplied alpha.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from coinkeras.data.sampling import sample_item


def compute_mask_box(mask: np.ndarray) -> tuple[int, int, int, int]:
    """Compute the bounding box of the positive pixels of `mask`.

    Args:
        mask: Bool or numeric [H, W].

    Returns:
        (x, y, width, height) in pixels; zeros if `mask` is empty.
    """
    x, y, width, height = cv2.boundingRect((mask > 0).astype(np.uint8))
    return x, y, width, height


def premultiply_alpha(image: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Combine an image and an alpha channel into a foreground.

    Args:
        image: RGB uint8 [H, W, 3].
        alpha: uint8 [H, W]; 255 is opaque.

    Returns:
        Premultiplied RGBA uint8 [H, W, 4].
    """
    return cv2.cvtColor(np.dstack([image, alpha]), cv2.COLOR_RGBA2mRGBA)


def extract_foreground(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Separate the masked object from its background.

    Args:
        image: RGB uint8 [H, W, 3].
        mask: [H, W], positive on the object. It must not be empty.

    Returns:
        Premultiplied RGBA uint8 [h, w, 4], cropped to the bounding box of `mask`.
    """
    x, y, width, height = compute_mask_box(mask)
    region = np.s_[y : y + height, x : x + width]
    return premultiply_alpha(image[region], (mask[region] > 0).astype(np.uint8) * 255)


def warp_image(
    image: np.ndarray,
    homography: np.ndarray,
    size: Sequence[int],
    border: int = cv2.BORDER_CONSTANT,
) -> np.ndarray:
    """Warp an image with bilinear interpolation.

    Args:
        image: uint8 [h, w] or [h, w, C].
        homography: [3, 3], from its pixels to output pixels.
        size: (height, width) of the output, in pixels.
        border: An OpenCV border mode.

    Returns:
        uint8 [height, width] or [height, width, C]; zeros if the plane is exactly edge-on.
    """
    if abs(np.linalg.det(homography)) < 1e-9:  # OpenCV crashes on a singular homography.
        return np.zeros((size[0], size[1], *image.shape[2:]), np.uint8)
    return cv2.warpPerspective(image, homography, (size[1], size[0]), borderMode=border)


def warp_foreground(
    foreground: np.ndarray, homographies: Sequence[np.ndarray], size: Sequence[int]
) -> np.ndarray:
    """Warp `foreground` by each homography and average the results, which gives motion blur.

    Args:
        foreground: Premultiplied RGBA uint8 [h, w, 4], or an alpha channel [h, w].
        homographies: One or more [3, 3], from foreground pixels to output pixels.
        size: (height, width) of the output, in pixels.

    Returns:
        uint8 [height, width, 4] or [height, width]; zero outside the warped foreground.
    """
    layers = [warp_image(foreground, homography, size) for homography in homographies]
    mean = layers[0]
    for layer_count, layer in enumerate(layers[1:], start=2):
        mean = cv2.addWeighted(mean, 1 - 1 / layer_count, layer, 1 / layer_count, 0)
    return mean


def composite_image(foreground: np.ndarray, background: np.ndarray) -> np.ndarray:
    """Composite `foreground` over `background`.

    Args:
        foreground: Premultiplied RGBA uint8 [H, W, 4].
        background: RGB uint8 [H, W, 3].

    Returns:
        RGB uint8 [H, W, 3].
    """
    transparency = cv2.cvtColor(255 - foreground[..., 3], cv2.COLOR_GRAY2RGB)
    visible_background = cv2.multiply(background, transparency, scale=1 / 255)
    return cv2.add(visible_background, cv2.cvtColor(foreground, cv2.COLOR_RGBA2RGB))


def crop_square(
    image: np.ndarray, center: Sequence[float], region_size: float, size: int, border_mode: int
) -> np.ndarray:
    """Crop a square region of `image` and resample it with antialiasing.

    Args:
        image: [H, W] or [H, W, C].
        center: (x, y) of the region, in image pixels.
        region_size: Edge length of the region, in image pixels.
        size: Edge length of the output, in pixels.
        border_mode: The `cv2.BORDER_*` mode for pixels outside `image`.

    Returns:
        [size, size] or [size, size, C], with the dtype of `image`.
    """
    oversampling = max(1, round(region_size / size))
    step = region_size / (size * oversampling)
    origin = np.asarray(center) - region_size / 2 + step / 2 - 0.5
    matrix = np.column_stack([np.eye(2) * step, origin])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    oversampled = cv2.warpAffine(
        image, matrix, (size * oversampling,) * 2, flags=flags, borderMode=border_mode
    )
    return cv2.resize(oversampled, (size, size), interpolation=cv2.INTER_AREA)


def sample_patch(
    images: Sequence[np.ndarray], size: Sequence[int], rng: np.random.Generator
) -> np.ndarray:
    """Crop a random region of a random image and resize it.

    Args:
        images: RGB uint8 [H, W, 3], of any sizes.
        size: (height, width) of the output, in pixels.
        rng: Random generator.

    Returns:
        RGB uint8 [height, width, 3].
    """
    image = sample_item(images, rng)
    scale = min(image.shape[0] / size[0], image.shape[1] / size[1]) * rng.uniform(0.3, 1)
    height, width = max(1, int(size[0] * scale)), max(1, int(size[1] * scale))
    y, x = rng.integers(image.shape[0] - height + 1), rng.integers(image.shape[1] - width + 1)
    return cv2.resize(image[y : y + height, x : x + width], (size[1], size[0]))
