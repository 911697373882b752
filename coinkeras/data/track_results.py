"""File names and CSV columns of tracking results, and a CSV reader."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from coinkeras.errors import InputError

TRACK_FILE = "track.csv"
FLIPS_FILE = "flips.csv"
OBJECTS_FILE = "objects.csv"
OBJECTS_DIRECTORY = "objects"
MEASUREMENT_COLUMNS = (
    *("p_obverse", "tilt_deg", "x", "y", "w", "h"),
    *("p_appearance", "p_shape", "p_flip", "tilt_outline_deg", "tilt_texture_deg", "i5", "i10"),
    *("p_network", "confidence"),
)
CORNER_COLUMNS = ("x0", "y0", "x1", "y1", "x2", "y2", "x3", "y3")
TRACK_COLUMNS = ("frame", "time_s", "visible", "side", *MEASUREMENT_COLUMNS, *CORNER_COLUMNS)
OBJECT_COLUMNS = ("name", "visible_frames", "flip_count", "final_side")
FLIP_COLUMNS = ("frame", "time_s", "to_side")
MASKS_PATTERN = "masks/[0-9][0-9][0-9][0-9][0-9]*.png"
_DELIMITERS = ",;\t"


def format_mask_name(index: int) -> str:
    """Return the path of a frame's mask.

    Args:
        index: Frame index.

    Returns:
        The path, relative to the results directory.
    """
    return f"masks/{index:05d}.png"


def read_rows(path: Path, columns: Sequence[str] = ()) -> Iterator[dict[str, str]]:
    """Read a CSV file one row at a time, skipping empty rows.

    Args:
        path: A UTF-8 file with a header, delimited by commas, semicolons or tabs.
        columns: The required column names, in lowercase. They match the header in any case.

    Yields:
        Each row's cells by column name.
    """
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        header = file.readline()
        dialect: dict[str, Any] = {
            "delimiter": max(_DELIMITERS, key=header.count),
            "skipinitialspace": True,
        }
        names = [name.strip() for name in next(csv.reader([header], **dialect), [])]
        names = [name.lower() if name.lower() in columns else name for name in names]
        reader = csv.DictReader(file, names, restval="", **dialect)
        if missing_columns := [name for name in columns if name not in names]:
            raise InputError(
                f"{path} has no column {missing_columns[0]}. Its first line must name "
                f"{','.join(columns)}, with commas between them."
            )
        yield from (row for row in reader if any(row.values()))
