"""Output directory checks and locks, and atomic file replacement."""

import errno
import hashlib
import io
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from coinkeras.errors import InputError

LOCK_FILE_NAME = ".coinkeras-lock"
_MAX_NAME_BYTES = 255


def check_writable(directory: Path) -> None:
    """Raise `InputError` if an output directory cannot be created or written to.

    Args:
        directory: The output directory. It need not exist, and is not created.
    """
    existing_path = next(filter(Path.exists, (directory, *directory.absolute().parents)))
    if not existing_path.is_dir():
        raise InputError(f"{existing_path} is a file, not a directory. Choose another output.")
    if not os.access(existing_path, os.W_OK):
        raise InputError(f"{existing_path} cannot be written to. Choose another output.")


def lock_directory(directory: Path) -> AbstractContextManager:
    """Create a directory and acquire its lock. A lock that is already held raises `InputError`.

    Args:
        directory: The output directory.

    Returns:
        A context manager that releases the lock. Process exit also releases it.
    """
    import filelock  # Importing it takes longer than most uses of this module.

    directory.mkdir(parents=True, exist_ok=True)
    try:
        return filelock.FileLock(directory / LOCK_FILE_NAME).acquire(blocking=False)
    except filelock.Timeout as error:
        raise InputError(
            f"Another run is writing to {directory}. Stop it, or choose another output."
        ) from error


def get_partial_path(path: Path) -> Path:
    """Return the temporary path that holds a file until it is complete.

    Args:
        path: The file's final path.

    Returns:
        A hidden sibling of `path`, whose name is within the limit of common file systems.
    """
    name = f".{path.name}.part"
    if len(encoded_name := os.fsencode(name)) > _MAX_NAME_BYTES:
        name = f".{hashlib.sha256(encoded_name).hexdigest()}.part"
    return path.with_name(name)


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Replace a file when the `with` block exits without an exception.

    Args:
        path: The file to replace or create.

    Yields:
        The temporary path that the block must write.
    """
    partial_path = get_partial_path(path)
    try:
        yield partial_path
        partial_path.replace(path)
    finally:
        partial_path.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes, durable: bool = False) -> None:
    """Replace a file, so that readers see either the old or the new content.

    Args:
        path: The file to replace or create.
        content: The new content.
        durable: Whether to call `fsync` before the rename, so that a power failure cannot
            truncate the file.
    """
    with replace_atomically(path) as partial_path, partial_path.open("wb") as file:
        file.write(content)
        if durable:
            file.flush()
            os.fsync(file.fileno())


def append_atomically(file: io.FileIO, content: bytes) -> None:
    """Append to a file. If the disk or a size limit has no room for all of it, append nothing.

    Args:
        file: An unbuffered file, positioned at its end.
        content: The bytes to append.
    """
    offset = file.tell()
    try:
        while content:
            content = content[file.write(content) :]
    except BaseException:
        file.truncate(file.seek(offset))
        raise


@contextmanager
def translate_disk_full_errors(path: Path) -> Iterator[None]:
    """Raise `OSError` if TensorFlow or `shutil.copytree` hits a full disk, quota or size limit.

    Args:
        path: The file name to report in the error.
    """
    try:
        yield
    except Exception as error:
        for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            if (message := os.strerror(code)) in str(error):
                raise OSError(code, message, str(path)) from error
        raise
