"""The thesis's parent network: random crops of labeled images, with no class balancing."""

from collections.abc import Mapping, Sequence

import cv2
import keras
import numpy as np
import tensorflow as tf

from coinkeras.augmentation.color import vary_saturation_and_value
from coinkeras.data.datasets.object_track import (
    IGNORE,
    SIDELESS,
    LabeledImage,
    ObjectTrack,
)
from coinkeras.data.sampling import sample_item
from coinkeras.errors import InputError
from coinkeras.jobs.train_data import read_track_split
from coinkeras.jobs.train_request import DataSource
from coinkeras.models.segmenter.loss import compute_segmentation_loss, side_targets
from coinkeras.training.step import run_forward_pass
from coinkeras.training.task import Example, Task

_THRESHOLDS = np.arange(1, 10) / 10
_MIN_CROP_SIZE = 16


def thesis_task(
    model: keras.Model,
    data: DataSource,
    crop: int = 160,
    least_share: float = 0.35,
    validation_pictures: int = 9,
) -> Task:
    """Create the task that trains the thesis segmenter on square crops.

    Args:
        model: A `thesis_segmenter`.
        data: The segmentation dataset and its split.
        crop: The size in pixels to which each crop is resized.
        least_share: A crop's minimum size, as a fraction of its image's shorter edge.
        validation_pictures: The maximum number of held-out images to validate on.

    Returns:
        The task. Its validation "score" is the mean IoU at the best "threshold" on
        1 - P(background).
    """
    if crop < _MIN_CROP_SIZE:
        raise InputError(f"recipe.crop={crop} must be at least {_MIN_CROP_SIZE}.")
    if not 0 < least_share <= 1:
        raise InputError(f"recipe.least_share={least_share} must be above 0 and at most 1.")
    training_tracks, validation_tracks = read_track_split(data.root, data.split)
    # Validate at the scale of a training crop of mean size.
    short_edge = round(2 * crop / (1 + least_share))
    validation_samples = _read_samples(validation_tracks, validation_pictures, short_edge)

    def sample_example(rng: np.random.Generator) -> Example:
        read_sample = sample_item(sample_item(training_tracks, rng).readers, rng)
        image, labels = _sample_crop(read_sample(), crop, least_share, rng)
        return {"image": vary_saturation_and_value(image, rng), "target": side_targets(labels)}

    def compute_metrics() -> dict[str, float]:
        ious = np.mean([_compute_ious(model, *sample) for sample in validation_samples], 0)
        return {"score": ious.max(), "threshold": _THRESHOLDS[ious.argmax()]}

    validate = compute_metrics if validation_samples else None
    return Task(
        model,
        sample_example,
        compute_segmentation_loss,
        validate,
        _render_predictions,
        score_name="IoU",
    )


def _resize_sample(sample: LabeledImage, width: int, height: int) -> LabeledImage:
    image, labels = sample
    return (
        cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA),
        cv2.resize(labels, (width, height), interpolation=cv2.INTER_NEAREST_EXACT),
    )


def _sample_crop(
    sample: LabeledImage, output_size: int, min_fraction: float, rng: np.random.Generator
) -> LabeledImage:
    image, labels = sample
    crop_size = max(1, round(min(labels.shape) * rng.uniform(min_fraction, 1)))
    top, left = rng.integers(np.subtract(labels.shape, crop_size), endpoint=True)
    region = np.s_[top : top + crop_size, left : left + crop_size]
    image, labels = _resize_sample((image[region], labels[region]), output_size, output_size)
    # Mirroring gives one side the other side's outline, so it applies only to sideless labels.
    if rng.random() < 0.5 and np.isin(labels, (0, SIDELESS, IGNORE)).all():
        return image[:, ::-1], labels[:, ::-1]
    return image, labels


def _read_samples(
    tracks: Sequence[ObjectTrack], max_count: int, short_edge: int
) -> list[LabeledImage]:
    """Read evenly spaced samples, resized so that the shorter edge has `short_edge` pixels."""
    readers = [reader for track in tracks for reader in track.readers]
    samples = []
    for index in np.linspace(0, len(readers) - 1, min(max_count, len(readers)), dtype=int):
        image, labels = readers[index]()
        height, width = np.multiply(labels.shape, short_edge) // min(labels.shape)
        samples.append(_resize_sample((image, labels), width, height))
    return samples


def _compute_ious(model: keras.Model, image: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the IoU at each of `_THRESHOLDS`. It is 1 where both masks are empty."""
    background_logits = run_forward_pass(model, {"image": image[None]})[0, ..., 0]
    is_valid = labels != IGNORE
    predicted_masks = tf.sigmoid(-background_logits).numpy()[is_valid] > _THRESHOLDS[:, None]
    true_mask = labels[is_valid] > 0
    intersection = (predicted_masks & true_mask).sum(1)
    union = (predicted_masks | true_mask).sum(1)
    return np.where(union, intersection / np.maximum(union, 1), 1)


def _render_predictions(batch: Mapping[str, tf.Tensor], logits: tf.Tensor) -> np.ndarray:
    """Concatenate image, target and prediction: red background, green obverse, blue reverse."""
    target = np.where(batch["target"] == IGNORE, 0.5, batch["target"])
    panels = [batch["image"], 255 * target, 255 * tf.sigmoid(logits)]
    return np.concatenate(panels, 2).astype(np.uint8)
