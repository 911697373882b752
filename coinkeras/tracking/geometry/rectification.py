"""Composes the frontal image of one side from its best frames, in bounded memory."""

from dataclasses import dataclass, replace
from itertools import compress

import cv2
import numpy as np

from coinkeras.tracking.geometry.blending import blend_views
from coinkeras.tracking.geometry.frontal_shape import (
    UNIT_SQUARE,
    estimate_frontal_corners,
    project_unit_square,
)
from coinkeras.tracking.geometry.view_quality import (
    CELL_COUNT,
    PATTERN_LENGTH,
    extract_pattern,
    measure_quality,
)

MAX_VIEW_COUNT = 8
MAX_IMAGE_SIZE = 2048
"""Maximum edge length in pixels of a kept view and of the result."""

_MIN_IMAGE_SIZE = 2 * CELL_COUNT
_THUMBNAIL_SIZE = 192  # Pixels; a frame's quality is measured at this size.
_MAX_POSE_COUNT = 128
# A frame is measured only above a ratio of its resolution to the lowest of the kept views.
# Consecutive frames are alike, so the low ratio applies to one frame in a period.
_MIN_RATIO, _MIN_RATIO_BETWEEN, _MEASUREMENT_PERIOD = 0.7, 1.1, 3
_MIN_PATTERN_SIMILARITY = 0.4
_INCONSISTENT_WEIGHT = 0.1  # On the quality of a view that shows another pattern than most frames.
_RANK_WEIGHTS = 0.5 ** np.arange(MAX_VIEW_COUNT + 1)  # Of a cell's best view, its second, etc.


@dataclass(frozen=True)
class _View:
    rgba: np.ndarray  # The face's unit square, at about the frame's resolution.
    quality: np.ndarray  # [CELL_COUNT, CELL_COUNT]
    pattern: np.ndarray  # From `extract_pattern`.
    resolution: float  # The square root of its area in pixels, times the cosine of the tilt.
    pose: tuple[np.ndarray, float]  # As `estimate_frontal_corners` takes it.


class RectifiedImageComposer:
    """Keeps the frames that show each part of one face best, and blends them."""

    def __init__(self) -> None:
        self._views: list[_View] = []
        self._poses: list[tuple[np.ndarray, float]] = []
        self._frame_count, self._pose_stride = 0, 1
        self._pattern_sum = np.zeros(PATTERN_LENGTH)

    def add_frame(
        self, image: np.ndarray, mask: np.ndarray, homography: np.ndarray, tilt_deg: float
    ) -> None:
        """Consider a frame in which this side has a pose.

        Args:
            image: uint8 [H, W, 3], RGB.
            mask: bool [H, W], the face's visible pixels.
            homography: [3, 3], from the unit square to the face's corners in pixels.
            tilt_deg: 0 is frontal and 90 is edge-on.
        """
        homography, mask = np.asarray(homography, float), np.asarray(mask, bool).view(np.uint8)
        height, width = mask.shape
        centering = np.array([[1, 0, -width / 2], [0, 1, -height / 2], [0, 0, max(mask.shape)]])
        pose = centering @ homography, tilt_deg
        if self._frame_count % self._pose_stride == 0:
            self._poses.append(pose)
        if len(self._poses) > _MAX_POSE_COUNT:
            self._poses, self._pose_stride = self._poses[::2], 2 * self._pose_stride
        self._frame_count += 1

        corners = project_unit_square(homography)
        resolution = np.sqrt(cv2.contourArea(corners)) * np.cos(np.radians(tilt_deg))
        is_full = len(self._views) == MAX_VIEW_COUNT
        min_ratio = _MIN_RATIO_BETWEEN if self._frame_count % _MEASUREMENT_PERIOD else _MIN_RATIO
        if is_full and resolution < min_ratio * min(view.resolution for view in self._views):
            return
        thumbnail = _warp_view(image, mask, homography, (_THUMBNAIL_SIZE,) * 2)
        quality = resolution * measure_quality(thumbnail)
        if quality.max() <= 0:
            return
        view = _View(thumbnail, quality, extract_pattern(thumbnail), resolution, pose)
        self._pattern_sum += view.pattern
        if is_full:
            views = [*self._views, view]
            weights = np.where(self._find_consistent_views(views), 1, _INCONSISTENT_WEIGHT)
            index = _select_redundant_view(weights[:, None, None] * [v.quality for v in views])
            if index == MAX_VIEW_COUNT:
                return
            del self._views[index]
        edge_lengths = np.linalg.norm(np.roll(corners, -1, 0) - corners, axis=1)
        size = edge_lengths.reshape(2, 2).max(0).clip(_MIN_IMAGE_SIZE, MAX_IMAGE_SIZE).round()
        rgba = _warp_view(image, mask, homography, (int(size[0]), int(size[1])), cv2.INTER_CUBIC)
        self._views.append(replace(view, rgba=rgba))

    def compose_image(self) -> np.ndarray | None:
        """Blend the kept frames.

        Returns:
            uint8 [H, W, 4], RGBA, at the face's true aspect ratio and about the resolution of its
            largest view. Parts that no frame showed are transparent. None without a usable frame.
        """
        if not self._views:
            return None
        views = list(compress(self._views, self._find_consistent_views(self._views)))
        height, width = np.max([view.rgba.shape[:2] for view in views], 0).tolist()
        rgba = blend_views([v.rgba for v in views], [v.quality for v in views], (width, height))
        if not rgba[..., 3].any():
            return None
        homographies, tilts = zip(*self._poses, *(view.pose for view in views), strict=True)
        corners = estimate_frontal_corners(rgba[..., 3] > 0, homographies, tilts)
        return _warp_to_corners(rgba, corners)

    def _find_consistent_views(self, views: list[_View]) -> np.ndarray:
        """Return bool [N]: False for a view of another side or orientation than most frames."""
        patterns = np.stack([view.pattern for view in views])
        typical = patterns[np.argmax(patterns @ self._pattern_sum)]
        return patterns @ typical > _MIN_PATTERN_SIMILARITY


