"""Procedural RGB textures for objects, tables and fabrics. Each `shape` is (height, width)."""

from functools import cache

import cv2
import numpy as np

from coinkeras.augmentation.color import sample_color_matrix
from coinkeras.augmentation.compositing import sample_patch
from coinkeras.augmentation.scenes.context import SceneContext
from coinkeras.data.sampling import sample_item

type Shape = tuple[int, int]

_LETTERS = np.array(list("aaabcdeeeefghiiklmnnooprrsstttuvwy   "))


def sample_color(rng: np.random.Generator) -> np.ndarray:
    """Sample a color. Muted colors are more frequent than saturated ones.

    Args:
        rng: The random generator.

    Returns:
        RGB [3] in 0..255.
    """
    saturation = rng.random() ** 1.5
    ranks = [0, rng.random(), 1]  # Warm hues are the most frequent.
    absorption = np.array(ranks) if rng.random() < 0.3 else rng.permutation(ranks)
    return rng.uniform(30, 255) * (1 - saturation * absorption)


def draw_noise_texture(
    shape: Shape, color: np.ndarray, contrast: float, rng: np.random.Generator, stretch: float = 1
) -> np.ndarray:
    """Draw a color with fractal noise.

    Args:
        shape: (height, width) in pixels.
        color: RGB [3] in 0..255.
        contrast: The noise's standard deviation, relative to `color`.
        rng: The random generator.
        stretch: The noise's elongation along x.

    Returns:
        RGB uint8 [height, width, 3].
    """
    table = _get_fractal_noise()
    height = min(int(shape[0] * rng.uniform(0.4, 1.2)) + 2, 400)
    width = min(int(height * shape[1] / shape[0] / stretch) + 2, 400)
    y, x = rng.integers(len(table) - 400, size=2)
    noise = cv2.resize(table[y : y + height, x : x + width], shape[::-1])
    gains = 1 + contrast * np.linspace(-4, 4, 256)[:, None]
    palette = (color * gains).clip(0, 255).astype(np.uint8)
    return cv2.LUT(cv2.cvtColor(noise, cv2.COLOR_GRAY2RGB), palette[None])


def draw_image_patch(shape: Shape, context: SceneContext) -> np.ndarray:
    """Draw a random patch of an asset image, sometimes recolored.

    Args:
        shape: (height, width) in pixels.
        context: The scene's assets, random generator and timing.

    Returns:
        RGB uint8 [height, width, 3].
    """
    image = sample_patch(context.assets.images, shape, context.rng)
    if context.rng.random() < 0.3:
        return cv2.transform(image, sample_color_matrix(context.rng))
    return image


def draw_print(shape: Shape, context: SceneContext, paper: np.ndarray) -> np.ndarray:
    """Draw a cover or a sign, with panels, an image and text.

    Args:
        shape: (height, width) in pixels.
        context: The scene's assets, random generator and timing.
        paper: The background color, RGB [3] in 0..255.

    Returns:
        RGB uint8 [height, width, 3].
    """
    rng, (height, width) = context.rng, shape
    image = draw_noise_texture(shape, paper, 0.015, rng)
    for _ in range(rng.integers(3)):
        top, bottom = np.sort(rng.integers(height, size=2)).tolist()
        margin = int(width * rng.uniform(0, 0.2) * rng.integers(2))
        color = sample_color(rng).tolist()
        cv2.rectangle(image, (margin, top), (width - margin, bottom), color, -1)
    if rng.random() < 0.65:
        rows, columns = (max(int(length * rng.uniform(0.35, 1)), 2) for length in shape)
        top, left = rng.integers(height - rows + 1), (width - columns) // 2
        image[top : top + rows, left : left + columns] = draw_image_patch((rows, columns), context)
    ink = rng.uniform(0, 70, 3) if paper.mean() > 120 else rng.uniform(190, 255, 3)
    line_height = max(shape) * rng.uniform(0.05, 0.2)
    baseline = height * rng.uniform(0, 0.4)
    for _ in range(rng.integers(1, 6)):
        baseline += line_height * 1.2
        text = "".join(_LETTERS[rng.integers(len(_LETTERS), size=int(width / line_height * 1.2))])
        origin = int(width * rng.uniform(0.05, 0.2)), int(baseline)
        weight = 1 + int(line_height / 14)
        font = int(rng.integers(5))
        cv2.putText(image, text.title(), origin, font, line_height / 32, ink.tolist(), weight, 16)
        line_height = max(line_height * rng.uniform(0.5, 1), 6)
    return image


def draw_pattern(shape: Shape, context: SceneContext, color: np.ndarray) -> np.ndarray:
    """Draw a repeating symmetric ornament in `color` and white, as on the back of a card.

    Args:
        shape: (height, width) in pixels.
        context: The scene's assets, random generator and timing.
        color: RGB [3] in 0..255.

    Returns:
        RGB uint8 [height, width, 3].
    """
    rng = context.rng
    tile: np.ndarray = rng.random((int(rng.integers(2, 8)),) * 2)
    tile = (tile + tile.T > rng.uniform(0.9, 1.4))[..., None] * rng.uniform(0.3, 1)
    tile = (color + tile * (245 - color)).astype(np.uint8)
    step = rng.uniform(1.5, 4)
    matrix = cv2.getRotationMatrix2D((0, 0), 45 * int(rng.integers(2)), step)
    matrix[:, 2] = shape[1] / 2, shape[0] / 2
    return cv2.warpAffine(tile, matrix, shape[::-1], borderMode=cv2.BORDER_REFLECT)


def draw_table(shape: Shape, context: SceneContext, color: np.ndarray) -> np.ndarray:
    """Draw a textureless, wooden, speckled or tiled surface of the mean `color`.

    Args:
        shape: (height, width) in pixels.
        context: The scene's assets, random generator and timing.
        color: RGB [3] in 0..255.

    Returns:
        RGB uint8 [height, width, 3].
    """
    rng = context.rng
    contrast, stretch = sample_item([(0.01, 1), (0.03, 1), (0.1, 1), (0.06, 15), (0.12, 25)], rng)
    image = draw_noise_texture(shape, color, contrast, rng, stretch)
    if rng.random() < 0.25:
        joint_color = color * rng.uniform(0.4, 0.9)
        image[:: rng.integers(30, 200)] = joint_color
        image[:, :: rng.integers(60, 500)] = joint_color
    return image


def draw_border(image: np.ndarray, color: np.ndarray, fraction: float) -> np.ndarray:
    """Draw a border in place.

    Args:
        image: RGB uint8 [H, W, 3].
        color: RGB [3] in 0..255.
        fraction: The border's width, as a fraction of the shorter edge.

    Returns:
        `image`.
    """
    width = max(int(min(image.shape[:2]) * fraction), 1)
    image[:width] = image[-width:] = image[:, :width] = image[:, -width:] = color
    return image


@cache
def _get_fractal_noise() -> np.ndarray:
    rng = np.random.default_rng(0)
    noise = np.zeros((768, 768), np.float32)
    for size in (8, 20, 48, 128, 320, 768):
        octave = rng.standard_normal((size, size), np.float32)
        noise += cv2.resize(octave, (768, 768), interpolation=cv2.INTER_CUBIC)
    return (128 + 32 * noise / noise.std()).clip(0, 255).astype(np.uint8)
