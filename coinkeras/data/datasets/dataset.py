"""One split of a dataset, independent of its layout, with a count of what was not used."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from coinkeras.data.datasets.object_track import (
    SIDE_LABELS,
    SIDELESS,
    LabeledImage,
    ObjectTrack,
    pair_image_with_labels,
)
from coinkeras.data.labels import Label, LabeledScene, normalize_name
from coinkeras.errors import InputError

TARGETS_DIRECTORY = "targets"
"""The subdirectory of a dataset that contains the views of its targets."""
SKIPPED_CROWD = "annotation marked as a crowd or as ignored"
SKIPPED_BOX_ONLY = "annotation with a box but no mask"
_MAX_PRINTED_REASONS = 5


@dataclass(frozen=True)
class Dataset:
    """The labeled images of a split.

    Attributes:
        root: The dataset directory.
        scenes: The images with their instances. Empty if the labels are mask images.
        tracks: The objects with their masks. `select_masks` derives them from `scenes`.
        files: Every image and annotation file that is used.
        skipped: The number of unused items, by reason.
        layout: The layout's name.
        split: The split's name in the dataset, or an empty string if it has no splits.
    """

    root: Path
    scenes: Sequence[LabeledScene] = ()
    tracks: Sequence[ObjectTrack] = ()
    files: Sequence[Path] = ()
    skipped: Counter[str] = field(default_factory=Counter)
    layout: str = ""
    split: str = ""

    def select_masks(self) -> Self:
        """Keep the instances that have a mask, for training or scoring a tracker.

        Returns:
            The dataset with at least one track. Each instance is a track of one image, except
            that those with a side form one track per `Label.object_name`.
        """
        tracks, scenes, skipped = [*self.tracks], [], self.skipped.copy()
        side_readers: dict[str, list[Callable[[], LabeledImage]]] = {}
        for scene in self.scenes:
            scenes.append(replace(scene, labels=filter_mask_labels(scene.labels, skipped)))
            for label in scenes[-1].labels:
                reader = partial(read_instance_image, scene, label)
                if label.side:
                    side_readers.setdefault(label.object_name, []).append(reader)
                else:
                    name = f"{label.target}/{label.instance_id or len(tracks)}"
                    tracks.append(ObjectTrack(name, [reader]))
        tracks += [ObjectTrack(name, readers) for name, readers in side_readers.items()]
        dataset = replace(self, scenes=scenes, tracks=tracks, skipped=skipped)
        if not tracks:
            raise dataset.create_empty_error(
                "no image with a mask", "Label the objects with polygons or masks."
            )
        return dataset

    def select_targets(self, names: Iterable[str]) -> Self:
        """Keep the instances of the given targets, for training or scoring a detector.

        Args:
            names: The target names. They match categories regardless of case and separators.

        Returns:
            The dataset with at least one instance that is not ignored. Labels have `names`.
        """
        names = set(names)
        categories = {label.target for scene in self.scenes for label in scene.labels}
        names_by_key = {normalize_name(name): name for name in sorted(names)}
        matches = {
            category: category if category in names else names_by_key.get(normalize_name(category))
            for category in categories
        }
        scenes, skipped = [], self.skipped.copy()
        for scene in self.scenes:
            labels = []
            for label in scene.labels:
                if (name := matches[label.target]) is None:
                    skipped[f"annotation of {label.target!r}, which is not a target"] += 1
                    continue
                labels.append(replace(label, target=name))
                skipped[SKIPPED_CROWD] += label.is_ignored
            scenes.append(replace(scene, labels=labels))
        dataset = replace(self, scenes=scenes, skipped=+skipped)
        if all(label.is_ignored for scene in scenes for label in scene.labels):
            raise dataset.create_empty_error(
                "no box of one of its targets",
                f"Name the subdirectories of {TARGETS_DIRECTORY}/ after the labels, and set "
                "iscrowd to 0 for single objects.",
            )
        return dataset

    def summarize(self) -> dict[str, Any]:
        """Describe what was read.

        Returns:
            "layout", "split", "image_count" and "skipped", which maps each reason to a count.
        """
        return {
            "layout": self.layout,
            "split": self.split,
            "image_count": len(self.scenes) or sum(map(len, self.tracks)),
            "skipped": dict(self.skipped),
        }

    def format_summary(self) -> str:
        """Describe what was read.

        Returns:
            One line.
        """
        return format_data_summary(self.summarize())

    def create_empty_error(self, description: str, remedy: str) -> InputError:
        """Create the error for a dataset in which nothing is usable.

        Args:
            description: What it contains, such as `no image with a mask`.
            remedy: The last sentence.

        Returns:
            The error, which lists what was skipped.
        """
        split = f" in the split {self.split!r}" if self.split else ""
        skipped = _format_skipped(self.skipped)
        return InputError(f"{self.root} contains {description}{split}.{skipped} {remedy}")


def format_data_summary(summary: Mapping[str, Any]) -> str:
    """Describe what was read from a dataset.

    Args:
        summary: The fields of `Dataset.summarize`. "split" is optional.

    Returns:
        One line.
    """
    split = f", split {summary['split']}" if summary.get("split") else ""
    skipped = _format_skipped(summary["skipped"])
    return f"Used {summary['image_count']} images ({summary['layout']}{split}).{skipped}"


def _format_skipped(skipped: Mapping[str, int]) -> str:
    """Return a sentence with a leading space, or an empty string if nothing was skipped."""
    parts = [f"{count} × {reason}" for reason, count in (+Counter(skipped)).most_common()]
    if len(parts) > _MAX_PRINTED_REASONS:
        parts[_MAX_PRINTED_REASONS:] = [f"{len(parts) - _MAX_PRINTED_REASONS} more reasons"]
    return f" Skipped: {'; '.join(parts)}." if parts else ""


def filter_mask_labels(labels: Iterable[Label], skipped: Counter[str]) -> list[Label]:
    """Select the labels that have a mask and are not ignored.

    Args:
        labels: The labels of an image.
        skipped: Receives the counts of the others.

    Returns:
        The selected labels.
    """
    selected_labels = []
    for label in labels:
        if label.is_ignored or not label.segmentation:
            skipped[SKIPPED_CROWD if label.is_ignored else SKIPPED_BOX_ONLY] += 1
        else:
            selected_labels.append(label)
    return selected_labels


def read_instance_image(scene: LabeledScene, label: Label) -> LabeledImage:
    """Read an image with the label map of one instance.

    Args:
        scene: A scene whose `size` is known.
        label: One of its labels.

    Returns:
        The image, and a label map with the instance's side or `SIDELESS`.
    """
    assert scene.size
    labels = label.draw_mask(*scene.size[::-1]) * np.uint8(SIDE_LABELS.get(label.side, SIDELESS))
    return pair_image_with_labels(scene.path, labels, scene.path)
