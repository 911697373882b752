"""Copy-paste scenes for training a detector, with views of their targets.

Targets, distractors and background patches are all pasted in the same way, and some targets are
part of the background image. Compositing artifacts therefore do not identify a target.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from coinkeras.augmentation.compositing import premultiply_alpha
from coinkeras.augmentation.copy_paste.backgrounds import sample_background, sample_surface
from coinkeras.augmentation.copy_paste.camera import (
    apply_camera_effects,
    apply_random_lighting,
    apply_random_pose,
    sample_rotation_deg,
)
from coinkeras.augmentation.copy_paste.canvas import Canvas, Instance
from coinkeras.augmentation.copy_paste.difficulty import (
    DEFAULT_DIFFICULTY,
    Difficulty,
    sample_object_size,
)
from coinkeras.augmentation.copy_paste.synthetic_objects import (
    SyntheticObject,
    sample_synthetic_object,
    transfer_mean_color,
)
from coinkeras.augmentation.copy_paste.target_views import TargetView, sample_target_views
from coinkeras.data.datasets.asset_pool import AssetPool
from coinkeras.data.sampling import sample_item

_PRESENCE_PROBABILITY = 0.7  # Of pasting a target that is not in the background image.
# A larger scene is searched with an image pyramid, whose coarse levels would detect an oversized
# target, so such a target is not a negative there. In pixels.
_MAX_SINGLE_SCALE_SIZE = 256


@dataclass(frozen=True)
class DetectionSample:
    """A scene with its targets and its ground truth.

    Args:
        scene: RGB uint8 [S, S, 3].
        views: The views of each target, by target index.
        instances: The occurrences of the targets in `scene`.
    """

    scene: np.ndarray
    views: list[list[TargetView]]
    instances: list[Instance]


SceneSeries = tuple[list[SyntheticObject], list[tuple[np.ndarray, list[Instance]]]]
"""Targets, and several RGB uint8 scenes, each with its instances of those targets."""


def sample_pasted_scene(
    assets: AssetPool,
    size: int,
    target_count: int,
    view_count: int,
    rng: np.random.Generator,
    difficulty: Difficulty = DEFAULT_DIFFICULTY,
) -> DetectionSample:
    """Sample new targets and one scene, in which each target may be absent or repeated.

    Args:
        assets: The source images.
        size: Edge length of the scene, in pixels.
        target_count: Number of targets.
        view_count: Number of views per target.
        rng: Random generator.
        difficulty: Object sizes, distractors and rotations.

    Returns:
        The scene [size, size, 3], the views and the instances.
    """
    canvas, targets = sample_background(assets, size, target_count, rng, difficulty)
    existing_count = len(targets)
    targets += [
        sample_synthetic_object(assets, rng, difficulty.multiview_probability)
        for _ in range(target_count - existing_count)
    ]
    _paste_objects(canvas, targets, existing_count, assets, rng, difficulty)
    views = [
        sample_target_views(
            target, view_count, assets, rng, difficulty.view_size, difficulty.upright
        )
        for target in targets
    ]
    return DetectionSample(
        apply_camera_effects(canvas.image, rng), views, canvas.extract_instances()
    )


def sample_scene_series(
    assets: AssetPool, size: int, target_count: int, scene_count: int, rng: np.random.Generator
) -> SceneSeries:
    """Sample new targets and several scenes of them, with frequent similar distractors.

    Args:
        assets: The source images.
        size: Edge length of each scene, in pixels.
        target_count: Number of targets.
        scene_count: Number of scenes.
        rng: Random generator.

    Returns:
        The targets, and each RGB uint8 scene [size, size, 3] with its instances.
    """
    canvas, targets = sample_background(assets, size, target_count - 1, rng)
    existing_count, scenes = len(targets), []
    targets += [sample_synthetic_object(assets, rng) for _ in range(target_count - existing_count)]
    difficulty = Difficulty(distractor_probability=0.45)
    for _ in range(scene_count):
        _paste_objects(canvas, targets, existing_count, assets, rng, difficulty)
        scenes.append((apply_camera_effects(canvas.image, rng), canvas.extract_instances()))
        canvas, existing_count = sample_background(assets, size, 0, rng)[0], 0
    return targets, scenes


def _paste_objects(
    canvas: Canvas,
    targets: Sequence[SyntheticObject],
    existing_count: int,
    assets: AssetPool,
    rng: np.random.Generator,
    difficulty: Difficulty,
) -> None:
    """Paste targets and distractors. The first `existing_count` targets are already on `canvas`."""
    size, min_size = len(canvas.image), difficulty.min_object_size
    sample_object = partial(sample_synthetic_object, assets, rng, difficulty.multiview_probability)
    foregrounds: list[tuple[np.ndarray, int | None]] = []  # With target indices; None: distractor.
    for index, target in enumerate(targets):
        is_pasted = index >= existing_count and rng.random() < _PRESENCE_PROBABILITY
        copy_count = is_pasted + (rng.random() < 0.1)
        foregrounds += [(target.sample_view(), index) for _ in range(copy_count)]
        if (selector := rng.random()) < difficulty.distractor_probability:
            foregrounds.append((target.sample_distractor_view(), None))
        elif selector < difficulty.distractor_probability + 0.2:
            distractor = sample_object().sample_view()
            foregrounds.append((transfer_mean_color(distractor, target.sample_view()), None))
    median_size = sample_object_size(size, rng, difficulty) * (0.8 if existing_count else 1)
    median_size = max(median_size, 1.3 * min_size)
    max_distractor_count = int(min((size / median_size) ** 2 / 2, size**2 / 6000))
    for _ in range(rng.integers(1 + max_distractor_count)):
        distractor = sample_object().sample_view()
        if rng.random() < 0.3:
            patch = sample_surface(assets, distractor.shape[:2], rng, 0)
            distractor = premultiply_alpha(patch, distractor[..., 3])
        foregrounds.append((distractor, None))
    sizes = (median_size * rng.lognormal(0, 0.35, len(foregrounds))).clip(min_size, 0.7 * size)
    if existing_count == 0 and size <= _MAX_SINGLE_SCALE_SIZE and rng.random() < 0.2:
        # A target larger than the scene is a negative: a part of a target must not be detected.
        sizes = np.append(rng.uniform(1.1, 1.8) * size, sizes)
        foregrounds.insert(0, (sample_item(targets, rng).sample_view(), None))
    for index in np.argsort(-sizes * rng.lognormal(0, 0.2, len(foregrounds))):
        foreground, target_index = foregrounds[index]
        rotation_deg = sample_rotation_deg(rng, difficulty.upright)
        foreground = apply_random_pose(foreground, sizes[index], rng, rotation_deg)
        canvas.paste_foreground(apply_random_lighting(foreground, rng), target_index, rng)
