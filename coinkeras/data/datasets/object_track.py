"""The labeled images of one object, independent of the dataset layout."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import SupportsIndex

import numpy as np

from coinkeras.data.images import read_image
from coinkeras.data.labels import SIDES
from coinkeras.data.masks import check_mask_size
from coinkeras.data.sampling import split_holdout

BACKGROUND, OBVERSE, REVERSE, SIDELESS, IGNORE = 0, 1, 2, 3, 255
SIDE_LABELS: dict[str | None, int] = dict(zip(SIDES, (OBVERSE, REVERSE), strict=True))

LabeledImage = tuple[np.ndarray, np.ndarray]
"""An RGB uint8 [H, W, 3] image and its uint8 [H, W] label map, with the values above."""


@dataclass(frozen=True)
class ObjectTrack:
    """A sequence of `LabeledImage`s, each decoded on access.

    Attributes:
        name: The object name.
        readers: For each image, a function that reads it.
        is_ordered: Whether the images are consecutive frames of a video.
    """

    name: str
    readers: Sequence[Callable[[], LabeledImage]]
    is_ordered: bool = False

    def __len__(self) -> int:
        return len(self.readers)

    def __getitem__(self, index: SupportsIndex) -> LabeledImage:
        return self.readers[operator.index(index)]()

    def __iter__(self) -> Iterator[LabeledImage]:
        return (read() for read in self.readers)


def pair_image_with_labels(image_path: Path, labels: np.ndarray, labels_path: Path) -> LabeledImage:
    """Read an image and check that its label map has the same size.

    Args:
        image_path: The image file.
        labels: uint8 [H, W].
        labels_path: The source of `labels`, for the error message.

    Returns:
        The RGB uint8 [H, W, 3] image, and `labels`.
    """
    pixels = read_image(image_path)
    return pixels, check_mask_size(labels, f"The mask in {labels_path}", pixels, image_path)


def split_object_tracks(
    tracks: Sequence[ObjectTrack], interval: int = 8
) -> tuple[list[ObjectTrack], list[ObjectTrack]]:
    """Hold out one in every `interval` objects or, if there are fewer objects, images.

    Args:
        tracks: The objects.
        interval: The step between held-out items.

    Returns:
        The training and validation tracks. Validation is empty if there are too few images.
    """
    if len(tracks) >= interval:
        return split_holdout(tracks, interval, interval - 1)
    training_tracks, validation_tracks = [], []
    for track in tracks:
        training_readers, validation_readers = split_holdout(track.readers, interval, interval - 1)
        training_tracks.append(replace(track, readers=training_readers))
        validation_tracks.append(replace(track, readers=validation_readers))
    return training_tracks, [track for track in validation_tracks if len(track)]
