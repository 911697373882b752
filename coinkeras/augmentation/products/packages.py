"""Families of procedural packages, which differ in a word, a number, an image or a color."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from coinkeras.augmentation.compositing import composite_image, premultiply_alpha, sample_patch
from coinkeras.augmentation.copy_paste.synthetic_objects import draw_package_mask
from coinkeras.augmentation.rendering.package_textures import sample_color, sample_word
from coinkeras.data.datasets.asset_pool import AssetPool
from coinkeras.data.sampling import sample_item

_LENGTH_PX = 192


class _Element(NamedTuple):
    """A printed element. Each call of `draw` returns a foreground with new content."""

    region: tuple[slice, slice]
    draw: Callable[[], np.ndarray]


def draw_package_family(
    assets: AssetPool, count: int, is_wrapper: bool, rng: np.random.Generator
) -> list[np.ndarray]:
    """Draw packages that have one outline and one layout.

    Args:
        assets: The source of the printed images.
        count: Number of variants.
        is_wrapper: Whether they are oblong wrappers with large print.
        rng: Random generator.

    Returns:
        The foreground of each variant. Every two differ in at least one word or number.
    """
    alpha = _draw_outline(is_wrapper, rng)
    palette = [sample_color(rng) for _ in range(4)]
    if rng.random() < 0.3:
        palette[0] = rng.uniform(215, 250) + rng.uniform(-12, 5, 3)
    image = assets.sample_image(rng).image
    if assets.multiview_objects and rng.random() < 0.2:  # The middle of an object, for real print.
        view = sample_item(sample_item(assets.multiview_objects, rng), rng)
        top, left = len(view) // 6, view.shape[1] // 6
        image = view[top : len(view) - top, left : view.shape[1] - left, :3]
    background = _draw_background(alpha.shape, image, palette, rng)
    decorations, prominent = _sample_layout(assets, alpha.shape, is_wrapper, palette, rng)
    for region, draw in decorations:
        background[region] = composite_image(draw(), background[region])
    shared_layers = [element.draw() for element in prominent]
    # The last element is drawn on top, so its change is always visible.
    is_variable = rng.random(len(prominent)) < sample_item([0, 0, 0.4, 1], rng)
    is_variable[-1] = True
    changes_color = rng.random() < (0.5 if is_wrapper else 0.25)
    variants = []
    for index in range(count):
        texture = background.copy()
        if changes_color and index:
            texture = cv2.addWeighted(texture, 0.3, _fill(alpha.shape, sample_color(rng)), 0.7, 0)
        for (region, draw), layer, varies in zip(
            prominent, shared_layers, is_variable, strict=True
        ):
            texture[region] = composite_image(
                draw() if varies and index else layer, texture[region]
            )
        variants.append(premultiply_alpha(texture, alpha))
    return variants


def draw_labeled_copies(view: np.ndarray, count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Print a different word on each copy of an object.

    Args:
        view: The object's foreground.
        count: Number of copies.
        rng: Random generator.

    Returns:
        The foreground of each copy.
    """
    fractions = rng.uniform((0.17, 0.4), (0.3, 0.7))
    height, width = np.maximum(fractions * view.shape[:2], 1).astype(int).tolist()
    top, left = (rng.uniform(0.3, 0.7, 2) * (1 - fractions) * view.shape[:2]).astype(int)
    region, font = np.s_[top : top + height, left : left + width], int(rng.integers(8))
    color, copies = np.full(3, 20.0 if view[region][..., :3].mean() > 120 else 240.0), []
    for _ in range(count):
        image, text = view[..., :3].copy(), sample_word(rng)[:5]
        letters = draw_text(text, (height, width), font, color, None)
        image[region] = composite_image(letters, image[region])
        copies.append(premultiply_alpha(image, view[..., 3]))
    return copies


def draw_text(
    text: str, size: tuple[int, int], font: int, color: np.ndarray, outline: np.ndarray | None
) -> np.ndarray:
    """Draw text, stretched to fill a rectangle.

    Args:
        text: ASCII text.
        size: (height, width) in pixels.
        font: A `cv2.FONT_HERSHEY_*` value. Its parity selects the weight.
        color: RGB [3] of the letters.
        outline: RGB [3] of their outline, or None for none.

    Returns:
        A foreground [height, width, 4].
    """
    thickness = 2 + font % 2
    (width, height), baseline = cv2.getTextSize(text, font, 1.2, thickness)
    mask: np.ndarray = np.zeros((height + baseline + 8, width + 8), np.uint8)
    cv2.putText(mask, text, (4, height + 4), font, 1.2, 255, thickness, cv2.LINE_AA)
    x, y, width, height = cv2.boundingRect(mask)
    mask = mask[max(y - 2, 0) : y + height + 2, max(x - 2, 0) : x + width + 2]
    mask = cv2.resize(mask, size[::-1], interpolation=cv2.INTER_AREA)
    letters = premultiply_alpha(_fill(size, color), mask)
    if outline is None:
        return letters
    alpha = cv2.dilate(mask, np.ones((5, 5), np.uint8))
    return premultiply_alpha(composite_image(letters, _fill(size, outline)), alpha)


def _fill(size: tuple[int, ...], color: np.ndarray) -> np.ndarray:
    return cv2.repeat(color.clip(0, 255).astype(np.uint8)[None, None], size[0], size[1])


def _draw_ellipse(size: tuple[int, ...]) -> np.ndarray:
    box = ((size[1] / 2 - 0.5, size[0] / 2 - 0.5), (size[1], size[0]), 0)
    return cv2.ellipse(np.zeros(size, np.uint8), box, 255, -1, cv2.LINE_AA)


