"""Atomic creation of version directories in a model base path. Does not import TensorFlow."""

import errno
import shutil
from collections.abc import Callable
from pathlib import Path

from coinkeras.common.storage.atomic_write import check_writable, translate_disk_full_errors
from coinkeras.common.storage.scratch_directory import create_scratch_directory
from coinkeras.errors import InputError


def check_base_path(base_path: Path) -> None:
    """Raise `InputError` if a path is not writable or is itself a version directory.

    Args:
        base_path: TF Serving's model base path, which need not exist.
    """
    check_writable(base_path)
    if (base_path / "saved_model.pb").exists():
        raise InputError(f"{base_path} is one version of a model. Export to its parent directory.")


def add_version(base_path: Path, write_model: Callable[[Path], None]) -> Path:
    """Write a model, copy it to a staging directory, and rename that to the next version number.

    Args:
        base_path: TF Serving's model base path.
        write_model: Writes the model into the empty directory that it receives.

    Returns:
        The version's directory.
    """
    check_base_path(base_path)
    base_path.mkdir(parents=True, exist_ok=True)
    with (
        create_scratch_directory() as scratch_directory,
        create_scratch_directory(base_path, ".staging-") as staging_directory,
    ):
        # Write outside `base_path`, because TensorFlow reads brackets in a path as a glob pattern.
        # Use a subdirectory, because only its owner can read a temporary directory.
        (model_directory := scratch_directory / "model").mkdir()
        with translate_disk_full_errors(model_directory):
            write_model(model_directory)
        with translate_disk_full_errors(base_path):
            staged_model = shutil.copytree(model_directory, staging_directory / "model")
        while True:
            versions = [int(path.name) for path in base_path.iterdir() if path.name.isdecimal()]
            try:
                return staged_model.rename(base_path / str(max(versions, default=0) + 1))
            except OSError as error:  # A concurrent export may have created this version.
                if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                    raise
