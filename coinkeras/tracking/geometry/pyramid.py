"""An image at the three scales of the alignment, and interpolation at arbitrary points."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from coinkeras.ops.crops import get_image_size, sample_regions

COARSE_LEVEL, MIDDLE_LEVEL, FINE_LEVEL = range(3)

_CROP_SIZE = 96  # Pixels; the blurred levels are computed from a crop of this size.
_CROP_SCALE = 1.3  # Of that crop to the mask's bounding box.
_MIN_BOX_SIZE = 4.0  # Pixels.
_BLUR_SIGMAS = {COARSE_LEVEL: 2.0, MIDDLE_LEVEL: 0.8}  # In pixels of the crop.
# Of pixels outside the mask in the blur. It is not 0, since the mask may lack a part of the face.
_BACKGROUND_WEIGHT = 0.02
_MIN_DEPTH = 0.01  # Keeps the projection of a point behind the camera finite.


class PyramidLevel(NamedTuple):
    """An image to sample.

    Attributes:
        image: [H, W, C], in 0..255.
        frame_to_level: [3, 3], from frame pixels to (y, x, 1), where 0 and 1 are the centers of
            the first and last pixel of `image`.
    """

    image: tf.Tensor
    frame_to_level: tf.Tensor

    def sample_points(self, homographies: tf.Tensor, points: tf.Tensor) -> tf.Tensor:
        """Interpolate the image bilinearly at the projections of `points`.

        Args:
            homographies: [B, 3, 3], finite, to frame pixels.
            points: [N, 3], homogeneous.

        Returns:
            float32 [B·N, 1, 1, C]; zero outside the image.
        """
        # A crop of one pixel, with the box (y, x, y, x), is the only stock op that does this.
        transforms = self.frame_to_level @ homographies
        numerators, depths = (
            tf.matmul(points, tf.gather(transforms, rows, axis=1), transpose_b=True)
            for rows in ([0, 1, 0, 1], [2] * 4)
        )
        boxes = tf.reshape(numerators / tf.maximum(depths, _MIN_DEPTH), [-1, 4])
        image_indices = np.zeros(boxes.shape[0], np.int32)
        return tf.image.crop_and_resize(self.image[None], boxes, image_indices, [1, 1])


class ImagePyramid:
    """A frame, and gray crops of the object that are blurred in proportion to its size.

    The blur is weighted by the mask, so that neither the background nor fingers spread into the
    face.

    Args:
        image: uint8 [H, W, 3].
        mask: bool [H, W].
        box: [4], the mask's bounding box (x, y, w, h) in pixels.

    Attributes:
        fine_level: `image` itself.
        mask_level: `mask`, as 0 and 1.
    """

    def __init__(self, image: tf.Tensor, mask: tf.Tensor, box: tf.Tensor) -> None:
        frame_extent = tf.maximum(get_image_size(image) - 1, 1.0)
        frame_to_level = _build_normalization(np.full(2, 0.5, np.float32), frame_extent)
        self.fine_level = PyramidLevel(image, frame_to_level)
        self.mask_level = PyramidLevel(tf.cast(mask, tf.uint8)[..., None], frame_to_level)

        size = _CROP_SCALE * tf.maximum(box[2:], _MIN_BOX_SIZE)
        start, step = box[:2] - (size - box[2:]) * 0.5, size * (1 / _CROP_SIZE)
        self._frame_to_crop = _build_normalization(start + step * 0.5, size - step)
        region, shape = tf.concat([start, size], 0)[None], [_CROP_SIZE] * 2
        colors = tf.reshape(sample_regions(image, region, shape), [-1, 3])
        gray = tf.reshape(colors @ np.full((3, 1), 1 / 3, np.float32), shape)
        coverage = tf.reshape(sample_regions(self.mask_level.image, region, shape), shape)
        self._weights = coverage + _BACKGROUND_WEIGHT
        self._weighted_gray = gray * self._weights

    def build_level(self, index: int) -> PyramidLevel:
        """Compute one level.

        Args:
            index: `COARSE_LEVEL`, `MIDDLE_LEVEL` or `FINE_LEVEL`.

        Returns:
            The level.
        """
        if index == FINE_LEVEL:
            return self.fine_level
        distances = np.subtract.outer(range(_CROP_SIZE), range(_CROP_SIZE)) / _BLUR_SIGMAS[index]
        kernel = (np.exp(-0.5 * distances**2) * (abs(distances) < 4)).astype(np.float32)
        total, weight_sum = (
            tf.matmul(kernel, values @ kernel) for values in (self._weighted_gray, self._weights)
        )
        return PyramidLevel((total / weight_sum)[..., None], self._frame_to_crop)


def _build_normalization(origin: tf.Tensor, extent: tf.Tensor) -> tf.Tensor:
    """Return [3, 3], to (y, x, 1): `origin` (x, y) maps to 0, and `origin + extent` to 1."""
    rows = tf.concat([np.eye(2, dtype=np.float32), -origin[:, None]], 1) / extent[:, None]
    return tf.concat([tf.reverse(rows, [0]), np.array([[0, 0, 1]], np.float32)], 0)
