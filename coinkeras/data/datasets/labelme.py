"""Directories of images with one LabelMe file each."""

import os
from collections import Counter
from functools import partial
from pathlib import Path

from coinkeras.data.datasets.dataset import TARGETS_DIRECTORY, Dataset
from coinkeras.data.datasets.paths import (
    SplitReaders,
    find_split_directories,
    index_images,
    list_files,
    resolve_reference,
)
from coinkeras.data.datasets.scenes import build_dataset
from coinkeras.data.images import read_bytes
from coinkeras.data.labelme import read_labelme_file
from coinkeras.data.labels import LabeledScene


def find_labelme_splits(root: Path) -> SplitReaders:
    """Recognize a LabelMe dataset.

    Args:
        root: The dataset directory.

    Returns:
        The readers of the subdirectories that are named as splits, or else of `root`. Empty if no
        LabelMe file is in such a directory or its direct subdirectories.
    """
    return {
        name: partial(_read_split, root, directory)
        for name, directory in find_split_directories(root).items()
        if any(
            path.parent.name != TARGETS_DIRECTORY and _is_labelme_file(path)
            for pattern in ("[!.]*.json", "[!.]*/[!.]*.json")
            for path in directory.glob(pattern)
        )
    }


def _is_labelme_file(path: Path) -> bool:
    return b'"shapes"' in read_bytes(path).replace(b"\0", b"")  # UTF-16 has zero bytes.


def _read_split(root: Path, directory: Path) -> Dataset:
    images = index_images(list_files(directory))
    scenes, files, skipped = [], [], Counter[str]()
    for path in list_files(directory, ".json"):
        # The name has priority over imagePath, which is outdated after both files are renamed.
        image_path = images.get(path.with_suffix(""))
        if not (image_path or _is_labelme_file(path)):
            skipped["JSON file without shapes"] += 1
            continue
        content = read_labelme_file(path)
        image_path = image_path or resolve_reference(
            content.image_reference, [path.parent, path.parent.parent / "images", directory]
        )
        scenes.append(LabeledScene(_normalize_path(image_path), content.labels, content.size))
        files.append(path)
        skipped += content.skipped
    return build_dataset(root, scenes, files, skipped, map(_normalize_path, images.values()))


def _normalize_path(path: Path) -> Path:
    """Collapse `..`, so that `labels/../images/a.jpg` equals `images/a.jpg`."""
    return Path(os.path.normpath(path))
