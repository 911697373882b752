"""Effects on the whole image: uneven light, defocus, exposure, noise and compression."""

import math
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from coinkeras.augmentation.color import add_jpeg_artifacts
from coinkeras.augmentation.scenes.context import SceneContext
from coinkeras.augmentation.scenes.rasterization import warp_texture

_LEVELS = np.linspace(0, 1, 256)[:, None]
_NOISE_SIZE = 1024
_NOISE_SIGMA = 32


@dataclass(frozen=True)
class Sensor:
    """The image formation of one scene.

    Attributes:
        illumination: uint8 [H, W], a gain over the frame, in which 128 is 1.
        illumination_offsets: Complex [frame_count], its displacement in frame pixels.
        blur_sigmas: [frame_count], the defocus in frame pixels.
        gains: [frame_count, 3], the exposure and white balance.
        gamma: The exponent of the tone curve.
        black_level: In [0, 1]; veiling glare raises it.
        is_grayscale: Whether color is discarded.
        noise_sigma: In gray levels.
        noise_offsets: int [frame_count, 2], each frame's position in the noise table.
        jpeg_quality: 0 for no compression.
    """

    frame_size: tuple[int, int]
    illumination: np.ndarray
    illumination_offsets: np.ndarray
    blur_sigmas: np.ndarray
    gains: np.ndarray
    gamma: float
    black_level: float
    is_grayscale: bool
    noise_sigma: float
    noise_offsets: np.ndarray
    jpeg_quality: int

    def capture_image(self, canvas: np.ndarray, view: np.ndarray, index: int) -> np.ndarray:
        """Apply the illumination, defocus, tone curve, noise and compression.

        Args:
            canvas: uint8 [H, W, 4].
            view: [3, 3], from frame pixels to canvas pixels.
            index: The frame index.

        Returns:
            RGB uint8 [H, W, 3].
        """
        height, width = canvas.shape[:2]
        scale = math.sqrt(view[0, 0] * view[1, 1])
        image = cv2.cvtColor(canvas, cv2.COLOR_RGBA2RGB)
        if self.is_grayscale:
            image = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        center = complex(*self.frame_size) / 2 + self.illumination_offsets[index]
        plane = view @ [[1, 0, center.real], [0, 1, center.imag], [0, 0, 1]]
        extent = self.frame_size[0] * 1.6, self.frame_size[1] * 1.6
        light = warp_texture(
            self.illumination, extent, plane, (width, height), cv2.BORDER_REPLICATE
        )
        image = cv2.multiply(image, cv2.cvtColor(light, cv2.COLOR_GRAY2RGB), scale=1 / 128)
        if (sigma := self.blur_sigmas[index] * scale) > 0.35:
            image = cv2.GaussianBlur(image, (2 * math.ceil(2 * sigma) + 1,) * 2, sigma)
        curve = (_LEVELS * self.gains[index]).clip(0, 1) ** self.gamma
        curve = self.black_level + (1 - self.black_level) * curve
        image = cv2.LUT(image, (curve * 255 + 0.5).astype(np.uint8)[None])
        if (weight := self.noise_sigma * scale / _NOISE_SIGMA) > 0.02:
            row, column = self.noise_offsets[index]
            noise = _get_noise_table()[row:, column:][:height, :width]
            if noise.shape != image.shape:
                noise = cv2.resize(noise, (width, height), interpolation=cv2.INTER_NEAREST)
            image = cv2.addWeighted(image, 1, noise, weight, -128 * weight)
        if self.jpeg_quality and scale > 0.6:  # Downscaling removes the artifacts.
            image = add_jpeg_artifacts(image, self.jpeg_quality)
        return image


def sample_sensor(context: SceneContext, target_size: float) -> Sensor:
    """Sample the image formation of a scene.

    Args:
        context: The scene's assets, random generator and timing.
        target_size: The target's length in pixels.

    Returns:
        The sensor.
    """
    rng = context.rng
    log_gain = rng.normal(0.03, 0.1) + 0.04 * context.sample_wave(0.5)
    if context.sample_flag("exposure_change", 0.15):
        log_gain = log_gain + rng.uniform(-1.1, 0.8) * context.sample_pulse()[0]
    blur_sigma = rng.uniform(0.2, 0.75) + np.zeros_like(context.times)
    if context.sample_flag("defocus", 0.15):
        blur_sigma += min(rng.uniform(0.8, 2.5), target_size / 35) * np.abs(
            context.sample_wave(0.3)
        )
    field: np.ndarray = rng.normal(0, rng.uniform(0.03, 0.16), (5, 6)).astype(np.float32)
    field = cv2.resize(field, (96, 96), interpolation=cv2.INTER_CUBIC)
    if context.sample_flag("cast_shadows", 0.12):
        pattern: np.ndarray = rng.normal(0, 1, (9, 9)).astype(np.float32)
        pattern = cv2.resize(pattern, (96, 96), interpolation=cv2.INTER_CUBIC)
        field += 0.1 - rng.uniform(0.2, 0.75) * (pattern * rng.uniform(2, 8)).clip(0, 1)
    drift = 0.15 * min(context.frame_size) * context.sample_planar_wave(0.15)
    is_grayscale = context.sample_flag("grayscale", 0.04)
    white_balance = np.exp(rng.normal(0, 0 if is_grayscale else 0.04, 3))
    is_compressed = context.sample_flag("compression", 0.4)
    return Sensor(
        frame_size=context.frame_size,
        illumination=(128 * np.exp(field)).clip(0, 255).astype(np.uint8),
        illumination_offsets=drift[:, 1],
        blur_sigmas=blur_sigma[:, 1],
        gains=np.exp(log_gain[:, 1:2]) * white_balance,
        gamma=context.sample_log_uniform(0.78, 1.28),
        black_level=rng.uniform(0, 0.25 if "backlight" in context.tags else 0.1) * rng.random(),
        is_grayscale=is_grayscale,
        noise_sigma=rng.uniform(3, 9) if context.sample_flag("noise", 0.15) else rng.uniform(0, 3),
        noise_offsets=rng.integers(128, size=(context.frame_count, 2)),
        jpeg_quality=int(rng.integers(25, 80)) if is_compressed else 0,
    )


@cache
def _get_noise_table() -> np.ndarray:
    rng = np.random.default_rng(0)
    luma = rng.standard_normal((_NOISE_SIZE, _NOISE_SIZE, 1), np.float32)
    chroma = rng.standard_normal((_NOISE_SIZE, _NOISE_SIZE, 3), np.float32)
    return (128.5 + _NOISE_SIGMA * (0.9 * luma + 0.44 * chroma)).clip(0, 255).astype(np.uint8)
