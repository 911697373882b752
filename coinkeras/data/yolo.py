"""YOLO label files: one line per instance, in coordinates normalized by the image size."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from coinkeras.data.images import read_text
from coinkeras.data.labels import Label
from coinkeras.data.segmentation import compute_points_box, parse_points
from coinkeras.errors import InputError

# The corners of an oriented box can lie outside the image. Larger values are pixels.
_MAX_DISTANCE_FROM_CENTER = 1.0


def read_yolo_labels(
    path: Path,
    size: tuple[int, int],
    class_names: Mapping[int, str] | None = None,
    has_keypoints: bool = False,
) -> list[Label]:
    """Read lines of `class cx cy w h` or `class x0 y0 x1 y1 x2 y2 ...`.

    One more value at the end of a line is a track ID if it is an integer, or else a confidence.

    Args:
        path: The text file.
        size: The (width, height) of the displayed image, in pixels.
        class_names: The names by class index. Without them, a class is named by its index.
        has_keypoints: Whether each line is a box followed by keypoints, which are not read.

    Returns:
        One label per line. A box has no segmentation.
    """
    labels = []
    for line_number, line in enumerate(read_text(path).splitlines(), 1):
        if tokens := line.split():
            try:
                labels.append(
                    _parse_line(tokens[:5] if has_keypoints else tokens, size, class_names)
                )
            except ValueError as error:
                raise InputError(
                    f"Line {line_number} of {path} is not a YOLO label: {error}. Write a class "
                    "index and then cx cy w h or a polygon's x y pairs, from 0 to 1."
                ) from error
    return labels


def _parse_line(
    tokens: list[str], size: tuple[int, int], class_names: Mapping[int, str] | None
) -> Label:
    class_index, *values = map(float, tokens)
    if not class_index.is_integer() or class_index < 0:
        raise ValueError(f"{tokens[0]} is not a class index")
    if class_names and int(class_index) not in class_names:
        raise ValueError(f"class {tokens[0]} has no name among the {len(class_names)} classes")
    name = class_names[int(class_index)] if class_names else str(int(class_index))
    if len(values) < 4:
        raise ValueError(f"it has only {len(values)} coordinates")
    points = parse_points(values[: len(values) // 2 * 2])
    if (np.abs(points - 0.5) > _MAX_DISTANCE_FROM_CENTER).any():
        raise ValueError("its coordinates are not normalized")
    track_id = tokens[-1] if len(values) % 2 and tokens[-1].isdecimal() else None
    points *= size
    if len(points) > 2:
        polygons = [points.ravel().tolist()]
        return Label(name, compute_points_box(points), segmentation=polygons, track_id=track_id)
    center, box_size = points
    return Label(name, (*(center - box_size / 2).tolist(), *box_size.tolist()), track_id=track_id)
