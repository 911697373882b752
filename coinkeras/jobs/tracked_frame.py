"""The results of all objects on one frame. Masks are cropped, so that buffering them is cheap."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import cv2
import numpy as np

from coinkeras.tracking.result import TrackResult

type Results = Mapping[str, TrackResult]


@dataclass(frozen=True)
class TrackedFrame:
    """One frame's results.

    Attributes:
        index: The frame index.
        time_s: The presentation time, in seconds from the start of the video.
        shape: The frame's (height, width).
        results: By object name, each with its mask cropped to its `box`.
        backward_names: The objects whose result comes from backward propagation.
    """

    index: int
    time_s: float
    shape: tuple[int, ...]
    results: Results
    backward_names: frozenset[str] = frozenset()

    def get_mask(self, name: str) -> np.ndarray:
        """Return an object's mask at the frame's size.

        Args:
            name: A key of `results`.

        Returns:
            uint8 [H, W]: 0 background, 1 obverse, 2 reverse.
        """
        return expand_mask(self.results[name], self.shape)


def crop_result(result: TrackResult) -> TrackResult:
    """Crop a result's mask to its bounding box.

    Args:
        result: With a mask of the frame's size.

    Returns:
        The result with the cropped mask and its box; an invisible one if the mask is empty.
    """
    x, y, w, h = cv2.boundingRect(result.mask)
    result = replace(result, mask=result.mask[y : y + h, x : x + w].copy(), box=(x, y, w, h))
    return result.clear_mask() if result.visible and not w else result


def expand_mask(result: TrackResult, shape: tuple[int, ...]) -> np.ndarray:
    """Undo `crop_result` for the mask.

    Args:
        result: With a cropped mask.
        shape: The frame's (height, width).

    Returns:
        uint8 [H, W].
    """
    x, y, w, h = map(int, result.box)
    mask = np.zeros(shape, np.uint8)
    mask[y : y + h, x : x + w] = result.mask
    return mask


def remove_overlaps(results: Results, shape: tuple[int, ...]) -> Results:
    """Give each pixel to the most confident of the objects that cover it.

    Args:
        results: By object name, with cropped masks.
        shape: The frame's (height, width).

    Returns:
        Results with disjoint masks, in the same order.
    """
    disjoint_results, is_free = dict(results), np.ones(shape, bool)
    for name in sorted(results, key=lambda name: -results[name].confidence):
        x, y, w, h = map(int, results[name].box)
        region = is_free[y : y + h, x : x + w]
        if not region[results[name].mask > 0].all():
            mask = expand_mask(results[name], shape) * is_free
            disjoint_results[name] = crop_result(replace(results[name], mask=mask))
        region &= results[name].mask == 0
    return disjoint_results
