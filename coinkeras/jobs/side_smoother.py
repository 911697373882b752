"""Fixed-lag smoothing of the sides of several objects, each in the direction it was tracked in."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

from coinkeras.jobs.tracked_frame import TrackedFrame
from coinkeras.tracking.result import TrackResult
from coinkeras.tracking.smoothing import smooth


class SideSmoother:
    """Delays frames by `lag`, and revises each result with the `lag` that were tracked after it.

    Args:
        lag: In frames.
    """

    def __init__(self, lag: int) -> None:
        self._lag = lag
        self._later_frames: deque[TrackedFrame] = deque()
        self._earlier_frames: deque[TrackedFrame] = deque(maxlen=lag)  # The nearest is first.

    def add_frame(self, frame: TrackedFrame) -> list[TrackedFrame]:
        """Add the next frame.

        Args:
            frame: With unsmoothed results.

        Returns:
            The frame that has become final, if any.
        """
        self._later_frames.append(frame)
        return [self._pop_frame()] if len(self._later_frames) > self._lag else []

    def flush_frames(self) -> Iterator[TrackedFrame]:
        """Yield the frames that are still delayed."""
        while self._later_frames:
            yield self._pop_frame()

    def _pop_frame(self) -> TrackedFrame:
        frame = self._later_frames.popleft()
        results = {name: self._smooth_result(frame, name) for name in frame.results}
        self._earlier_frames.appendleft(frame)
        return replace(frame, results=results)

    def _smooth_result(self, frame: TrackedFrame, name: str) -> TrackResult:
        is_backward = name in frame.backward_names
        following_frames = takewhile(
            lambda other: name in other.results and (name in other.backward_names) == is_backward,
            self._earlier_frames if is_backward else self._later_frames,
        )
        result = next(smooth((x.results[name] for x in (frame, *following_frames)), self._lag))
        if result.side != frame.results[name].side:  # The pose is that of the other side.
            return replace(result, corners=None, homography=None)
        return result
