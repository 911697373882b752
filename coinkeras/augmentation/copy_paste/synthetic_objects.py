"""The objects of synthetic detection scenes, each paired with a similar distractor."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import cv2
import numpy as np

from coinkeras.augmentation.compositing import extract_foreground, premultiply_alpha, sample_patch
from coinkeras.augmentation.copy_paste.camera import apply_wrapper_distortion
from coinkeras.augmentation.rendering.package_textures import draw_package_texture, sample_color
from coinkeras.augmentation.rendering.planar_objects import sample_planar_objects
from coinkeras.augmentation.rendering.solids import draw_solid, sample_primitives, sample_rotation
from coinkeras.data.datasets.asset_pool import AnnotatedImage, AssetPool
from coinkeras.data.sampling import sample_item

ViewSampler = Callable[[], np.ndarray]
"""Returns premultiplied RGBA uint8 [H, W, 4], in a new pose if the object has several."""

_MAX_FOREGROUND_SIZE = 288  # Of the larger dimension, in pixels.


@dataclass(frozen=True)
class SyntheticObject:
    """An object and a similar distractor. Both samplers use the generator that created it.

    Args:
        sample_view: Samples a foreground of the object.
        sample_distractor_view: Samples a foreground with its shape and a different texture.
    """

    sample_view: ViewSampler
    sample_distractor_view: ViewSampler


def sample_synthetic_object(
    assets: AssetPool, rng: np.random.Generator, multiview_probability: float = 0
) -> SyntheticObject:
    """Sample a solid, a package, a planar object, a multi-view object or an annotated object.

    Args:
        assets: The source images.
        rng: Random generator.
        multiview_probability: Probability of a multi-view object in its own colors, if `assets`
            has any.

    Returns:
        The object with its distractor.
    """
    selector, source = rng.random(), assets.sample_image(rng)
    if multiview_probability and assets.multiview_objects and rng.random() < multiview_probability:
        return _sample_multiview_object(assets, source.image, rng)
    if selector < 0.25:
        return _sample_solid(source.image, rng)
    if selector < 0.45:
        return _sample_package(source.image, rng)
    if selector < 0.5:
        planar_object, distractor = sample_planar_objects([source.image], assets.coin_images, rng)
        return SyntheticObject(
            lambda: planar_object.obverse,
            _create_distractor_sampler(lambda: distractor.obverse, source.image, rng),
        )
    if selector < 0.68 and assets.multiview_objects:
        views, color_matrix = (
            sample_item(assets.multiview_objects, rng),
            _sample_recolor_matrix(rng),
        )

        def sample_view() -> np.ndarray:
            return cv2.transform(sample_item(views, rng), color_matrix)

        return SyntheticObject(
            sample_view, _create_distractor_sampler(sample_view, source.image, rng)
        )
    return sample_object_from_image(source, sample_item(source.object_labels, rng), assets, rng)


def sample_object_from_image(
    source: AnnotatedImage, label: int, assets: AssetPool, rng: np.random.Generator
) -> SyntheticObject:
    """Create an object from an annotation. In a video, neighboring frames provide more poses.

    Args:
        source: The annotated image.
        label: The object's value in `source.labels`.
        assets: The source images, for the distractor's texture.
        rng: Random generator.

    Returns:
        The object with its distractor. Their views are downscaled to at most 288 pixels.
    """

    def extract_view() -> np.ndarray:
        frame = source.sample_neighbor_frame(rng)
        frame = frame if label in frame.object_labels else source
        foreground = extract_foreground(frame.image, frame.labels == label)
        scale = _MAX_FOREGROUND_SIZE / max(foreground.shape[:2])
        if scale >= 1:
            return foreground
        size = np.maximum(np.multiply(foreground.shape[1::-1], scale), 2).astype(int).tolist()
        return cv2.resize(foreground, size, interpolation=cv2.INTER_AREA)

    sample_view = extract_view if source.neighbor_loaders else cache(extract_view)
    texture = assets.sample_image(rng).image
    return SyntheticObject(sample_view, _create_distractor_sampler(sample_view, texture, rng))


def transfer_mean_color(foreground: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Recolor `foreground` to the mean color of `reference`, keeping 40 % of its contrast.

    Args:
        foreground: Premultiplied RGBA uint8 [H, W, 4].
        reference: Premultiplied RGBA uint8, of any size.

    Returns:
        Premultiplied RGBA uint8 [H, W, 4], with the alpha of `foreground`.
    """
    *mean_rgb, mean_alpha = cv2.mean(foreground)
    *reference_rgb, reference_alpha = cv2.mean(reference)
    color = np.array(reference_rgb)[:, None] / max(reference_alpha, 1)
    color_matrix = np.eye(4)
    color_matrix[:3] = color * [*[0.4 * mean_alpha / max(sum(mean_rgb), 1)] * 3, 0.6]
    return cv2.transform(foreground, color_matrix)


