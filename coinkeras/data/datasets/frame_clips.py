"""Clips from the labeled frames of videos, in any layout that has instance masks."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from coinkeras.data.datasets.clip import Clip, create_labeled_clip
from coinkeras.data.datasets.reader import read_dataset
from coinkeras.data.images import list_images
from coinkeras.data.labels import Label, LabeledScene
from coinkeras.errors import InputError

type FrameLabels = dict[int, tuple[LabeledScene, Label]]


def read_frame_clips(
    root: Path, split: str, skipped: Counter[str]
) -> dict[str, Callable[[], dict[str, Clip]]]:
    """Read a dataset in which each directory of images is a video.

    An object is a category, or a category with a track ID. The categories `obverse` and `reverse`
    are the sides of one object. It is scored on the frames in which it has a mask.

    Args:
        root: The dataset directory.
        split: The split, as for `read_dataset`.
        skipped: Receives the number of unused items, by reason.

    Returns:
        By directory name, the function that returns its clips by object name.
    """
    dataset = read_dataset(root, split).select_masks()
    skipped.update(dataset.skipped)
    videos: dict[Path, list[LabeledScene]] = {}
    for scene in dataset.scenes:
        if scene.labels:
            videos.setdefault(scene.path.parent, []).append(scene)
        else:
            skipped["frame without a mask"] += 1
    names = [directory.resolve().name for directory in videos]
    if len(set(names)) < len(names):
        raise InputError(f"{root} has two directories of frames with one name. Rename one.")
    return {
        name: partial(_create_clips, *video, dataset.files)
        for name, video in zip(names, videos.items(), strict=True)
    }


def _create_clips(
    directory: Path, scenes: Sequence[LabeledScene], files: Sequence[Path]
) -> dict[str, Clip]:
    indices = {path.name: index for index, path in enumerate(list_images(directory))}
    objects: dict[str, FrameLabels] = {}
    for scene in scenes:
        for label in scene.labels:
            frames = objects.setdefault(label.object_name, {})
            if (index := indices[scene.path.name]) in frames:
                raise InputError(
                    f"{scene.path} has two masks of {label.target!r}. "
                    "Give each object its own label or track, and group the parts of one object."
                )
            frames[index] = scene, label
    return {name: _create_clip(directory, frames, files) for name, frames in objects.items()}


def _create_clip(directory: Path, frames: FrameLabels, files: Sequence[Path]) -> Clip:
    def read_mask(index: int) -> np.ndarray:
        scene, label = frames[index]
        assert scene.size
        return label.draw_mask(*scene.size[::-1])

    sides = {index: label.side or "obverse" for index, (_, label) in frames.items()}
    if "obverse" not in sides.values():
        raise InputError(f"{directory} has masks of the reverse only. Label the obverse too.")
    has_sides = any(label.side for _, label in frames.values())
    return create_labeled_clip(directory, read_mask, sides, files, has_sides)
