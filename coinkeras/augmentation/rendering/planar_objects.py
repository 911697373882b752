"""Synthetic two-sided planar objects: coins, cards and tools."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from coinkeras.augmentation.color import sample_color_matrix
from coinkeras.augmentation.compositing import (
    composite_image,
    compute_mask_box,
    extract_foreground,
    premultiply_alpha,
    sample_patch,
)

TEXTURE_SIZE = 160  # The larger dimension of a sampled object's textures, in pixels.


@dataclass(frozen=True)
class PlanarObject:
    """A planar object with one texture per side.

    Args:
        obverse: Premultiplied RGBA uint8 [H, W, 4].
        reverse: Premultiplied RGBA uint8 [H, W, 4], in the coordinates of `obverse`. It is
            therefore mirrored, and has the same alpha channel.
        thickness: In texture pixels.
        edge_color: RGB color of the edge, in [0, 255].
    """

    obverse: np.ndarray
    reverse: np.ndarray
    thickness: float = 0.0
    edge_color: tuple[float, ...] = (110, 90, 50)

    @property
    def length(self) -> int:
        """The larger dimension of the textures, in pixels."""
        return int(max(self.obverse.shape[:2]))


def sample_planar_objects(
    images: Sequence[np.ndarray], coin_images: Sequence[np.ndarray], rng: np.random.Generator
) -> tuple[PlanarObject, PlanarObject]:
    """Sample a planar object and a distractor with the same shape and a similar texture.

    Args:
        images: RGB uint8 images to crop textures from.
        coin_images: Straight-alpha RGBA uint8 images of coins. May be empty.
        rng: Random generator.

    Returns:
        (object, distractor), each `TEXTURE_SIZE` pixels long.
    """
    # `textures` holds those of the obverse, the reverse and the distractor.
    is_coin = bool(coin_images) and rng.random() < 0.3
    if is_coin:
        alpha, color_matrix = draw_disc(), _sample_metal_color_matrix(rng)
        coins = [coin_images[index] for index in rng.integers(len(coin_images), size=3)]
        textures = [cv2.transform(_extract_coin_texture(coin), color_matrix) for coin in coins]
    else:
        alpha = _sample_silhouette(rng)
        textures = [_sample_texture(alpha.shape, images, rng) for _ in range(3)]
        if rng.random() < 0.3:  # Make the reverse similar to the obverse.
            textures[1] = cv2.addWeighted(textures[0][::-1, ::-1].copy(), 0.7, textures[1], 0.3, 0)
        textures[2] = cv2.addWeighted(textures[0][::-1].copy(), 0.6, textures[2], 0.4, 0)
    if rng.random() < 0.15:
        textures[1] = textures[0]
    edge_color = np.mean(textures[0], (0, 1)) * rng.uniform(0.35, 0.95)
    if rng.random() < 0.35:  # Add a border of uniform color.
        interior = cv2.erode(
            alpha, np.ones((3, 3)), iterations=int(rng.integers(1, 5)), borderValue=(0,)
        )
        border = np.full_like(textures[0], np.minimum(edge_color * rng.uniform(0.7, 1.8), 255))
        textures = [
            composite_image(premultiply_alpha(texture, interior), border) for texture in textures
        ]
    obverse = premultiply_alpha(textures[0], alpha)
    reverse = premultiply_alpha(textures[1][:, ::-1], alpha)
    distractor = premultiply_alpha(textures[2], alpha)
    thickness = rng.uniform(0, 0.09) * TEXTURE_SIZE * (rng.random() < (0.9 if is_coin else 0.4))
    return (
        PlanarObject(obverse, reverse, thickness, tuple(edge_color)),
        PlanarObject(distractor, distractor, thickness, tuple(edge_color)),
    )


def draw_disc() -> np.ndarray:
    """Draw the antialiased alpha channel of a disc.

    Returns:
        uint8 [TEXTURE_SIZE, TEXTURE_SIZE], with the disc inscribed.
    """
    radius = np.hypot(*(np.indices((TEXTURE_SIZE, TEXTURE_SIZE)) - (TEXTURE_SIZE - 1) / 2))
    return ((TEXTURE_SIZE / 2 - radius).clip(0, 1) * 255).astype(np.uint8)


def _extract_coin_texture(coin_image: np.ndarray) -> np.ndarray:
    """Resize the coin to `TEXTURE_SIZE` in RGB, excluding its outermost 2 pixels."""
    texture = extract_foreground(coin_image[..., :3], coin_image[..., 3] > 127)[..., :3]
    texture = cv2.resize(texture, (TEXTURE_SIZE + 4,) * 2, interpolation=cv2.INTER_AREA)
    return texture[2:-2, 2:-2]


def _sample_metal_color_matrix(rng: np.random.Generator) -> np.ndarray:
    """Sample an affine color transform [3, 4] with a silver, gold or copper tint."""
    tint = np.array([(1, 1, 1), (1, 0.82, 0.45), (1, 0.65, 0.45)][rng.integers(3)])
    contrast = rng.uniform(0.3, 1)
    return np.column_stack([np.diag(tint) * contrast, tint * (1 - contrast) * rng.uniform(90, 230)])


def _sample_silhouette(rng: np.random.Generator) -> np.ndarray:
    """Sample the uint8 alpha of a disc, a card, or an ellipse joined to a polygon or a shaft."""
    selector = rng.random()
    if selector < 0.12:
        return draw_disc()
    if selector < 0.6:
        card = np.full((int(TEXTURE_SIZE * rng.uniform(0.4, 1)), TEXTURE_SIZE), 255, np.uint8)
        corner_radius = int(rng.integers(2, 16) * rng.integers(2))
        kernel = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * corner_radius + 1,) * 2)
        return cv2.morphologyEx(card, cv2.MORPH_OPEN, kernel, borderValue=(0,))
    alpha = np.zeros((2 * TEXTURE_SIZE, 2 * TEXTURE_SIZE), np.uint8)
    center = (int(rng.integers(90, TEXTURE_SIZE)), TEXTURE_SIZE)
    radius = int(rng.integers(40, 90))
    if selector < 0.75:
        angles = np.sort(rng.uniform(0, 2 * np.pi, rng.integers(6, 14)))
        radii = rng.uniform(0.45, 1, (len(angles), 1)) * TEXTURE_SIZE
        vertices = TEXTURE_SIZE + radii * np.column_stack([np.cos(angles), np.sin(angles)])
        cv2.fillPoly(alpha, [vertices.astype(np.int32)], (255,))
    else:  # A shaft with up to three rectangular protrusions, as on a key.
        half_width = int(rng.integers(9, 26))
        top_left = (center[0], TEXTURE_SIZE - half_width)
        cv2.rectangle(alpha, top_left, (2 * TEXTURE_SIZE, TEXTURE_SIZE + half_width), (255,), -1)
        for x in rng.integers(TEXTURE_SIZE + 40, 2 * TEXTURE_SIZE, rng.integers(4)):
            corner = (int(x + rng.integers(12, 35)), int(TEXTURE_SIZE + rng.integers(-60, 60)))
            cv2.rectangle(alpha, (int(x), TEXTURE_SIZE), corner, (255,), -1)
    cv2.ellipse(alpha, center, (radius, int(radius * rng.uniform(0.7, 1.2))), 0, 0, 360, (255,), -1)
    if rng.random() < 0.4:
        cv2.circle(alpha, center, int(radius * rng.uniform(0.2, 0.55)), (0,), -1)
    x, y, width, height = compute_mask_box(alpha)
    scale = TEXTURE_SIZE / max(width, height)
    alpha = alpha[y : y + height, x : x + width]
    return cv2.resize(alpha, None, None, scale, scale, cv2.INTER_AREA)


def _sample_texture(
    size: tuple[int, ...], images: Sequence[np.ndarray], rng: np.random.Generator
) -> np.ndarray:
    """Sample RGB of `size` (height, width): an image patch, a uniform color, or text and bars."""
    selector, patch = rng.random(), sample_patch(images, size, rng)
    if selector < 0.45:
        return patch if selector < 0.3 else cv2.transform(patch, sample_color_matrix(rng))
    base_color = rng.uniform(0, 255, 3) * rng.uniform(0.1, 1) ** 0.5
    if selector < 0.65:
        return np.full_like(patch, base_color)
    background = np.full_like(patch, 255 - (255 - base_color) * rng.uniform(0.1, 0.8))
    patch_weight = rng.uniform(0.1, 0.6)
    texture = cv2.addWeighted(background, 1 - patch_weight, patch, patch_weight, 0)
    for _ in range(rng.integers(6)):
        x, y = int(rng.integers(size[1])), int(rng.integers(size[0]))
        color = (base_color * rng.uniform(0.2, 1) + rng.uniform(0, 60, 3)).tolist()
        if rng.random() < 0.6:
            text = "".join(map(chr, rng.integers(48, 91, rng.integers(1, 6))))
            cv2.putText(texture, text, (x, y), 0, rng.uniform(0.4, 1.6), color, 2)
        else:
            cv2.rectangle(texture, (x, y), (x + int(rng.integers(5, 40)), 0), color, -1)
    return texture
