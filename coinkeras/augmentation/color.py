"""Photometric augmentation: color, brightness and compression artifacts."""

import cv2
import numpy as np

_IDENTITY_CURVE = np.linspace(0, 1, 256)


def vary_saturation_and_value(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Apply the thesis's HSV augmentation, I' = a·I^b + c, to the S and V channels.

    Each channel has its own uniform samples: a in 1 ± 0.05, b in 1 ± 0.3 and c in ± 0.07.

    Args:
        image: RGB uint8 [H, W, 3].
        rng: Random generator.

    Returns:
        RGB uint8 [H, W, 3].
    """
    saturation_curve, value_curve = (
        rng.uniform(0.95, 1.05) * _IDENTITY_CURVE ** rng.uniform(0.7, 1.3)
        + rng.uniform(-0.07, 0.07)
        for _ in range(2)
    )
    return _apply_hsv_curves(image, saturation_curve, value_curve)


def vary_brightness(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Apply the thesis's brightness augmentation: multiply the V channel by a random factor.

    The factor is normal with mean 1 and standard deviation 0.2, and at least 0.1. The thesis's
    text has these two parameters swapped, which would make 42 % of the factors negative.

    Args:
        image: RGB uint8 [H, W, 3].
        rng: Random generator.

    Returns:
        RGB uint8 [H, W, 3].
    """
    return _apply_hsv_curves(image, _IDENTITY_CURVE, _IDENTITY_CURVE * max(rng.normal(1, 0.2), 0.1))


def sample_color_matrix(rng: np.random.Generator) -> np.ndarray:
    """Sample a color transform that permutes the RGB channels and desaturates them.

    Args:
        rng: Random generator.

    Returns:
        float64 [3, 3], for `cv2.transform`.
    """
    desaturation = rng.uniform(0, 1) ** 3
    return (1 - desaturation) * np.eye(3)[rng.permutation(3)] + desaturation / 3


def add_jpeg_artifacts(image: np.ndarray, quality: int) -> np.ndarray:
    """Encode and decode `image` as JPEG, whose artifacts resemble those of video codecs.

    Args:
        image: RGB uint8 [H, W, 3].
        quality: JPEG quality, from 0 to 100.

    Returns:
        RGB uint8 [H, W, 3].
    """
    _, encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))


def _apply_hsv_curves(
    image: np.ndarray, saturation_curve: np.ndarray, value_curve: np.ndarray
) -> np.ndarray:
    """Map S and V through lookup tables [256] with values in [0, 1]."""
    curves = np.stack([_IDENTITY_CURVE, saturation_curve, value_curve], axis=-1).clip(0, 1)
    lookup_table = (curves * 255 + 0.5).astype(np.uint8)[None]
    hsv = cv2.LUT(cv2.cvtColor(image, cv2.COLOR_RGB2HSV_FULL), lookup_table)
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB_FULL)
