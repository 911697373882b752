"""The images from which scenes are composed, split into training and validation sets."""

import json
import re
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from coinkeras.augmentation.scenes.cutouts import read_cutout, read_instance
from coinkeras.augmentation.scenes.hands import Hand, build_hand
from coinkeras.data.images import read_image
from coinkeras.errors import InputError

_VALIDATION_PERIOD = 8
_MIN_INSTANCE_AREA = 1500
_IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp")
_FOOTWEAR_NAME = re.compile("shoe|boot|sneaker|sandal|slipper|loafer|cleat|asics|reebok|sperry")


class LazySequence[Item](Sequence[Item]):
    """A sequence that calls each item's loader on first access and keeps the result."""

    def __init__(self, loaders: Iterable[Callable[[], Item]]) -> None:
        self._loaders = list(loaders)
        self._cache: dict[int, Item] = {}

    def __len__(self) -> int:
        return len(self._loaders)

    def __getitem__(self, index: Any) -> Any:
        if index not in self._cache:
            self._cache[index] = self._loaders[index]()
        return self._cache[index]


@dataclass(frozen=True)
class SceneAssets:
    """Source images. Cutouts are premultiplied RGBA uint8. Only `images` must be non-empty.

    Attributes:
        images: RGB images, for backgrounds and textures.
        videos: Sequences of RGB frames, for backgrounds.
        coins: The two sides of each coin, as cutouts.
        cards: Cutouts of playing cards.
        hands: Hands with arms.
        objects: Cutouts of isolated objects.
        shoes: The footwear among `objects`.
        instances: Cutouts of segmented things in `images`.
        people: The persons among `instances`.
    """

    images: Sequence[np.ndarray]
    videos: Sequence[Sequence[np.ndarray]] = ()
    coins: Sequence[Sequence[np.ndarray]] = ()
    cards: Sequence[np.ndarray] = ()
    hands: Sequence[Hand] = ()
    objects: Sequence[np.ndarray] = ()
    shoes: Sequence[np.ndarray] = ()
    instances: Sequence[np.ndarray] = ()
    people: Sequence[np.ndarray] = ()

    def preload(self) -> None:
        """Decode every asset now, so that forked worker processes share the arrays."""
        for items in (*vars(self).values(), *self.videos, *self.coins):
            list(items)


def read_scene_assets(root: Path, split: Literal["train", "validation"]) -> SceneAssets:
    """Index the assets under `root`. Each file is decoded on first use.

    Args:
        root: A directory with any of coco/, salient/, davis2017/, world-coins/, coin-faces/,
            cards/, hands/ and objects/. Each may hold a subset of its files.
        split: About one name in eight belongs to "validation", the others to "train". The views
            of an object, the sides of a coin and the frames of a video stay together.

    Returns:
        The assets of `split`.
    """
    if split not in ("train", "validation"):
        raise InputError(f"split={split!r} is unknown. Use 'train' or 'validation'.")

    def list_groups(pattern: str, get_name: Callable[[Path], str]) -> list[list[Path]]:
        groups: dict[str, list[Path]] = {}
        for path in sorted(root.glob(pattern)):
            is_validation = zlib.crc32(get_name(path).encode()) % _VALIDATION_PERIOD == 0
            if path.suffix.lower() in _IMAGE_SUFFIXES and is_validation == (split == "validation"):
                groups.setdefault(get_name(path), []).append(path)
        return list(groups.values())

    def list_files(pattern: str) -> list[Path]:
        return [paths[0] for paths in list_groups(pattern, lambda path: path.stem)]

    coco, salient = list_files("coco/images/*"), list_files("salient/images/*")
    if not coco + salient:
        raise InputError(
            f"{root} has no {split} images in coco/images or salient/images. "
            "Pass the directory of the training data."
        )
    videos = list_groups("davis2017/JPEGImages/480p/*/*", lambda path: path.parent.name)
    coins = list_groups("world-coins/*", lambda path: path.stem.rpartition("-")[0])
    single_sides = list_files("coin-faces/*")
    coins += [single_sides[start : start + 2] for start in range(0, len(single_sides), 2)]
    views = list_groups("objects/*/*", lambda path: path.parent.name)
    objects = [path for paths in views for path in paths]
    instances = _index_instances(root / "coco", coco) + _index_instances(root / "salient", salient)
    return SceneAssets(
        images=_load_lazily(read_image, coco + salient),
        videos=[_load_lazily(read_image, paths) for paths in videos],
        coins=[_load_lazily(read_cutout, (paths[0], paths[-1])) for paths in coins],
        cards=_load_lazily(read_cutout, list_files("cards/*")),
        hands=_load_lazily(_read_hand, list_files("hands/*")),
        objects=_load_lazily(read_cutout, objects),
        shoes=_load_lazily(
            read_cutout, [path for path in objects if _FOOTWEAR_NAME.search(path.parent.name)]
        ),
        instances=LazySequence(loader for _, loader in instances),
        people=LazySequence(loader for category, loader in instances if category == "person"),
    )


def _load_lazily[Item](read: Callable[[Path], Item], paths: Iterable[Path]) -> Sequence[Item]:
    return LazySequence(partial(read, path) for path in paths)


def _read_hand(path: Path) -> Hand:
    return build_hand(read_cutout(path))


def _index_instances(
    directory: Path, image_paths: list[Path]
) -> list[tuple[str, Callable[[], np.ndarray]]]:
    """Return (category, loader) for each large instance that its image's border does not cut."""
    annotation_path = directory / "instances.json"
    if not annotation_path.is_file():
        return []
    content = json.loads(annotation_path.read_bytes())
    paths = {path.name: path for path in image_paths}
    images = {image["id"]: image for image in content["images"] if image["file_name"] in paths}
    categories = {category["id"]: category["name"] for category in content["categories"]}
    instances: list[tuple[str, Callable[[], np.ndarray]]] = []
    for annotation in content["annotations"]:
        image = images.get(annotation["image_id"])
        if not image or annotation.get("iscrowd") or annotation["area"] < _MIN_INSTANCE_AREA:
            continue
        x, y, width, height = annotation["bbox"]
        if min(x, y, image["width"] - x - width, image["height"] - y - height) > 1:
            loader = partial(read_instance, paths[image["file_name"]], annotation["segmentation"])
            instances.append((categories[annotation["category_id"]], loader))
    return instances
