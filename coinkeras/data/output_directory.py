"""An output directory that can be reused without mixing runs or deleting unrelated files."""

import copy
import csv
import io
import json
import os
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from coinkeras.common.storage.atomic_write import (
    append_atomically,
    check_writable,
    get_partial_path,
    lock_directory,
    replace_atomically,
    write_atomically,
)
from coinkeras.data.images import is_image
from coinkeras.errors import InputError

JOURNAL_FILE = ".coinkeras-files"
JOURNAL_HEADER = "coinkeras results, format 1"
SUMMARY_FILE, SUMMARY_FORMAT = "summary.json", 1
# Text that starts with a letter but that spreadsheets still convert: TRUE, March-1, SEPT2.
_AUTO_CONVERTED_PATTERN = (
    r"(?i)true|false|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[\W\d]*\d"
)


def _escape_spreadsheet_cell(cell: Any) -> Any:
    """Quote a string that a spreadsheet would parse as a formula, a number or a date."""
    if not (isinstance(cell, str) and cell):
        return cell
    return (
        cell
        if cell[0].isalpha() and not re.fullmatch(_AUTO_CONVERTED_PATTERN, cell)
        else f"'{cell}"
    )


class OutputDirectory:
    """Records each file in a journal before it is written; the next run removes only those files.

    The constructor only validates the directory. Entering the context locks it and removes the
    previous results, so enter it after the inputs and the model have loaded. Leaving it records
    each file's checksum, and a previous result that no longer has it is an `InputError`.

    Args:
        root: The directory.
        result_patterns: Glob patterns of the results. A matching file that is not in the journal is
            an `InputError`.
        input_paths: The run's inputs, which must not be among the previous results.
    """

    def __init__(
        self, root: Path, result_patterns: Sequence[str], input_paths: Iterable[Path | None] = ()
    ) -> None:
        self.root, self._prefix = Path(root), ""
        check_writable(self.root)
        previous_results = self._read_journal()
        for pattern in result_patterns:
            for path in self.root.glob(pattern):
                if path.relative_to(self.root).as_posix() not in previous_results:
                    raise self._create_conflict_error(path)
        resolved_inputs = {Path(path).resolve() for path in input_paths if path}
        resolved_root = self.root.resolve()
        for name, checksum in previous_results.items():
            path = (resolved_root / name).parent.resolve() / Path(name).name
            if path in resolved_inputs or (path.parent in resolved_inputs and is_image(path)):
                raise InputError(
                    f"{self.root / name} is an input, and a result that this run would replace. "
                    "Copy it elsewhere, or choose another output."
                )
            if checksum is not None and path.is_file() and _compute_file_checksum(path) != checksum:
                raise InputError(
                    f"{self.root / name} was changed after coinkeras wrote it, and this run would "
                    "replace it. Move or delete it, or choose another output."
                )

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(lock_directory(self.root))
            self._remove_previous_results()
            journal = (self.root / JOURNAL_FILE).open("w", encoding="utf-8", buffering=1)
            self._journal = stack.enter_context(journal)
            self._journal.write(f"{JOURNAL_HEADER}\n")
            self._exit_stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        # On a full disk the checksums are omitted, as after a kill.
        with suppress(OSError), self._exit_stack:
            for name in self._read_journal():
                if (self.root / name).is_file():
                    entry = [name, _compute_file_checksum(self.root / name)]
                    self._journal.write(json.dumps(entry) + "\n")

    def get_subdirectory(self, name: str) -> Self:
        """Return a view of a subdirectory that shares this directory's journal.

        Args:
            name: The subdirectory's path, relative to `root`.

        Returns:
            An `OutputDirectory` whose `root` is the subdirectory.
        """
        subdirectory = copy.copy(self)
        subdirectory.root, subdirectory._prefix = self.root / name, f"{self._prefix}{name}/"
        return subdirectory

    def register_path(self, name: str) -> Path:
        """Record a new file in the journal and create its parent directories.

        Args:
            name: The file's path, relative to `root`. It must not exist.

        Returns:
            The path for the caller to write.
        """
        path = self.root / name
        if path.exists():
            raise self._create_conflict_error(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        self._journal.write(json.dumps(self._prefix + name) + "\n")
        return path

    def write_through_temporary(self, name: str) -> AbstractContextManager[Path]:
        """Create a file atomically, by renaming a temporary file.

        Args:
            name: The file's path, relative to `root`.

        Returns:
            A context manager that yields the temporary path and renames it on success.
        """
        return replace_atomically(self.register_path(name))

    def write_bytes(self, name: str, content: bytes) -> None:
        """Write a file atomically.

        Args:
            name: The file's path, relative to `root`.
            content: The complete file content.
        """
        write_atomically(self.register_path(name), content)

    def write_json(self, name: str, content: Any) -> None:
        """Write a JSON file atomically.

        Args:
            name: The file's path, relative to `root`.
            content: The value to serialize. Paths are written as strings.
        """
        self.write_bytes(name, json.dumps(content, indent=1, default=str).encode() + b"\n")

    def write_summary(self, summary: Mapping[str, Any]) -> None:
        """Write `SUMMARY_FILE`, adding the format version.

        Args:
            summary: The other fields of the file.
        """
        self.write_json(SUMMARY_FILE, {"format": SUMMARY_FORMAT, **summary})

    @contextmanager
    def open_table(
        self, name: str, columns: Sequence[str]
    ) -> Iterator[Callable[[Iterable[Any]], Any]]:
        """Create a CSV file and write its header.

        Args:
            name: The file's path, relative to `root`.
            columns: The column names.

        Yields:
            A function that appends a row, whole or not at all. Pass numbers as numbers, because
            strings are escaped for spreadsheets. None is an empty cell.
        """
        with self.register_path(name).open("wb", buffering=0) as file:

            def write_row(cells: Iterable[Any]) -> None:
                csv.writer(line := io.StringIO(), lineterminator="\n").writerow(cells)
                append_atomically(file, line.getvalue().encode())

            write_row(columns)
            yield lambda row: write_row(map(_escape_spreadsheet_cell, row))

    def _create_conflict_error(self, path: Path) -> InputError:
        return InputError(
            f"{path} was not written by coinkeras, and conflicts with a result file. "
            "Move it, or choose another output."
        )

    def _remove_previous_results(self) -> None:
        names = self._read_journal()
        for path in (self.root / name for name in names):
            # A name that is too long for the file system makes `unlink` fail even if it is missing.
            for existing_path in filter(os.path.lexists, (path, get_partial_path(path))):
                existing_path.unlink()
        directories = {self.root / parent for name in names for parent in Path(name).parents[:-1]}
        for directory in sorted(directories, reverse=True):
            with suppress(OSError):  # The directory contains other files.
                directory.rmdir()

    def _read_journal(self) -> dict[str, int | None]:
        """Return the journal's paths that are inside `root`, with their checksums if recorded.

        A line is a path, or a path and its checksum. A truncated last line is ignored.
        """
        journal = self.root / JOURNAL_FILE
        lines = journal.read_text("utf-8", "replace").split("\n")[:-1] if journal.exists() else []
        if lines and lines[0] != JOURNAL_HEADER:
            raise InputError(f"{journal} has an unknown format. Choose another output.")
        try:
            entries = map(json.loads, lines[1:])
            checksums = dict(tuple(x) if isinstance(x, list) else (x, None) for x in entries)
            paths = {name: Path(name) for name in checksums}
        except (ValueError, TypeError, RecursionError) as error:
            raise InputError(f"{journal} is damaged. Choose another output.") from error
        return {
            name: checksums[name]
            for name, path in paths.items()
            if not path.anchor and ".." not in path.parts
        }


def _compute_file_checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while chunk := file.read(2**20):
            checksum = zlib.crc32(chunk, checksum)
    return checksum
