"""Read and identify the data of a training run. This module does not import TensorFlow."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from coinkeras.data.datasets.dataset import TARGETS_DIRECTORY, Dataset
from coinkeras.data.datasets.object_track import ObjectTrack, split_object_tracks
from coinkeras.data.datasets.reader import find_complementary_split, read_dataset
from coinkeras.data.targets import list_targets
from coinkeras.jobs.train_request import DataSource
from coinkeras.training.data_checksum import compute_data_checksum

type TrackSplit = tuple[Sequence[ObjectTrack], Sequence[ObjectTrack]]
"""A dataset's training tracks and its held-out tracks."""

# The options of the shipped recipes that name a directory under `data.root`.
_DIRECTORY_OPTIONS = ("assets", "coins")


@dataclass(frozen=True)
class DataDescription:
    """What a run's record stores about its data.

    Attributes:
        root: The dataset directory.
        checksum: The SHA-256 of the data's files.
        summaries: The `Dataset.summarize` of each labeled dataset.
    """

    root: Path
    checksum: str
    summaries: list[dict[str, Any]]


def inspect_data(data: DataSource, task: str | None, options: Mapping[str, Any]) -> DataDescription:
    """Read a run's labels, which raises their errors early, and hash its files.

    Args:
        data: The dataset's location.
        task: "tracking" or "detection" for a shipped recipe. With None, the layout is unknown and
            the whole directory is hashed.
        options: The recipe's options.

    Returns:
        The description.
    """
    root, datasets, paths = data.root, [], [data.root]
    if task == "tracking":
        splits = [
            _read_mask_splits(root / name, data.split)
            for name in dict.fromkeys(options.get("sets", ["."]))
        ]
        datasets = [training for training, *_ in splits]
        paths = [path for split in splits for dataset in split for path in dataset.files]
        paths += [root / options[name] for name in _DIRECTORY_OPTIONS if options.get(name)]
    elif task == "detection" and (root / TARGETS_DIRECTORY).is_dir():
        target_names = list_targets(root / TARGETS_DIRECTORY)
        datasets = [read_dataset(root, data.split).select_targets(target_names)]
        paths = [*datasets[0].files, root / TARGETS_DIRECTORY]
    if task:
        paths += [Path(name).expanduser().resolve() for name in options.get("more_data", ())]
    summaries = [dataset.summarize() for dataset in datasets]
    return DataDescription(root, compute_data_checksum(root, paths), summaries)


def read_track_split(root: Path, split: str) -> TrackSplit:
    """Read a segmentation dataset, and hold out its validation split or else a part of `split`.

    Args:
        root: The dataset directory.
        split: The training split.

    Returns:
        The training tracks and the held-out tracks, of which there may be none.
    """
    training, *validation = _read_mask_splits(root, split)
    if validation:
        return training.tracks, validation[0].tracks
    return split_object_tracks(training.tracks)


def _read_mask_splits(root: Path, split: str) -> list[Dataset]:
    training = read_dataset(root, split).select_masks()
    # DAVIS's validation split is a benchmark, so it must not select checkpoints.
    name = training.layout != "davis" and find_complementary_split(training, "val")
    return [training, read_dataset(root, name).select_masks()] if name else [training]
