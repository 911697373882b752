"""Composite layers with shading, glare, shadows, reflections and motion blur."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from coinkeras.augmentation.scenes.layer import Layer, Pose, compute_pose, project_points
from coinkeras.augmentation.scenes.rasterization import (
    composite_patch,
    rasterize_body,
    warp_texture,
)

_MIN_BLURRED_ROTATION = 0.12  # Radians per exposure.
_GLARE_SPOT = (255 * np.exp(-5 * (np.mgrid[-1:1:32j, -1:1:32j] ** 2).sum(axis=0))).astype(np.uint8)


@dataclass(frozen=True)
class Lighting:
    """The light that all layers of a scene share.

    Attributes:
        direction: [3], the unit normal, in camera coordinates, of the brightest surface.
        ambient: The fraction of the brightness that does not depend on the orientation.
        glare: The opacity of the specular highlight on a body with a gloss of 1.
        shadow_opacity: In [0, 1].
        shadow_offset: x + iy, in frame pixels.
        shadow_blur: The width of the penumbra, in frame pixels.
        max_motion_blur: The longest streak, in frame pixels, which keeps the target recognizable.
    """

    direction: np.ndarray
    ambient: float
    glare: float
    shadow_opacity: float
    shadow_offset: complex
    shadow_blur: float
    max_motion_blur: float


class Canvas:
    """The image of one frame region, drawn from back to front.

    Attributes:
        image: uint8 [height, width, 4]; the fourth channel has no meaning.
        alpha: uint8 [height, width], the target's visible pixels; None until it is drawn.
    """

    def __init__(
        self, view: np.ndarray, size: tuple[int, int], index: int, lighting: Lighting
    ) -> None:
        """Start a black canvas of `size` (width, height) for frame `index`.

        `view` is the 3×3 scaling and translation from frame pixels to canvas pixels.
        """
        self.image = np.zeros((size[1], size[0], 4), np.uint8)
        self.alpha: np.ndarray | None = None
        self._view, self._size, self._index, self._lighting = view, size, index, lighting
        self._scale = math.sqrt(view[0, 0] * view[1, 1])

    def draw_layer(self, layer: Layer, is_target: bool = False) -> None:
        """Draw a layer with its shadow and reflection.

        Args:
            layer: The body and its trajectory.
            is_target: Whether its opacity initializes `alpha`.
        """
        if is_target:
            self.alpha = np.zeros(self.image.shape[:2], np.uint8)
        if layer.frames is not None and self._index not in layer.frames:
            return
        pose = compute_pose(layer.trajectory, self._index)
        points = project_points(pose.projection, layer.body.compute_vertices(pose.bend))
        bounds = np.array([points.min(axis=0), points.max(axis=0)])
        if layer.has_shadow:
            self._draw_shadow(layer, pose, bounds)
        if layer.reflection_opacity:
            mirror = np.array([[1, 0, 0], [0, -1, 2 * bounds[1, 1]], [0, 0, 1]])
            self._draw_body(layer, pose, bounds, self._view @ mirror, layer.reflection_opacity)
        self._draw_body(layer, pose, bounds, self._view, is_target=is_target)

    def _clip_bounds(self, corners: np.ndarray, padding: float) -> tuple[int, int, int, int]:
        (x0, y0), (x1, y1) = corners.tolist()
        left, top = max(int(min(x0, x1) - padding), 0), max(int(min(y0, y1) - padding), 0)
        right = min(int(max(x0, x1) + padding) + 1, self._size[0])
        bottom = min(int(max(y0, y1) + padding) + 1, self._size[1])
        return left, top, right - left, bottom - top

    def _draw_body(
        self,
        layer: Layer,
        pose: Pose,
        bounds: np.ndarray,
        view: np.ndarray,
        opacity: float = 1.0,
        is_target: bool = False,
    ) -> None:
        body = layer.body
        shifts = self._compute_blur_shifts(layer, view)
        blur_x, blur_y = (sum(abs(shift[axis]) for shift in shifts) for axis in (0, 1))
        corners = bounds * view.diagonal()[:2] + view[:2, 2]
        padding = math.inf if layer.is_tiled else 3 + max(blur_x, blur_y) / 2
        left, top, width, height = self._clip_bounds(corners, min(padding, 1e7))
        if width <= 0 or height <= 0:
            return
        patch_view = view.copy()
        patch_view[:2, 2] -= left - blur_x // 2, top - blur_y // 2
        size = width + blur_x, height + blur_y
        if layer.is_tiled:
            texture = body.obverse
            image = texture.get_level(pose.size * self._scale / max(texture.image.shape[:2]))
            plane = (patch_view @ pose.projection)[:, [0, 1, 3]]
            patch = warp_texture(image, body.extent, plane, size, cv2.BORDER_REFLECT)
            self.image = _blur_patch(patch, shifts)
            return
        patch = rasterize_body(body, pose, patch_view, size)
        region = np.s_[top : top + height, left : left + width]
        if is_target and self.alpha is not None:
            self.alpha[region] = patch[blur_y // 2 :, blur_x // 2 :, 3][:height, :width]
        gain = layer.gain
        if body.thickness:
            patch = self._blur_rotation(patch, layer, patch_view)
            gain *= self._shade_patch(patch, body.gloss, pose, patch_view)
        patch = _blur_patch(patch, shifts)
        composite_patch(self.image[region], patch, gain, opacity)
        if self.alpha is not None and not is_target and opacity == 1:
            transparency = 255 - cv2.extractChannel(patch, 3)
            self.alpha[region] = cv2.multiply(self.alpha[region], transparency, scale=1 / 255)

    def _compute_blur_shifts(self, layer: Layer, view: np.ndarray) -> list[tuple[int, int]]:
        """Return halving shifts whose two-tap filters add up to the motion during the exposure."""
        center = layer.trajectory.center
        if not isinstance(center, np.ndarray):
            return []
        motion = center.item(self._index, 2) - center.item(self._index, 0)
        motion *= min(1, self._lighting.max_motion_blur / max(abs(motion), 1))
        x, y = motion.real * view.item(0, 0), motion.imag * view.item(1, 1)
        shifts = [(round(x / divisor), round(y / divisor)) for divisor in (2, 4, 8, 16, 32)]
        return [shift for shift in shifts if shift != (0, 0)]

    def _blur_rotation(self, patch: np.ndarray, layer: Layer, view: np.ndarray) -> np.ndarray:
        tilt = layer.trajectory.tilt
        if np.ndim(tilt) and np.ptp(tilt[self._index]) > _MIN_BLURRED_ROTATION:
            center = layer.trajectory.center
            center = center.item(self._index, 1) if np.ndim(center) else center
            trajectory = layer.trajectory._replace(center=center)
            size = patch.shape[1], patch.shape[0]
            start, end = (
                rasterize_body(layer.body, compute_pose(trajectory, self._index, phase), view, size)
                for phase in (0, 2)
            )
            return cv2.addWeighted(patch, 0.6, cv2.addWeighted(start, 0.5, end, 0.5, 0), 0.4, 0)
        return patch

    def _shade_patch(self, patch: np.ndarray, gloss: float, pose: Pose, view: np.ndarray) -> float:
        """Add the specular highlight to `patch` in place, and return the gain for its normal."""
        lighting = self._lighting
        normal = pose.rotation[:, 2] * (-1 if pose.rotation[2, 2] > 0 else 1)
        alignment = max(float(normal @ lighting.direction), 0)
        if lighting.glare * gloss * alignment**4 > 0.04:
            x, y = (lighting.direction - normal)[:2] * 1.2 * pose.size
            x, y = x + pose.center.real, y + pose.center.imag
            spot = np.array([[pose.size, 0.5 * pose.size, x], [0, pose.size, y], [0, 0, 1]])
            size = patch.shape[1], patch.shape[0]
            highlight = warp_texture(_GLARE_SPOT, (1.1, 2.5), view @ spot, size)
            weight = lighting.glare * gloss * alignment**4 / 255
            highlight = cv2.multiply(highlight, cv2.extractChannel(patch, 3), scale=weight)
            cv2.add(patch, cv2.merge([highlight] * 3 + [np.zeros_like(highlight)]), patch)
        diffuse = lighting.ambient + (1 - lighting.ambient) * alignment
        return diffuse * (1.08 + gloss * (0.5 * alignment**12 - 0.12))

    def _draw_shadow(self, layer: Layer, pose: Pose, bounds: np.ndarray) -> None:
        lighting, body = self._lighting, layer.body
        offset = np.array([lighting.shadow_offset.real, lighting.shadow_offset.imag])
        blur = lighting.shadow_blur * self._scale
        corners = (bounds + offset) * self._view.diagonal()[:2] + self._view[:2, 2]
        left, top, width, height = self._clip_bounds(corners, blur / 2 + 2)
        if width <= 0 or height <= 0:
            return
        # A shadow has no fine detail, so it is drawn at a lower resolution.
        step = max(blur / 3, 1)
        size = math.ceil(width / step), math.ceil(height / step)
        view = self._view.copy()
        view[:2, 2] += offset * view.diagonal()[:2] - (left, top)
        view[:2] *= [[size[0] / width], [size[1] / height]]
        view[:2, 2] += 1
        scale = pose.size * self._scale / max(body.obverse.image.shape[:2])
        plane = (view @ pose.projection)[:, [0, 1, 3]]
        padded_size = size[0] + 2, size[1] + 2
        shadow = warp_texture(body.obverse.get_level(scale), body.extent, plane, padded_size)
        shadow = cv2.blur(cv2.extractChannel(shadow, 3), (3, 3))[1:-1, 1:-1]
        light = cv2.convertScaleAbs(shadow, alpha=-lighting.shadow_opacity, beta=255)
        light = cv2.cvtColor(cv2.resize(light, (width, height)), cv2.COLOR_GRAY2RGBA)
        region = self.image[top : top + height, left : left + width]
        region[:] = cv2.multiply(region, light, scale=1 / 255)


def _blur_patch(patch: np.ndarray, shifts: list[tuple[int, int]]) -> np.ndarray:
    """Average `patch` with a copy of itself at each shift. Each pass crops it by that shift."""
    for x, y in shifts:
        height, width = patch.shape[0] - abs(y), patch.shape[1] - abs(x)
        first = patch[max(y, 0) :, max(x, 0) :][:height, :width]
        second = patch[max(-y, 0) :, max(-x, 0) :][:height, :width]
        patch = cv2.addWeighted(first, 0.5, second, 0.5, 0)
    return patch