def draw_package_mask(height: int, width: int, rng: np.random.Generator) -> np.ndarray:
    """Draw the silhouette of a box, a bottle or a wrapper, symmetric about its horizontal axis.

    Args:
        height: In pixels.
        width: In pixels.
        rng: Random generator.

    Returns:
        uint8 alpha [height, width], with values 0 and 255.
    """
    knots = np.where(rng.random(7) < rng.uniform(0, 0.7), rng.uniform(0.25, 1, 7), 1)
    knots[3] = 1
    half_heights = np.interp(np.linspace(0, 6, width), range(7), knots)
    return (abs(np.linspace(-1, 1, height))[:, None] <= half_heights).astype(np.uint8) * 255


def _sample_recolor_matrix(rng: np.random.Generator) -> np.ndarray:
    """Sample an RGBA transform [4, 4] that either permutes the color channels or applies a tint."""
    color_matrix = np.eye(4)[[*rng.permutation(3), 3]]
    if rng.random() < 0.5:
        color_matrix[:3, :3] = sample_color(rng)[:, None] / 255 * rng.choice([0.4, 0.4, 0.18])
        color_matrix[:3, 3] = color_matrix[:3, 0] * 0.7
    return color_matrix


def _create_distractor_sampler(
    sample_view: ViewSampler, texture: np.ndarray, rng: np.random.Generator
) -> ViewSampler:
    """Recolor each view or, if that changes it too little, fill its silhouette with `texture`."""

    def sample_distractor_view() -> np.ndarray:
        foreground = sample_view()
        recolored = cv2.transform(foreground, _sample_recolor_matrix(rng))
        mask = foreground[..., 3] > 127
        color_distances = cv2.absdiff(foreground, recolored)[mask].astype(float) @ [1, 1, 1, 0]
        mean_chroma = np.ptp(foreground[mask][:, :3], axis=1).mean()
        if mean_chroma > 40 and color_distances.mean() > 70:
            return recolored
        patch = sample_patch([texture], foreground.shape[:2], rng)
        return premultiply_alpha(patch, foreground[..., 3])

    return sample_distractor_view


def _sample_multiview_object(
    assets: AssetPool, texture: np.ndarray, rng: np.random.Generator
) -> SyntheticObject:
    """Sample a multi-view object with two adjacent views or, with probability 0.5, all of them."""
    views = sample_item(assets.multiview_objects, rng)
    if rng.random() < 0.5:
        index = int(rng.integers(len(views)))
        views = [views[index - 1], views[index]]
    sample_view = partial(sample_item, views, rng)
    return SyntheticObject(sample_view, _create_distractor_sampler(sample_view, texture, rng))


def _sample_solid(source_image: np.ndarray, rng: np.random.Generator) -> SyntheticObject:
    """Sample a ray-cast solid. Its distractor has the same geometry and a new texture."""

    def sample_texture() -> np.ndarray:
        if rng.random() < 0.3:
            return draw_package_texture((96, 96), source_image, rng)
        base = np.full((32, 32, 3), sample_color(rng) * rng.choice([1, 1, 0.45]), np.uint8)
        base[: rng.choice([0, 0, 8, 12])] = sample_color(rng)
        patch_weight, patch = rng.uniform(0, 0.15), sample_patch([source_image], (32, 32), rng)
        return cv2.addWeighted(base, 1 - patch_weight, patch, patch_weight, 0)

    primitives, texture, rotation = sample_primitives(rng), sample_texture(), sample_rotation(rng)
    return SyntheticObject(
        lambda: draw_solid(primitives, texture, rotation @ sample_rotation(rng, 0.35), rng),
        lambda: draw_solid(primitives, sample_texture(), rotation, rng),
    )


def _sample_package(source_image: np.ndarray, rng: np.random.Generator) -> SyntheticObject:
    """Sample a printed package. Its distractor has the same silhouette and some of its colors."""
    width = int(rng.integers(130, _MAX_FOREGROUND_SIZE))
    height = int(width * rng.uniform(0.25, 0.9))
    alpha = draw_package_mask(height, width, rng)
    palette = np.stack([sample_color(rng) for _ in range(4)])
    texture = draw_package_texture((height, width), source_image, rng, palette)
    distortion = float(rng.choice([0.1, 0.6, 1.0]))

    def draw_package(texture: np.ndarray) -> np.ndarray:
        return premultiply_alpha(apply_wrapper_distortion(texture, distortion, rng), alpha)

    def sample_distractor_view() -> np.ndarray:
        colors = np.stack(
            [sample_color(rng) if rng.random() < 0.5 else rgb for rgb in rng.permutation(palette)]
        )
        return draw_package(draw_package_texture((height, width), source_image, rng, colors))

    return SyntheticObject(lambda: draw_package(texture), sample_distractor_view)
