"""Reads the files that the track job writes for named objects, also while it writes them."""

import csv
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from PIL import Image

from coinkeras.annotation_page.outline import trace_outline
from coinkeras.annotation_page.timeline import Timeline
from coinkeras.common.storage.json_file import read_json
from coinkeras.data.masks import SIDES
from coinkeras.data.output_directory import SUMMARY_FILE
from coinkeras.data.track_results import (
    OBJECTS_DIRECTORY,
    OBJECTS_FILE,
    TRACK_FILE,
    format_mask_name,
    read_rows,
)
from coinkeras.jobs.track_job import NAMED_RESULT_PATTERNS
from coinkeras.jobs.track_writer import RECTIFIED_NAME

_TIMELINE_COLUMNS = ("frame", "side", "confidence", "p_obverse")


class ResultReader:
    """The results in an output directory. Links that lead out of it are ignored.

    Args:
        root: The directory.
    """

    def __init__(self, root: Path) -> None:
        self.root = root

    def find_file(self, name: str) -> Path | None:
        """Locate a result.

        Args:
            name: A path relative to the directory, with forward slashes.

        Returns:
            The absolute path; None if it does not exist, or is not the name of a result.
        """
        if "\0" in name or not any(map(PurePosixPath(name).full_match, NAMED_RESULT_PATTERNS)):
            return None
        path = (self.root / name).resolve()
        return path if path.is_relative_to(self.root.resolve()) and path.is_file() else None

    def iterate_file_names(self) -> Iterator[str]:
        """Yield the relative path of each result."""
        paths = (path for pattern in NAMED_RESULT_PATTERNS for path in self.root.glob(pattern))
        return filter(self.find_file, (x.relative_to(self.root).as_posix() for x in paths))

    def list_object_names(self) -> list[str]:
        """Return the names of the objects that have a track."""
        paths = self.root.glob(f"{OBJECTS_DIRECTORY}/*/{TRACK_FILE}")
        return [x.parent.name for x in paths if self._find_object_file(x.parent.name, TRACK_FILE)]

    def get_summary_time(self) -> int | None:
        """Return when the last run ended, in nanoseconds; None unless it tracked named objects."""
        path = self.find_file(SUMMARY_FILE)
        return path.stat().st_mtime_ns if path and self.find_file(OBJECTS_FILE) else None

    def read_summary(self) -> dict[str, Any]:
        """Return the content of summary.json."""
        return read_json(self.root / SUMMARY_FILE, "Delete it, and track again.")

    def list_rectified_sides(self, name: str) -> list[str]:
        """Return the sides of the object `name` that have a rectified image."""
        return [x for x in SIDES if self._find_object_file(name, RECTIFIED_NAME.format(side=x))]

    def iterate_rows(self, name: str) -> Iterator[dict[str, str]]:
        """Yield the rows of the track of the object `name`."""
        if path := self._find_object_file(name, TRACK_FILE):
            yield from read_rows(path, _TIMELINE_COLUMNS)

    def read_timeline(self, name: str, frame_count: int) -> Timeline:
        """Summarize the track of the object `name`, in a video of `frame_count` frames."""
        timeline = Timeline(frame_count)
        for row in self.iterate_rows(name):
            index, side, confidence, p_obverse = (row[column] for column in _TIMELINE_COLUMNS)
            timeline.add_frame(int(index), side or None, float(confidence), float(p_obverse))
        return timeline

    def read_mask(self, name: str, index: int) -> np.ndarray | None:
        """Return the uint8 [H, W] labels of the object `name` on the frame `index`, if tracked."""
        path = self._find_object_file(name, format_mask_name(index))
        return np.asarray(Image.open(path)) if path else None

    def describe_result(self, name: str, index: int) -> dict[str, Any] | None:
        """Describe a result for the page.

        Args:
            name: The object's name.
            index: The frame index.

        Returns:
            The fields of `Outline`, "side" and "confidence"; None if the frame is not tracked.
        """
        path = self._find_object_file(name, TRACK_FILE)
        if path is None or (mask := self.read_mask(name, index)) is None:
            return None
        with path.open(encoding="utf-8") as file:  # Parsing every row would be 50 times slower.
            prefixes = "frame,", f"{index},"
            row = next(csv.DictReader(line for line in file if line.startswith(prefixes)), None)
        if row is None:
            return None
        return {
            **trace_outline(mask),
            "side": row["side"] or None,
            "confidence": float(row["confidence"]),
        }

    def _find_object_file(self, name: str, file_name: str) -> Path | None:
        return self.find_file(f"{OBJECTS_DIRECTORY}/{name}/{file_name}")
