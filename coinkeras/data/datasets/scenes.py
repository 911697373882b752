"""Checks that every layout shares: labels must refer to an existing image, as it is displayed."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from coinkeras.data.datasets.dataset import Dataset
from coinkeras.data.image_header import ImageHeader, read_image_header
from coinkeras.data.labelme import SKIPPED_NO_AREA
from coinkeras.data.labels import Label, LabeledScene
from coinkeras.data.segmentation import (
    compute_points_box,
    decode_mask,
    encode_mask,
    get_box_corners,
    parse_points,
)
from coinkeras.errors import InputError

SKIPPED_MISSING_IMAGE = "labeled image whose file is missing"
SKIPPED_UNLABELED_IMAGE = "image that no annotation file lists"
_SKIPPED_OUTSIDE = "annotation outside its image"


def build_dataset(
    root: Path,
    scenes: Iterable[LabeledScene],
    annotation_files: Iterable[Path],
    skipped: Counter[str],
    image_files: Iterable[Path] = (),
) -> Dataset:
    """Check scenes against their image files, and convert the labels to displayed pixels.

    Labels refer to an image's stored pixels if the scene's `size` is the stored size and not the
    displayed one. Where the two are equal, as after a rotation by 180°, the other scenes decide.

    Args:
        root: The dataset directory.
        scenes: The scenes as the annotation files describe them. Those of one file are merged.
        annotation_files: The files from which they were read.
        skipped: What the layout's reader has skipped.
        image_files: The images beside those of `scenes`, to count the unlabeled ones.

    Returns:
        The dataset. Every scene has its displayed `size`.
    """
    scenes = list(scenes)
    existing_scenes = [scene for scene in scenes if scene.path.is_file()]
    skipped[SKIPPED_MISSING_IMAGE] += len(scenes) - len(existing_scenes)
    headers = {scene.path: read_image_header(scene.path) for scene in existing_scenes}
    skipped[SKIPPED_UNLABELED_IMAGE] += len(set(image_files) - set(headers))
    uses_stored_pixels = any(
        scene.size == headers[scene.path].stored_size != headers[scene.path].size
        for scene in existing_scenes
    )
    labels_by_path: dict[Path, list[Label]] = {path: [] for path in headers}
    for scene in existing_scenes:
        header, labels = headers[scene.path], scene.labels
        if scene.size not in (None, header.size, header.stored_size):
            raise InputError(
                f"{scene.path} is {_format_size(header.size)} but its labels are for "
                f"{_format_size(scene.size or ())}. Export the images and the labels together."
            )
        if uses_stored_pixels and scene.size == header.stored_size:
            labels = [_orient_label(label, scene.path, header) for label in labels]
        for label in labels:
            if reason := _find_skip_reason(label, header.size):
                skipped[reason] += 1
            else:
                labels_by_path[scene.path].append(label)
    return Dataset(
        root,
        [LabeledScene(path, labels, headers[path].size) for path, labels in labels_by_path.items()],
        files=[*annotation_files, *headers],
        skipped=+skipped,
    )


def _format_size(size: Sequence[int]) -> str:
    return "×".join(map(str, size))


def _find_skip_reason(label: Label, size: tuple[int, int]) -> str | None:
    x, y, w, h = label.box
    if min(w, h) <= 0:
        return SKIPPED_NO_AREA
    return _SKIPPED_OUTSIDE if x >= size[0] or y >= size[1] or min(x + w, y + h) <= 0 else None


def _orient_label(label: Label, path: Path, header: ImageHeader) -> Label:
    """Convert a label from stored to displayed pixels."""
    mirror_x, mirror_y, transpose = header.mirror_x, header.mirror_y, header.transpose
    if not (mirror_x or mirror_y or transpose) or min(label.box[2:]) <= 0:
        return label

    def orient_points(points: np.ndarray) -> np.ndarray:
        points = np.where([mirror_x, mirror_y], header.stored_size - points, points)
        return points[:, ::-1] if transpose else points

    segmentation = label.segmentation
    if isinstance(segmentation, list):
        segmentation = [orient_points(parse_points(x)).ravel().tolist() for x in segmentation]
    elif segmentation:
        mask = decode_mask(segmentation, path, *header.stored_size[::-1])
        mask = mask[:: -1 if mirror_y else 1, :: -1 if mirror_x else 1]
        segmentation = encode_mask(mask.T if transpose else mask)
    box = compute_points_box(orient_points(get_box_corners(label.box)))
    return replace(label, box=box, segmentation=segmentation)
