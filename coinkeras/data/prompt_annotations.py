"""Reads the files and frames that prompts refer to, and converts the prompts to annotations."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from coinkeras.data.annotation import Annotation
from coinkeras.data.corners import validate_corners
from coinkeras.data.foreground import segment_foreground
from coinkeras.data.images import format_image_size, read_image, read_rgba
from coinkeras.data.live_video import LiveVideo
from coinkeras.data.masks import SIDES, check_mask_size
from coinkeras.data.prompt_region import read_prompt_region
from coinkeras.data.prompts import MAX_PROMPTS, Box, Prompt
from coinkeras.data.sparse_prompt import SparsePrompt
from coinkeras.data.video import Video
from coinkeras.errors import InputError


class FrameAnnotation(NamedTuple):
    """An annotation of a side, on the frame `frame_index`; None stands for a separate image."""

    frame_index: int | None
    side: str
    annotation: Annotation


type AnnotationsByObject = Mapping[str, Sequence[FrameAnnotation]]


def read_annotations(
    video: Video | LiveVideo, objects: Mapping[str, Sequence[Prompt]], source: Path | None = None
) -> dict[str, list[FrameAnnotation]]:
    """Read the prompts. Their combination is validated before the video is decoded, once.

    Args:
        video: The video that frame indices refer to.
        objects: Each object's prompts. Masks on one frame are united, and so are points.
        source: The prompts file, for error messages; None for the options of a side.

    Returns:
        Each object's annotations: one for each prompted frame and separate image.
    """
    groups = {name: group_prompts(prompts, name, source) for name, prompts in objects.items()}
    frames = video.pick({x.frame for xs in objects.values() for x in xs if x.frame is not None})
    annotations: dict[str, list[FrameAnnotation]] = {name: [] for name in objects}
    for name, object_groups in groups.items():
        for group in object_groups:
            index, side = group[0].frame, group[0].side
            with _name_object_in_errors(name, source):
                annotation = read_frame_annotation(
                    group, video, frames, "" if source else f"{side}."
                )
            annotations[name].append(FrameAnnotation(index, side, annotation))
    return annotations


def group_prompts(prompts: Sequence[Prompt], name: str, source: Path | None) -> list[list[Prompt]]:
    """Group one object's prompts by frame, or raise `InputError` if they are inconsistent.

    Args:
        prompts: The object's prompts.
        name: Its name.
        source: The prompts file, for error messages; None for the options of a side.

    Returns:
        The prompts of each frame. A separate image is a group of its own.
    """
    groups: dict[int | Prompt, list[Prompt]] = defaultdict(list)
    for prompt in dict.fromkeys(prompts):
        groups[prompt if prompt.frame is None else prompt.frame].append(prompt)
    with _name_object_in_errors(name, source):
        if not any(x.side == SIDES[0] and not x.absent for x in prompts):
            raise InputError('The obverse has no prompt. Add one without "side".')
        for side in SIDES:
            if (count := sum(group[0].side == side for group in groups.values())) > MAX_PROMPTS:
                raise InputError(f"The {side} has {count} prompts. Keep at most {MAX_PROMPTS}.")
        for index, group in groups.items():
            if len({x.absent for x in group}) > 1:
                raise InputError(f'Frame {index} has a prompt and "absent". Remove one.')
            if len({x.side for x in group if not x.absent}) > 1:
                option = 'the reverse\'s "frame"' if source else "reverse.frame"
                raise InputError(
                    f"Both sides are prompted on frame {index}. "
                    f"Set {option} to a frame that shows the reverse."
                )
            if len({x.box for x in group if x.box}) > 1 or sum(bool(x.corners) for x in group) > 1:
                raise InputError(
                    f"Frame {index} has several boxes or sets of corners for one object. "
                    "Keep one, or give each object its own name in prompts=FILE.json."
                )
            if any(x.mask for x in group) and any(x.box or x.points for x in group):
                raise InputError(f"Frame {index} has a mask and also a box or points. Keep one.")
    return list(groups.values())


@contextmanager
def _name_object_in_errors(name: str, source: Path | None) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if source is None:
            raise
        raise InputError(f"{source}, object {name!r}: {error}") from error


def read_frame_annotation(
    group: Sequence[Prompt], video: Video | LiveVideo, frames: Mapping[int, np.ndarray], prefix: str
) -> Annotation:
    """Combine the prompts of one frame or image.

    Args:
        group: An item of the result of `group_prompts`.
        video: The video that its frame index refers to.
        frames: Images by frame index, which include that frame.
        prefix: Precedes option names in error messages.

    Returns:
        The annotation.
    """
    first = group[0]
    if first.frame is None:
        image, description = read_image(str(first.image)), str(first.image)
    else:
        image, description = frames[first.frame], f"frame {first.frame} of {video.path}"
    resize_mask = (
        video.resize_to_display if isinstance(video, Video) and not first.image else np.asarray
    )
    annotation = Annotation(
        image,
        in_video=first.image is None,
        points=tuple(point for x in group for point in x.points),
        negative_points=tuple(point for x in group for point in x.negative_points),
        absent=first.absent,
    )
    for prompt in group:
        box = prompt.box
        if prompt.mask:
            mask, box = read_prompt_region(prompt.mask, prompt, image, prefix, resize_mask)
            check_mask_size(mask, prompt.mask, image, description)
            if box and sum(bool(x.mask) for x in group) > 1:
                raise InputError(
                    f"{prompt.mask} is a box, and {description} has another mask or box of the "
                    "object. Keep one, or give each object its own name in prompts=FILE.json."
                )
            if not box:
                united_mask = mask if annotation.mask is None else annotation.mask | mask
                annotation = replace(annotation, mask=united_mask)
        if box:
            box = clip_prompt_box(box, f"{prefix}box", image, description)
            annotation = replace(annotation, box=box)
        if prompt.corners:
            validate_corners(prompt.corners, image.shape, f"{prefix}corners")
            annotation = replace(annotation, corners=prompt.corners)
    if annotation.points or annotation.negative_points:  # Raises for points outside the image.
        points = annotation.points, annotation.negative_points
        SparsePrompt.from_coordinates(np.array(image.shape[1::-1]), annotation.box, *points)
    if first.image and not (first.mask or first.box or first.points or first.corners):
        return replace(annotation, mask=_segment_prompt_image(first.image, prefix))
    return annotation


def clip_prompt_box(box: Box, name: str, image: np.ndarray, description: str) -> Box:
    """Clip a box to an image, or raise `InputError` if it is tiny or mostly outside.

    Args:
        box: (x, y, width, height) in pixels.
        name: The box's name, for the error message.
        image: The image, [H, W, C].
        description: The image's name, for the error message.

    Returns:
        The clipped box.
    """
    x, y, w, h = box
    left, right = np.clip([x, x + w], 0, image.shape[1]).tolist()
    top, bottom = np.clip([y, y + h], 0, image.shape[0]).tolist()
    if right - left < max(2, w / 2) or bottom - top < max(2, h / 2):
        raise InputError(
            f"{name}=[{x:g},{y:g},{w:g},{h:g}] is too small, or lies outside {description}, "
            f"which is {format_image_size(image)}. Give the left, top, width and height in pixels."
        )
    return left, top, right - left, bottom - top


def _segment_prompt_image(path: Path, prefix: str) -> np.ndarray:
    mask = segment_foreground(read_rgba(path))
    if mask is None:
        raise InputError(
            f"{path} has neither transparency nor a uniform background to segment the object "
            f"by. Add {prefix}mask=PNG or {prefix}box=[x,y,w,h]."
        )
    return mask
