"""Rendering of a planar object with its edge, shading, glare, shadow and motion blur."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from coinkeras.augmentation.compositing import composite_image, warp_foreground
from coinkeras.augmentation.rendering.planar_objects import PlanarObject
from coinkeras.augmentation.rendering.pose import Pose


@dataclass(frozen=True)
class Lighting:
    """Illumination and exposure parameters.

    Args:
        gain: Brightness factor at a tilt of 0 degrees.
        ambient: Fraction of `gain` that remains at a tilt of 90 degrees.
        glare: Gray levels added at the peak of the specular highlight.
        shadow: Opacity of the drop shadow, in [0, 1].
        shadow_offset: (x, y) offset of the drop shadow, in object lengths.
        exposure: Exposure time, as a fraction of the frame interval.
    """

    gain: float = 1.0
    ambient: float = 0.6
    glare: float = 0.0
    shadow: float = 0.3
    shadow_offset: tuple[float, float] = (0.05, 0.07)
    exposure: float = 0.4

    @classmethod
    def sample_parameters(cls, rng: np.random.Generator) -> Self:
        """Sample all parameters.

        Args:
            rng: Random generator.

        Returns:
            The sampled lighting.
        """
        dx, dy = rng.normal(0, 0.06, 2)
        return cls(
            gain=rng.uniform(0.8, 1.15),
            ambient=rng.uniform(0.3, 1),
            glare=rng.uniform(0, 110) * (rng.random() < 0.3),
            shadow=rng.uniform(0, 0.5) * (rng.random() < 0.7),
            shadow_offset=(dx, dy),
            exposure=rng.uniform(0, 0.7),
        )


def draw_object(
    background: np.ndarray,
    planar_object: PlanarObject,
    pose: Pose,
    previous_pose: Pose,
    lighting: Lighting,
) -> tuple[np.ndarray, np.ndarray]:
    """Render `planar_object` over `background`.

    Args:
        background: RGB uint8 [H, W, 3]. It is not modified.
        planar_object: The object to render.
        pose: Its pose in this frame.
        previous_pose: Its pose one frame earlier, which determines the motion blur.
        lighting: Illumination and exposure.

    Returns:
        The image, RGB uint8 [H, W, 3], and the object's alpha at mid-exposure, uint8 [H, W].
    """
    size, shape = background.shape[:2], planar_object.obverse.shape
    texture = planar_object.obverse if pose.shows_obverse else planar_object.reverse
    texture = _shade_texture(texture, pose, lighting)
    front_depth = planar_object.thickness / 2 * (-1 if pose.shows_obverse else 1)
    layer = warp_foreground(texture, [pose.compute_homography(shape, front_depth)], size)
    if planar_object.thickness:  # The edge is the union of four cross-sections behind the front.
        silhouette = np.ascontiguousarray(texture[..., 3])
        cross_sections = [
            warp_foreground(
                silhouette, [pose.compute_homography(shape, front_depth * fraction)], size
            )
            for fraction in (-1, -0.5, 0, 0.5)
        ]
        edge_rgba = np.array([*planar_object.edge_color, 255])[:, None] / 255
        edge_layer = cv2.transform(np.maximum.reduce(cross_sections), edge_rgba)
        transparency = cv2.merge([255 - layer[..., 3]] * 4)
        layer = cv2.add(layer, cv2.multiply(edge_layer, transparency, scale=1 / 255))
    alpha = layer[..., 3].copy()
    velocity = np.array([pose.x - previous_pose.x, pose.y - previous_pose.y])
    layer = _apply_motion_blur(layer, velocity * lighting.exposure)
    if lighting.shadow:
        background = _draw_shadow(background, alpha, planar_object.length * pose.scale, lighting)
    return composite_image(layer, background), alpha


def draw_occluder(
    image: np.ndarray, alpha: np.ndarray, endpoints: np.ndarray, width: float, color: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Draw a shaded capsule that occludes the object, as a finger does.

    Args:
        image: RGB uint8 [H, W, 3]. It is not modified.
        alpha: uint8 [H, W] alpha of the object. It is not modified.
        endpoints: [2, 2], the (x, y) of both ends of the capsule, in pixels.
        width: Width of the capsule, in pixels.
        color: RGB [3], in [0, 255].

    Returns:
        The image with the occluder, and `alpha` with the occluded pixels set to 0.
    """
    start, end = (tuple(map(int, point)) for point in endpoints)
    image, alpha = image.copy(), alpha.copy()
    for width_fraction, brightness in ((1, 0.75), (0.8, 0.88), (0.5, 1)):
        line_width = max(1, int(width * width_fraction))
        cv2.line(image, start, end, (color * brightness).tolist(), line_width, cv2.LINE_AA)
    cv2.line(alpha, start, end, (0,), max(1, int(width)), cv2.LINE_AA)
    return image, alpha


def _shade_texture(texture: np.ndarray, pose: Pose, lighting: Lighting) -> np.ndarray:
    """Apply diffuse shading, and a specular highlight that peaks at a tilt of 25 degrees."""
    diffuse = abs(np.cos(np.radians(pose.tilt)))
    gain = lighting.gain * (lighting.ambient + (1 - lighting.ambient) * diffuse)
    specular = lighting.glare * np.exp(-(((pose.apparent_tilt_deg - 25) / 15) ** 2)) / 255
    color_matrix = np.diag([gain, gain, gain, 1.0])
    color_matrix[:3, 3] = specular
    return cv2.transform(texture, color_matrix)


def _draw_shadow(
    background: np.ndarray, alpha: np.ndarray, object_length: float, lighting: Lighting
) -> np.ndarray:
    """Darken `background` under a shifted, blurred `alpha`. `object_length` is in image pixels."""
    translation = np.column_stack([np.eye(2), np.multiply(lighting.shadow_offset, object_length)])
    shadow = cv2.warpAffine(alpha, translation, alpha.shape[::-1])
    shadow = cv2.blur(shadow, (int(object_length / 10) + 1,) * 2)
    transmittance = 255 - cv2.convertScaleAbs(shadow, alpha=lighting.shadow)
    return cv2.multiply(background, cv2.cvtColor(transmittance, cv2.COLOR_GRAY2RGB), scale=1 / 255)


def _apply_motion_blur(layer: np.ndarray, displacement: np.ndarray) -> np.ndarray:
    """Average up to 7 translations of `layer` along `displacement` (x, y), in pixels."""
    blur_radius = int(np.hypot(*displacement) / 2)
    if blur_radius < 1:
        return layer
    offsets = np.linspace(-0.5, 0.5, min(2 * blur_radius + 1, 7))[:, None] * displacement
    translations = [np.array([[1, 0, dx], [0, 1, dy], [0, 0, 1]]) for dx, dy in offsets]
    return warp_foreground(layer, translations, layer.shape[:2])
