"""Temporary directories that the next run removes if their process was killed."""

import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock


@contextmanager
def create_scratch_directory(
    parent: Path | None = None, prefix: str = "coinkeras-scratch-"
) -> Iterator[Path]:
    """Create a directory for a `with` block, and remove those that no process holds a lock on.

    Args:
        parent: An existing directory, or None for the system's temporary directory.
        prefix: The start of the directory's name. Directories with it in `parent` are removed.

    Yields:
        An empty directory that only its owner can read.
    """
    parent = parent or Path(tempfile.gettempdir())
    for abandoned_directory in parent.glob(f"{prefix}*/"):
        # It is in use (`Timeout` is an `OSError`), or it belongs to another user.
        with suppress(OSError), _lock_and_remove(abandoned_directory):
            pass
    directory = parent / f"{prefix}{uuid.uuid4().hex}"
    with _lock_and_remove(directory):
        directory.mkdir(mode=0o700)
        yield directory


@contextmanager
def _lock_and_remove(directory: Path) -> Iterator[None]:
    """Hold the lock file beside `directory`, and remove both afterwards."""
    lock_path = directory.with_name(f"{directory.name}.lock")
    lock = filelock.FileLock(lock_path).acquire(blocking=False)
    try:
        with lock:
            try:
                yield
            finally:
                shutil.rmtree(directory, ignore_errors=True)
    finally:
        lock_path.unlink(missing_ok=True)
