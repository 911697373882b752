"""Compositing of foregrounds into a scene, with the visible mask of each instance."""

from dataclasses import dataclass

import cv2
import numpy as np

from coinkeras.augmentation.compositing import composite_image, compute_mask_box
from coinkeras.data.sampling import sample_item

MIN_VISIBLE_FRACTION = 0.35
"""An instance is ignored if a smaller fraction of its area is visible."""
_GRID_PROBABILITY = 0.035  # Of repeating a foreground in a grid, as on a store shelf.


@dataclass(frozen=True)
class Instance:
    """One occurrence of a target in a scene.

    Args:
        target: Index of the target.
        box: (x0, y0, x1, y1) of the visible pixels, in scene pixels.
        mask: Bool [H, W], the visible pixels.
        is_ignored: Whether losses and metrics exclude it, because it is too occluded or too small.
    """

    target: int
    box: tuple[float, float, float, float]
    mask: np.ndarray
    is_ignored: bool = False


class Canvas:
    """A scene under construction, with the instance that is visible at each pixel.

    Args:
        image: The background, RGB uint8 [S, S, 3]. Pasting modifies it.
    """

    def __init__(self, image: np.ndarray) -> None:
        self.image = image
        self._instance_labels = np.zeros(image.shape[:2], np.int32)  # 0 is the background.
        self._targets_and_areas: list[tuple[int | None, float]] = []  # Indexed by label - 1.
        self._pasted_centers: list[np.ndarray] = []  # Each (y, x).

    def register_instance(
        self, target_index: int | None, mask: np.ndarray, area: float, region: tuple = ()
    ) -> None:
        """Record an object that is already in `image`. It occludes all earlier instances.

        Args:
            target_index: Index of its target, or None for a distractor.
            mask: Bool, with the shape of `region`.
            area: Its area without occlusion or truncation, in pixels.
            region: (row slice, column slice) of the scene. Defaults to the whole scene.
        """
        self._targets_and_areas.append((target_index, area))
        self._instance_labels[region][mask] = len(self._targets_and_areas)

    def paste_foreground(
        self, foreground: np.ndarray, target_index: int | None, rng: np.random.Generator
    ) -> None:
        """Paste at a random position or next to an earlier foreground, once or in a grid.

        Args:
            foreground: Premultiplied RGBA uint8 [h, w, 4].
            target_index: Index of its target, or None for a distractor.
            rng: Random generator.
        """
        size, scene_size = np.array(foreground.shape[:2]), len(self.image)
        margin = np.minimum(0.35 * size, scene_size / 2)
        center = rng.uniform(margin, scene_size - margin)
        if self._pasted_centers and rng.random() < 0.3:
            center = sample_item(self._pasted_centers, rng) + rng.normal(0, 0.7, 2) * size
            center = center.clip(0, scene_size - 1)
        self._pasted_centers.append(center)
        grid_shape = np.ones(2, int)
        if rng.random() < _GRID_PROBABILITY:
            max_grid_shape = rng.permutation([int(rng.integers(1, 4)), 4])
            grid_shape = np.minimum(max_grid_shape, scene_size // size).clip(1)
        stride = size * rng.uniform(0.93, 1.15, 2)
        for grid_index in np.ndindex(*grid_shape):
            offset = (grid_index - (grid_shape - 1) / 2) * stride + rng.normal(0, 0.015, 2) * size
            top_left = (center + offset - size / 2).astype(int)
            self.paste_instance(foreground, top_left, target_index, rng)

    def extract_instances(self) -> list[Instance]:
        """Compute the ground truth of the scene.

        Returns:
            The target instances with at least one visible pixel, in the order of registration.
        """
        instances = []
        for label, (target_index, area) in enumerate(self._targets_and_areas, 1):
            if target_index is not None and (mask := self._instance_labels == label).any():
                x, y, width, height = compute_mask_box(mask)
                is_occluded = np.count_nonzero(mask) < MIN_VISIBLE_FRACTION * area
                is_ignored = bool(is_occluded or min(width, height) < 6)
                box = (x, y, x + width, y + height)
                instances.append(Instance(target_index, box, mask, is_ignored))
        return instances

    def paste_instance(
        self,
        foreground: np.ndarray,
        top_left: np.ndarray,
        target_index: int | None,
        rng: np.random.Generator,
    ) -> None:
        """Composite and register one instance, with a drop shadow with probability 0.5.

        Args:
            foreground: Premultiplied RGBA uint8 [h, w, 4].
            top_left: Integer (y, x) in the scene.
            target_index: Index of its target, or None for a distractor.
            rng: Random generator.
        """
        area = int(np.count_nonzero(foreground[..., 3] > 127))
        if rng.random() < 0.5:
            blur_size = min(foreground.shape[:2]) // 6 + 1
            blurred_alpha = cv2.blur(np.pad(foreground[..., 3], blur_size), (blur_size, blur_size))
            shadow = np.zeros((*blurred_alpha.shape, 4), np.uint8)
            shadow[..., 3] = blurred_alpha * rng.uniform(0.1, 0.6)
            shadow_offset = rng.integers(-blur_size, blur_size + 1, 2) // 2
            self._composite_layer(shadow, top_left - blur_size + shadow_offset)
        region, alpha = self._composite_layer(foreground, top_left)
        self.register_instance(target_index, alpha > 127, area, region)

    def _composite_layer(self, layer: np.ndarray, top_left: np.ndarray) -> tuple[tuple, np.ndarray]:
        """Composite `layer` at `top_left` (y, x). Return the clipped region and its alpha."""
        start = top_left.clip(0, self.image.shape[:2])
        stop = (top_left + layer.shape[:2]).clip(start, self.image.shape[:2])
        region = np.s_[start[0] : stop[0], start[1] : stop[1]]
        (top, left), (height, width) = (start - top_left).clip(0), stop - start
        clipped_layer = layer[top : top + height, left : left + width]
        if clipped_layer.size:
            self.image[region] = composite_image(clipped_layer, self.image[region])
        return region, clipped_layer[..., 3]
