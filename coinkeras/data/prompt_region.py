"""Reads the region that a prompt's `mask` names: a mask image, a LabelMe file or a YOLO file."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from coinkeras.data.labelme import read_labelme_file
from coinkeras.data.labels import Label, name_labels, normalize_name
from coinkeras.data.masks import read_object_mask
from coinkeras.data.prompts import Box, Prompt
from coinkeras.data.yolo import read_yolo_labels
from coinkeras.errors import InputError


def read_prompt_region(
    path: Path,
    prompt: Prompt,
    image: np.ndarray,
    prefix: str,
    resize_mask: Callable[[np.ndarray], np.ndarray],
) -> tuple[np.ndarray, Box | None]:
    """Read a region.

    Args:
        path: The prompt's `mask`.
        prompt: Its `object` selects among several regions; by default, its side's label does.
        image: The prompted image, [H, W, 3].
        prefix: Precedes option names in error messages.
        resize_mask: Converts a mask from the stored size of a frame to the displayed size.

    Returns:
        The bool mask, and the box if the region is a rectangle, which does not outline the object.
    """
    match path.suffix.lower():
        case ".json":
            content = read_labelme_file(path)
            labels, size = content.labels, content.size
        case ".txt":
            size = image.shape[1], image.shape[0]
            labels = read_yolo_labels(path, size)
        case _:
            return resize_mask(read_object_mask(path, prompt.object, f"{prefix}object")), None
    label = _select_label(name_labels([x for x in labels if not x.is_ignored]), prompt, prefix)
    mask = resize_mask(label.draw_mask(*size[::-1]))
    x, y, w, h = (np.tile(np.divide(mask.shape[::-1], size), 2) * label.box).tolist()
    return mask, None if label.segmentation else (x, y, w, h)


def _select_label(labels: dict[str, Label], prompt: Prompt, prefix: str) -> Label:
    if not labels:
        raise InputError(f"{prompt.mask} is empty. Draw a polygon or a rectangle on the object.")
    if prompt.object is None:
        names = [name for name, label in labels.items() if label.side == prompt.side] or [*labels]
    elif prompt.object in labels:
        names = [prompt.object]
    else:
        names = [name for name in labels if normalize_name(name) == normalize_name(prompt.object)]
    if len(names) != 1:
        cause = f"{len(labels)} objects" if names else f"no object {prompt.object!r}, only"
        raise InputError(
            f"{prompt.mask} contains {cause}: {', '.join(labels)}. "
            f"Select one, as in {prefix}object={next(iter(labels))}."
        )
    label = labels[names[0]]
    if prompt.object is None and label.side not in (None, prompt.side):
        raise InputError(
            f"{prompt.mask} is labeled {label.target!r}, but is given for the {prompt.side}. "
            f"Give it for the {label.side}, or confirm it with {prefix}object={names[0]}."
        )
    return label