def warp_face(
    image: np.ndarray,
    homography: np.ndarray,
    size: tuple[int, int],
    interpolation: int = cv2.INTER_LINEAR,
) -> np.ndarray:
    """Resample a face so that its corners are those of the output.

    Args:
        image: [H, W] or [H, W, C].
        homography: [3, 3], from the unit square to the face's corners in pixels.
        size: the output's (width, height).
        interpolation: an OpenCV interpolation mode.

    Returns:
        The face; zeros where it lies outside `image`.
    """
    width, height = size
    output_to_face = np.array(
        [[1 / width, 0, 0.5 / width], [0, 1 / height, 0.5 / height], [0, 0, 1]]
    )
    transform = np.array([[1, 0, -0.5], [0, 1, -0.5], [0, 0, 1]]) @ homography @ output_to_face
    return cv2.warpPerspective(image, transform, size, flags=interpolation | cv2.WARP_INVERSE_MAP)


def _warp_view(
    image: np.ndarray,
    mask: np.ndarray,
    homography: np.ndarray,
    size: tuple[int, int],
    interpolation: int = cv2.INTER_LINEAR,
) -> np.ndarray:
    rgba = cv2.cvtColor(warp_face(image, homography, size, interpolation), cv2.COLOR_RGB2RGBA)
    rgba[..., 3] = 255 * warp_face(mask, homography, size, cv2.INTER_NEAREST)
    return rgba


def _warp_to_corners(rgba: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """Warp an image to the shape of `corners` [4, 2], keeping its pixel count."""
    height, width = rgba.shape[:2]
    corners = corners - corners.min(0)
    scale = np.sqrt(width * height / cv2.contourArea(corners.astype(np.float32)))
    size = np.ceil(corners.max(0) * min(scale, MAX_IMAGE_SIZE / corners.max()) - 0.5).clip(1)
    transform = cv2.getPerspectiveTransform(
        (UNIT_SQUARE * (width, height) - 0.5).astype(np.float32),
        (corners * size / corners.max(0) - 0.5).astype(np.float32),
    )
    output_size = int(size[0]), int(size[1])
    output = cv2.warpPerspective(
        rgba, transform, output_size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )
    output[..., 3] = cv2.warpPerspective(
        rgba[..., 3], transform, output_size, flags=cv2.INTER_NEAREST
    )
    return output


def _select_redundant_view(qualities: np.ndarray) -> int:
    """Return the index into `qualities` [N, cells, cells] of the view whose loss costs least."""
    relative = qualities / (qualities.max(0) + 1e-9)
    ranks = np.argsort(np.argsort(-relative, 0, stable=True), 0)
    return int(np.argmin((relative * _RANK_WEIGHTS[ranks]).sum((1, 2))))
