"""Target views cropped from labeled instances, for a dataset without a targets directory."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from coinkeras.data.datasets.dataset import Dataset
from coinkeras.data.datasets.reader import find_complementary_split, read_dataset
from coinkeras.data.images import read_image
from coinkeras.data.labels import Label, LabeledScene

MAX_VIEW_COUNT = 4
_MIN_VIEW_SIZE = 8  # pixels

type Instance = tuple[LabeledScene, Label]


def write_instance_views(dataset: Dataset, directory: Path) -> tuple[Dataset, dict[str, list[str]]]:
    """Write views of each category in the layout of a targets directory.

    The views are the `MAX_VIEW_COUNT` largest instances in the training split. A category that is
    not there gets its largest instance in `dataset`, and that image is removed from the dataset.

    Args:
        dataset: The split to score.
        directory: An empty directory.

    Returns:
        The dataset without the images that gave a view, and those images by target name.
    """
    instances = {name: items[:1] for name, items in _group_instances(dataset.scenes).items()}
    if split := find_complementary_split(dataset, "train"):
        scored_paths = {scene.path for scene in dataset.scenes}
        scenes = read_dataset(dataset.root, split, dataset.layout).scenes
        training_instances = _group_instances(x for x in scenes if x.path not in scored_paths)
        instances |= {name: items[:MAX_VIEW_COUNT] for name, items in training_instances.items()}
    sources: dict[str, list[str]] = {}
    for category, items in instances.items():
        name = re.sub(r"[/\\\0]", "_", category).lstrip("._") or "unnamed"
        (directory / name).mkdir(exist_ok=True)
        paths = sources.setdefault(name, [])
        for scene, label in items:
            Image.fromarray(_crop_instance(scene, label)).save(
                directory / name / f"{len(paths)}.png"
            )
            paths.append(str(scene.path))
    source_paths = {scene.path for items in instances.values() for scene, _ in items}
    scenes = [scene for scene in dataset.scenes if scene.path not in source_paths]
    skipped = Counter({"image that gave a target's view": len(dataset.scenes) - len(scenes)})
    dataset = replace(dataset, scenes=scenes, skipped=dataset.skipped + skipped)
    if not instances or not any(scene.labels for scene in scenes):
        raise dataset.create_empty_error(
            "no box to score", "Add targets/ with a subdirectory of views for each label."
        )
    return dataset, sources


def _group_instances(scenes: Iterable[LabeledScene]) -> dict[str, list[Instance]]:
    """Return the usable instances by category, largest first."""
    instances = [
        (scene, label)
        for scene in scenes
        for label in scene.labels
        if not label.is_ignored and min(label.box[2:]) >= _MIN_VIEW_SIZE
    ]
    groups: dict[str, list[Instance]] = {}
    for scene, label in sorted(instances, key=lambda item: -item[1].box[2] * item[1].box[3]):
        groups.setdefault(label.target, []).append((scene, label))
    return groups


def _crop_instance(scene: LabeledScene, label: Label) -> np.ndarray:
    """Return RGBA uint8 [h, w, 4], transparent outside the instance's mask."""
    image = read_image(scene.path)
    rgba = np.dstack([image, label.draw_mask(*image.shape[:2]) * np.uint8(255)])
    x, y, w, h = label.box
    return rgba[max(round(y), 0) : round(y + h), max(round(x), 0) : round(x + w)]
