"""The DAVIS 2016 and 2017 layouts."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np

from coinkeras.data.datasets.dataset import Dataset
from coinkeras.data.datasets.object_track import (
    IGNORE,
    SIDELESS,
    LabeledImage,
    ObjectTrack,
    pair_image_with_labels,
)
from coinkeras.data.datasets.paths import SplitReaders, index_images
from coinkeras.data.datasets.scenes import SKIPPED_MISSING_IMAGE
from coinkeras.data.images import list_images, read_text
from coinkeras.data.masks import read_labels
from coinkeras.errors import InputError

_EDITIONS = ("480p", "2016", "2017")  # The last one present has priority. 2016's is named 480p.
_RESOLUTIONS = ("480p", "Full-Resolution", "1080p")


@dataclass(frozen=True)
class DavisSequence:
    """A video of DAVIS.

    Attributes:
        frame_directory: The directory of its frames.
        files: The (image, mask) paths of each frame that has a mask, by frame index.
        object_ids: The mask values of the objects in its first mask. In a dataset of binary masks
            the object is 255; otherwise 255 is void.
    """

    frame_directory: Path
    files: dict[int, tuple[Path, Path]]
    object_ids: list[int]


def find_davis_splits(root: Path) -> SplitReaders:
    """Recognize DAVIS.

    Args:
        root: The dataset directory.

    Returns:
        The readers of the lists in ImageSets/. Empty if `root` has another layout.
    """
    return {name: partial(_read_split, root, name) for name in _find_split_files(root)}


def read_davis_sequences(root: Path, split: str, skipped: Counter[str]) -> dict[str, DavisSequence]:
    """List the sequences of a split.

    Args:
        root: The dataset directory.
        split: The name of a file in ImageSets/, such as `val`.
        skipped: Receives the counts of unusable sequences and masks.

    Returns:
        The sequences that have an object in their first mask, by name.
    """
    if not (split_path := _find_split_files(root).get(split)):
        raise InputError(f"{root}/ImageSets lists no split {split!r}. Check data.split.")
    # Each line is a sequence name or, in DAVIS 2016, the paths of a frame and its mask.
    lines = filter(None, map(str.strip, read_text(split_path).splitlines()))
    names = dict.fromkeys(PurePosixPath(line).parent.name or line for line in lines)
    resolution = next((x for x in _RESOLUTIONS if (root / "JPEGImages" / x).is_dir()), "480p")
    sequences = {}
    for name in names:
        directory = root / "JPEGImages" / resolution / name
        images = index_images(list_images(directory))
        masks = {x.stem: x for x in list_images(root / "Annotations" / resolution / name)}
        files = {
            index: (path, masks[path.stem])
            for index, path in enumerate(images.values())
            if path.stem in masks
        }
        skipped[SKIPPED_MISSING_IMAGE] += len(masks) - len(files)
        values = np.unique(read_labels(files[min(files)][1])).tolist() if files else []
        sequences[name] = DavisSequence(directory, files, [value for value in values if value])
    if any(set(sequence.object_ids) - {IGNORE} for sequence in sequences.values()):
        for sequence in sequences.values():
            sequence.object_ids[:] = [value for value in sequence.object_ids if value != IGNORE]
    usable_sequences = {name: x for name, x in sequences.items() if x.object_ids}
    skipped["sequence without an object in its first mask"] += len(names) - len(usable_sequences)
    return usable_sequences


def read_object_labels(mask_path: Path, object_id: int) -> np.ndarray:
    """Read the label map of one object.

    Args:
        mask_path: A mask file of DAVIS.
        object_id: One of the sequence's `object_ids`.

    Returns:
        uint8 [H, W]: `SIDELESS` on the object, `IGNORE` on void, and 0 elsewhere.
    """
    values = read_labels(mask_path)
    labels = np.zeros_like(values)
    labels[values == IGNORE] = IGNORE
    labels[values == object_id] = SIDELESS
    return labels


def _find_split_files(root: Path) -> dict[str, Path]:
    paths = (
        x for edition in _EDITIONS for x in sorted(root.glob(f"ImageSets/{edition}/[!.]*.txt"))
    )
    return {path.stem: path for path in paths}


def _read_split(root: Path, split: str) -> Dataset:
    skipped = Counter[str]()
    sequences = read_davis_sequences(root, split, skipped)
    tracks = [
        ObjectTrack(
            name if object_id == IGNORE else f"{name}/{object_id}",
            [partial(_read_labeled_image, *pair, object_id) for pair in sequence.files.values()],
            is_ordered=True,
        )
        for name, sequence in sequences.items()
        for object_id in sequence.object_ids
    ]
    pairs = (pair for sequence in sequences.values() for pair in sequence.files.values())
    return Dataset(root, tracks=tracks, files=[x for pair in pairs for x in pair], skipped=+skipped)


def _read_labeled_image(image_path: Path, mask_path: Path, object_id: int) -> LabeledImage:
    return pair_image_with_labels(image_path, read_object_labels(mask_path, object_id), mask_path)
