"""Close-up scenes of product variants, which have one shape and layout but different textures.

DINOv2 features of any two wrappers are similar. These scenes provide the verifier's hard negatives.
"""

import cv2
import numpy as np

from coinkeras.augmentation.compositing import premultiply_alpha, sample_patch
from coinkeras.augmentation.copy_paste.backgrounds import sample_surface
from coinkeras.augmentation.copy_paste.camera import (
    apply_camera_effects,
    apply_random_lighting,
    apply_random_pose,
    apply_wrapper_distortion,
    sample_rotation_deg,
)
from coinkeras.augmentation.copy_paste.canvas import Canvas
from coinkeras.augmentation.copy_paste.scenes import SceneSeries
from coinkeras.augmentation.copy_paste.synthetic_objects import SyntheticObject, draw_package_mask
from coinkeras.augmentation.rendering.package_textures import (
    draw_package_texture,
    sample_color,
    sample_word,
)
from coinkeras.data.datasets.asset_pool import AssetPool

_TEXTURE_WIDTH = 288  # In pixels.
_DISTRACTOR_COUNT = 3  # Variants that are not targets.


def sample_variant_series(
    assets: AssetPool, size: int, target_count: int, scene_count: int, rng: np.random.Generator
) -> SceneSeries:
    """Sample variants of one product, and scenes that each show 2 to 4 of them.

    Args:
        assets: The source images.
        size: Edge length of each scene, in pixels.
        target_count: Number of variants that are targets. Three more are distractors.
        scene_count: Number of scenes.
        rng: Random generator.

    Returns:
        The targets, and each RGB uint8 scene [size, size, 3] with its instances.
    """
    alpha = draw_package_mask(int(_TEXTURE_WIDTH * rng.uniform(0.3, 0.7)), _TEXTURE_WIDTH, rng)
    base_palette = np.stack([sample_color(rng) for _ in range(4)])
    distortion, layout_seed = float(rng.choice([0.3, 0.8, 1.2])), int(rng.integers(2**32))

    def sample_variant() -> SyntheticObject:
        palette = np.stack(
            [sample_color(rng) if rng.random() < 0.6 else color for color in base_palette]
        )
        source_image = assets.sample_image(rng).image
        layout_rng = np.random.default_rng(layout_seed)
        texture = _draw_variant_texture(alpha.shape, source_image, palette, layout_rng, rng)
        return SyntheticObject(
            lambda: premultiply_alpha(apply_wrapper_distortion(texture, distortion, rng), alpha),
            lambda: sample_variant().sample_view(),
        )

    variants, scenes = [sample_variant() for _ in range(target_count + _DISTRACTOR_COUNT)], []
    for _ in range(scene_count):
        canvas = Canvas(sample_surface(assets, (size, size), rng, 0.5))
        indices = rng.permutation(len(variants))[: rng.integers(2, 5)].tolist()
        for index in indices:
            object_size = size * rng.uniform(0.35, 0.7) / len(indices) ** 0.4
            foreground = variants[index].sample_view()
            foreground = apply_random_pose(foreground, object_size, rng, sample_rotation_deg(rng))
            foreground = apply_random_lighting(foreground, rng, 0.5)
            canvas.paste_foreground(foreground, index if index < target_count else None, rng)
        scenes.append((apply_camera_effects(canvas.image, rng), canvas.extract_instances()))
    return variants[:target_count], scenes


def _draw_variant_texture(
    size: tuple[int, ...],
    source_image: np.ndarray,
    palette: np.ndarray,
    layout_rng: np.random.Generator,
    rng: np.random.Generator,
) -> np.ndarray:
    """Draw a package texture with patterned margins and large text.

    `layout_rng` has the same seed for all variants, and samples the parameters they have in common.
    """
    (height, width), texture = size, draw_package_texture(size, source_image, rng, palette)
    gray = cv2.cvtColor(sample_patch([source_image], size, rng), cv2.COLOR_RGB2GRAY)
    pattern = palette[cv2.equalizeHist(cv2.blur(gray, (5, 5))).astype(int) // 64].astype(np.uint8)
    is_margin = abs(np.linspace(-1, 1, width)) > layout_rng.uniform(0.5, 1)
    texture[:, is_margin] = pattern[:, is_margin]
    text = sample_word(rng)
    row_count, font = int(layout_rng.integers(1, 4)), int(layout_rng.integers(8))
    text = text.upper() if layout_rng.random() < 0.5 else text
    (text_width, text_height), _ = cv2.getTextSize(text, font, 1, 3)
    scale = min(0.62 * width / text_width, 0.7 * height / row_count / text_height)
    text_mask = np.zeros(size, np.uint8)
    for row in range(row_count):
        x = int((width - text_width * scale) / 2)
        y = int(height * (row + 0.5) / row_count + text_height * scale / 3)
        cv2.putText(text_mask, text, (x, y), font, scale, 255, 3)
    for color, kernel_size in ((palette[2], 7), (palette[1], 2)):
        texture[cv2.dilate(text_mask, np.ones((kernel_size, kernel_size), np.uint8)) > 127] = color
    return texture
