"""The shape and texture of anything that is drawn: a slab with two sides, or a flat sprite."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np


@dataclass(frozen=True)
class Texture:
    """An image with lazily computed mipmap levels.

    Attributes:
        image: Premultiplied RGBA, or RGB if it is opaque.
        color_matrix: 3×3, applied to the colors.
        blur_sigma: Of a Gaussian blur, in pixels of `image`.
    """

    image: np.ndarray
    color_matrix: np.ndarray | None = None
    blur_sigma: float = 0.0
    _levels: dict[int, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    def get_level(self, scale: float) -> np.ndarray:
        """Return the mipmap level for a drawing scale.

        Args:
            scale: Output pixels per pixel of `image`.

        Returns:
            Premultiplied RGBA uint8 [H, W, 4].
        """
        scale = min(scale, 1 / max(self.blur_sigma, 1))
        level = int(min(max(0.4 - math.log2(max(scale, 1e-3)), 0), 5))
        if level not in self._levels:
            self._levels[level] = self._compute_level(level)
        return self._levels[level]

    def _compute_level(self, level: int) -> np.ndarray:
        image = self.image
        for _ in range(level):
            size = (max(image.shape[1] // 2, 2), max(image.shape[0] // 2, 2))
            image = cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)
        if self.blur_sigma:
            image = cv2.GaussianBlur(image, (0, 0), self.blur_sigma / 2**level)
        if self.color_matrix is not None:
            matrix = np.eye(image.shape[2])
            matrix[:3, :3] = self.color_matrix
            image = cv2.transform(image, matrix)
        return image if image.shape[2] == 4 else cv2.cvtColor(image, cv2.COLOR_RGB2RGBA)


@dataclass(frozen=True)
class Part:
    """A convex solid attached to a body, such as a wheel: `points` [N, 3] and an RGB `color`."""

    points: np.ndarray
    color: tuple[float, ...]


@dataclass(frozen=True)
class Body:
    """A slab centered on the origin, whose longer edge has length 1. The obverse faces -z.

    Attributes:
        obverse: The front side's texture. Its alpha channel is the outline.
        reverse: The back side's, as seen through the front, or None to repeat `obverse`.
        thickness: The distance between the sides.
        rim: The opaque texture of the edge. Required if `thickness` is positive.
        bevel: The fraction by which the sides are smaller than the outline, for a rounded rim.
        bend_profile: [2, K], x and z of the creases at a bend of 1. None for a flat body.
        parts: Attached solids.
        gloss: In [0, 1]: how strongly the brightness depends on the orientation.
    """

    obverse: Texture
    reverse: Texture | None = None
    thickness: float = 0.0
    rim: Texture | None = None
    bevel: float = 0.0
    bend_profile: np.ndarray | None = None
    parts: tuple[Part, ...] = ()
    gloss: float = 0.0

    @cached_property
    def extent(self) -> tuple[float, float]:
        """(width, height), of which the larger is 1."""
        height, width = self.obverse.image.shape[:2]
        return width / max(width, height), height / max(width, height)

    @cached_property
    def edges(self) -> np.ndarray:
        """[N, 2, 2]: the start and end (x, y) of each segment of the outline and its holes."""
        alpha = self.obverse.image[..., 3]
        contours, _ = cv2.findContours(
            (alpha > 127).astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE
        )
        segments = []
        for contour in contours:
            vertices = cv2.approxPolyDP(contour, max(alpha.shape) / 160, True)[:, 0]
            polygon = (vertices + 0.5 - np.array(alpha.shape[::-1]) / 2) / max(alpha.shape)
            segments.append(np.stack([polygon, np.roll(polygon, -1, axis=0)], axis=1))
        edges = np.concatenate(segments) if segments else np.zeros((1, 2, 2))
        for x in () if self.bend_profile is None else self.bend_profile[0, 1:-1]:
            edges = _split_edges(edges, x)
        return edges

    @cached_property
    def rings(self) -> np.ndarray:
        """[R, 2]: the scale and z of each copy of the outline, from the obverse to the reverse."""
        z, scale = self.thickness / 2, 1 - self.bevel
        if self.bevel:
            return np.array([[scale, -z], [1, -z / 2.5], [1, z / 2.5], [scale, z]])
        return np.array([[1, -z], [1, z]])

    def compute_surface(self, points: np.ndarray, bend: float) -> np.ndarray:
        """Map points of the outline onto each ring.

        Args:
            points: [..., 2] in body coordinates.
            bend: The factor on `bend_profile`.

        Returns:
            [R, ..., 3] in body coordinates.
        """
        rings = self.rings.reshape(-1, *[1] * (points.ndim - 1), 2)
        surface = np.empty((len(rings), *points.shape[:-1], 3))
        surface[..., :2], surface[..., 2] = rings[..., :1] * points, rings[..., 1]
        if self.bend_profile is not None:
            surface[..., 2] += bend * np.interp(points[..., 0], *self.bend_profile)
        return surface

    def compute_vertices(self, bend: float) -> np.ndarray:
        """Compute points whose projection has the body's bounding box.

        Args:
            bend: The factor on `bend_profile`.

        Returns:
            [N, 3] in body coordinates.
        """
        if not self.thickness:
            return np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]]) * (
                self.extent[0] / 2,
                self.extent[1] / 2,
                0,
            )
        surface = self.compute_surface(self.edges[:, 0], bend).reshape(-1, 3)
        return np.concatenate([surface, *(part.points for part in self.parts)])


def _split_edges(edges: np.ndarray, x: float) -> np.ndarray:
    is_crossing = (edges[:, 0, 0] - x) * (edges[:, 1, 0] - x) < 0
    start, end = edges[is_crossing, 0], edges[is_crossing, 1]
    middle = start + (end - start) * (x - start[:, :1]) / (end[:, :1] - start[:, :1])
    halves = np.stack([start, middle], axis=1), np.stack([middle, end], axis=1)
    return np.concatenate([edges[~is_crossing], *halves])
