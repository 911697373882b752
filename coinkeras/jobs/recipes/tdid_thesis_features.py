"""Caches TDID's backbone features of a fixed set of samples, and evaluates the heads on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import keras
import numpy as np
import tensorflow as tf
from tqdm import trange

from coinkeras.augmentation.copy_paste.canvas import Instance
from coinkeras.augmentation.copy_paste.examples import build_pair_example
from coinkeras.augmentation.copy_paste.scenes import DetectionSample
from coinkeras.jobs.recipes.tdid_samples import Sampler
from coinkeras.jobs.recipes.tdid_validation import compute_pooled_ap
from coinkeras.models.tdid.thesis import TARGET_IMAGE_SIZE, ThesisTdidParts

_VALIDATION_BOX_COUNT = 10


@dataclass(frozen=True)
class CachedSample:
    """The backbone features of one sample.

    Attributes:
        scene_features: [h, w, C].
        pooled_views: [T, V, 4C], for V views of each of T targets.
        instances: The scene's ground truth.
    """

    scene_features: np.ndarray
    pooled_views: np.ndarray
    instances: list[Instance]


def cache_features(model: keras.Model, sampler: Sampler, sample_count: int) -> list[CachedSample]:
    """Run the backbone on samples, with each view at its own size.

    Args:
        model: A model from `build_thesis_tdid`.
        sampler: Draws one sample.
        sample_count: Number of samples. Their seeds count from 0.

    Returns:
        The features of each sample, as float32.
    """
    parts = ThesisTdidParts(model)
    trace = tf.function(input_signature=[tf.TensorSpec((None, None, 3))], autograph=False)
    extract_scene_features = trace(parts.extract_scene_features)
    extract_target_features = trace(parts.extract_target_features)

    def pool_views(sample: DetectionSample, target_index: int) -> list[tf.Tensor]:
        example = build_pair_example(sample, target_index, TARGET_IMAGE_SIZE)
        return [
            extract_target_features(view[:height, :width].astype(np.float32))
            for view, (height, width) in zip(example["views"], example["sizes"], strict=True)
        ]

    def cache_sample(sample: DetectionSample) -> CachedSample:
        scene_features = extract_scene_features(sample.scene.astype(np.float32))
        pooled_views = [pool_views(sample, index) for index in range(len(sample.views))]
        return CachedSample(
            scene_features.numpy().astype(np.float32),
            np.array(pooled_views).astype(np.float32),
            sample.instances,
        )

    seeds = trange(sample_count, desc="Caching", unit="scene", leave=False)
    return [cache_sample(sampler(np.random.default_rng(seed))) for seed in seeds]


def evaluate_heads(
    model: keras.Model,
    samples: Sequence[CachedSample],
    use_box_head: bool = True,
) -> dict[str, float]:
    """Detect every target of each sample, and score the detections.

    Args:
        model: A model from `build_thesis_tdid`.
        samples: From `cache_features`.
        use_box_head: If false, the region proposal network is evaluated alone.

    Returns:
        The result of `compute_pooled_ap`.
    """
    heads = ThesisTdidParts(model).heads
    detect_target = tf.function(
        partial(heads.detect_target, count=_VALIDATION_BOX_COUNT, use_box_head=use_box_head),
        autograph=False,
    )
    detections = [
        [detect_target(sample.scene_features, views) for views in sample.pooled_views]
        for sample in samples
    ]
    return compute_pooled_ap([sample.instances for sample in samples], detections)
