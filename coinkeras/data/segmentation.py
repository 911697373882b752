"""Instance geometry in COCO's representation: boxes, polygons and run lengths."""

import math
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pycocotools import mask as rle

from coinkeras.errors import InputError

MAX_COORDINATE = 1e6  # pycocotools allocates memory in proportion to a polygon's perimeter.

# pycocotools 2.0.11 warns on every mask it decodes with NumPy 2.
warnings.filterwarnings("ignore", "__array__ implementation", module="pycocotools")


def parse_points(coordinates: ArrayLike) -> np.ndarray:
    """Convert coordinates to points, or raise `ValueError`.

    Args:
        coordinates: Numbers in the order x0, y0, x1, y1, ..., flat or in pairs.

    Returns:
        float64 [N, 2].
    """
    points = np.asarray(coordinates, float).reshape(-1, 2)
    if not (np.abs(points) <= MAX_COORDINATE).all():
        raise ValueError(f"a coordinate is not a number within ±{MAX_COORDINATE:.0f}")
    return points


def compute_points_box(points: np.ndarray) -> tuple[float, ...]:
    """Compute the bounding box of points.

    Args:
        points: [N, 2], as (x, y).

    Returns:
        (x, y, w, h).
    """
    return (*points.min(axis=0).tolist(), *np.ptp(points, axis=0).tolist())


def get_box_corners(box: Sequence[float]) -> np.ndarray:
    """Return the corners of a box, clockwise from the top left.

    Args:
        box: (x, y, w, h).

    Returns:
        float64 [4, 2].
    """
    x, y, w, h = box
    return np.array([[x, y], [x + w, y], [x + w, y + h], [x, y + h]], float)


def rotate_points(points: np.ndarray, angle_deg: float) -> np.ndarray:
    """Rotate points about their mean, clockwise on the screen.

    Args:
        points: [N, 2], as (x, y).
        angle_deg: The angle, in degrees.

    Returns:
        float64 [N, 2].
    """
    cosine, sine = math.cos(math.radians(angle_deg)), math.sin(math.radians(angle_deg))
    center = points.mean(axis=0)
    return (points - center) @ np.array([[cosine, sine], [-sine, cosine]]) + center


def encode_mask(mask: np.ndarray) -> dict[str, Any]:
    """Compress a mask.

    Args:
        mask: bool [H, W].

    Returns:
        COCO run lengths.
    """
    return rle.encode(np.asfortranarray(mask, np.uint8))


def compute_segmentation_box(segmentation: Any) -> tuple[float, ...]:
    """Compute the bounding box of a segmentation.

    Args:
        segmentation: COCO polygons or run lengths.

    Returns:
        (x, y, w, h), in pixels. An empty mask has a size of 0.
    """
    if isinstance(segmentation, list):
        return compute_points_box(np.concatenate(list(map(parse_points, segmentation))))
    return tuple(rle.toBbox(_compress(segmentation, *segmentation["size"])).tolist())


def merge_segmentations(
    segmentations: Iterable[Any], size: tuple[int, int], intersect: bool = False
) -> dict[str, Any]:
    """Compute the union or the intersection of segmentations.

    Args:
        segmentations: COCO polygons or run lengths of one image.
        size: The image's (width, height), in pixels.
        intersect: Whether to compute the intersection.

    Returns:
        COCO run lengths.
    """
    return rle.merge([_compress(item, size[1], size[0]) for item in segmentations], intersect)


def decode_mask(segmentation: Any, source: Path | str, height: int, width: int) -> np.ndarray:
    """Decode a segmentation.

    Args:
        segmentation: COCO polygons of at least three points each, or run lengths.
        source: The name of its image in the error message.
        height: Image height, in pixels.
        width: Image width, in pixels.

    Returns:
        uint8 [height, width] with values 0 and 1.
    """
    try:
        return rle.decode(_compress(segmentation, height, width)).copy(order="C")
    except Exception as error:  # pycocotools raises the base class.
        raise InputError(f"A mask of {source} is damaged. Export the labels again.") from error


def _compress(segmentation: Any, height: int, width: int) -> dict[str, Any]:
    if isinstance(segmentation, list):
        return rle.merge(rle.frPyObjects(segmentation, height, width))
    if list(segmentation["size"]) != [height, width]:
        raise ValueError(f"a mask has the size {segmentation['size']}, not {[height, width]}")
    if isinstance(segmentation["counts"], list):
        return rle.frPyObjects(segmentation, height, width)
    return segmentation
