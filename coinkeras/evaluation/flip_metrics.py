"""Matching of reported flips with true flips."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

TOLERANCE_FRAMES = 3


class FlipCounts(NamedTuple):
    """The numbers of true flips, of scored reported flips, and of matches between them."""

    true_count: int
    reported_count: int
    matched_count: int

    @property
    def f1(self) -> float:
        """The F1 score; 1 if there are neither true nor reported flips."""
        total = self.true_count + self.reported_count
        return 2 * self.matched_count / total if total else 1.0


def count_flips(reported_frames: Sequence[int], sides: Sequence[str | None]) -> FlipCounts:
    """Match each reported flip with at most one true flip within `TOLERANCE_FRAMES`.

    A change of side during an absence is not a true flip, and a flip that is reported within the
    tolerance of an absence is not scored.

    Args:
        reported_frames: Indices of the frames reported as the first of a new side.
        sides: The true side of each frame; None where the object is not visible.

    Returns:
        The counts.
    """
    true_flips = [
        index
        for index in range(1, len(sides))
        if sides[index - 1] and sides[index] not in (None, sides[index - 1])
    ]
    scored_frames = [
        index
        for index in sorted(reported_frames)
        if all(sides[max(0, index - TOLERANCE_FRAMES) : index + TOLERANCE_FRAMES + 1])
    ]
    unmatched_flips = list(true_flips)
    for frame in scored_frames:
        # Taking the earliest true flip within the tolerance gives a maximum matching.
        if candidates := [
            index for index in unmatched_flips if abs(index - frame) <= TOLERANCE_FRAMES
        ]:
            unmatched_flips.remove(candidates[0])
    return FlipCounts(len(true_flips), len(scored_frames), len(true_flips) - len(unmatched_flips))


def pool_flip_counts(counts: Iterable[FlipCounts]) -> FlipCounts:
    """Add the counts of several clips.

    Args:
        counts: One for each clip; at least one.

    Returns:
        The sums.
    """
    return FlipCounts(*map(sum, zip(*counts, strict=True)))
