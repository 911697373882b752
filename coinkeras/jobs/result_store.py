"""A temporary database for the results that cannot be written until both directions have run."""

import pickle
import sqlite3
import zlib

from coinkeras.jobs.tracked_frame import Results
from coinkeras.tracking.result import TrackResult


class ResultStore:
    """Results by frame, object and direction, in a file that does not outlive the process."""

    def __init__(self) -> None:
        # Without a file name, SQLite spills its page cache to an unlinked temporary file.
        self._database = sqlite3.connect("", autocommit=True)
        self._database.execute(
            "CREATE TABLE results (frame, name TEXT, is_backward, content,"
            " PRIMARY KEY (frame, name, is_backward))"
        )

    def close(self) -> None:
        """Delete the database."""
        self._database.close()

    def add_result(self, index: int, name: str, result: TrackResult, is_backward: bool) -> None:
        """Store a result.

        Args:
            index: The frame index.
            name: The object's name.
            result: With a cropped mask.
            is_backward: The direction that it was tracked in.
        """
        row = index, name, is_backward, zlib.compress(pickle.dumps(result), 1)
        try:
            self._database.execute("INSERT INTO results VALUES (?, ?, ?, ?)", row)
        except sqlite3.OperationalError as error:
            raise OSError(f"The temporary directory cannot be written to: {error}") from error

    def read_forward_result(self, index: int, name: str) -> TrackResult:
        """Read one stored result of the forward direction.

        Args:
            index: The frame index.
            name: The object's name.

        Returns:
            The result.
        """
        query = "SELECT content FROM results WHERE frame = ? AND name = ? AND NOT is_backward"
        return _decode_result(*self._database.execute(query, (index, name)).fetchone())

    def read_results(self, index: int) -> tuple[Results, frozenset[str]]:
        """Read the results on a frame. A backward result replaces the object's forward one.

        Args:
            index: The frame index.

        Returns:
            The results by object name, and the names of the backward ones.
        """
        query = (
            "SELECT name, is_backward, content FROM results WHERE frame = ? ORDER BY is_backward"
        )
        rows = self._database.execute(query, (index,)).fetchall()
        backward_names = frozenset(name for name, is_backward, _ in rows if is_backward)
        return {name: _decode_result(content) for name, _, content in rows}, backward_names

    def remove_backward_results(self, name: str, indices: range) -> None:
        """Remove results of the backward direction, which restores the forward ones.

        Args:
            name: The object's name.
            indices: The frame indices.
        """
        self._database.execute(
            "DELETE FROM results WHERE frame >= ? AND frame < ? AND name = ? AND is_backward",
            (indices.start, indices.stop, name),
        )

    def get_frame_indices(self) -> range:
        """Return the indices from the first stored frame to the last."""
        query = "SELECT ifnull(min(frame), 0), ifnull(max(frame) + 1, 0) FROM results"
        return range(*self._database.execute(query).fetchone())


def _decode_result(content: bytes) -> TrackResult:
    return pickle.loads(zlib.decompress(content))
