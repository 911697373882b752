"""Each object as a layer: its pixels and its silhouette, carried from frame to frame.

A silhouette is amodal: it includes the parts that other objects hide. Images of a layer are
[GRID_SIZE, GRID_SIZE] and cover its `region`, which is (x, y, w, h) in frame pixels.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

GRID_SIZE = 128
GRID_SHAPE = (GRID_SIZE, GRID_SIZE)
_REGION_SCALE = 2.0  # Edge length of a layer's region, in silhouette lengths.
_FLOW_WINDOW_SIZE, _FLOW_POINT_SPACING = 9, 4  # In grid cells.
_MIN_INLIER_COUNT = 8
_MIN_HIDDEN_FRACTION = 0.1  # Of an invisible object's silhouette. Below it the layer ends.


class Layer(NamedTuple):
    """An object in one frame.

    Attributes:
        region: [4].
        pixels: uint8, the frame's brightness.
        mask: bool, the visible pixels; empty while other objects hide it.
        silhouette: bool, `mask` and the hidden pixels.
        velocity: [2], in frame pixels per frame.
    """

    region: np.ndarray
    pixels: np.ndarray
    mask: np.ndarray
    silhouette: np.ndarray
    velocity: np.ndarray

    def subtract_mask(self, mask: np.ndarray) -> Layer:
        """Return this layer with the pixels of a bool `mask` [H, W] of the frame hidden."""
        is_hidden = resample_region(mask, get_frame_region(mask), self.region)
        return self._replace(mask=self.mask & ~is_hidden)


def resample_region(
    image: np.ndarray, source: np.ndarray, target: np.ndarray, shape: Sequence[int] = GRID_SHAPE
) -> np.ndarray:
    """Resample an image from one region of the frame to another, bilinearly.

    Args:
        image: bool, uint8 or float32, [h, w] or [h, w, C].
        source: the region that it covers.
        target: the region that the output covers.
        shape: the output's height and width.

    Returns:
        An image of the same dtype, zero outside `source`.
    """
    source_step, target_step = source[2:] / image.shape[1::-1], target[2:] / shape[::-1]
    offset = (target[:2] + target_step / 2 - source[:2]) / source_step - 0.5
    return _warp_image(image, np.column_stack([np.diag(target_step / source_step), offset]), shape)


def get_frame_region(frame: np.ndarray) -> np.ndarray:
    """Return the region that `frame` [H, W, ...] covers."""
    return np.array([0.0, 0.0, *frame.shape[1::-1]])


def regions_intersect(first: np.ndarray, second: np.ndarray) -> bool:
    """Return whether two regions or boxes (x, y, w, h) overlap."""
    start = np.maximum(first[:2], second[:2])
    return bool((start < np.minimum(first[:2] + first[2:], second[:2] + second[2:])).all())


def predict_layer(layer: Layer, frame: np.ndarray) -> Layer:
    """Move a layer rigidly to the next frame, by the optical flow of its visible pixels.

    Without enough of those, it moves at its velocity.

    Args:
        layer: of the previous frame.
        frame: uint8 [H, W, 3], RGB.

    Returns:
        The layer, whose `pixels` are still those of the previous frame.
    """
    region = layer.region + np.pad(layer.velocity, (0, 2))
    matrix = _estimate_motion(layer, crop_brightness(frame, region))
    if matrix is None:
        return layer._replace(region=region)
    center = np.full(2, (GRID_SIZE - 1) / 2)
    shift = (matrix @ [*center, 1] - center) * region[2] / GRID_SIZE
    inverse = cv2.invertAffineTransform(matrix)
    pixels, mask, silhouette = (
        _warp_image(x, inverse, GRID_SHAPE) for x in (layer.pixels, layer.mask, layer.silhouette)
    )
    return Layer(region, pixels, mask, silhouette, layer.velocity + shift)


def update_layer(
    predicted: Layer | None, frame: np.ndarray, mask: np.ndarray, covered: np.ndarray
) -> Layer | None:
    """Create an object's layer from its final mask, and carry over its hidden parts.

    Args:
        predicted: from `predict_layer`, if the object had a layer.
        frame: uint8 [H, W, 3], RGB.
        mask: bool [H, W], the object's pixels.
        covered: bool [H, W], the pixels of all objects.

    Returns:
        The layer; None if the object is neither visible nor hidden by another.
    """
    frame_region, box = get_frame_region(frame), _compute_box(mask, get_frame_region(frame))
    if predicted:
        visible, cover = (
            resample_region(x, frame_region, predicted.region) for x in (mask, covered)
        )
        hidden = predicted.silhouette & cover & ~visible
        if box is None:
            is_hidden = hidden.sum() > _MIN_HIDDEN_FRACTION * predicted.silhouette.sum()
            return predicted._replace(mask=visible) if is_hidden else None
        if (visible & predicted.silhouette).any():  # Otherwise the track has jumped.
            if (hidden_box := _compute_box(hidden, predicted.region)) is not None:
                layer = _create_layer(frame, mask, [box, hidden_box], predicted.velocity)
                hidden = resample_region(hidden, predicted.region, layer.region)
                return layer._replace(silhouette=layer.mask | hidden)
            # Without texture there is no optical flow, and only this error updates the velocity.
            error = np.mean(box - _compute_box(predicted.silhouette, predicted.region), 0)
            return _create_layer(frame, mask, [box], predicted.velocity + error / 2)
    return None if box is None else _create_layer(frame, mask, [box], np.zeros(2))


def crop_brightness(frame: np.ndarray, region: np.ndarray) -> np.ndarray:
    """Return the uint8 brightness of an RGB `frame` in `region`, on a layer's grid."""
    return cv2.cvtColor(resample_region(frame, get_frame_region(frame), region), cv2.COLOR_RGB2GRAY)


