"""Labeled instances, independent of the tool that exported them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from coinkeras.data.segmentation import (
    compute_points_box,
    decode_mask,
    get_box_corners,
    merge_segmentations,
)

SIDES = ("obverse", "reverse")
"""In a mask the obverse is 1 and the reverse is 2."""


@dataclass(frozen=True)
class Label:
    """A ground-truth instance.

    Attributes:
        target: The category name.
        box: (x, y, w, h), in pixels.
        is_ignored: Whether it counts as neither a miss nor a false positive.
        segmentation: COCO polygons or run lengths, or None if only the box is known.
        instance_id: The ID of its annotation or its group of shapes, if it has one.
        track_id: The ID that it shares with the same object's labels in other frames, if any.
        side_attribute: The value of its attribute `side`, or an empty string.
    """

    target: str
    box: Sequence[float]
    is_ignored: bool = False
    segmentation: Any = None
    instance_id: str | None = None
    track_id: str | None = None
    side_attribute: str = ""

    @property
    def side(self) -> str | None:
        """The side that the category name or the attribute `side` gives, or None."""
        names = map(normalize_name, (self.target, self.side_attribute))
        return next((name for name in names if name in SIDES), None)

    @property
    def object_name(self) -> str:
        """A name that the labels of one object share in all images, whichever side they show."""
        # A track has one category, so sides that are categories have different track IDs.
        if normalize_name(self.target) in SIDES:
            return "object"
        return self.target if self.track_id is None else f"{self.target}-{self.track_id}"

    def draw_mask(self, height: int, width: int) -> np.ndarray:
        """Rasterize the segmentation or, without one, the box.

        Args:
            height: Image height, in pixels.
            width: Image width, in pixels.

        Returns:
            bool [height, width].
        """
        corners = get_box_corners(self.box).clip(0, (width, height))
        segmentation = self.segmentation or [corners.ravel().tolist()]
        return decode_mask(segmentation, repr(self.target), height, width).view(bool)


@dataclass(frozen=True)
class LabeledScene:
    """An image with its ground truth.

    Attributes:
        path: The image file.
        labels: The instances in it.
        size: The (width, height) to which the labels' coordinates refer, if it is known.
    """

    path: Path
    labels: list[Label] = field(default_factory=list)
    size: tuple[int, int] | None = None


def parse_name(value: object) -> str:
    """Convert a category name from an annotation file, or raise `ValueError` if it is empty.

    Args:
        value: A string or a number.

    Returns:
        The name without surrounding spaces, and with composed accents.
    """
    if not isinstance(value, str | int | float) or not (name := str(value).strip()):
        raise ValueError("a category has no name")
    return unicodedata.normalize("NFC", name)


def normalize_name(name: str) -> str:
    """Reduce a category or directory name to a key that ignores case and word separators.

    Args:
        name: The name, such as `Twix Bar`.

    Returns:
        The key, which `twix_bar` also has.
    """
    return re.sub(r"[\s_/\\-]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip(" .")


def merge_grouped_labels(labels: Iterable[Label], size: tuple[int, int]) -> list[Label]:
    """Merge the shapes that have the same category and `instance_id`.

    Args:
        labels: One label per shape. Those without `instance_id` remain separate.
        size: The image's (width, height), in pixels.

    Returns:
        One label per instance. If a group has both masks and boxes, its masks define it.
    """
    groups: dict[Any, list[Label]] = {}
    for index, label in enumerate(labels):
        key = index if label.instance_id is None else (label.target, label.instance_id)
        groups.setdefault(key, []).append(label)
    merged_labels = []
    for group in groups.values():
        parts = [label for label in group if label.segmentation] or group
        label = parts[0]
        if len(parts) > 1:
            corners = np.concatenate([get_box_corners(part.box) for part in parts])
            segmentations = [part.segmentation for part in parts]
            segmentation = merge_segmentations(segmentations, size) if label.segmentation else None
            label = replace(label, box=compute_points_box(corners), segmentation=segmentation)
        merged_labels.append(label)
    return merged_labels


def name_labels(labels: Sequence[Label]) -> dict[str, Label]:
    """Give each label of an image a name by which the user can select it.

    Args:
        labels: The labels, after `merge_grouped_labels`.

    Returns:
        The labels by category name. If several share it, `:ID` follows, with the `instance_id` or
        else the first unused number from 1.
    """
    label_counts = Counter(label.target for label in labels)
    used_names = {f"{label.target}:{label.instance_id}" for label in labels} | set(label_counts)
    named_labels = {}
    for label in labels:
        if label_counts[label.target] == 1:
            name = label.target
        elif label.instance_id is not None:
            name = f"{label.target}:{label.instance_id}"
        else:
            candidates = (f"{label.target}:{number}" for number in count(1))
            name = next(candidate for candidate in candidates if candidate not in used_names)
        used_names.add(name)
        named_labels[name] = label
    return named_labels
