"""A prompt: an image, and where the object is in it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coinkeras.errors import InputError

MAX_OBJECTS = 64


@dataclass(frozen=True)
class Annotation:
    """An image in which a mask, a box or points indicate the object. A mask overrides the others.

    Attributes:
        image: uint8 [H, W, 3], RGB.
        mask: [H, W], non-zero on the object; or probabilities, as `binarize_mask` describes.
        box: (x, y, w, h) in pixels.
        in_video: False for a separate image, which says nothing of the object's position or size.
        points: (x, y) pixels on the object, with or without a box. For tracking only.
        negative_points: (x, y) pixels that are not on it.
        corners: The four (x, y) corners of the visible side, clockwise from its top left. Without
            a mask, a box or points, their quadrilateral is the mask. For tracking only.
        absent: Whether the object is not in `image`. For tracking only.
    """

    image: np.ndarray
    mask: np.ndarray | None = None
    box: tuple[float, float, float, float] | None = None
    in_video: bool = True
    points: Sequence[Sequence[float]] = ()
    negative_points: Sequence[Sequence[float]] = ()
    corners: Sequence[Sequence[float]] | None = None
    absent: bool = False


def binarize_mask(mask: np.ndarray, name: str) -> np.ndarray:
    """Convert labels or probabilities to a binary mask.

    Args:
        mask: Labels, of which every non-zero one is the object; or probabilities, thresholded at
            0.5. Those are floats from 0 to 1, or integers up to 255 of which none is 0.
        name: The mask's name in the error message.

    Returns:
        bool, of the same shape.
    """
    mask = np.asarray(mask)
    if mask.dtype.kind in "iu" and mask.size and 0 < mask.min() < 128 <= mask.max() <= 255:
        return mask >= 128
    if mask.dtype.kind != "f" or np.array_equal(mask, np.abs(mask.round())):
        return mask != 0
    if not 0 <= mask.min() <= mask.max() <= 1:
        raise InputError(
            f"{name} has values from {mask.min():g} to {mask.max():g}. "
            "Pass bools, integer labels or probabilities from 0 to 1."
        )
    return mask >= 0.5
