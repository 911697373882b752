"""A custom dataset: `images/` and `masks/`, paired by file stem."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from coinkeras.data.datasets.dataset import Dataset, filter_mask_labels, read_instance_image
from coinkeras.data.datasets.object_track import (
    BACKGROUND,
    IGNORE,
    OBVERSE,
    REVERSE,
    SIDELESS,
    LabeledImage,
    ObjectTrack,
    pair_image_with_labels,
)
from coinkeras.data.datasets.paths import SplitReaders, find_split_directories
from coinkeras.data.datasets.scenes import SKIPPED_MISSING_IMAGE, build_dataset
from coinkeras.data.images import list_images
from coinkeras.data.labelme import read_labelme_file
from coinkeras.data.labels import LabeledScene
from coinkeras.data.mask_regions import find_background_index
from coinkeras.data.masks import read_labels
from coinkeras.errors import InputError


def find_mask_splits(root: Path) -> SplitReaders:
    """Recognize a dataset of images and masks.

    Mask values are 0, 1 (obverse), 2 (reverse) and 255 (ignore). If all masks contain only 0 and
    255, the object is `SIDELESS`. So is a LabelMe shape, unless its label is a side.

    Args:
        root: The dataset directory.

    Returns:
        The readers of `SPLIT/images/`, of `images/SPLIT/` or of `images/`. Empty if `root` has
        another layout. The files directly in that directory are one track, and each of its
        subdirectories is another.
    """
    is_flat = (root / "images").is_dir() and (root / "masks").is_dir()
    if is_flat:
        directories = {
            name: (directory, root / "masks" / name)
            for name, directory in find_split_directories(root / "images").items()
        }
    else:
        directories = {
            name: (directory / "images", directory / "masks")
            for name, directory in find_split_directories(root).items()
            if (directory / "images").is_dir() and (directory / "masks").is_dir()
        }
    return {name: partial(_read_split, root, *pair) for name, pair in directories.items()}


def _read_split(root: Path, image_directory: Path, mask_directory: Path) -> Dataset:
    skipped = Counter[str]()
    pairs = {
        directory: _list_file_pairs(
            directory, mask_directory / directory.relative_to(image_directory), skipped
        )
        for directory in [image_directory, *sorted(image_directory.glob("[!.]*/"))]
    }
    all_pairs = [pair for files in pairs.values() for pair in files]
    values = {BACKGROUND}.union(
        *(_read_mask_values(*pair) for pair in all_pairs if pair[1].suffix != ".json")
    )
    is_binary = not values & {OBVERSE, REVERSE}
    tracks, has_shapes = [], False
    for directory, files in pairs.items():
        readers: list[Callable[[], LabeledImage]] = []
        for image_path, mask_path in files:
            if mask_path.suffix == ".json":
                instance_readers = _create_instance_readers(image_path, mask_path, skipped)
                has_shapes |= bool(instance_readers)
                readers += instance_readers
            else:
                readers.append(partial(_read_labeled_image, image_path, mask_path, is_binary))
        if readers:
            tracks.append(
                ObjectTrack(root.name if directory == image_directory else directory.name, readers)
            )
    if tracks and values == {BACKGROUND} and not has_shapes:
        raise InputError(
            f"Every mask in {mask_directory} is empty. Label the object with 1, 2 or 255."
        )
    paths = [path for pair in all_pairs for path in pair]
    return Dataset(root, tracks=tracks, files=paths, skipped=+skipped)


def _list_file_pairs(
    image_directory: Path, mask_directory: Path, skipped: Counter[str]
) -> list[tuple[Path, Path]]:
    if not (image_paths := list_images(image_directory)):
        return []
    mask_paths = [*mask_directory.glob("[!.]*.json"), *list_images(mask_directory)]
    masks_by_stem = {mask_path.stem: mask_path for mask_path in mask_paths}
    pairs = []
    for image_path in image_paths:
        mask_path = masks_by_stem.get(image_path.stem) or masks_by_stem.get(image_path.name)
        if mask_path is None:
            raise InputError(
                f"{image_path} has no mask. "
                f"Add {mask_directory / image_path.stem}.png, or remove it."
            )
        pairs.append((image_path, mask_path))
    skipped[SKIPPED_MISSING_IMAGE] += len(masks_by_stem) - len({path for _, path in pairs})
    skipped["second mask file of an image"] += len(mask_paths) - len(masks_by_stem)
    return pairs


def _read_mask_values(image_path: Path, mask_path: Path) -> set[int]:
    """Return the mask's values. The image is read too, so that a bad pair fails before training."""
    _, labels = _read_labeled_image(image_path, mask_path, is_binary=False)
    values = set(np.flatnonzero(np.bincount(labels.ravel())).tolist())
    if unknown_values := values - {BACKGROUND, OBVERSE, REVERSE, IGNORE}:
        raise InputError(
            f"{mask_path} contains the value {min(unknown_values)}. "
            "Use 0 for background, 1 for the obverse, 2 for the reverse and 255 to ignore."
        )
    return values


def _read_labeled_image(image_path: Path, mask_path: Path, is_binary: bool) -> LabeledImage:
    labels = read_labels(mask_path)
    if is_binary:
        is_white = labels // IGNORE
        background_index = find_background_index(np.array([[0], [IGNORE]]), is_white)
        labels = (is_white != background_index) * np.uint8(SIDELESS)
    return pair_image_with_labels(image_path, labels, mask_path)


def _create_instance_readers(
    image_path: Path, labelme_path: Path, skipped: Counter[str]
) -> list[Callable[[], LabeledImage]]:
    content = read_labelme_file(labelme_path)
    scenes = [LabeledScene(image_path, content.labels, content.size)]
    dataset = build_dataset(image_path.parent, scenes, [labelme_path], content.skipped)
    skipped.update(dataset.skipped)
    return [
        partial(read_instance_image, scene, label)
        for scene in dataset.scenes
        for label in filter_mask_labels(scene.labels, skipped)
    ]
