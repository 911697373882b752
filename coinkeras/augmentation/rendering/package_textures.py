"""Procedural textures of printed product packages."""

from collections.abc import Sequence

import cv2
import numpy as np

from coinkeras.augmentation.compositing import sample_patch


def sample_color(rng: np.random.Generator) -> np.ndarray:
    """Sample a color that is nearly achromatic with probability 0.3, and otherwise saturated.

    Args:
        rng: Random generator.

    Returns:
        RGB float64 [3], in [0, 255].
    """
    saturation = rng.uniform(0, 30) if rng.random() < 0.3 else rng.uniform(70, 255)
    hsv = np.array([[[rng.uniform(0, 255), saturation, 25 + 230 * rng.random() ** 0.7]]], np.uint8)
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB_FULL)[0, 0].astype(float)


def sample_word(rng: np.random.Generator) -> str:
    """Sample a random word.

    Args:
        rng: Random generator.

    Returns:
        3 to 8 ASCII letters, in title case.
    """
    return "".join(map(chr, rng.integers(65, 91, rng.integers(3, 9)))).title()


def draw_package_texture(
    size: Sequence[int],
    source_image: np.ndarray,
    rng: np.random.Generator,
    palette: np.ndarray | None = None,
) -> np.ndarray:
    """Draw the texture of a package: stripes, an image patch, text and uneven shading.

    Args:
        size: (height, width), in pixels.
        source_image: RGB uint8 image for the patch and the shading.
        rng: Random generator.
        palette: [4, 3] RGB colors in [0, 255], of which the first three are the background, the
            text and the text's outline. Sampled if None.

    Returns:
        RGB uint8 [height, width, 3].
    """
    palette = np.stack([sample_color(rng) for _ in range(4)]) if palette is None else palette
    height, width = size
    texture = np.full((height, width, 3), palette[0], np.uint8)
    for _ in range(rng.integers(5)):
        start, end = (rng.uniform(-0.2, 1.2, (2, 2)) * (width, height)).astype(int).tolist()
        cv2.line(texture, start, end, palette[rng.integers(4)].tolist(), int(rng.integers(2, 22)))
    if rng.random() < 0.4:
        x = rng.integers(width - width // 3)
        texture[:, x : x + width // 3] = sample_patch([source_image], (height, width // 3), rng)
    for row in range(rng.integers(1, 4)):
        text = sample_word(rng)
        scale = min(width / len(text) / 22, height / 40) * rng.uniform(0.5, 1.2) / (1 + row / 2)
        origin = int(width * rng.uniform(0.02, 0.3)), int(height * rng.uniform(0.35, 0.9))
        for color, thickness in ((palette[2], 4), (palette[1], 2)):
            font = int(rng.integers(8))
            cv2.putText(texture, text, origin, font, scale, color.tolist(), thickness)
    luminance = cv2.cvtColor(sample_patch([source_image], size, rng), cv2.COLOR_RGB2GRAY)[..., None]
    shading = (luminance - np.float32(luminance.mean())) * np.float32(rng.uniform(0, 0.6))
    return (texture + shading).clip(0, 255).astype(np.uint8)
