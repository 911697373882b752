"""A body with its trajectory, and the projection of both into the frame."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from coinkeras.augmentation.scenes.body import Body


class Trajectory(NamedTuple):
    """A pose over time. Each field is a constant or a signal [frame_count, 3].

    The rotation is Rz(roll)·Ry(yaw)·Rx(tilt)·Rz(spin), in radians, with z away from the camera.

    Attributes:
        center: The body's origin in the frame, x + iy. Pixel i covers [i, i + 1).
        size: Pixels per body unit at the depth of the origin.
        bend: The factor on the body's bend profile.
        distance: From the camera to the origin in body units. The camera looks at the origin.
    """

    center: Any
    size: Any
    roll: Any = 0.0
    yaw: Any = 0.0
    tilt: Any = 0.0
    spin: Any = 0.0
    bend: Any = 0.0
    distance: Any = 4.0


class Pose(NamedTuple):
    """A trajectory at one instant.

    Attributes:
        projection: 3×4, from body coordinates to frame pixels.
        rotation: 3×3, from body coordinates to camera coordinates.
        camera_position: [3], in body coordinates.
    """

    projection: np.ndarray
    rotation: np.ndarray
    camera_position: np.ndarray
    center: complex
    size: float
    bend: float


@dataclass(frozen=True)
class Layer:
    """One body in a scene.

    Attributes:
        gain: A factor on the body's brightness.
        has_shadow: Whether it darkens the layers behind it.
        reflection_opacity: Of its mirror image below its lowest point; 0 for none.
        is_tiled: Whether its texture repeats without end, as a background's does.
        frames: The frame indices on which it exists; None for all.
    """

    body: Body
    trajectory: Trajectory
    gain: float = 1.0
    has_shadow: bool = False
    reflection_opacity: float = 0.0
    is_tiled: bool = False
    frames: range | None = None


def compute_pose(trajectory: Trajectory, index: int, phase: int = 1) -> Pose:
    """Evaluate a trajectory at one instant.

    Args:
        trajectory: The pose over time.
        index: The frame index.
        phase: 0, 1 or 2: the exposure's start, middle or end.

    Returns:
        The pose.
    """
    center, size, roll, yaw, tilt, spin, bend, distance = (
        value.item(index, phase) if isinstance(value, np.ndarray) else value for value in trajectory
    )
    rotation = _rotate_about(2, roll)
    for axis, angle in ((1, yaw), (0, tilt), (2, spin)):
        if angle:
            rotation = rotation @ _rotate_about(axis, angle)
    x, y = center.real, center.imag
    camera = np.array([[size, 0, x / distance], [0, size, y / distance], [0, 0, 1 / distance]])
    projection = np.empty((3, 4))
    projection[:, :3], projection[:, 3] = camera @ rotation, (x, y, 1)
    return Pose(projection, rotation, -distance * rotation[2], center, size, bend)


def project_points(projection: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Project points into the image.

    Args:
        projection: [3, 4].
        points: [..., 3] in body coordinates.

    Returns:
        [..., 2] in pixels.
    """
    homogeneous = points @ projection[:, :3].T + projection[:, 3]
    return homogeneous[..., :2] / homogeneous[..., 2:]


def compute_half_axes(layer: Layer) -> tuple[np.ndarray, np.ndarray]:
    """Compute the body's half axes in the frame, without perspective.

    Args:
        layer: The body and its trajectory.

    Returns:
        The half width and the half height, as complex signals in pixels.
    """
    path = layer.trajectory
    half_axes = []
    for length, angle in zip(layer.body.extent, (path.spin, path.spin + math.pi / 2), strict=True):
        x = np.cos(angle) * np.cos(path.yaw) + np.sin(angle) * np.sin(path.tilt) * np.sin(path.yaw)
        y = np.sin(angle) * np.cos(path.tilt)
        half_axes.append((x + 1j * y) * np.exp(1j * path.roll) * path.size * length / 2)
    return half_axes[0], half_axes[1]


def compute_radius(layer: Layer, direction: Any) -> np.ndarray:
    """Compute the distance from the body's center to its inscribed ellipse.

    Args:
        layer: The body and its trajectory.
        direction: A complex unit vector, or a signal of them.

    Returns:
        A signal in pixels.
    """
    first, second = (axis / direction for axis in compute_half_axes(layer))
    padding = (layer.trajectory.size * max(layer.body.thickness / 2, 0.02)) ** 2
    along = first.real**2 + second.real**2 + padding
    across = first.imag**2 + second.imag**2 + padding
    return np.sqrt(along - (first.real * first.imag + second.real * second.imag) ** 2 / across)


def _rotate_about(axis: int, angle: float) -> np.ndarray:
    cos, sin = math.cos(angle), math.sin(angle)
    first, second = (axis + 1) % 3, (axis + 2) % 3
    rotation = np.zeros((3, 3))
    rotation[axis, axis] = 1
    rotation[first, first] = rotation[second, second] = cos
    rotation[first, second], rotation[second, first] = -sin, sin
    return rotation
