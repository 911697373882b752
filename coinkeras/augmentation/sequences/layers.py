"""Masked images that move through a frame under smooth affine and non-rigid transforms."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import cv2
import numpy as np

from coinkeras.data.datasets.object_track import IGNORE, OBVERSE, REVERSE, LabeledImage


class Sprite(NamedTuple):
    """An image with its object's mask.

    Attributes:
        rgba: uint8 [H, W, 4], not premultiplied: the background's colors are kept.
        hull: float [N, 2], the convex hull (x, y) of the mask; the image's corners if it is empty.
        ignore_mask: uint8 [H, W], 255 on pixels without a label, or None if there are none.
        side_sign: 1 if the object is labeled as its obverse, -1 as its reverse, and otherwise 0.
    """

    rgba: np.ndarray
    hull: np.ndarray
    ignore_mask: np.ndarray | None = None
    side_sign: int = 0

    @classmethod
    def from_rgba(cls, rgba: np.ndarray, ignore_mask: np.ndarray | None = None) -> Self:
        """Create the sprite of a uint8 [H, W, 4] image whose alpha is the mask."""
        mask = (rgba[..., 3] > 127).view(np.uint8)
        contours, _ = cv2.findContours(
            mask if mask.any() else 1 - mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
        )
        return cls(rgba, cv2.convexHull(np.concatenate(contours))[:, 0] + 0.5, ignore_mask)

    @classmethod
    def from_labels(cls, labeled_image: LabeledImage) -> Self:
        """Create the sprite of an item of an `ObjectTrack`."""
        image, labels = labeled_image
        ignore_mask = (labels == IGNORE) * np.uint8(255)
        alpha = cv2.GaussianBlur(((labels > 0) & (labels != IGNORE)) * np.uint8(255), (3, 3), 0.6)
        sprite = cls.from_rgba(
            np.dstack([image, alpha]), ignore_mask if ignore_mask.any() else None
        )
        side_sign = np.sign(np.sum(labels == OBVERSE) - np.sum(labels == REVERSE))
        return sprite._replace(side_sign=int(side_sign))

    @property
    def center(self) -> np.ndarray:
        """The center (x, y) of the mask's box, in px."""
        return (self.hull.min(0) + self.hull.max(0)) / 2

    @property
    def length(self) -> float:
        """The longer edge of the mask's box, in px."""
        return float(np.ptp(self.hull, axis=0).max() + 1)


type SpriteReader = Callable[[], Sprite]


@dataclass(frozen=True)
class Layer:
    """A sprite and its pose in each of N frames.

    Attributes:
        readers: For each frame, the function that returns its sprite.
        transforms: [N, 3, 3], affine, from sprite pixels to frame pixels.
        wave_phases: [N, 2], the phases of a sinusoidal displacement along x and y, in radians.
        wave_amplitude: That displacement's amplitude, in lengths of the sprite.
    """

    readers: Sequence[SpriteReader]
    transforms: np.ndarray
    wave_phases: np.ndarray
    wave_amplitude: float = 0.0

    def get_box(self, index: int) -> np.ndarray:
        """Return the mask's box (x, y, width, height) in frame `index`, without the wave."""
        transform = self.transforms[index]
        points = self.readers[index]().hull @ transform[:2, :2].T + transform[:2, 2]
        return np.concatenate([points.min(0), np.ptp(points, axis=0) + 1])

    def warp_array(
        self,
        array: np.ndarray,
        index: int,
        region: np.ndarray,
        size: int,
        border_mode: int = cv2.BORDER_CONSTANT,
    ) -> np.ndarray:
        """Return `region` of frame `index` at `size` px, for an `array` in sprite coordinates."""
        inverse = np.linalg.inv(self.transforms[index])
        fractions = (np.arange(size) + 0.5) / size
        x, y = region[0] + region[2] * fractions, region[1] + region[3] * fractions
        length = self.readers[index]().length / np.linalg.norm(inverse[:2, :2], -2)
        shift_x, shift_y = (
            self.wave_amplitude * length * np.sin(7 * position / length + phase)
            for position, phase in zip((y, x), self.wave_phases[index], strict=True)
        )
        map_x, map_y = (
            (a * x + b * shift_y + c - 0.5).astype(np.float32)
            + (b * y + a * shift_x).astype(np.float32)[:, None]
            for a, b, c in inverse[:2]
        )
        return cv2.remap(array, map_x, map_y, cv2.INTER_LINEAR, borderMode=border_mode)


def sample_smooth_path(shape: Sequence[int], speed: float, rng: np.random.Generator) -> np.ndarray:
    """Return bounded, smooth signals [N, K] that change by about `speed` from row to row."""
    frequencies = rng.uniform(0.1, 0.5, (2, 1, shape[1]))
    phases = frequencies * np.arange(shape[0])[:, None] + rng.uniform(0, 7, frequencies.shape)
    return speed * (rng.uniform(0, 1.6, frequencies.shape) * np.sin(phases) / frequencies).sum(0)


def build_transforms(
    origins: np.ndarray,
    positions: np.ndarray,
    angles: np.ndarray,
    scales: np.ndarray,
    scale_angle: float = 0.0,
) -> np.ndarray:
    """Return affine transforms [N, 3, 3] that scale and rotate about `origins`.

    Args:
        origins: [N, 2] or [2], the source points that map to `positions`.
        positions: [N, 2], in px.
        angles: [N], the rotations in radians.
        scales: [N, 2], the factors along two perpendicular axes. A negative one mirrors.
        scale_angle: The direction of the first of those axes in the source, in radians.
    """

    def build_rotations(radians: np.ndarray) -> np.ndarray:
        cos, sin = np.cos(radians), np.sin(radians)
        return np.stack([cos, -sin, sin, cos], -1).reshape(-1, 2, 2)

    axes = build_rotations(np.array([scale_angle]))[0]
    linear = build_rotations(angles) @ (axes * scales[:, None]) @ axes.T
    transforms = np.tile(np.eye(3), (len(angles), 1, 1))
    transforms[:, :2, :2] = linear
    transforms[:, :2, 2] = positions - (linear @ origins[..., None])[..., 0]
    return transforms
