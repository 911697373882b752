"""COCO annotation files: as published, and from CVAT, Roboflow and Label Studio."""

from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from coinkeras.common.storage.json_file import read_json
from coinkeras.data.datasets.dataset import Dataset
from coinkeras.data.datasets.paths import (
    SplitReaders,
    get_split_role,
    list_files,
    resolve_reference,
)
from coinkeras.data.datasets.scenes import build_dataset
from coinkeras.data.image_header import read_image_header
from coinkeras.data.labels import Label, LabeledScene, parse_name
from coinkeras.data.segmentation import (
    compute_points_box,
    compute_segmentation_box,
    get_box_corners,
    parse_points,
    rotate_points,
)
from coinkeras.errors import InputError

_ROBOFLOW_FILE = "_annotations.coco.json"
_UNSPLIT_FILES = ("instances.json", _ROBOFLOW_FILE, "result.json", "annotations.json")
_IMAGE_DIRECTORIES = ("images", "scenes", "JPEGImages")
_FLAGS = {"0": False, "0.0": False, "false": False, "none": False, "": False}
_FLAGS |= {"1": True, "1.0": True, "true": True}


def find_coco_splits(root: Path) -> SplitReaders:
    """Recognize a COCO dataset.

    Args:
        root: The dataset directory.

    Returns:
        The readers of `annotations/instances_SPLIT.json`, of `SPLIT/_annotations.coco.json` or of
        one of `_UNSPLIT_FILES`. Empty if `root` has another layout.
    """
    readers: SplitReaders = {}
    image_directories = [root / name for name in _IMAGE_DIRECTORIES]
    for path in sorted(root.glob("annotations/*.json")):
        name = path.stem.removeprefix("instances_")
        if name != path.stem or get_split_role(name):
            directories = [root / name, root / "images" / name, *image_directories, root]
            readers[name] = partial(_read_coco_file, root, path, directories)
    for path in sorted(root.glob(f"*/{_ROBOFLOW_FILE}")):
        directories = [path.parent / "images", path.parent]
        readers[path.parent.name] = partial(_read_coco_file, root, path, directories)
    unsplit_paths = [
        directory / x for directory in (root, root / "annotations") for x in _UNSPLIT_FILES
    ]
    if not readers and (unsplit_path := next(filter(Path.is_file, unsplit_paths), None)):
        readers[""] = partial(_read_coco_file, root, unsplit_path, [*image_directories, root])
    return readers


def _read_coco_file(root: Path, path: Path, image_directories: list[Path]) -> Dataset:
    content, skipped = read_json(path), Counter[str]()
    directories = list(filter(Path.is_dir, image_directories))
    try:
        names = {
            str(category["id"]): parse_name(category["name"]) for category in content["categories"]
        }
        scenes = {str(image["id"]): _parse_image(image, directories) for image in content["images"]}
        if len(scenes) < len(content["images"]) or len(names) < len(content["categories"]):
            raise ValueError("two images or two categories have the same id")
        for entry in content["annotations"]:
            scene, name = scenes.get(str(entry["image_id"])), names.get(str(entry["category_id"]))
            if scene is None or name is None:
                skipped["annotation with an unknown image_id or category_id"] += 1
            else:
                scene.labels.append(_parse_annotation(entry, name, scene))
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        raise InputError(f"{path} is not in COCO's format ({error!r}). Export it again.") from error
    info = content.get("info")
    if isinstance(info, dict) and info.get("contributor") == "Label Studio":
        scenes = {key: _correct_label_studio_scene(scene) for key, scene in scenes.items()}
    # A directory that other splits share has their images too.
    is_shared = len(find_coco_splits(root)) > 1 and directories[0].name in _IMAGE_DIRECTORIES
    images = [] if is_shared or directories[0] == root else list_files(directories[0])
    return build_dataset(root, scenes.values(), [path], skipped, images)


def _parse_image(image: dict[str, Any], directories: list[Path]) -> LabeledScene:
    has_size = image.get("width") and image.get("height")
    size = (int(image["width"]), int(image["height"])) if has_size else None
    return LabeledScene(resolve_reference(image["file_name"], directories), size=size)


def _parse_annotation(entry: dict[str, Any], name: str, scene: LabeledScene) -> Label:
    segmentation = _parse_segmentation(entry.get("segmentation"), scene)
    attributes = entry.get("attributes")
    is_cvat = isinstance(attributes, dict) and "occluded" in attributes
    attributes = attributes if isinstance(attributes, dict) else {}
    if entry.get("bbox"):
        x, y, w, h = parse_points(entry["bbox"]).ravel().tolist()
        box: tuple[float, ...] = (x, y, w, h)
    else:
        box = compute_segmentation_box(segmentation) if segmentation else (0, 0, 0, 0)
    if is_cvat and not segmentation and (angle_deg := float(attributes.get("rotation") or 0)):
        box = compute_points_box(rotate_points(get_box_corners(box), angle_deg))
    # CVAT sets iscrowd for every brush mask and ellipse, to say that it has run lengths.
    is_cvat_mask = is_cvat and isinstance(segmentation, dict)
    crowd_flag = attributes.get("is_crowd") if is_cvat_mask else entry.get("iscrowd")
    is_ignored = _parse_flag(crowd_flag) or _parse_flag(entry.get("ignore"))
    instance_id, track_id = (
        None if value is None else str(value)
        for value in (entry.get("id"), attributes.get("track_id", entry.get("track_id")))
    )
    side = str(attributes.get("side", ""))
    return Label(name, box, is_ignored, segmentation, instance_id, track_id, side)


def _parse_flag(value: object) -> bool:
    text = str(value).strip().lower()
    if text not in _FLAGS:
        raise ValueError(f"iscrowd or ignore is {text}, not 0 or 1")
    return _FLAGS[text]


def _parse_segmentation(segmentation: Any, scene: LabeledScene) -> Any:
    """Return the run lengths, the polygons that have at least three points, or None."""
    if not segmentation:
        return None
    if isinstance(segmentation, list):
        parts = segmentation if isinstance(segmentation[0], list) else [segmentation]
        if len(parts) > 2 and all(len(part) == 2 for part in parts):  # One polygon, as x, y pairs.
            parts = [parts]
        polygons = map(parse_points, parts)
        return [points.ravel().tolist() for points in polygons if len(points) >= 3] or None
    height, width = map(int, segmentation["size"])
    counts = segmentation["counts"]
    has_invalid_counts = not isinstance(counts, str) and sum(counts) != height * width
    if has_invalid_counts or scene.size not in (None, (width, height)):
        raise ValueError(f"the run lengths of a mask do not match the size of {scene.path.name}")
    return {"size": [height, width], "counts": counts}


def _correct_label_studio_scene(scene: LabeledScene) -> LabeledScene:
    """Undo Label Studio's scaling of polygons, but not boxes, by the stored image size."""
    if not (scene.size and scene.path.is_file()):
        return scene
    header = read_image_header(scene.path)
    if scene.size != header.stored_size or header.size == header.stored_size:
        return scene
    labels, scale = [], np.divide(header.size, scene.size)
    for label in scene.labels:
        if isinstance(label.segmentation, list):
            polygons = [(parse_points(x) * scale).ravel().tolist() for x in label.segmentation]
            label = replace(label, box=compute_segmentation_box(polygons), segmentation=polygons)
        labels.append(label)
    return LabeledScene(scene.path, labels, header.size)
