"""The reference images (views) of the targets of synthetic scenes."""

from dataclasses import dataclass

import numpy as np

from coinkeras.augmentation.compositing import composite_image
from coinkeras.augmentation.copy_paste.backgrounds import sample_surface
from coinkeras.augmentation.copy_paste.camera import (
    apply_random_lighting,
    apply_random_pose,
    sample_rotation_deg,
)
from coinkeras.augmentation.copy_paste.synthetic_objects import SyntheticObject
from coinkeras.data.datasets.asset_pool import AssetPool


@dataclass(frozen=True)
class TargetView:
    """One reference image of a target.

    Args:
        pixels: Premultiplied RGBA uint8 [H, W, 4]. It is opaque if it includes a background.
        object_alpha: Ground-truth alpha of the object, uint8 [H, W], or None if unknown.
    """

    pixels: np.ndarray
    object_alpha: np.ndarray | None


def sample_target_views(
    target: SyntheticObject,
    view_count: int,
    assets: AssetPool,
    rng: np.random.Generator,
    size: float = 88,
    upright: bool = False,
) -> list[TargetView]:
    """Sample views of `target`, all on a transparent, a natural, a white or a black background.

    Args:
        target: The object to show.
        view_count: Number of views.
        assets: The source images, for backgrounds.
        rng: Random generator.
        size: Approximate square root of the area of a view, in pixels.
        upright: Whether in-plane rotations stay near 0 degrees.

    Returns:
        `view_count` views, each with its own pose, lighting and size.
    """
    selector, views = rng.random(), []
    for _ in range(view_count):
        foreground = target.sample_view()
        foreground = apply_random_pose(foreground, size, rng, sample_rotation_deg(rng, upright))
        foreground = apply_random_lighting(foreground, rng, 0.5)
        if selector < 0.45:
            views.append(TargetView(foreground, foreground[..., 3]))
            continue
        padding = rng.uniform(0, 0.06, (2, 2)) * np.array(foreground.shape[:2])[:, None]
        foreground = np.pad(foreground, (*padding.astype(int), (0, 0)))
        background = sample_surface(assets, foreground.shape[:2], rng, 0.3)
        if selector > 0.9:
            background[:] = 255 if selector > 0.93 else 0
        opaque_alpha = np.full(foreground.shape[:2], 255, np.uint8)
        pixels = np.dstack([composite_image(foreground, background), opaque_alpha])
        views.append(TargetView(pixels, foreground[..., 3]))
    return views
