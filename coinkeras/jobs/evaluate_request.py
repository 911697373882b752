"""The options of an evaluation, of a tracker or of a detector."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import ClassVar

from coinkeras.errors import InputError, format_suggestion
from coinkeras.jobs.preset_request import list_preset_fields
from coinkeras.jobs.track_job import TrackOutputRequest

TRACKING_DATASETS = ("flips", "real", "davis", "ctr", "frames")
DETECTION_DATASETS = ("coco", "yolo", "labelme", "cvat", "voc", "avd")
TRACKING_ONLY_OPTIONS = ("textures", "lag", "pictures", "obverse_only", "boxes")


@dataclass(frozen=True)
class BenchmarkSource:
    """The location of a benchmark dataset.

    Attributes:
        root: The dataset directory.
        split: The split, if the dataset has several.
    """

    root: Path
    split: str = "val"


@dataclass(frozen=True, kw_only=True)
class EvaluateRequest(TrackOutputRequest):
    """A preset, and the dataset to score it on.

    Attributes:
        dataset: flips, real, davis, ctr or frames for tracking; coco, yolo, labelme, cvat, voc or
            avd for detection.
        data: The dataset's location.
        clips: The clips, AVD rooms or images to score, as [a,b]; null is all.
        obverse_only: Whether to omit the reverse's prompt.
        boxes: Whether to prompt with the masks' bounding boxes instead of the masks.
    """

    tasks: ClassVar[tuple[str, ...]] = ("tracking", "detection")
    dataset: str
    data: BenchmarkSource
    clips: tuple[str, ...] = ()
    obverse_only: bool = False
    boxes: bool = False
    pictures: bool = False

    def __post_init__(self) -> None:
        task = get_dataset_task(self.dataset)
        invalid_names = sorted(set(self.overrides) - set(list_preset_fields(task)))
        if task == "detection":
            invalid_names += [
                field.name
                for field in fields(self)
                if field.name in TRACKING_ONLY_OPTIONS
                and getattr(self, field.name) != field.default
            ]
        if invalid_names:
            (other_task,) = set(self.tasks) - {task}
            raise InputError(f"{invalid_names[0]} is an option of {other_task} only. Remove it.")


def get_dataset_task(dataset: str | None) -> str:
    """Look up the task of a dataset layout, or raise `InputError`.

    Args:
        dataset: The value of the `dataset` option, or None if it is not set yet.

    Returns:
        "detection", or "tracking", which is also the result for None.
    """
    if dataset in DETECTION_DATASETS:
        return "detection"
    if dataset is None or dataset in TRACKING_DATASETS:
        return "tracking"
    remedy = format_suggestion(dataset, TRACKING_DATASETS + DETECTION_DATASETS)
    raise InputError(f"There is no dataset {dataset!r}. {remedy}")
