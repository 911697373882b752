"""Soft color histograms whose hue bins are nearly invariant to shading."""

import numpy as np
import tensorflow as tf
from keras import ops

LIGHTNESS_LEVELS = (0.7, 2.3, 4, 5.7)
"""Lightness coordinates of the bin centers, in bin widths."""


def _build_bin_centers() -> np.ndarray:
    """Return float32 [76, 3]: gray, 6 pale hues and 12 saturated hues at each lightness level."""
    rings = [
        radius * np.exp(2j * np.pi * np.arange(hue_count) / hue_count)
        for radius, hue_count in ((0, 1), (2, 6), (4.5, 12))
    ]
    chromas = np.concatenate(rings)
    centers = [(level, z.real, z.imag) for level in LIGHTNESS_LEVELS for z in chromas]
    return np.array(centers, np.float32)


BIN_CENTERS = _build_bin_centers()
"""Lightness and two chroma coordinates of each bin, in bin widths."""
COLOR_BIN_COUNT = len(BIN_CENTERS)


def compute_color_histogram(image: tf.Tensor) -> tf.Tensor:
    """Assign each pixel softly to the color bins.

    Args:
        image: [..., 3] RGB in 0..255.

    Returns:
        float32 [..., 76] bin weights that sum to 1.
    """
    red, green, blue = ops.unstack(ops.cast(image, "float32") / 255, 3, -1)
    lightness = (red + green + blue) / 3
    chroma_a, chroma_b = red - green / 2 - blue / 2, 0.866 * (green - blue)
    scale = 10 / (lightness + 0.25 + ops.sqrt(chroma_a * chroma_a + chroma_b * chroma_b))
    coordinates = ops.stack([lightness * 6.7, chroma_a * scale, chroma_b * scale], -1)
    return ops.softmax(ops.tensordot(coordinates, BIN_CENTERS.T, 1) - (BIN_CENTERS**2).sum(1) / 2)
