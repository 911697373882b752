"""Scene backgrounds: low-texture surfaces, mosaics, and images that already contain targets."""

from collections.abc import Sequence

import cv2
import numpy as np

from coinkeras.augmentation.compositing import compute_mask_box, sample_patch
from coinkeras.augmentation.copy_paste.camera import sample_crop_square
from coinkeras.augmentation.copy_paste.canvas import Canvas
from coinkeras.augmentation.copy_paste.difficulty import (
    DEFAULT_DIFFICULTY,
    Difficulty,
    sample_object_size,
)
from coinkeras.augmentation.copy_paste.synthetic_objects import (
    SyntheticObject,
    sample_object_from_image,
)
from coinkeras.augmentation.rendering.package_textures import sample_color
from coinkeras.data.datasets.asset_pool import AnnotatedImage, AssetPool
from coinkeras.data.sampling import sample_item


def sample_surface(
    assets: AssetPool, size: Sequence[int], rng: np.random.Generator, textureless_probability: float
) -> np.ndarray:
    """Sample an image patch or a nearly textureless surface.

    Args:
        assets: The source images.
        size: (height, width), in pixels.
        rng: Random generator.
        textureless_probability: Probability of the nearly textureless surface.

    Returns:
        RGB uint8 [height, width, 3].
    """
    patch = sample_patch([assets.sample_image(rng).image], size, rng)
    if rng.random() >= textureless_probability:
        return patch
    uniform_image = np.full_like(patch, (sample_color(rng) + rng.uniform(60, 255)) / 2)
    patch_weight = rng.uniform(0, 0.25)
    blurred_patch = cv2.blur(patch, (int(rng.integers(1, 40)), 5))
    return cv2.addWeighted(uniform_image, 1 - patch_weight, blurred_patch, patch_weight, 0)


def sample_background(
    assets: AssetPool,
    size: int,
    target_count: int,
    rng: np.random.Generator,
    difficulty: Difficulty = DEFAULT_DIFFICULTY,
) -> tuple[Canvas, list[SyntheticObject]]:
    """Sample the background of a scene. Annotated objects in it may become targets.

    Args:
        assets: The source images.
        size: Edge length of the scene, in pixels.
        target_count: Number of targets of the scene. At most half of them, rounded up, come from
            the background.
        rng: Random generator.
        difficulty: Determines the object sizes.

    Returns:
        The canvas, and the targets in its image. Their instances are registered on the canvas,
        with target indices from 0.
    """
    selector, source = rng.random(), assets.sample_image(rng)
    if selector < 0.17:
        return Canvas(sample_surface(assets, (size, size), rng, 0.7)), []
    if selector < 0.35 or not target_count:
        return Canvas(_sample_mosaic(assets, size, rng)), []
    primary_label = sample_item(source.object_labels, rng)
    object_size = sample_object_size(size, rng, difficulty)
    image, labels, scale = crop_around_object(source, primary_label, size, object_size, rng)
    canvas, targets = Canvas(image), list[SyntheticObject]()
    min_area = 200 * (difficulty.min_object_size / DEFAULT_DIFFICULTY.min_object_size) ** 2
    other_labels = [label for label in source.object_labels if label != primary_label]
    for label in [primary_label, *rng.permutation(other_labels)]:
        mask, area = labels == label, np.count_nonzero(source.labels == label) * scale**2
        is_usable = np.count_nonzero(mask) > 0.6 * area and min_area < area < 0.5 * size**2
        if is_usable and len(targets) < (target_count + 1) // 2:
            canvas.register_instance(len(targets), mask, area)
            targets.append(sample_object_from_image(source, label, assets, rng))
    return canvas, targets


def _sample_mosaic(assets: AssetPool, size: int, rng: np.random.Generator) -> np.ndarray:
    """Tile 2×2 image patches into a cluttered RGB image [size, size, 3]."""
    x, y = rng.integers(size // 4, size - size // 4, 2)
    rows = [
        [sample_surface(assets, (height, width), rng, 0) for width in (x, size - x)]
        for height in (y, size - y)
    ]
    return np.vstack([np.hstack(row) for row in rows])


def crop_around_object(
    source: AnnotatedImage, label: int, size: int, object_size: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, float]:
    """Crop a square around one object of an image.

    Args:
        source: The image.
        label: The object's label.
        size: Edge length of the result, in pixels.
        object_size: Requested square root of the area of the object's box in it, in pixels.
        rng: Random generator.

    Returns:
        The crop's image and labels, and the factor by which they were scaled.
    """
    image_size = np.array(source.labels.shape[::-1])
    box, size_range = compute_mask_box(source.labels == label), (0.6 * size, image_size.min())
    center, region_size = sample_crop_square(box, size, object_size, size_range, rng)
    left, top = (center - region_size / 2).clip(0, image_size - region_size).astype(int)
    region = np.s_[top : top + int(region_size), left : left + int(region_size)]
    image = cv2.resize(source.image[region], (size, size))
    labels = cv2.resize(source.labels[region], (size, size), interpolation=cv2.INTER_NEAREST_EXACT)
    return image, labels, size / region_size
