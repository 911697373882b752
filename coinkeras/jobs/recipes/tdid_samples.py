"""The sources of a detector's training and validation samples."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from coinkeras.augmentation.copy_paste.difficulty import DEFAULT_DIFFICULTY, Difficulty
from coinkeras.augmentation.copy_paste.scene_crops import sample_scene_crop
from coinkeras.augmentation.copy_paste.scenes import DetectionSample, sample_pasted_scene
from coinkeras.data.datasets.asset_pool import AssetPool, read_asset_pool, split_train_validation
from coinkeras.data.datasets.dataset import TARGETS_DIRECTORY
from coinkeras.data.datasets.reader import find_layout, read_dataset
from coinkeras.data.targets import list_targets, read_views
from coinkeras.errors import InputError
from coinkeras.jobs.train_request import DataSource

type Sampler = Callable[[np.random.Generator], DetectionSample]


def read_asset_pools(data: DataSource, more_data: Sequence[str]) -> tuple[AssetPool, AssetPool]:
    """Read the objects and backgrounds for copy-paste scenes.

    Args:
        data: The dataset.
        more_data: Additional dataset directories.

    Returns:
        The training pool and the validation pool.
    """
    roots = [data.root, *(Path(root).expanduser() for root in more_data)]
    return read_asset_pool(roots, data.split).split_holdout()


def has_targets(data: DataSource) -> bool:
    """Return whether a dataset labels targets whose views it contains.

    Args:
        data: The dataset.

    Returns:
        True if it is AVD or has a targets directory.
    """
    return (data.root / TARGETS_DIRECTORY).is_dir() or find_layout(data.root) == "avd"


def check_sample_sizes(scene_size: int, target_count: int, view_count: int) -> None:
    """Raise `InputError` for invalid recipe options.

    Args:
        scene_size: Edge length of a scene, in pixels.
        target_count: Targets per sample.
        view_count: Views per target.
    """
    if scene_size < 64 or scene_size % 32:
        raise InputError(f"recipe.scene={scene_size} must be a multiple of 32, and at least 64.")
    if min(target_count, view_count) < 1:
        raise InputError(
            f"recipe.targets={target_count} and recipe.views={view_count} must be at least 1."
        )


def build_samplers(
    data: DataSource,
    more_data: Sequence[str],
    scene_size: int,
    target_count: int,
    view_count: int,
    difficulty: Difficulty = DEFAULT_DIFFICULTY,
) -> list[Sampler]:
    """Build the functions that draw samples.

    A dataset with a targets directory yields crops of its own scenes. Any other dataset yields
    copy-paste scenes.

    Args:
        data: The dataset.
        more_data: Additional dataset directories for copy-paste scenes.
        scene_size: Edge length of a scene, in pixels.
        target_count: Targets per sample.
        view_count: Views per target.
        difficulty: The difficulty of copy-paste scenes.

    Returns:
        The training sampler and the validation sampler.
    """
    check_sample_sizes(scene_size, target_count, view_count)
    if not has_targets(data):
        return [
            partial(
                sample_pasted_scene,
                pool,
                scene_size,
                target_count,
                view_count,
                difficulty=difficulty,
            )
            for pool in read_asset_pools(data, more_data)
        ]
    if more_data:
        raise InputError(f"data.root={data.root} has its own targets. Omit recipe.more_data.")
    view_readers = {
        name: [
            partial(_read_view, path, name, index)
            for path in paths
            for index in range(len(read_views(path, name)))
        ]
        for name, paths in list_targets(data.root / TARGETS_DIRECTORY).items()
    }
    scenes = read_dataset(data.root, data.split).select_targets(view_readers).scenes
    return [
        partial(sample_scene_crop, split, view_readers, scene_size, target_count, view_count)
        for split in split_train_validation(scenes)
    ]


def _read_view(path: Path, target: str, index: int) -> np.ndarray:
    return read_views(path, target)[index]
