"""Families of similar products. The members of a family are each other's hard negatives."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from coinkeras.augmentation.compositing import extract_foreground, sample_patch
from coinkeras.augmentation.products.packages import draw_labeled_copies, draw_package_family
from coinkeras.augmentation.rendering.package_textures import sample_color
from coinkeras.augmentation.rendering.solids import draw_solid, sample_primitives, sample_rotation
from coinkeras.data.datasets.asset_pool import AssetPool
from coinkeras.data.sampling import sample_item

_NEIGHBOR_COUNT = 16  # Files that are adjacent by name are often of one brand, country or deck.


class Product(NamedTuple):
    """One identity.

    Attributes:
        views: Foregrounds. Cyclically adjacent ones are from adjacent viewpoints.
        deformation: Strength of the elastic warp between two specimens; 0 for a rigid object.
        is_wrapper: Whether its print also shifts around its long axis.
    """

    views: Sequence[np.ndarray]
    deformation: float = 0.5
    is_wrapper: bool = False


def sample_family(
    assets: AssetPool, count: int, package_probability: float, rng: np.random.Generator
) -> list[Product]:
    """Sample similar products.

    Args:
        assets: The source objects and images.
        count: Number of products, at most 8.
        package_probability: Probability that they are procedural packages.
        rng: Random generator.

    Returns:
        The products.
    """
    selector = rng.random()
    if rng.random() >= package_probability:
        if selector < 0.62 and len(assets.multiview_objects) >= count:
            return _sample_object_family(assets, count, rng)
        if 0.62 <= selector < 0.76 and len(assets.coin_images) >= count:
            images = _sample_neighbors(assets.coin_images, count, rng)
            return [Product([cv2.cvtColor(x, cv2.COLOR_RGBA2mRGBA)], 0.1) for x in images]
        if 0.76 <= selector < 0.9:
            return _sample_solid_family(assets, count, rng)
        if selector >= 0.9:
            return [sample_cutout(assets, rng) for _ in range(count)]
    is_wrapper = rng.random() < 0.25
    deformation = rng.uniform(0.6, 1.8) if is_wrapper else sample_item([0, 0.3, 0.7, 1.2], rng)
    packages = draw_package_family(assets, count, is_wrapper, rng)
    return [Product([package], deformation, is_wrapper) for package in packages]


def sample_cutout(assets: AssetPool, rng: np.random.Generator) -> Product:
    """Sample a segmented object of an image.

    Args:
        assets: The source images.
        rng: Random generator.

    Returns:
        A product with one view.
    """
    source = assets.sample_image(rng)
    mask = source.labels == sample_item(source.object_labels, rng)
    return Product([extract_foreground(source.image, mask)], 1.0)


def _sample_neighbors[Item](
    items: Sequence[Item], count: int, rng: np.random.Generator
) -> list[Item]:
    offsets = rng.permutation(min(_NEIGHBOR_COUNT, len(items)))[:count]
    return [items[index] for index in (rng.integers(len(items)) + offsets) % len(items)]


def _sample_object_family(assets: AssetPool, count: int, rng: np.random.Generator) -> list[Product]:
    """Sample real objects, labeled copies of one object, or objects that are tinted alike."""
    objects = _sample_neighbors(assets.multiview_objects, count, rng)
    if rng.random() < 0.12:
        return [Product([x]) for x in draw_labeled_copies(sample_item(objects[0], rng), count, rng)]
    if rng.random() < 0.7:
        products = [Product(views) for views in objects]
        swapped = [cv2.cvtColor(view, cv2.COLOR_RGBA2BGRA) for view in objects[0]]
        color_change = cv2.norm(swapped[0], objects[0][0], cv2.NORM_L1) / swapped[0].size
        if count > 1 and color_change > 22 and rng.random() < 0.5:
            products[1] = Product(swapped)
        return products
    products, color = [], sample_color(rng) / 255
    for views in objects:
        contrast, matrix = rng.uniform(0.3, 1), np.eye(4)
        brightness = views[0][..., :3].mean() / views[0][..., 3].mean() + 0.05
        matrix[:3, :3] = color[:, None] * contrast / 3 * 0.7 / brightness
        matrix[:3, 3] = color * (1 - contrast) * 0.8
        products.append(Product([cv2.transform(view, matrix) for view in views]))
        color = sample_color(rng) / 255 if rng.random() < 0.5 else color
    return products


def _sample_solid_family(assets: AssetPool, count: int, rng: np.random.Generator) -> list[Product]:
    """Sample nearly textureless solids, with real shading and small changes of viewpoint."""
    products, color = [], sample_color(rng)
    for _ in range(count):
        texture: np.ndarray = np.full((32, 32, 3), color, np.uint8)
        weight = rng.uniform(0, 0.2)
        patch = sample_patch([assets.sample_image(rng).image], (32, 32), rng)
        texture = cv2.addWeighted(texture, 1 - weight, patch, weight, 0)
        primitives, rotation = sample_primitives(rng), sample_rotation(rng)
        views = [
            draw_solid(primitives, texture, rotation @ sample_rotation(rng, 0.2), rng)
            for _ in range(2)
        ]
        products.append(Product(views, 0.3))
        color = sample_color(rng) if rng.random() < 0.7 else color
    return products
