"""Validates the prompts that a caller passes for one side."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from coinkeras.data.annotation import Annotation, binarize_mask
from coinkeras.data.corners import rasterize_corners, validate_corners
from coinkeras.data.images import convert_to_rgb
from coinkeras.data.masks import check_mask_size
from coinkeras.errors import InputError

type Prompt = Annotation | tuple[np.ndarray, np.ndarray]
type Prompts = Prompt | Sequence[Prompt]


def validate_annotations(prompts: Prompts | None, side: str) -> list[Annotation]:
    """Convert one prompt or several to checked annotations.

    Args:
        prompts: an (image, mask) pair, an `Annotation`, a list of them, or None.
        side: "obverse" or "reverse", for error messages.

    Returns:
        Annotations with an RGB image, and with either a bool mask or a valid box and points.
    """
    if prompts is None:
        return []
    if isinstance(prompts, Annotation):
        return [_validate_annotation(prompts, side)]
    if len(prompts) == 2 and not isinstance(prompts[0], Annotation | tuple | list | str):
        annotation = Annotation(np.asarray(prompts[0]), np.asarray(prompts[1]))
        return [_validate_annotation(annotation, side)]
    annotations = []
    for prompt in prompts:
        if not isinstance(prompt, Annotation | tuple | list):
            raise InputError(
                f"The {side} must be an (image, mask) pair, an Annotation or a list of them."
            )
        annotations += validate_annotations(prompt, side)
    return annotations


def _validate_annotation(annotation: Annotation, side: str) -> Annotation:
    image, box = convert_to_rgb(annotation.image, f"The {side} image"), annotation.box
    if annotation.absent:
        has_region = any(x is not None for x in (annotation.mask, box, annotation.corners))
        if has_region or len(annotation.points) or len(annotation.negative_points):
            raise InputError("An absent prompt has a mask, a box, points or corners. Remove them.")
        return Annotation(image, absent=True)
    mask, corners = annotation.mask, None
    if annotation.corners is not None:
        corners = validate_corners(annotation.corners, image.shape, f"{side} corners").tolist()
        if mask is None and box is None and not len(annotation.points):
            mask = rasterize_corners(np.array(corners), image.shape)
    if mask is not None:
        mask = binarize_mask(mask, f"The {side} mask")
        if not check_mask_size(mask, f"The {side} mask", image, "its image").any():
            raise InputError(f"The {side} mask is empty. It must cover the object's pixels.")
        return Annotation(image, mask, in_video=annotation.in_video, corners=corners)
    if box is None and not len(annotation.points):
        raise InputError(f"The {side} annotation has no mask, box, points or corners. Give it one.")
    if box is not None:
        if np.shape(box) != (4,) or not np.isfinite(box).all():
            raise InputError(f"The {side} box is {box}. Pass x, y, w and h in pixels.")
        left, top, right, bottom = np.round(np.cumsum(np.reshape(box, (2, 2)), 0).flat).clip(0)
        if not image[int(top) : int(bottom), int(left) : int(right)].size:
            raise InputError(f"The {side} box is empty. It must cover the object's pixels.")
    for points in (annotation.points, annotation.negative_points):
        if any(np.shape(point) != (2,) for point in points):
            raise InputError(f"The {side} points are {points}. Pass a list of (x, y) pairs.")
    return replace(annotation, image=image, corners=corners)
