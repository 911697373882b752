"""The training recipe of TDID as published, on new samples or on cached backbone features."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import keras
import numpy as np
from pydantic import NonNegativeInt, PositiveFloat

from coinkeras.augmentation.copy_paste.canvas import Instance
from coinkeras.augmentation.copy_paste.difficulty import EASY_DIFFICULTY, Difficulty
from coinkeras.augmentation.copy_paste.examples import (
    REGION_COUNT,
    build_box_labels,
    build_pair_example,
)
from coinkeras.augmentation.copy_paste.scenes import DetectionSample
from coinkeras.augmentation.copy_paste.target_views import TargetView
from coinkeras.data.sampling import sample_item
from coinkeras.errors import InputError
from coinkeras.jobs.recipes.tdid_samples import build_samplers
from coinkeras.jobs.recipes.tdid_thesis_features import CachedSample, cache_features, evaluate_heads
from coinkeras.jobs.train_request import DataSource
from coinkeras.models.tdid.thesis import (
    TARGET_IMAGE_SIZE,
    ThesisTdidParts,
    build_multi_target_model,
)
from coinkeras.models.tdid.thesis_initialization import initialize_heads, is_untrained
from coinkeras.models.tdid.thesis_layers import ANCHOR_SIZES
from coinkeras.models.tdid.thesis_loss import compute_tdid_loss
from coinkeras.training.learning_rates import compute_learning_rate_scales
from coinkeras.training.task import Example, Task

DIFFICULTY = Difficulty(
    distractor_probability=0.3, multiview_probability=0.55, view_size=TARGET_IMAGE_SIZE
)
_PRESENT_TARGET_PROBABILITY = 0.6
_SINGLE_VIEW_PROBABILITY = 0.2
_CACHED_POSITIVE_WEIGHT, _DENSE_POSITIVE_WEIGHT = 20.0, 4.0
_INITIALIZATION_SAMPLE_COUNT, _MAX_INITIALIZATION_SAMPLE_COUNT = 24, 200
_MIN_STRIDE = 14


def thesis_task(
    model: keras.Model,
    data: DataSource,
    more_data: Sequence[str] = (),
    scene: int = 512,
    targets: int = 3,
    views: int = 2,
    easy: bool = False,
    cached_scenes: NonNegativeInt = 0,
    validation_scenes: NonNegativeInt = 40,
    all_anchors: bool = False,
    backbone_rate: PositiveFloat | None = None,
) -> Task:
    """Build the task that trains TDID on scenes, each paired with present and absent targets.

    Args:
        model: A model from `build_thesis_tdid`.
        data: The dataset.
        more_data: Additional dataset directories for copy-paste scenes.
        scene: Edge length of a scene, in pixels.
        targets: Targets per scene. An example has all of them, or one if features are cached.
        views: Views per target.
        easy: Whether objects are large and upright.
        cached_scenes: If not 0, the frozen backbone runs once on this many scenes, and the heads
            train on their features.
        validation_scenes: Number of held-out scenes.
        all_anchors: Whether the loss counts every anchor, instead of a random 300 per pair. It
            does not apply to cached features.
        backbone_rate: If set, each backbone filter's learning rate is multiplied by this factor
            and by the filter's root mean square, as Adam needs after batch norm is folded.

    Returns:
        The task. Its validation score is AP50.
    """
    sample_training, sample_validation = build_samplers(
        data, more_data, scene, targets, views, EASY_DIFFICULTY if easy else DIFFICULTY
    )
    parts = ThesisTdidParts(model)
    if cached_scenes:
        if parts.backbone.trainable_variables:
            raise InputError("A trainable backbone cannot be cached. Set recipe.cached_scenes=0.")
        validation_samples = cache_features(model, sample_validation, validation_scenes)
        training_samples = cache_features(model, sample_training, cached_scenes)
        return build_cached_task(model, training_samples, validation_samples)

    def sample_example(rng: np.random.Generator) -> Example:
        example = build_multi_target_example(sample_training(rng), rng)
        cell_count = (scene // _MIN_STRIDE) ** 2
        return example if all_anchors else example | _sample_noise(cell_count, (targets,), rng)

    def validate_model() -> dict[str, float]:
        return evaluate_heads(model, cache_features(model, sample_validation, validation_scenes))

    if is_untrained(parts.heads):
        samples = cache_features(model, sample_training, _INITIALIZATION_SAMPLE_COUNT)
        _initialize_from_samples(model, samples)
    network = build_multi_target_model(model, targets, views, REGION_COUNT)
    scales = {}
    if backbone_rate:
        scales = compute_learning_rate_scales(network, parts.backbone)
        scales = {index: backbone_rate * scale for index, scale in scales.items()}
    return Task(
        network,
        sample_example,
        partial(compute_tdid_loss, positive_weight=_DENSE_POSITIVE_WEIGHT if all_anchors else 1),
        validate_model if validation_scenes else None,
        learning_rate_scales=scales,
        score_name="AP50",
    )


def build_multi_target_example(sample: DetectionSample, rng: np.random.Generator) -> Example:
    """Build the inputs of `build_multi_target_model`, and the labels of `build_box_labels`.

    A portrait view is rotated by 90°, which halves the padded size. Some targets keep one view.

    Args:
        sample: A scene with T targets.
        rng: Random generator.

    Returns:
        "scene" [S, S, 3], and the other arrays with the leading axis T.
    """
    landscape_views = [list(map(_rotate_to_landscape, views)) for views in sample.views]
    sample, pairs = replace(sample, views=landscape_views), []
    for index in range(len(sample.views)):
        pair = build_pair_example(sample, index, TARGET_IMAGE_SIZE)
        if rng.random() < _SINGLE_VIEW_PROBABILITY:
            pair["sizes"][1:] = 0
        labels = build_box_labels(sample.instances, index, rng)
        pairs.append(
            labels | {"views": pair["views"][:, :TARGET_IMAGE_SIZE], "sizes": pair["sizes"]}
        )
    return {"scene": sample.scene} | {key: np.stack([x[key] for x in pairs]) for key in pairs[0]}


def build_cached_task(
    model: keras.Model, samples: Sequence[CachedSample], validation_samples: Sequence[CachedSample]
) -> Task:
    """Build the task that trains the heads alone. Untrained heads are initialized from `samples`.

    Args:
        model: A model from `build_thesis_tdid`.
        samples: The training samples, from `cache_features`.
        validation_samples: Held-out samples; may be empty.

    Returns:
        The task.
    """

    def sample_example(rng: np.random.Generator) -> Example:
        sample = sample_item(samples, rng)
        target_index = _sample_target_index(sample.instances, len(sample.pooled_views), rng)
        labels = _sample_noise(sample.scene_features[..., 0].size, (), rng)
        labels |= build_box_labels(sample.instances, target_index, rng)
        # An absent target is drawn from any sample, so that the pairs cannot be memorized.
        is_present = any(instance.target == target_index for instance in sample.instances)
        views = (sample if is_present else sample_item(samples, rng)).pooled_views[target_index]
        return {"features": sample.scene_features, "pooled": views} | labels

    heads = ThesisTdidParts(model).heads
    if is_untrained(heads):
        _initialize_from_samples(model, samples[:_MAX_INITIALIZATION_SAMPLE_COUNT])
    compute_loss = partial(compute_tdid_loss, positive_weight=_CACHED_POSITIVE_WEIGHT)
    validate = partial(evaluate_heads, model, validation_samples) if validation_samples else None
    return Task(heads.model, sample_example, compute_loss, validate, score_name="AP50")


def _initialize_from_samples(model: keras.Model, samples: Sequence[CachedSample]) -> None:
    scene_features = np.array([sample.scene_features for sample in samples])
    pooled_views = np.array([sample.pooled_views for sample in samples])
    initialize_heads(ThesisTdidParts(model).heads, scene_features, pooled_views)


def _rotate_to_landscape(view: TargetView) -> TargetView:
    height, width = view.pixels.shape[:2]
    return TargetView(np.rot90(view.pixels), None) if height > width else view


def _sample_target_index(
    instances: Sequence[Instance], target_count: int, rng: np.random.Generator
) -> int:
    present = {instance.target for instance in instances}
    absent = set(range(target_count)) - present
    choices = present if rng.random() < _PRESENT_TARGET_PROBABILITY else absent
    return int(rng.choice(sorted(choices or range(target_count))))


def _sample_noise(cell_count: int, shape: tuple[int, ...], rng: np.random.Generator) -> Example:
    """Sample one value for each anchor or proposal of each pair, for `sample_anchors`."""
    length = max(cell_count * len(ANCHOR_SIZES), 1024)
    return {"sampling_noise": rng.random((*shape, length), np.float32)}
