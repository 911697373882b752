"""Conversion of a labeled scene to the fixed-shape arrays that both detector stages train on."""

import cv2
import numpy as np

from coinkeras.augmentation.products.scenes import ProductScene
from coinkeras.augmentation.products.specimens import rotate_view

MAX_INSTANCES = 16
SEED_COUNT = 4


def build_example(
    scene: ProductScene, template_size: int, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Build one example.

    Args:
        scene: A scene with T targets. Their M templates are each pose, and another rotation of it.
        template_size: Edge length of a template, in pixels.
        rng: Random generator.

    Returns:
        These arrays:

        - "scene": RGB uint8 [S, S, 3].
        - "templates": Premultiplied RGBA uint8 [T, M, template_size, template_size, 4].
        - "log_aspect_ratios": float32 [T, M], log(width / height) before the resize.
        - "boxes": float32 [T, MAX_INSTANCES, 4], the corners of each target's instances.
        - "labels": float32 [T, MAX_INSTANCES]: 1 for an instance, -1 if ignored, 0 for padding.
        - "seeds": float32 [T, SEED_COUNT, 4], inexact boxes of the target and of its variants.
        - "noise": float32 [T, 16], standard normal values for the sampling of proposals.
    """
    target_count = len(scene.poses)
    templates = [
        [
            rotate_view(view, rotation_index + is_other_rotation * int(rng.integers(1, 8)), rng)
            for is_other_rotation in (False, True)
            for view, rotation_index in poses
        ]
        for poses in scene.poses
    ]
    boxes = np.zeros((target_count, MAX_INSTANCES, 4), np.float32)
    labels = np.zeros((target_count, MAX_INSTANCES), np.float32)
    for target in range(target_count):
        instances = [instance for instance in scene.instances if instance.target == target]
        for index, instance in enumerate(instances[:MAX_INSTANCES]):
            boxes[target, index] = instance.box
            labels[target, index] = -1 if instance.is_ignored else 1
    return {
        "scene": scene.image,
        "templates": np.array(
            [[cv2.resize(x, (template_size,) * 2) for x in row] for row in templates]
        ),
        "log_aspect_ratios": np.log(
            [[x.shape[1] / x.shape[0] for x in row] for row in templates], dtype=np.float32
        ),
        "boxes": boxes,
        "labels": labels,
        "seeds": np.array([_sample_seeds(scene, t, rng) for t in range(target_count)], np.float32),
        "noise": rng.normal(0, 1, (target_count, 16)).astype(np.float32),
    }


def _sample_seeds(scene: ProductScene, target: int, rng: np.random.Generator) -> np.ndarray:
    """Jitter the boxes of the target's instances and of its variants' instances, alternately."""
    instances = [instance for instance in scene.instances if not instance.is_ignored]
    family_index, size = scene.family_indices[target], len(scene.image)
    own = [x.box for x in instances if x.target == target]
    others = [x for x in instances if x.target != target]
    variants = [x.box for x in others if scene.family_indices[x.target] == family_index]
    fallback = [x.box for x in others] or [(size / 4, size / 4, size / 2, size / 2)]
    seeds = []
    for index in range(SEED_COUNT):
        candidates = (own if index % 2 == 0 else []) or variants or fallback
        box = np.array(candidates[rng.integers(len(candidates))], float)
        jitter = rng.normal(0, 0.05 if index < 2 else 0.16, 4).clip(-0.4, 0.4)
        seeds.append(box + jitter * np.tile(box[2:] - box[:2], 2))
    return np.array(seeds)
