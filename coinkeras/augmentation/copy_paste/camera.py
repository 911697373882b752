"""Variation between images of one object: cropping, pose, lighting and sensor effects."""

from collections.abc import Sequence

import cv2
import numpy as np

from coinkeras.augmentation.color import add_jpeg_artifacts
from coinkeras.augmentation.compositing import compute_mask_box


def sample_crop_square(
    box: Sequence[float],
    size: int,
    object_size: float,
    region_size_range: tuple[float, float],
    rng: np.random.Generator,
) -> tuple[np.ndarray, float]:
    """Sample a square crop region with `box` at a random position in it.

    Args:
        box: (x, y, width, height), in image pixels.
        size: Edge length to which the region will be resized, in pixels.
        object_size: Requested square root of the box's area after that resize, in pixels.
        region_size_range: (min, max) edge length of the region, in image pixels. It takes
            precedence over `object_size`.
        rng: Random generator.

    Returns:
        The region's center (x, y), float64 [2], and its edge length, in image pixels.
    """
    x, y, width, height = box
    region_size = float(np.clip(size * np.sqrt(width * height) / object_size, *region_size_range))
    offset = rng.uniform(-0.5, 0.5, 2) * abs(region_size - max(width, height))
    return np.array([x + width / 2, y + height / 2]) + offset, region_size


def apply_random_pose(
    foreground: np.ndarray, object_size: float, rng: np.random.Generator, rotation_deg: float
) -> np.ndarray:
    """Rotate and resize `foreground`, with a random perspective and aspect ratio.

    Args:
        foreground: Premultiplied RGBA uint8 [H, W, 4].
        object_size: Approximate square root of the output's area, in pixels.
        rng: Random generator.
        rotation_deg: In-plane rotation, in degrees.

    Returns:
        Premultiplied RGBA uint8 [h, w, 4], cropped to the object's bounding box.
    """
    height, width = foreground.shape[:2]
    corners = np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)
    warped_corners = corners + rng.normal(0, 0.055, (4, 2)) * (width, height)
    warped_corners *= rng.uniform(0.75, 1.25, 2)
    warped_corners = warped_corners @ cv2.getRotationMatrix2D((0, 0), rotation_deg, 1)[:, :2]
    warped_corners -= warped_corners.min(0)
    scale = 1.08 * object_size / np.sqrt(warped_corners.max(0).prod())
    oversampling = int(np.clip(round(1 / scale), 1, 3))  # Reduces aliasing.
    output_size = np.ceil(warped_corners.max(0) * scale).astype(int) + 1
    homography = cv2.getPerspectiveTransform(
        corners, (warped_corners * scale * oversampling).astype(np.float32)
    )
    oversampled = cv2.warpPerspective(foreground, homography, (output_size * oversampling).tolist())
    layer = cv2.resize(oversampled, output_size.tolist(), interpolation=cv2.INTER_AREA)
    x, y, width, height = compute_mask_box(layer[..., 3] > 100)
    return layer[y : y + height, x : x + width] if width else layer


def sample_rotation_deg(rng: np.random.Generator, upright: bool = False) -> float:
    """Sample an in-plane rotation: 0, a multiple of 90 degrees or a uniform angle, plus noise.

    Args:
        rng: Random generator.
        upright: Whether to use only 0 plus noise.

    Returns:
        The angle, in degrees.
    """
    angles_deg = [0] if upright else [0, 90.0 * int(rng.integers(4)), rng.uniform(0, 360)]
    return rng.choice(angles_deg) + rng.normal(0, 10)


def apply_random_lighting(
    foreground: np.ndarray, rng: np.random.Generator, strength: float = 1.0
) -> np.ndarray:
    """Randomize the exposure, white balance, saturation, black level and local shading.

    Args:
        foreground: Premultiplied RGBA uint8 [H, W, 4].
        rng: Random generator.
        strength: Multiplier of every perturbation; 0 disables them.

    Returns:
        Premultiplied RGBA uint8 [H, W, 4], with the same alpha.
    """
    desaturation = rng.normal(0.05, 0.24) * strength
    gain = np.exp(strength * (rng.normal(-0.2, 0.33) + rng.normal(0, 0.065, (3, 1))))
    color_matrix = np.eye(4)
    color_matrix[:3, :3] = gain * ((1 - desaturation) * np.eye(3) + desaturation / 3)
    color_matrix[:3, 3] = rng.normal(0.01, 0.03) * strength
    shading = np.exp(rng.normal(0, 0.14 * strength, (3, 3))).astype(np.float32)
    output = cv2.transform(foreground, color_matrix)
    shaded_rgb = output[..., :3] * cv2.resize(shading, foreground.shape[1::-1])[..., None]
    output[..., :3] = np.minimum(shaded_rgb, output[..., 3:])
    return output


def apply_wrapper_distortion(
    texture: np.ndarray, strength: float, rng: np.random.Generator
) -> np.ndarray:
    """Simulate flexible packaging: a cyclic vertical shift, an elastic warp, shading and glare.

    Args:
        texture: RGB uint8 [H, W, 3].
        strength: Multiplier of every perturbation; 0 disables them.
        rng: Random generator.

    Returns:
        RGB uint8 [H, W, 3].
    """
    height, width = texture.shape[:2]

    def sample_smooth_noise(row_count: int, column_count: int) -> np.ndarray:
        noise = rng.normal(0, 1, (row_count, column_count)).astype(np.float32)
        return cv2.resize(noise, (width, height), interpolation=cv2.INTER_CUBIC)

    y, x = np.indices((height, width), np.float32)
    y += strength * height * (rng.normal(0, 0.2) + 0.05 * sample_smooth_noise(3, 6))
    x += strength * height * 0.05 * sample_smooth_noise(3, 6)
    warped = cv2.remap(texture, x, y, cv2.INTER_LINEAR, None, cv2.BORDER_WRAP)
    shading = strength * sample_smooth_noise(9, 12)[..., None]
    glare = 130 * (shading - 1.1).clip(0)
    return (warped * (1 + 0.15 * shading) + glare).clip(0, 255).astype(np.uint8)


def apply_camera_effects(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Apply a random tone curve and, each with some probability, blur, noise and compression.

    Args:
        image: RGB uint8 [H, W, 3].
        rng: Random generator.

    Returns:
        RGB uint8 [H, W, 3].
    """
    tone_curve = np.linspace(0, 1, 256)[:, None] ** np.exp(rng.normal(0.05, 0.18))
    tone_curve = tone_curve * np.exp(rng.normal(-0.03, 0.1) + rng.normal(0, 0.03, 3))
    image = cv2.LUT(image, (tone_curve * 255).clip(0, 255).astype(np.uint8)[None])
    if rng.random() < 0.5:
        image = cv2.GaussianBlur(image, (5, 5), rng.uniform(0.4, 1.1))
    if rng.random() < 0.4:
        amplitude = int(rng.integers(2, 9))
        noise = rng.integers(0, 2 * amplitude + 1, image.shape, np.uint8)
        image = cv2.addWeighted(image, 1, noise, 1, -amplitude)
    return add_jpeg_artifacts(image, int(rng.integers(50, 96))) if rng.random() < 0.6 else image
