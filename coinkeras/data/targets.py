"""Views of the detector's targets, from a directory or from arrays."""

import re
from pathlib import Path

import cv2
import numpy as np

from coinkeras.common.storage.json_file import read_json
from coinkeras.data.annotation import Annotation, binarize_mask
from coinkeras.data.images import list_images, read_rgba, validate_pixels
from coinkeras.data.labels import normalize_name
from coinkeras.data.masks import check_mask_size, read_regions
from coinkeras.errors import InputError

MAX_TARGETS, MAX_VIEWS, MAX_TOTAL_VIEWS = 1000, 200, 5000
"""`MAX_VIEWS` is per target; `MAX_TOTAL_VIEWS` is over all targets."""
_MIN_OBJECT_SIZE = 4  # pixels
_INSTANCE_SUFFIX = re.compile(r":\d+$")  # As in "tea:2", from `name_labels`.
_TDID_DIRECTORY, _TDID_SUFFIX = re.compile(r"target_\d+"), re.compile(r"_target_\d+$")


def check_target_counts(view_counts: dict[str, int], source: Path | str) -> None:
    """Raise `InputError` for too many targets or views, or for a target without views.

    Args:
        view_counts: The number of views by target name.
        source: The name of the target collection in error messages.
    """
    for name, count in view_counts.items():
        if not count:
            raise InputError(f"{source} has no images of {name!r}. Add at least one view of it.")
        if count > MAX_VIEWS:
            raise InputError(f"{source} has {count} views of {name!r}. Keep at most {MAX_VIEWS}.")
    for count, limit, item_name in (
        (len(view_counts), MAX_TARGETS, "targets"),
        (sum(view_counts.values()), MAX_TOTAL_VIEWS, "views"),
    ):
        if count > limit:
            raise InputError(
                f"{source} has {count} {item_name}, over the limit of {limit}. Split them."
            )


def list_targets(path: Path) -> dict[str, list[Path]]:
    """List the view files of each target.

    Args:
        path: A directory in which each subdirectory and each top-level image names a target, or a
            single image; or TDID's `target_0/`, `target_1/`, each with one view of every target.

    Returns:
        Image paths by target name.
    """
    if path.is_file():
        return {path.stem: [path]}
    top_level_images = list_images(path)
    directories = (
        entry
        for entry in sorted(path.iterdir())
        if entry.is_dir() and not entry.name.startswith((".", "__"))
    )
    targets = {directory.name: list_images(directory) for directory in directories}
    if not top_level_images:
        targets = _regroup_tdid_views(targets)
    for view in top_level_images:
        targets.setdefault(view.stem, []).append(view)
    if not targets:
        raise InputError(f"{path} contains no images. Add a directory of views for each target.")
    check_target_counts({name: len(views) for name, views in targets.items()}, path)
    return targets


def read_views(path: Path, target: str) -> list[np.ndarray]:
    """Read the views in an image, which the JSON file of the same stem annotates if there is one.

    The JSON file contains {"box": [x, y, w, h]} or LabelMe shapes. Each instance is a view.

    Args:
        path: The image file.
        target: The target name, which selects among several LabelMe labels.

    Returns:
        At least one view, each RGBA uint8 [H, W, 4].
    """
    pixels, annotation_path = read_rgba(path), path.with_suffix(".json")
    if not annotation_path.is_file():
        return [convert_to_view(pixels, path)]
    content = read_json(annotation_path, 'Write it as {"box": [x, y, w, h]}.')
    if isinstance(content, dict) and content.get("box") is not None:
        return [convert_to_view(Annotation(pixels, box=content["box"]), annotation_path)]
    regions = read_regions(annotation_path)
    labels = {name: _INSTANCE_SUFFIX.sub("", name) for name in regions}
    masks = [
        regions[name]
        for name, label in labels.items()
        if len(set(labels.values())) == 1 or normalize_name(label) == normalize_name(target)
    ]
    if not masks:
        raise InputError(
            f"{annotation_path} annotates {', '.join(regions) or 'nothing'}. "
            f"Label the target's shape {target!r}."
        )
    return [convert_to_view(Annotation(pixels, mask), annotation_path) for mask in masks]


def convert_to_view(view: np.ndarray | Annotation, source: Path | str) -> np.ndarray:
    """Convert an image to a view: crop it to its box, or make it transparent outside its mask.

    Args:
        view: uint8 [H, W], [H, W, 3] or [H, W, 4], or an `Annotation` of such an image.
        source: The view's name in error messages.

    Returns:
        RGBA uint8 [H, W, 4].
    """
    annotation = view if isinstance(view, Annotation) else Annotation(view)
    pixels = validate_pixels(annotation.image, source)
    pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA) if pixels.shape[2] == 3 else pixels
    if annotation.mask is not None:
        name = f"The mask of {source}"
        mask = check_mask_size(binarize_mask(annotation.mask, name), name, pixels, "its image")
        pixels = np.dstack([pixels[..., :3], np.where(mask, pixels[..., 3], 0)])
    elif annotation.box is not None:
        try:
            x, y, w, h = (round(value) for value in annotation.box)
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"The box of {source} is not four numbers: x, y, w, h.") from error
        height, width = pixels.shape[:2]
        pixels = pixels[max(y, 0) : max(y + h, 0), max(x, 0) : max(x + w, 0)]
        if 2 * pixels[..., 0].size < w * h:
            raise InputError(
                f"The box of {source}, {[x, y, w, h]}, is mostly outside its {width}×{height} "
                "image. Give it as x, y, w, h in that image's pixels."
            )
    elif len(annotation.points):
        raise InputError(f"{source} has only points. Give a target's view a mask or a box.")
    opaque_mask = pixels[..., 3] > 127
    if min(opaque_mask.any(0).sum(), opaque_mask.any(1).sum()) < _MIN_OBJECT_SIZE:
        raise InputError(
            f"{source} shows nothing: it is transparent, or its box or mask is empty or outside "
            f"the image. The object must be at least {_MIN_OBJECT_SIZE} pixels in width and height."
        )
    return pixels


def _regroup_tdid_views(directories: dict[str, list[Path]]) -> dict[str, list[Path]]:
    """Group views by their file names if the directories are TDID's; otherwise change nothing.

    There, a file is `target_N/NAME_target_N.jpg`, or is `NAME.jpg` in each of several directories.
    """
    views = [view for paths in directories.values() for view in paths]
    targets: dict[str, list[Path]] = {}
    for view in views:
        targets.setdefault(_TDID_SUFFIX.sub("", view.stem), []).append(view)
    has_suffixes = all(_TDID_SUFFIX.search(view.stem) for view in views)
    has_shared_names = all(
        len(paths) == len(directories) > 1 and not name.isdecimal()
        for name, paths in targets.items()
    )
    is_tdid = views and all(map(_TDID_DIRECTORY.fullmatch, directories))
    return targets if is_tdid and (has_suffixes or has_shared_names) else directories
