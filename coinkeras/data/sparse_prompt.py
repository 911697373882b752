"""A prompt of a box and points: its validation, and the constraints that it puts on a mask."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from coinkeras.errors import InputError

type Points = Sequence[Sequence[float]] | np.ndarray

# Components and holes under these fractions of the mask's area are noise.
_MIN_COMPONENT_FRACTION = 0.02
_MIN_HOLE_FRACTION = 0.005
# The radius of the disc that corrects a mask at a point, as a fraction of the mask array's size.
_CORRECTION_RADIUS_FRACTION = 0.02


@dataclass(frozen=True)
class SparsePrompt:
    """A prompt in integer pixel coordinates.

    Attributes:
        corners: [2, 2], the box's top left (x, y) and its exclusive bottom right; or None.
        points: [N, 2], as (x, y).
        is_positive: bool [N], whether each point is on the object.
    """

    corners: np.ndarray | None
    points: np.ndarray
    is_positive: np.ndarray

    @classmethod
    def from_coordinates(
        cls,
        image_size: np.ndarray,
        box: Sequence[float] | None,
        points: Points,
        negative_points: Points,
    ) -> Self:
        """Validate a prompt. The box is clipped to the image and extended to the positive points.

        Args:
            image_size: [2], the image's (width, height).
            box: (x, y, width, height) in pixels, or None.
            points: (x, y) pixels on the object.
            negative_points: (x, y) pixels that are not on the object.

        Returns:
            The prompt.

        Raises:
            InputError: If the prompt is empty, contradictory or outside the image.
        """
        if box is None and not len(points):
            raise InputError("The prompt has no box and no points. Give at least one of them.")
        image_name = "the {}×{} image".format(*image_size)
        for x, y in (*points, *negative_points):
            if not (0 <= x < image_size[0] and 0 <= y < image_size[1]):
                raise InputError(f"Point [{x:g}, {y:g}] is outside {image_name}. Give [x, y].")
        positive, negative = (np.array(p, int).reshape(-1, 2) for p in (points, negative_points))
        if shared := [point for point in positive.tolist() if point in negative.tolist()]:
            raise InputError(f"{shared[0]} is in points and in negative_points. Remove one.")
        corners = None
        if box is not None:
            corners = np.cumsum(np.reshape(box, (2, 2)), 0).clip(0, image_size)
            if not (corners[1] > corners[0]).all():
                raise InputError(
                    f"box={np.asarray(box).tolist()} covers no pixel of {image_name}. "
                    "Give [x, y, width, height]."
                )
            corners = _enclose_points(
                np.array([np.floor(corners[0]), np.ceil(corners[1])]), positive
            )
            is_in_box = ((negative >= corners[0]) & (negative < corners[1])).all(1)
            if len(np.unique(negative[is_in_box], axis=0)) == (corners[1] - corners[0]).prod():
                raise InputError("negative_points cover every pixel of box. Enlarge the box.")
        all_points = np.vstack([positive, negative])
        return cls(corners, all_points, np.arange(len(all_points)) < len(positive))

    def crop(self, region: np.ndarray) -> Self:
        """Return the prompt in the coordinates of a region, without the points outside it.

        Args:
            region: [2, 2], the corners of a region that contains the box.

        Returns:
            The prompt, relative to the region's top left.
        """
        is_inside = ((self.points >= region[0]) & (self.points < region[1])).all(1)
        corners = None if self.corners is None else self.corners - region[0]
        return type(self)(corners, self.points[is_inside] - region[0], self.is_positive[is_inside])

    def find_violations(self, mask: np.ndarray) -> np.ndarray:
        """Find the points whose label differs from a mask's.

        Args:
            mask: bool [H, W].

        Returns:
            bool [N].
        """
        return mask[self.points[:, 1], self.points[:, 0]] != self.is_positive

    def constrain_mask(self, mask: np.ndarray) -> np.ndarray:
        """Clip a mask to the box, remove its noise, and correct it at the points.

        Args:
            mask: bool [H, W].

        Returns:
            A nonempty bool [H, W] mask. The filled box replaces a mask with no pixel in the box.
        """
        allowed = np.full(mask.shape, self.corners is None)
        if self.corners is not None:
            allowed[get_region_slices(self.corners)] = True
            mask = mask & allowed if (mask & allowed).any() else allowed
        area = mask.sum()
        mask = self._remove_small_components(mask, _MIN_COMPONENT_FRACTION * area)
        mask = ~self._remove_small_components(~mask, _MIN_HOLE_FRACTION * area)
        corrected = mask.astype(np.uint8)
        radius = round(_CORRECTION_RADIUS_FRACTION * min(mask.shape))
        for index in np.flatnonzero(self.find_violations(mask)):
            label = int(self.is_positive[index])
            cv2.circle(corrected, self.points[index].tolist(), radius, (label,), cv2.FILLED)
        # A disc may cover a nearby point of the opposite label.
        corrected[self.points[:, 1], self.points[:, 0]] = self.is_positive
        allowed[self.points[:, 1], self.points[:, 0]] = self.is_positive
        mask = (corrected > 0) & allowed
        return mask if mask.any() else allowed

    def _remove_small_components(self, mask: np.ndarray, min_area: float) -> np.ndarray:
        """Remove the components under `min_area` pixels, except those that contain a point."""
        _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
        is_kept = stats[:, cv2.CC_STAT_AREA] >= min_area
        is_kept[labels[self.points[:, 1], self.points[:, 0]]] = True
        return mask & is_kept[labels.astype(np.int32, copy=False)]


def _enclose_points(corners: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Extend a box until it contains the given pixels.

    Args:
        corners: [2, 2], the top left (x, y) and the exclusive bottom right.
        points: [N, 2], as (x, y).

    Returns:
        The extended box's corners, int [2, 2].
    """
    top_left = np.vstack([corners[0], points]).min(0)
    return np.array([top_left, np.vstack([corners[1], points + 1]).max(0)], int)


def get_region_slices(corners: np.ndarray) -> tuple[slice, slice]:
    """Convert a box to array slices.

    Args:
        corners: int [2, 2], the top left and the bottom right (x, y).

    Returns:
        The row slice and the column slice.
    """
    return slice(*corners[:, 1]), slice(*corners[:, 0])
