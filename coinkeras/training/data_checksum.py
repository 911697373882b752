"""The checksum by which a run identifies its training data. This does not import TensorFlow."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from coinkeras.data.output_directory import JOURNAL_FILE
from coinkeras.training.run_directory import is_run_directory

# Files that no dataset reader opens: documents, programs, logs, archives and saved models.
_IGNORED_SUFFIXES = frozenset(
    ".md .pdf .html .py .pyc .ipynb .sh .log .out .db .zip .tar .gz .keras .safetensors".split()
)


def compute_data_checksum(root: Path, paths: Iterable[Path]) -> str:
    """Hash the names and the contents of data files.

    Args:
        root: The directory to which the names are relative.
        paths: Files and directories. In a directory, hidden files and the directories of runs and
            of results are not data.

    Returns:
        The SHA-256 hex digest. It does not depend on the location of `root` or on file times.
    """
    files = {
        file for path in paths for file in ([path] if path.is_file() else _list_data_files(path))
    }
    digest = hashlib.sha256()
    for path in sorted(files):
        with path.open("rb") as file:
            file_digest = hashlib.file_digest(file, "sha256").digest()
        digest.update(os.fsencode(os.path.relpath(path, root)) + b"\0" + file_digest)
    return digest.hexdigest()


def _list_data_files(directory: Path, ancestors: tuple[Path, ...] = ()) -> Iterator[Path]:
    if (real_path := directory.resolve()) in ancestors:  # A cycle of symbolic links.
        return
    for path in directory.glob("[!.]*"):
        if path.is_file() and path.suffix.lower() not in _IGNORED_SUFFIXES:
            yield path
        elif path.is_dir() and not is_run_directory(path) and not (path / JOURNAL_FILE).exists():
            yield from _list_data_files(path, (*ancestors, real_path))
