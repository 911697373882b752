"""The images and foregrounds from which synthetic detection scenes are composited."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from coinkeras.data.datasets.object_track import IGNORE, ObjectTrack
from coinkeras.data.datasets.reader import find_layout, read_dataset
from coinkeras.data.images import limit_image_size, list_images, read_image, read_rgba
from coinkeras.data.labels import LabeledScene
from coinkeras.data.sampling import sample_item, split_holdout
from coinkeras.errors import InputError

_MAX_IMAGE_SIZE = 640  # Of the larger dimension, in pixels.
_MIN_OBJECT_AREA = 600  # In pixels.
_NEIGHBOR_RADIUS_FRAMES = 3
_VIDEO_PROBABILITY = 0.1
_HOLDOUT_INTERVAL = 12
_MAX_SAMPLING_ATTEMPTS = 200

type ImageLoader = Callable[[], AnnotatedImage]


def split_train_validation[T](items: Sequence[T]) -> tuple[Sequence[T], Sequence[T]]:
    """Hold out every twelfth item for validation.

    Args:
        items: The items to split.

    Returns:
        (training items, validation items). A single item is in both.
    """
    training, validation = split_holdout(items, _HOLDOUT_INTERVAL, offset=0)
    return training or items, validation


@dataclass(frozen=True)
class AnnotatedImage:
    """An image with instance labels.

    Args:
        image: RGB uint8 [H, W, 3].
        labels: uint8 [H, W]: 0 for the background, and one positive label per object.
        object_labels: The labels of the objects that are large enough to use.
        neighbor_loaders: For a video frame, the loaders of the frames around it.
    """

    image: np.ndarray
    labels: np.ndarray
    object_labels: Sequence[int]
    neighbor_loaders: Sequence[Callable[[], Self]] = ()

    def sample_neighbor_frame(self, rng: np.random.Generator) -> Self:
        """Sample a temporally close frame of the same video.

        Args:
            rng: Random generator.

        Returns:
            That frame, or this image if it is not from a video.
        """
        return sample_item(self.neighbor_loaders, rng)() if self.neighbor_loaders else self


@dataclass(frozen=True)
class AssetPool:
    """The source data of synthetic scenes.

    Args:
        image_loaders: One loader per still image.
        videos: For each video, one loader per frame.
        multiview_objects: For each object, premultiplied RGBA uint8 views from several directions.
        coin_images: Straight-alpha RGBA uint8 images of coins.
    """

    image_loaders: Sequence[ImageLoader]
    videos: Sequence[Sequence[ImageLoader]] = ()
    multiview_objects: Sequence[Sequence[np.ndarray]] = ()
    coin_images: Sequence[np.ndarray] = ()

    def sample_image(self, rng: np.random.Generator) -> AnnotatedImage:
        """Sample a still image or a video frame.

        Args:
            rng: Random generator.

        Returns:
            An image with at least one usable object.

        Raises:
            InputError: If no sampled image has a usable object.
        """
        for _ in range(_MAX_SAMPLING_ATTEMPTS):
            use_video = self.videos and (
                not self.image_loaders or rng.random() < _VIDEO_PROBABILITY
            )
            loaders = sample_item(self.videos, rng) if use_video else self.image_loaders
            if (annotated_image := sample_item(loaders, rng)()).object_labels:
                return annotated_image
        raise InputError(
            f"None of {_MAX_SAMPLING_ATTEMPTS} sampled training images has an object of at least "
            f"{_MIN_OBJECT_AREA} pixels. Check the masks under data.root."
        )

    def split_holdout(self) -> tuple[Self, Self]:
        """Apply `split_train_validation` to each field.

        Returns:
            (training pool, validation pool).
        """
        training, validation = zip(*map(split_train_validation, vars(self).values()), strict=True)
        return type(self)(*training), type(self)(*validation)


def read_asset_pool(roots: Sequence[Path], split: str = "train") -> AssetPool:
    """Index the datasets in `roots`. Annotated images are loaded on demand.

    Args:
        roots: Directories, each a dataset that `read_dataset` recognizes, or else a directory of
            RGBA images. There, each subdirectory has the views of one object, and each top-level
            image is a coin.
        split: Name of the dataset split.

    Returns:
        The assets of all `roots`.

    Raises:
        InputError: If a root is not a directory, or no root has annotated images.
    """
    image_loaders, videos, object_views, coins = list[ImageLoader](), [], [], []
    for root in roots:
        if not root.is_dir():
            raise InputError(f"{root} is not a directory. Check data.root and recipe.more_data.")
        if find_layout(root):
            dataset = read_dataset(root, split)
            image_loaders += [
                partial(_load_cached_image, partial(_read_scene, scene)) for scene in dataset.scenes
            ]
            for track in dataset.tracks:
                if track.is_ordered:
                    videos.append(_create_frame_loaders(track))
                else:
                    image_loaders += _create_frame_loaders(track)
        else:
            coins += [read_rgba(path) for path in list_images(root)]
            view_paths = (list_images(path) for path in sorted(root.iterdir()) if path.is_dir())
            object_views += [list(map(_read_foreground, paths)) for paths in view_paths if paths]
    if not image_loaders and not videos:
        raise InputError(f"{roots[0]} contains no images with masks or boxes. Check data.root.")
    return AssetPool(image_loaders, videos, object_views, coins)


def _read_foreground(path: Path) -> np.ndarray:
    return cv2.cvtColor(read_rgba(path), cv2.COLOR_RGBA2mRGBA)


def _build_annotated_image(
    image: np.ndarray, labels: np.ndarray, neighbor_loaders: Sequence[ImageLoader] = ()
) -> AnnotatedImage:
    """Downscale `image` and `labels`, and list the objects that are neither small nor sparse."""
    image = limit_image_size(image, _MAX_IMAGE_SIZE)
    labels = limit_image_size(labels, _MAX_IMAGE_SIZE, is_label_map=True)
    usable_labels = []
    for label in np.flatnonzero(np.bincount(labels.ravel())[1:] >= _MIN_OBJECT_AREA) + 1:
        mask = (labels == label).astype(np.uint8)
        _, _, width, height = cv2.boundingRect(mask)
        if min(width, height) >= 12 and np.count_nonzero(mask) > 0.25 * width * height:
            usable_labels.append(int(label))
    return AnnotatedImage(image, labels, usable_labels, neighbor_loaders)


def _read_scene(scene: LabeledScene) -> AnnotatedImage:
    """Rasterize the objects from largest to smallest. An object without a mask fills its box."""
    image = read_image(scene.path)
    height, width = image.shape[:2]
    labels = np.zeros((height, width), np.uint8)
    annotations = [label for label in scene.labels if not label.is_ignored]
    annotations.sort(key=lambda annotation: -annotation.box[2] * annotation.box[3])
    for label, annotation in enumerate(annotations[:255], 1):
        labels[annotation.draw_mask(height, width)] = label
    return _build_annotated_image(image, labels)


def _create_frame_loaders(track: ObjectTrack) -> list[ImageLoader]:
    def load_frame(index: int) -> AnnotatedImage:
        image, labels = track[index]
        start, stop = max(0, index - _NEIGHBOR_RADIUS_FRAMES), index + _NEIGHBOR_RADIUS_FRAMES + 1
        mask = ((labels > 0) & (labels != IGNORE)).astype(np.uint8)
        return _build_annotated_image(image, mask, loaders[start:stop] if track.is_ordered else ())

    loaders: list[ImageLoader] = [
        partial(_load_cached_image, partial(load_frame, index)) for index in range(len(track))
    ]
    return loaders


@lru_cache(maxsize=1500)
def _load_cached_image(loader: ImageLoader) -> AnnotatedImage:
    return loader()
