"""Trains the recurrent segmenter: on several datasets, or fine-tuned on a user's own."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from coinkeras import zoo
from coinkeras.augmentation.scenes.assets import read_scene_assets
from coinkeras.augmentation.sequences import sources
from coinkeras.augmentation.sequences.sampler import SequenceSampler
from coinkeras.errors import InputError
from coinkeras.jobs.recipes.tracking_validation import create_tracking_validator
from coinkeras.jobs.train_data import read_track_split
from coinkeras.jobs.train_request import DataSource
from coinkeras.models.segmenter import unrolled
from coinkeras.models.segmenter.recurrent import get_backbone
from coinkeras.training.learning_rates import compute_learning_rate_scales
from coinkeras.training.task import Task
from coinkeras.zoo.weights import assign_weights, get_trained_weights


def create_task(
    model: keras.Model,
    data: DataSource,
    sets: Sequence[str] = (".",),
    assets: str | None = None,
    generated_fraction: float = 0.48,
    frame_count: int = 3,
    warm_start: str | None = None,
) -> Task:
    """Create the task that trains `model` unrolled over its own predictions.

    Args:
        model: The result of `build_recurrent_segmenter`.
        data: The root directory of the other arguments' paths, and the split.
        sets: The datasets, which are drawn equally often. Repeat one to draw it more often.
        assets: The directory of the scene generator's assets. Its objects/ are one more dataset.
            With it, its hands/ and the datasets' images are pasted as occluders, distractors and
            backgrounds, which suits only datasets of many objects.
        generated_fraction: The fraction of generated scenes, if there are `assets`.
        frame_count: The number of consecutive crops in a sequence.
        warm_start: A checkpoint of the fast segmenter, whose weights replace the initial ones of
            the layers that both have. It needs `model.width=1`.

    Returns:
        The task. Its validation score is J from tracking held-out objects or images.
    """
    if model.name != "recurrent_segmenter":
        raise InputError(f"This recipe cannot train {model.name}. Use model=recurrent_segmenter.")
    if frame_count < 2:
        raise InputError(f"recipe.frame_count={frame_count} is too small. Set it to 2 or more.")
    if warm_start:
        weights = get_trained_weights(model) | zoo.read_weights(warm_start)
        assign_weights(model, weights, Path(warm_start))
    splits = {name: read_track_split(data.root / name, data.split) for name in dict.fromkeys(sets)}
    training = [sources.convert_tracks(splits[name][0]) for name in sets]
    source = sources.SourceSampler(training, frame_count, generated_fraction)
    if assets:
        source = replace(
            source,
            datasets=[*training, sources.list_multiview_objects(data.root / assets / "objects")],
            assets=read_scene_assets(data.root / assets, "train"),
            distractors=[read for tracks in training for x in tracks for read in x.readers],
            hands=sources.list_cutouts(data.root / assets / "hands"),
        )
    network, size = unrolled.UnrolledSegmenter(model), model.input["image"].shape[1]
    return Task(
        network,
        SequenceSampler(source, size, frame_count, has_distinct_objects=bool(assets)),
        unrolled.compute_sequence_loss,
        create_tracking_validator(model, splits.values()),
        _draw_predictions,
        compute_learning_rate_scales(network, get_backbone(model)),
        score_name="J",
    )


def _draw_predictions(
    batch: Mapping[str, tf.Tensor], outputs: Mapping[str, tf.Tensor]
) -> np.ndarray:
    """Return the first sequence's consecutive crops, darkened outside the predicted masks."""
    masks = np.asarray(outputs["mask"][0]) > 0
    images = np.asarray(batch["images"][0])[-len(masks) :, ::2, ::2]
    return (images * np.where(masks, 1, 0.3)).astype(np.uint8)