def _compute_box(mask: np.ndarray, region: np.ndarray) -> np.ndarray | None:
    """Return the top left and bottom right [2, 2], in frame pixels, of a mask over `region`."""
    start, size = np.reshape(cv2.boundingRect(mask.view(np.uint8)), (2, 2))
    return (
        region[:2] + np.stack([start, start + size]) * region[2:] / mask.shape[::-1]
        if size[0]
        else None
    )


def _create_layer(
    frame: np.ndarray, mask: np.ndarray, boxes: Sequence[np.ndarray], velocity: np.ndarray
) -> Layer:
    start, stop = np.min(boxes, (0, 1)), np.max(boxes, (0, 1))
    size = _REGION_SCALE * max(stop - start)
    region = np.array([*(start + stop - size) / 2, size, size])
    visible = resample_region(mask, get_frame_region(frame), region)
    return Layer(region, crop_brightness(frame, region), visible, visible, velocity)


def _estimate_motion(layer: Layer, pixels: np.ndarray) -> np.ndarray | None:
    """Return the rigid transform [2, 3] from the layer's grid to `pixels`, if it is measurable."""
    interior = cv2.erode(layer.mask.view(np.uint8), np.ones((_FLOW_WINDOW_SIZE - 2,) * 2))
    rows, columns = np.nonzero(interior[::_FLOW_POINT_SPACING, ::_FLOW_POINT_SPACING])
    points = _FLOW_POINT_SPACING * np.stack([columns, rows], 1).astype(np.float32)
    if len(points) < _MIN_INLIER_COUNT:
        return None
    moved, status, _ = cv2.calcOpticalFlowPyrLK(
        layer.pixels, pixels, points, points.copy(), winSize=(_FLOW_WINDOW_SIZE,) * 2, maxLevel=2
    )
    points, moved = points[status[:, 0] > 0], moved[status[:, 0] > 0]
    if len(points) < _MIN_INLIER_COUNT:
        return None
    matrix, is_inlier = cv2.estimateAffinePartial2D(points, moved, ransacReprojThreshold=1.0)
    if matrix is None or is_inlier.sum() < _MIN_INLIER_COUNT:
        return None
    source, target = (x[is_inlier[:, 0] > 0].mean(0) for x in (points, moved))
    angle = np.arctan2(matrix[1, 0], matrix[0, 0])
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    return np.column_stack([rotation, target - rotation @ source])


def _warp_image(image: np.ndarray, matrix: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Warp by `matrix` [2, 3], from output to input. A bool image is thresholded at one half."""
    values = image.view(np.uint8) if image.dtype == bool else image
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(values, matrix, shape[::-1], flags=flags).astype(image.dtype, copy=False)
