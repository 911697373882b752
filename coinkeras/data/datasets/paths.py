"""The files of a dataset: references to them, and directories that are splits."""

import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path, PurePosixPath

from natsort import natsorted

from coinkeras.data.datasets.dataset import TARGETS_DIRECTORY, Dataset
from coinkeras.data.images import is_image
from coinkeras.data.output_directory import JOURNAL_FILE

type SplitReaders = dict[str, Callable[[], Dataset]]
"""For each split's name, the function that reads it. The name is empty if there are no splits."""

_SPLIT_PATTERN = re.compile(r"(train|val|test)(?:ing|id|idation)?[\W_]?(?:\d{4})?", re.IGNORECASE)


def get_split_role(name: str) -> str | None:
    """Classify a split by its name.

    Args:
        name: A name such as `Train`, `valid` or `val2017`.

    Returns:
        `train`, `val`, `test` or None.
    """
    match = _SPLIT_PATTERN.fullmatch(name)
    return match[1].lower() if match else None


def find_split_directories(directory: Path) -> dict[str, Path]:
    """Find the subdirectories that are named as splits.

    Args:
        directory: Their parent, which need not exist.

    Returns:
        The subdirectories by name. If there are none, `directory` with an empty name.
    """
    paths = sorted(path for path in directory.glob("*/") if get_split_role(path.name))
    return {path.name: path for path in paths} or {"": directory}


def list_files(directory: Path, suffix: str | None = None) -> list[Path]:
    """List files recursively, except in hidden, target and output subdirectories.

    Args:
        directory: The directory, which need not exist.
        suffix: The suffix in lowercase, or None for images.

    Returns:
        The paths in natural order.
    """
    paths = []
    for parent, directory_names, file_names in directory.walk(follow_symlinks=True):
        directory_names[:] = [
            name
            for name in directory_names
            if not name.startswith((".", "__"))
            and name != TARGETS_DIRECTORY
            and not (parent / name / JOURNAL_FILE).exists()
        ]
        paths += [parent / name for name in file_names if not name.startswith(".")]
    matches = (x for x in paths if (x.suffix.lower() == suffix if suffix else is_image(x)))
    return natsorted(matches, key=str)


def index_images(paths: Iterable[Path]) -> dict[Path, Path]:
    """Index image files for look-up by the name of an annotation file.

    Args:
        paths: The image files.

    Returns:
        Each path by its path without the suffix.
    """
    return {path.with_suffix(""): path for path in paths}


def resolve_reference(reference: str, directories: Sequence[Path]) -> Path:
    """Locate a path that an annotation file gives, possibly as it was on another computer.

    Args:
        reference: A relative or absolute path, with either kind of slash.
        directories: The directories to which it may be relative, most likely first.

    Returns:
        The longest trailing part of `reference` that exists in one of `directories`. If none does,
        `reference` in the first of them.
    """
    parts = PurePosixPath(reference.replace("\\", "/")).parts
    # An absolute path is tried last, because a copied dataset must not refer to the original.
    start_indices = [*range(1, len(parts)), 0] if parts[:1] == ("/",) else range(len(parts))
    for start in start_indices:
        for directory in directories:
            if (path := directory.joinpath(*parts[start:])).exists():
                return path
    return directories[0].joinpath(*parts)
