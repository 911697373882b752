"""Runs a session over a range of frames, in both directions from each object's first prompt.

1. Forward from the first prompt to the last, into a `ResultStore`.
2. Backward to the start of the range, into the store. An object takes part before its first
   prompt, and before each later prompt for as long as that prompt corrects the forward track.
3. Forward over the whole range: stored results up to the last prompt, and new ones after it.

With prompts on the first frame only, just the last pass runs.
"""

from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

from coinkeras.data.live_video import LiveVideo
from coinkeras.data.video import Frame, Video
from coinkeras.errors import InputError
from coinkeras.jobs.backward_pass import BackwardPass
from coinkeras.jobs.monitor import JobCancelled, JobMonitor
from coinkeras.jobs.prefetch import prefetch_items
from coinkeras.jobs.result_store import ResultStore
from coinkeras.jobs.schedule import FrameRange, Schedule
from coinkeras.jobs.tracked_frame import (
    Results,
    TrackedFrame,
    crop_result,
    remove_overlaps,
)

if TYPE_CHECKING:
    from coinkeras.tracking.session import TrackingSession


@dataclass
class Propagation:
    """One run of the three passes.

    Attributes:
        session: Has the objects of `schedules`, with all prompts but those of absence. It has not
            been stepped.
        schedules: By object name.
        video: The video.
        frame_range: The frames to track.
        monitor: Receives the progress, and may cancel.
        is_causal: Whether to keep the forward results before a later prompt as they are.
        error: The interrupt, cancellation or invalid frame that ended a pass early, if any.
    """

    session: TrackingSession
    schedules: Mapping[str, Schedule]
    video: Video | LiveVideo
    frame_range: FrameRange
    monitor: JobMonitor
    is_causal: bool = False
    error: BaseException | None = None

    def iterate_frames(self) -> Generator[tuple[Frame, TrackedFrame]]:
        """Track. An invalid frame ends its direction, and an interrupt ends both.

        Yields:
            The frames in order, with unsmoothed results. After an `error`, those tracked so far.
        """
        end = self.frame_range.end
        first_index = min(schedule.indices[0] for schedule in self.schedules.values())
        last_index = max(schedule.indices[-1] for schedule in self.schedules.values())
        self._untracked_absences: set[tuple[str, int]] = set()
        with closing(ResultStore()) as self._store:
            resume_index = first_index
            if first_index < last_index:
                with self._record_error():
                    self._store_forward_results(first_index, last_index + 1)
                resume_index = max(first_index, self._store.get_frame_indices().stop)
            is_forward_complete = self.error is None
            if isinstance(self.error, InputError | None) and isinstance(self.video, Video):
                with self._record_error():
                    self._store_backward_results(self.video, max(first_index, resume_index - 1))
            stored_indices = self._store.get_frame_indices()
            start = stored_indices.start if stored_indices else first_index
            if not (is_forward_complete and isinstance(self.error, InputError | None)):
                # Write what is stored, which the cancellation must not prevent.
                end, self.monitor = stored_indices.stop, JobMonitor()
            with self._record_error():
                for frame in self._read_frames(start, end, "tracking") if end != 0 else ():
                    yield frame, self._create_tracked_frame(frame, frame.index >= resume_index)

    def _create_tracked_frame(self, frame: Frame, is_new: bool) -> TrackedFrame:
        shape, backward_names = frame.image.shape[:2], frozenset[str]()
        if is_new:
            results = self._step_forward(frame)
        else:
            results, backward_names = self._store.read_results(frame.index)
            if backward_names and len(results) > 1:
                results = remove_overlaps(results, shape)
        return TrackedFrame(frame.index, frame.time_s, shape, results, backward_names)

    def _step_forward(self, frame: Frame) -> Results:
        names = [name for name, x in self.schedules.items() if x.indices[0] <= frame.index]
        for name in names:
            if box := self.schedules[name].detected_boxes.get(frame.index):
                self.session.reset_state(name, box)
        absent_states = {
            name: self.session.get_state(name)
            for name in names
            if frame.index in self.schedules[name].absent_indices
        }
        results = dict(self.session.step(frame.image, names))
        # An absence is added only now, to learn whether anything was tracked on its frame.
        for name, state in absent_states.items():
            if not results[name].visible:
                self._untracked_absences.add((name, frame.index))
            self.session.set_state(name, state)
            results[name] = self.session.add_prompt(name, frame.image, absent=True)
        return {name: crop_result(result) for name, result in results.items()}

    def _store_forward_results(self, start: int, end: int) -> None:
        for frame in self._read_frames(start, end, "tracking to the last prompt"):
            for name, result in self._step_forward(frame).items():
                self._store.add_result(frame.index, name, result, is_backward=False)

    def _store_backward_results(self, video: Video, last_index: int) -> None:
        backward_pass = BackwardPass(self.session, self.schedules, self._store)
        for name, schedule in self.schedules.items():
            if self.frame_range.start < schedule.indices[0] <= last_index:
                backward_pass.add_first_prompt(name, schedule.indices[0])
            for previous, index in () if self.is_causal else pairwise(schedule.indices):
                if index <= last_index and (name, index) not in self._untracked_absences:
                    backward_pass.add_correction(name, range(previous + 1, index))
        states = {name: self.session.get_state(name) for name in self.schedules}
        try:
            backward_pass.track_frames(video, self.frame_range.start, self.monitor)
        finally:
            for name, state in states.items():
                self.session.set_state(name, state)

    def _read_frames(self, start: int, end: int | None, title: str) -> Iterator[Frame]:
        frames, stop = self.video.frames(start, end), end
        if isinstance(self.video, Video):  # Prefetching would delay a live source.
            frames = prefetch_items(frames)
            stop = min((limit for limit in (end, self.video.frame_count) if limit), default=None)
        with closing(frames):
            yield from self.monitor.iterate_stage(frames, title, stop and stop - start)

    @contextmanager
    def _record_error(self) -> Iterator[None]:
        try:
            yield
        except (KeyboardInterrupt, JobCancelled, InputError) as error:
            self.error = error
