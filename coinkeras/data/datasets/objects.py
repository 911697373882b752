"""The objects of a dataset, for training a segmenter."""

from pathlib import Path

from coinkeras.data.datasets.object_track import ObjectTrack
from coinkeras.data.datasets.reader import read_dataset


def read_objects(root: Path | str, split: str = "train") -> list[ObjectTrack]:
    """Read the objects that have masks.

    Args:
        root: The dataset directory.
        split: The split, as for `read_dataset`.

    Returns:
        At least one track.
    """
    return list(read_dataset(root, split).select_masks().tracks)
