"""Validates a crop segmenter by tracking held-out data with it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from statistics import fmean

import cv2
import keras
import numpy as np

from coinkeras.augmentation.compositing import compute_mask_box
from coinkeras.data.annotation import Annotation
from coinkeras.data.datasets.object_track import (
    BACKGROUND,
    IGNORE,
    OBVERSE,
    REVERSE,
    LabeledImage,
    ObjectTrack,
)
from coinkeras.evaluation.mask_metrics import compute_region_similarity
from coinkeras.jobs.train_data import TrackSplit
from coinkeras.tracking.builder import build_graph
from coinkeras.tracking.presets import resolve_tracker_config
from coinkeras.tracking.session import TrackingSession
from coinkeras.tracking.tracker import Tracker

_MAX_OBJECT_COUNT, _MAX_FRAME_COUNT = 12, 144  # Of one validation, over all objects.
_PROMPT_CANDIDATE_COUNT = 24
# A still image is tracked as a clip in which it rotates about its object.
_STILL_ANGLES_DEG = (4, 8, 12)


def create_tracking_validator(
    model: keras.Model, splits: Iterable[TrackSplit]
) -> Callable[[], dict[str, float]] | None:
    """Create the function that scores the `fast` tracker with the current weights of `model`.

    Args:
        model: A fast or a recurrent segmenter.
        splits: The datasets.

    Returns:
        A function that returns J, as a mean over objects, under "score", and "side accuracy" if
        objects have labels of both sides. None if no object is held out.
    """
    pairs = []
    for training_tracks, held_out_tracks in splits:
        # Objects of one image are numbered within their split, so their names can coincide.
        tracks_by_name = {track.name: track for track in training_tracks if len(track) > 1}
        pairs += [(tracks_by_name.get(track.name), track) for track in held_out_tracks]
    objects = [_HeldOutObject(*pair) for pair in _select_evenly(pairs, _MAX_OBJECT_COUNT)]
    if not (objects := [held_out for held_out in objects if held_out.prompts]):
        return None
    config = resolve_tracker_config("fast")
    get_graph = cache(partial(build_graph, model, config))

    def validate() -> dict[str, float]:
        similarities, side_matches = [], []
        for held_out in objects:
            obverse, *reverse = held_out.prompts
            tracker = Tracker(TrackingSession(config, graph=get_graph()), obverse, reverse)
            frame_similarities = []
            for mask, labels in held_out.track_frames(tracker, _MAX_FRAME_COUNT // len(objects)):
                true_mask, predicted_mask = _select_object(labels), (mask > 0) & (labels != IGNORE)
                frame_similarities.append(compute_region_similarity(predicted_mask, true_mask))
                if reverse and (label := _find_main_label(labels)) in (OBVERSE, REVERSE):
                    side_matches.append(mask.max() == label)
            similarities.append(fmean(frame_similarities))
        side_metrics = {"side accuracy": fmean(side_matches)} if side_matches else {}
        return {"score": fmean(similarities)} | side_metrics

    return validate


class _HeldOutObject:
    """The prompts and the frames of one object.

    Args:
        training_track: The object's training images, from which the prompts are taken; or None if
            the whole object is held out.
        track: Its held-out images.

    Attributes:
        prompts: One for each labeled side, the obverse first. Empty if the object never shows.
    """

    def __init__(self, training_track: ObjectTrack | None, track: ObjectTrack) -> None:
        self._is_video = track.is_ordered and training_track is None and len(track) > 1
        source = training_track or track
        indices = [0] if self._is_video else range(len(source))
        candidates: dict[int, list[tuple[int, int]]] = {}
        for index in _select_evenly(indices, _PROMPT_CANDIDATE_COUNT):
            labels = source[index][1]
            if (label := _find_main_label(labels)) != BACKGROUND:
                candidates.setdefault(label, []).append((_select_object(labels).sum(), index))
        # The largest mask of a side is its most frontal view.
        prompt_indices = [max(candidates[label])[1] for label in sorted(candidates)]
        prompt_indices = prompt_indices[: 2 if candidates.keys() >= {OBVERSE, REVERSE} else 1]
        images = map(source.__getitem__, prompt_indices)
        self.prompts = [Annotation(image, _select_object(labels)) for image, labels in images]
        excluded_indices = () if training_track else prompt_indices
        readers = [read for i, read in enumerate(track.readers) if i not in excluded_indices]
        self._readers = readers or track.readers

    def track_frames(self, tracker: Tracker, max_count: int) -> Iterator[LabeledImage]:
        """Yield the predicted and the true uint8 [H, W] labels of up to `max_count` frames."""
        if self._is_video:
            for image, labels in (read() for read in self._readers[:max_count]):
                yield tracker.step(image).mask, labels
            return
        for read in _select_evenly(self._readers, max_count // len(_STILL_ANGLES_DEG)):
            image, labels = read()
            mask = _select_object(labels)
            x, y, width, height = box = compute_mask_box(mask if mask.any() else ~mask)
            tracker.set_initial_box(box)
            for angle_deg in _STILL_ANGLES_DEG:
                matrix = cv2.getRotationMatrix2D((x + width / 2, y + height / 2), angle_deg, 1)
                size = labels.shape[::-1]
                yield (
                    tracker.step(cv2.warpAffine(image, matrix, size)).mask,
                    cv2.warpAffine(labels, matrix, size, flags=cv2.INTER_NEAREST),
                )


def _select_object(labels: np.ndarray) -> np.ndarray:
    return (labels != BACKGROUND) & (labels != IGNORE)


def _find_main_label(labels: np.ndarray) -> int:
    return int(np.bincount(labels[_select_object(labels)], minlength=1).argmax())


def _select_evenly[Item](items: Sequence[Item], max_count: int) -> list[Item]:
    indices = np.linspace(0, len(items) - 1, min(max_count, len(items))).round().astype(int)
    return [items[index] for index in indices]
