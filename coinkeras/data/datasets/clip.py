"""A benchmark video with its ground truth."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from coinkeras.data.labels import SIDES


@dataclass(frozen=True)
class Clip:
    """A video with the ground truth of one object. Frame indices count from 0.

    Attributes:
        video: A video file or a directory of frames.
        read_mask: Returns the true bool [H, W] mask of a frame index.
        prompt_frames: For each side, the frame index on which the tracker is prompted.
        scored_frames: The frames on which masks are compared.
        prompt_boxes: For each side, the prompt (x, y, w, h) in pixels. If empty, the prompts are
            the true masks.
        sides: The side of each labeled frame; None while the object is not visible.
        side_scored_frames: The frames on which sides are compared, if the object is visible.
        has_flips: Whether `sides` covers every frame, so that flips can be scored.
        tilts: The tilt of each frame in degrees, if known.
        read_void: Returns the bool [H, W] region of a frame index that is not scored, if any is.
        truth_paths: The files of the ground truth, or the directories of its mask images.
    """

    video: Path
    read_mask: Callable[[int], np.ndarray]
    prompt_frames: Mapping[str, int]
    scored_frames: Sequence[int]
    prompt_boxes: Mapping[str, tuple[float, float, float, float]] = field(default_factory=dict)
    sides: Mapping[int, str | None] = field(default_factory=dict)
    side_scored_frames: Sequence[int] = ()
    has_flips: bool = False
    tilts: Mapping[int, float] = field(default_factory=dict)
    read_void: Callable[[int], np.ndarray] | None = None
    truth_paths: Sequence[Path] = ()


def create_labeled_clip(
    video: Path,
    read_mask: Callable[[int], np.ndarray],
    sides: Mapping[int, str | None],
    truth_paths: Sequence[Path],
    has_sides: bool = True,
) -> Clip:
    """Create a clip in which each side is prompted on the first frame that shows it.

    Args:
        video: As in `Clip`.
        read_mask: As in `Clip`.
        sides: The side of each frame that has a mask; None if the mask is empty.
        truth_paths: As in `Clip`.
        has_sides: Whether the sides are ground truth, and so are scored.

    Returns:
        A clip that is scored on the frames of `sides`.
    """
    indices = sorted(sides)
    return Clip(
        video=video,
        read_mask=read_mask,
        prompt_frames={
            side: next(index for index in indices if sides[index] == side)
            for side in SIDES
            if side in sides.values()
        },
        scored_frames=indices,
        side_scored_frames=indices if has_sides else (),
        sides=sides if has_sides else {},
        truth_paths=truth_paths,
    )
