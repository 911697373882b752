"""The four crops of an episode, rendered from a synthetic object or cut from a dataset."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from coinkeras.augmentation import color
from coinkeras.augmentation.compositing import (
    composite_image,
    compute_mask_box,
    crop_square,
    premultiply_alpha,
    sample_patch,
)
from coinkeras.augmentation.episodes.builder import Crop
from coinkeras.augmentation.rendering.planar_objects import sample_planar_objects
from coinkeras.augmentation.rendering.pose import Pose
from coinkeras.augmentation.rendering.renderer import Lighting, draw_object, draw_occluder
from coinkeras.augmentation.spline import deform_image
from coinkeras.data.sampling import sample_item

CONTEXT_SCALE = 2.6  # In object lengths.


def render_crops(
    images: Sequence[np.ndarray], coins: Sequence[np.ndarray], size: int, rng: np.random.Generator
) -> list[Crop]:
    """Render two pairs of crops of a rotating planar object, with distractors and occluders.

    Args:
        images: RGB backgrounds and textures.
        coins: RGBA coin images.
        size: The largest edge length of a crop, in px.
        rng: The random generator.
    """
    target, distractor = sample_planar_objects(images, coins, rng)
    size = int(size * min(1, rng.uniform(0.4, 1.3)))  # Small objects are upsampled later.
    shared_images = [sample_item(images, rng)]
    crops, base_tilt = [], 180 * rng.integers(2)
    for _ in range(2):
        background = sample_patch(
            shared_images if rng.random() < 0.5 else images, (size + 24,) * 2, rng
        )
        if rng.random() < 0.3:
            background = cv2.blur(background, rng.integers(1, 8, 2).tolist())
        scale = size / target.length / rng.uniform(1.4, 2.2)
        spin, axis = rng.uniform(0, 360, 2)
        tilt = base_tilt + rng.normal(0, 50) + 180 * (rng.random() < 0.1)
        start = Pose(0, 0, scale, spin, tilt, axis, target.length * rng.uniform(2, 8))
        rotation_step = rng.normal(0, [6, 14, 4])
        end = replace(
            start,
            spin=spin + rotation_step[0],
            tilt=tilt + rotation_step[1],
            axis=axis + rotation_step[2],
        )
        lighting, velocity = Lighting.sample_parameters(rng), rng.normal(0, size * 0.05, 2)
        distractor_pose = _sample_distractor_pose(start, size, rng) if rng.random() < 0.2 else None
        bar = _sample_bar(size, rng) if rng.random() < 0.2 else None
        border_index = rng.integers(4) if rng.random() < 0.2 else None
        border_fraction = rng.uniform(0.05, 0.7) * rng.uniform(0.4, 1)
        for pose in (start, end):
            x, y = size * (0.5 + _sample_offset(rng))
            pose = replace(pose, x=x, y=y)
            left, top = rng.integers(24, size=2)
            image = background[top : top + size, left : left + size]
            if distractor_pose:
                distractor_pose = replace(
                    distractor_pose,
                    x=distractor_pose.x + rng.normal(0, 6),
                    y=distractor_pose.y + rng.normal(0, 6),
                )
                image, _ = draw_object(
                    image, distractor, distractor_pose, distractor_pose, lighting
                )
            alpha = np.zeros((size, size), np.uint8)
            if rng.random() > 0.04:
                previous_pose = replace(pose, x=x - velocity[0], y=y - velocity[1])
                image, alpha = draw_object(image, target, pose, previous_pose, lighting)
            if bar:
                ends = bar[0] + rng.normal(0, size * 0.05, 2)
                image, alpha = draw_occluder(image, alpha, ends, *bar[1:])
            image = cv2.GaussianBlur(image, (5, 5), rng.uniform(0.3, 1))
            image = color.add_jpeg_artifacts(image, int(rng.integers(45, 95)))
            if border_index is not None:  # The search region extends past the frame.
                for array in (image, alpha):
                    np.rot90(array, int(border_index))[
                        : int(size * abs(rng.normal(border_fraction, 0.03)))
                    ] = 0
            crops.append((image, np.dstack([alpha, np.zeros_like(alpha)])))
    return crops


def crop_context(image: np.ndarray, labels: np.ndarray, size: int) -> Crop:
    """Return the square of `image` and `labels` around the object, at `size` px or fewer."""
    ignored = labels == 255
    mask = (labels > 0) & ~ignored
    x, y, w, h = compute_mask_box(mask) if mask.any() else (0, 0, *labels.shape[::-1])
    center, context_size = (x + w / 2, y + h / 2), CONTEXT_SCALE * max(w, h)
    size = int(np.clip(context_size, 32, size))
    masks = np.dstack([mask, ignored]).astype(np.uint8) * 255
    return (
        crop_square(image, center, context_size, size, cv2.BORDER_CONSTANT),
        crop_square(masks, center, context_size, size, cv2.BORDER_CONSTANT),
    )


def augment_crops(
    contexts: Sequence[Crop],
    images: Sequence[np.ndarray],
    size: int,
    rng: np.random.Generator,
    can_mirror: bool = True,
) -> list[Crop]:
    """Return four crops with random geometry and color.

    Args:
        contexts: Four results of `crop_context`.
        images: RGB backgrounds for one of the two pairs. If empty, the backgrounds are kept.
        size: The edge length of a crop, in px.
        rng: The random generator.
        can_mirror: Whether half of the episodes are mirrored.
    """
    crops = []
    is_mirrored, pasted_pair = rng.random() < 0.5 and can_mirror, rng.integers(2)
    for pair in range(2):
        scale = CONTEXT_SCALE / rng.uniform(1.35, 2.1)
        angle, stretch = rng.normal(0, 12), np.exp(rng.normal(0, 0.1))
        color_seed = int(rng.integers(2**31))
        background = (
            sample_patch(images, (size, size), rng) if images and pair == pasted_pair else None
        )
        for context, masks in contexts[2 * pair : 2 * pair + 2]:
            context_size = len(context)
            linear = cv2.getRotationMatrix2D(
                (0, 0), angle + rng.normal(0, 3), scale * size / context_size
            )
            linear = linear[:, :2] * [-stretch if is_mirrored else stretch, 1 / stretch]
            shift = size * (0.5 + _sample_offset(rng)) - linear @ [
                context_size / 2,
                context_size / 2,
            ]
            matrix, warp_seed = np.column_stack([linear, shift]), int(rng.integers(2**31))
            image, masks = (
                deform_image(
                    cv2.warpAffine(a, matrix, (size, size)), np.random.default_rng(warp_seed), 5
                )
                for a in (context, masks)
            )
            image = color.vary_saturation_and_value(image, np.random.default_rng(color_seed))
            if background is not None:
                image = composite_image(
                    premultiply_alpha(image, masks[..., 0]), deform_image(background, rng, 10)
                )
                masks[..., 1] = 0
            if rng.random() < 0.2:
                image = cv2.blur(image, rng.integers(1, 6, 2).tolist())
            crops.append((image, masks))
    return crops


def _sample_offset(rng: np.random.Generator) -> np.ndarray:
    """Return the error (x, y) of a predicted position, in edge lengths of the crop."""
    return rng.normal(0, 0.02 if rng.random() < 0.75 else 0.08, 2)


def _sample_distractor_pose(pose: Pose, size: int, rng: np.random.Generator) -> Pose:
    direction = rng.uniform(0, 2 * np.pi)
    x, y = size * (0.5 + rng.uniform(0.2, 0.55) * np.array([np.cos(direction), np.sin(direction)]))
    return replace(pose, x=x, y=y, spin=rng.uniform(0, 360), tilt=rng.uniform(0, 65))


def _sample_bar(size: int, rng: np.random.Generator) -> tuple[np.ndarray, float, np.ndarray]:
    direction = rng.uniform(0, 2 * np.pi)
    axis = np.array([np.cos(direction), np.sin(direction)]) * size
    point = rng.uniform(0.25, 0.75, 2) * size
    skin = np.array([235, 175, 140]) * rng.uniform(0.4, 1.05) + rng.normal(0, 8, 3)
    bar_color = skin if rng.random() < 0.5 else rng.uniform(0, 255, 3)
    ends = np.stack([point - axis, point + axis * rng.choice([0, 1])])
    return ends, size * rng.uniform(0.05, 0.22), bar_color
