"""The 3D pose of a planar object, and the homography that projects it into the image."""

from dataclasses import dataclass
from typing import Self

import numpy as np

_X_AXIS, _Z_AXIS = 0, 2


@dataclass(frozen=True)
class Pose:
    """The thesis's z-x-z rotation, followed by a scale and a translation in the image.

    Args:
        x: Horizontal position of the object's center, in image pixels.
        y: Vertical position of the object's center, in image pixels.
        scale: Image pixels per texture pixel.
        spin: First rotation, in-plane about z, in degrees.
        tilt: Second rotation, out-of-plane about x, in degrees. Between 90 and 270 the reverse
            is visible.
        axis: Third rotation, about z, in degrees. It is the direction of the tilt axis.
        distance: From the camera to the object's center, in texture pixels.
    """

    x: float
    y: float
    scale: float
    spin: float
    tilt: float
    axis: float
    distance: float

    @property
    def shows_obverse(self) -> bool:
        """Whether the obverse is the visible side."""
        return bool(np.cos(np.radians(self.tilt)) >= 0)

    @property
    def apparent_tilt_deg(self) -> float:
        """The angle between the object plane and the image plane, in [0, 90] degrees."""
        return float(np.degrees(np.arccos(abs(np.cos(np.radians(self.tilt))))))

    def interpolate_pose(self, other: Self, fraction: float) -> Self:
        """Interpolate every field linearly between this pose and `other`.

        Args:
            other: The pose at `fraction` 1.
            fraction: Interpolation parameter. Values outside [0, 1] extrapolate.

        Returns:
            The interpolated pose.
        """
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return type(self)(*(start + fraction * (end - start) for start, end in pairs))

    def compute_homography(self, shape: tuple[int, ...], depth: float = 0.0) -> np.ndarray:
        """Compute the perspective projection of a texture in this pose.

        Args:
            shape: (height, width, ...) of the texture, in pixels.
            depth: Offset of the texture along the object's normal, in texture pixels.

        Returns:
            float64 [3, 3], from texture pixels to image pixels.
        """
        rotation = (
            _build_rotation_matrix(_Z_AXIS, self.axis)
            @ _build_rotation_matrix(_X_AXIS, self.tilt)
            @ _build_rotation_matrix(_Z_AXIS, self.spin)
        )
        origin = rotation @ [(1 - shape[1]) / 2, (1 - shape[0]) / 2, depth] + [0, 0, self.distance]
        focal_length = self.distance * self.scale
        intrinsics = np.array([[focal_length, 0, self.x], [0, focal_length, self.y], [0, 0, 1]])
        return intrinsics @ np.column_stack([rotation[:, :2], origin]) / self.distance


def _build_rotation_matrix(axis_index: int, angle_deg: float) -> np.ndarray:
    cos, sin = np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))
    i, j = (axis_index + 1) % 3, (axis_index + 2) % 3
    rotation = np.eye(3)
    rotation[[i, i, j, j], [i, j, i, j]] = cos, -sin, sin, cos
    return rotation
