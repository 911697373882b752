"""The frames that a job tracks, and those on which each object's track starts."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple


class FrameRange(NamedTuple):
    """The frames from `start` up to, but without, `end`; None is the end of the video."""

    start: int = 0
    end: int | None = None

    def includes_frame(self, index: int) -> bool:
        """Return whether the frame `index` is in the range."""
        return self.start <= index and (self.end is None or index < self.end)


@dataclass(frozen=True)
class Schedule:
    """The frames on which one object's track starts or is corrected.

    Attributes:
        indices: Ascending, in the tracked range. Both directions start on the first.
        absent_indices: Those on which the object is marked as absent.
        detected_boxes: (x, y, w, h) by frame index, for those that have a detection and no prompt.
    """

    indices: Sequence[int]
    absent_indices: Collection[int] = ()
    detected_boxes: Mapping[int, Sequence[float]] = field(default_factory=dict)
