"""LabelMe annotation files."""

import base64
import io
import math
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from coinkeras.common.storage.json_file import read_json
from coinkeras.data.image_file import check_pixel_count
from coinkeras.data.labels import Label, merge_grouped_labels, parse_name
from coinkeras.data.segmentation import (
    compute_points_box,
    compute_segmentation_box,
    encode_mask,
    merge_segmentations,
    parse_points,
)
from coinkeras.errors import InputError

SKIPPED_NO_AREA = "annotation without an area (point, line or empty shape)"
# LabelMe's converters give these two labels a meaning.
_BACKGROUND_LABEL, _IGNORE_LABEL = "_background_", "__ignore__"
_POLYGON_TYPES = ("polygon", "rotation", "oriented_rectangle")
_ZERO_AREA_TYPES = ("point", "points", "line", "linestrip")
_REMEDY = "Save it again from LabelMe, or give the mask as a PNG."


@dataclass(frozen=True)
class LabelMeFile:
    """The content of a LabelMe file.

    Attributes:
        size: The image's (width, height), in pixels.
        image_reference: The image's path as the file gives it, or an empty string.
        labels: The instances. A rectangle has no segmentation.
        skipped: The number of unused shapes, by reason.
    """

    size: tuple[int, int]
    image_reference: str
    labels: list[Label]
    skipped: Counter[str]


def read_labelme_file(path: Path) -> LabelMeFile:
    """Read a LabelMe file.

    As in LabelMe, the shapes with the same label and group ID are one instance, each ungrouped
    shape is one instance, and a `_background_` shape erases the shapes before it.

    Args:
        path: The JSON file.

    Returns:
        Its content.
    """
    content = read_json(path, _REMEDY)
    try:
        size = int(content["imageWidth"]), int(content["imageHeight"])
        check_pixel_count(path, *size)
        labels: list[Label] = []
        for shape in content["shapes"]:
            label = _parse_shape(shape, size)
            if label.target == _BACKGROUND_LABEL:
                kept_region = encode_mask(~label.draw_mask(size[1], size[0]))
                labels = [_intersect_label(item, kept_region, size) for item in labels]
            else:
                labels.append(label)
    except InputError:
        raise
    except (
        ValueError,
        KeyError,
        TypeError,
        AttributeError,
        OSError,
        OverflowError,
        RecursionError,
    ) as error:
        raise InputError(
            f"{path} is not a LabelMe file with valid shapes, imageWidth and imageHeight. {_REMEDY}"
        ) from error
    nonempty_labels = [label for label in labels if min(label.box[2:]) > 0]
    return LabelMeFile(
        size,
        str(content.get("imagePath") or ""),
        merge_grouped_labels(nonempty_labels, size),
        +Counter({SKIPPED_NO_AREA: len(labels) - len(nonempty_labels)}),
    )


def _parse_shape(shape: dict[str, Any], size: tuple[int, int]) -> Label:
    """Convert one shape. A point or a line gets a box of size 0."""
    name, group_id = parse_name(shape["label"]), shape.get("group_id")
    points, shape_type = parse_points(shape["points"]), shape.get("shape_type") or "polygon"
    box: tuple[float, ...]
    if shape_type == "rectangle":
        box, segmentation = compute_points_box(points), None
    elif shape_type in _ZERO_AREA_TYPES or (shape_type in _POLYGON_TYPES and len(points) < 3):
        box, segmentation = (0, 0, 0, 0), None
    else:
        segmentation = encode_mask(_draw_shape(shape, shape_type, points, size))
        box = compute_segmentation_box(segmentation)
    instance_id = None if group_id is None else str(group_id)
    return Label(name, box, name == _IGNORE_LABEL, segmentation, instance_id)


def _draw_shape(
    shape: dict[str, Any], shape_type: str, points: np.ndarray, size: tuple[int, int]
) -> np.ndarray:
    """Return bool [H, W], rasterized by Pillow, as LabelMe does."""
    canvas, vertices = Image.new("1", size), [(x, y) for x, y in points.tolist()]
    if shape_type in _POLYGON_TYPES:
        ImageDraw.Draw(canvas).polygon(vertices, fill=1)
    elif shape_type == "circle":
        center, perimeter_point = vertices
        ImageDraw.Draw(canvas).circle(center, math.dist(center, perimeter_point), fill=1)
    elif shape_type == "mask":
        patch = np.array(Image.open(io.BytesIO(base64.b64decode(shape["mask"]))).convert("L"))
        left, top = points.min(axis=0).astype(int).tolist()
        canvas.paste(1, (left, top), Image.fromarray(patch > 0))
    else:
        raise ValueError(f"unknown shape_type {shape_type}")
    return np.asarray(canvas)


def _intersect_label(label: Label, region: dict[str, Any], size: tuple[int, int]) -> Label:
    if not label.segmentation:
        return label
    segmentation = merge_segmentations([label.segmentation, region], size, intersect=True)
    return replace(label, box=compute_segmentation_box(segmentation), segmentation=segmentation)