def _draw_outline(is_wrapper: bool, rng: np.random.Generator) -> np.ndarray:
    """Draw the alpha of a wrapper, a disc, a bottle or bag, or a box."""
    if is_wrapper:
        return draw_package_mask(int(_LENGTH_PX * rng.uniform(0.25, 0.6)), _LENGTH_PX, rng)
    selector, width = rng.random(), int(_LENGTH_PX * rng.triangular(0.15, 0.75, 1))
    if selector < 0.12:
        return _draw_ellipse((_LENGTH_PX * 3 // 4,) * 2)
    if selector < 0.45:
        knots = rng.uniform(0.88, 1, 8)
        knots[: rng.integers(3)] *= rng.uniform(0.3, 0.9)
        half_widths = np.interp(np.linspace(0, 7, _LENGTH_PX), range(8), knots / knots.max())
        return (abs(np.linspace(-1, 1, width)) <= half_widths[:, None]).astype(np.uint8) * 255
    return np.full((_LENGTH_PX, width) if selector < 0.75 else (width, _LENGTH_PX), 255, np.uint8)


def _draw_background(
    size: tuple[int, ...], image: np.ndarray, palette: list[np.ndarray], rng: np.random.Generator
) -> np.ndarray:
    weight = sample_item([0, 0, 0.15, 0.4, 1, 1], rng)
    patch = sample_patch([image], size, rng)
    texture = cv2.addWeighted(_fill(size, palette[0]), 1 - weight, patch, weight, 0)
    for _ in range(rng.integers(4)):
        points = rng.uniform(-0.1, 1.1, (2, 2))
        if rng.random() < 0.6:  # A horizontal or vertical band.
            axis = rng.integers(2)
            points[:, axis], points[1, 1 - axis] = (-0.1, 1.1), points[0, 1 - axis]
        start, end = (points * size[::-1]).astype(int).tolist()
        cv2.line(texture, start, end, sample_item(palette, rng).tolist(), int(rng.integers(2, 40)))
    if rng.random() < 0.15:
        color, thickness = sample_item(palette, rng).tolist(), int(rng.integers(3, 12))
        cv2.rectangle(texture, (0, 0), (size[1] - 1, size[0] - 1), color, thickness)
    return texture


def _sample_layout(
    assets: AssetPool,
    size: tuple[int, ...],
    is_wrapper: bool,
    palette: list[np.ndarray],
    rng: np.random.Generator,
) -> tuple[list[_Element], list[_Element]]:
    """Sample the decorations that all variants share, and the prominent elements."""

    def sample_region(fractions: tuple[float, float], margin: float) -> tuple[tuple, tuple]:
        shape = np.maximum(np.multiply(fractions, size), 5).astype(int)
        top, left = (rng.uniform(margin, 1 - margin, 2) * (size - shape)).astype(int)
        return np.s_[top : top + shape[0], left : left + shape[1]], tuple(shape.tolist())

    def create_text(fractions: tuple[float, float], character_count: int = 0) -> _Element:
        (region, shape), font = sample_region(fractions, 0.15), int(rng.integers(8))
        colors = [*palette[1:], np.full(3, 250.0), np.full(3, 15.0)]
        color = sample_item([c for c in colors if abs(c - palette[0]).mean() > 50], rng)
        outline = np.where(color.mean() > 128, 30.0, np.full(3, 240.0))
        has_outline, is_upper = rng.random() < 0.35 and shape[0] > 14, rng.random() < 0.5
        symbols = rng.permutation(list("0123456789ABEHKMRTWX")).tolist()
        prefix = str(rng.integers(1, 10)) * (character_count - 1)

        def draw() -> np.ndarray:
            word = sample_word(rng).upper() if is_upper else sample_word(rng)
            text = prefix + symbols.pop() if character_count else word
            return draw_text(text, shape, font, color, outline if has_outline else None)

        return _Element(region, draw)

    def create_image(min_fraction: float, max_fraction: float) -> _Element:
        region, shape = sample_region(tuple(rng.uniform(min_fraction, max_fraction, 2)), 0.05)
        alpha = _draw_ellipse(shape) if rng.random() < 0.5 else np.full(shape, 255, np.uint8)
        selector = rng.random()

        def draw() -> np.ndarray:
            if selector < 0.4 and assets.multiview_objects:
                view = sample_item(sample_item(assets.multiview_objects, rng), rng)
                return cv2.resize(view, shape[::-1])
            if selector > 0.8:
                return premultiply_alpha(_fill(shape, sample_color(rng)), alpha)
            patch = sample_patch([assets.sample_image(rng).image], shape, rng)
            return premultiply_alpha(patch, alpha)

        return _Element(region, draw)

    decorations = [create_image(0.08, 0.35) for _ in range(rng.integers(4))]
    decorations += [
        create_text((rng.uniform(0.03, 0.08), rng.uniform(0.2, 0.6)))
        for _ in range(rng.integers(4))
    ]
    if is_wrapper:
        fractions = [(rng.uniform(0.3, 0.55), rng.uniform(0.4, 0.65)) for _ in range(2)]
        return decorations, [create_text(x) for x in fractions[: rng.integers(1, 3)]]
    height = float(np.clip(rng.uniform(18, 44) / size[0], 0.1, 0.6))
    prominent = [create_image(0.3, 0.7)] * int(rng.random() < 0.65)
    word_count = sample_item([0, 1, 1, 1, 2, 2, 2], rng)
    prominent += [create_text((height, rng.uniform(0.35, 0.85))) for _ in range(word_count)]
    if rng.random() < 0.15 or not word_count:
        count, height = int(rng.integers(1, 3)), min(height * rng.uniform(1.2, 1.7), 0.7)
        width = min(0.7 * count * height * size[0] / size[1], 0.8)
        prominent.append(create_text((height, width), count))
    return decorations, prominent
