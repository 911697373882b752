"""The thesis's augmentation of annotated frames (section 3.3.1).

The steps, in the order in which `SampleAugmenter` applies them:

1. `inpaint_background` removes the object from each annotation.
2. `create_fake_reverse` optionally replaces the object with a mirrored, retextured one.
3. `SampleAugmenter._sample_background` selects the background of any annotation.
4. `vary_saturation_and_value` recolors the object and the background.
5. `vary_brightness` and `extract_foreground` give the foreground.
6. `SampleAugmenter._sample_pose` samples its position, scale and z-x-z rotation, and
   `warp_foreground` applies the homography of that `Pose`.
7. `deform_image` applies a thin-plate spline to the background.
8. `composite_image` combines both, and the warped alpha gives the mask.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from coinkeras.augmentation.color import vary_brightness, vary_saturation_and_value
from coinkeras.augmentation.compositing import (
    composite_image,
    compute_mask_box,
    extract_foreground,
    sample_patch,
    warp_foreground,
)
from coinkeras.augmentation.rendering.pose import Pose
from coinkeras.augmentation.spline import deform_image
from coinkeras.data.datasets.object_track import REVERSE
from coinkeras.data.sampling import sample_item


@dataclass(frozen=True)
class MaskedImage:
    """An image with the mask and the visible side of one object.

    Args:
        image: RGB uint8 [H, W, 3].
        mask: Bool [H, W].
        side_label: `OBVERSE` or `REVERSE`.
    """

    image: np.ndarray
    mask: np.ndarray
    side_label: int

    @property
    def rgba(self) -> np.ndarray:
        """uint8 [H, W, 4]: `image` with `mask` as a straight alpha channel of 0 and 255."""
        return np.dstack([self.image, self.mask * np.uint8(255)])


@dataclass(frozen=True)
class AugmentationRanges:
    """Parameters of the geometric augmentation. The defaults are those of the thesis.

    Args:
        scale: (min, max) scale factor of the object.
        max_tilt_deg: Maximum out-of-plane rotation, in degrees.
        crop_size: Edge length in pixels of a square output with the object near its center.
            With None, the output has the first background's size and the object is anywhere.
        camera_distance: From the camera to the object, in object lengths. With None, it is the
            larger dimension of the annotated image, in pixels.
    """

    scale: tuple[float, float] = (0.6, 2.0)
    max_tilt_deg: float = 85.0
    crop_size: int | None = None
    camera_distance: float | None = None


class SampleAugmenter:
    """Generates augmented samples from annotations.

    Args:
        annotations: The annotated images, each with a non-empty mask.
        ranges: Parameters of the geometric augmentation.
        textures: RGB uint8 images for fake reverse sides. Defaults to the backgrounds.
        backgrounds: RGB uint8 images. Defaults to the inpainted `annotations`.
    """

    def __init__(
        self,
        annotations: Sequence[MaskedImage],
        ranges: AugmentationRanges,
        textures: Sequence[np.ndarray] = (),
        backgrounds: Sequence[np.ndarray] = (),
    ) -> None:
        self._annotations, self._ranges = annotations, ranges
        self._backgrounds = backgrounds or list(map(inpaint_background, annotations))
        self._textures = textures or self._backgrounds

    def generate_sample(
        self, index: int, rng: np.random.Generator, fake_reverse: bool = False
    ) -> MaskedImage:
        """Generate one augmented sample.

        Args:
            index: Index into `annotations` of the object to augment.
            rng: Random generator.
            fake_reverse: Whether to replace the object with a fake reverse side.

        Returns:
            The sample, with the size that `ranges` specifies.
        """
        annotation = self._annotations[index]
        x, y, width, height = compute_mask_box(annotation.mask)
        region = np.s_[y : y + height, x : x + width]
        source = MaskedImage(
            annotation.image[region], annotation.mask[region], annotation.side_label
        )
        if fake_reverse:
            source = create_fake_reverse(source.mask, self._textures, rng)
        background = self._sample_background(rng)
        color_seed = int(rng.integers(2**31))  # The object and the background get equal curves.
        object_image, background = (
            vary_saturation_and_value(np.ascontiguousarray(rgb), np.random.default_rng(color_seed))
            for rgb in (source.image, background)
        )
        foreground = extract_foreground(vary_brightness(object_image, rng), source.mask)
        size = background.shape[:2]
        pose = self._sample_pose(size, max(width, height), max(annotation.image.shape), rng)
        layer = warp_foreground(foreground, [pose.compute_homography(foreground.shape)], size)
        image = composite_image(layer, deform_image(background, rng))
        return MaskedImage(image, layer[..., 3] > 127, source.side_label)

    def _sample_background(self, rng: np.random.Generator) -> np.ndarray:
        """Sample uniformly from all backgrounds, so that the background does not imply the side."""
        background, size = sample_item(self._backgrounds, rng), self._ranges.crop_size
        if size is None:
            return cv2.resize(background, self._backgrounds[0].shape[1::-1])
        top, left = (rng.integers(max(1, length - size + 1)) for length in background.shape[:2])
        return cv2.resize(background[top : top + size, left : left + size], (size, size))

    def _sample_pose(
        self, size: tuple[int, ...], object_length: int, image_length: int, rng: np.random.Generator
    ) -> Pose:
        """Sample a position in an output of `size` (height, width), a scale and a 3D rotation."""
        ranges = self._ranges
        x, y = (0.5 + rng.uniform(-1, 1, 2) * (0.05 if ranges.crop_size else 0.5)) * size[::-1]
        spin_deg, axis_deg = rng.uniform(0, 360, 2)
        scale, tilt_deg = rng.uniform(*ranges.scale), rng.uniform(0, ranges.max_tilt_deg)
        depth = ranges.camera_distance * object_length if ranges.camera_distance else image_length
        return Pose(x, y, scale, spin_deg, tilt_deg, axis_deg, depth)


def inpaint_background(annotation: MaskedImage) -> np.ndarray:
    """Remove the object by Telea's inpainting. The mask is dilated to cover blurred edges.

    Args:
        annotation: The image [H, W, 3] and the mask of the object.

    Returns:
        RGB uint8 [H, W, 3].
    """
    dilated_mask = cv2.dilate(annotation.mask.astype(np.uint8), np.ones((7, 7), np.uint8))
    return cv2.inpaint(annotation.image, dilated_mask, 3, cv2.INPAINT_TELEA)


def create_fake_reverse(
    mask: np.ndarray, textures: Sequence[np.ndarray], rng: np.random.Generator
) -> MaskedImage:
    """Create the thesis's fake reverse side: the mirrored obverse mask over a random texture.

    Args:
        mask: Bool [H, W] mask of the obverse.
        textures: RGB uint8 images, of any sizes.
        rng: Random generator.

    Returns:
        An image [H, W, 3] and its mask, labeled `REVERSE`.
    """
    return MaskedImage(sample_patch(textures, mask.shape, rng), mask[:, ::-1], REVERSE)
