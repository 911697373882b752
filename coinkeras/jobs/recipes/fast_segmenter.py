"""Trains the fast segmenter on episodes: on several datasets, or fine-tuned on a user's own."""

from collections.abc import Mapping, Sequence

import keras
import numpy as np
import tensorflow as tf

from coinkeras.augmentation.episodes.sampler import EpisodeSampler
from coinkeras.data.datasets.object_track import ObjectTrack, split_object_tracks
from coinkeras.data.datasets.objects import read_objects
from coinkeras.data.images import list_images, read_rgba
from coinkeras.errors import InputError
from coinkeras.jobs.recipes import recurrent_segmenter
from coinkeras.jobs.recipes.tracking_validation import create_tracking_validator
from coinkeras.jobs.train_request import DataSource
from coinkeras.models.segmenter.fast import compute_episode_loss
from coinkeras.training.task import Task

_BACKGROUND_COUNT = 900


def task(
    model: keras.Model,
    data: DataSource,
    sets: Sequence[str] = (".",),
    coins: str | None = None,
    rendered: float = 0.0,
) -> Task:
    """Create the task. A recurrent segmenter, as `init=fast` may give, gets its own recipe.

    Args:
        model: A fast or a recurrent segmenter.
        data: The root directory of the other arguments' paths, and the split.
        sets: The datasets, which are drawn equally often.
        coins: A directory of RGBA coin images, for the rendered episodes.
        rendered: The fraction of episodes that show a rendered planar object. Above 0, the
            datasets' images are also backgrounds, which suits only datasets of many objects.

    Returns:
        The task. Its validation score is J from tracking held-out objects or images.
    """
    if model.name == "recurrent_segmenter":
        if coins or rendered:
            raise InputError(
                "recipe.coins and recipe.rendered do not apply to a recurrent segmenter. "
                "Use init=segmenter_fast, or recipe=recurrent_segmenter with recipe.assets."
            )
        return recurrent_segmenter.create_task(model, data, sets)
    if "images" not in model.input:
        raise InputError("This experiment trains the fast segmenter. Use init=fast or its runs.")
    size = model.input["images"].shape[2]
    splits = [split_object_tracks(read_objects(data.root / name, data.split)) for name in sets]
    training = [tracks for tracks, _ in splits]
    backgrounds = _read_backgrounds(training) if rendered else []
    coin_sides = [read_rgba(path) for path in list_images(data.root / coins)] if coins else []
    return Task(
        model,
        EpisodeSampler(size, training, rendered, backgrounds, coin_sides),
        compute_episode_loss,
        create_tracking_validator(model, splits),
        _draw_predictions,
        score_name="J",
    )


def _read_backgrounds(sets: Sequence[Sequence[ObjectTrack]]) -> list[np.ndarray]:
    readers = [read for tracks in sets for track in tracks for read in track.readers]
    return [
        readers[i]()[0]
        for i in np.random.default_rng(0).permutation(len(readers))[:_BACKGROUND_COUNT]
    ]


def _draw_predictions(
    batch: Mapping[str, tf.Tensor], outputs: Mapping[str, tf.Tensor]
) -> np.ndarray:
    """Return the first episode, darkened outside the predicted masks."""
    images = np.asarray(batch["images"][0])[:, ::2, ::2]
    return (images * np.where(np.asarray(outputs["mask"][0]) > 0, 1, 0.3)).astype(np.uint8)
