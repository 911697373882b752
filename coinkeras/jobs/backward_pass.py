"""Tracks backward from each object's first prompt and from its corrections, in one decode."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import TYPE_CHECKING

import numpy as np

from coinkeras.data.video import Frame, Video
from coinkeras.jobs.correction import Correction, TrackPoint
from coinkeras.jobs.monitor import JobMonitor
from coinkeras.jobs.prefetch import prefetch_items
from coinkeras.jobs.result_store import ResultStore
from coinkeras.jobs.schedule import Schedule
from coinkeras.jobs.tracked_frame import crop_result, expand_mask

if TYPE_CHECKING:
    from coinkeras.tracking.session import TrackingSession


class BackwardPass:
    """The backward tracks of all objects. Each one starts on a prompted frame.

    Args:
        session: Its states are overwritten.
        schedules: By object name.
        store: Has the forward results, and receives the backward ones that are kept.
    """

    def __init__(
        self, session: TrackingSession, schedules: Mapping[str, Schedule], store: ResultStore
    ) -> None:
        self._session, self._schedules, self._store = session, schedules, store
        # The track before a first prompt has no `Correction`.
        self._pending: dict[tuple[str, int], Correction | None] = {}
        self._active: dict[str, Correction | None] = {}

    def add_first_prompt(self, name: str, index: int) -> None:
        """Plan a track of the object `name` over all frames before the frame `index`."""
        self._pending[name, index] = None

    def add_correction(self, name: str, indices: range) -> None:
        """Plan a track between two prompts, if the forward track needs one.

        Args:
            name: The object's name.
            indices: The frames between the two prompted ones.
        """
        forward_track = [
            TrackPoint.from_result(self._store.read_forward_result(index, name))
            for index in range(indices.start - 1, indices.stop + 1)
        ]
        if indices and not (correction := Correction(indices, forward_track)).is_finished:
            self._pending[name, indices.stop] = correction

    def track_frames(self, video: Video, start: int, monitor: JobMonitor) -> None:
        """Run the planned tracks. After an exception, the frames so far are merged.

        Args:
            video: The video.
            start: The first frame of the tracked range.
            monitor: Receives the progress, and may cancel.
        """
        if not self._pending:
            return
        end = max(index for _, index in self._pending) + 1
        try:
            with closing(prefetch_items(video.read_frames_backward(start, end))) as frames:
                for frame in monitor.iterate_stage(frames, "tracking backward", end - start):
                    starting_names = [name for name, index in self._pending if index == frame.index]
                    if self._active or starting_names:
                        self._step_frame(frame, starting_names)
                    if not (self._active or self._pending):
                        break
        finally:
            for name in list(self._active):
                self._finish_track(name)

    def _step_frame(self, frame: Frame, starting_names: Sequence[str]) -> None:
        for name in starting_names:
            self._session.reset_state(name, self._schedules[name].detected_boxes.get(frame.index))
        names = [*self._active, *starting_names]
        forward_results, _ = self._store.read_results(frame.index)
        occupied = np.zeros(frame.image.shape[:2], bool)
        for name in forward_results.keys() - names:
            occupied |= expand_mask(forward_results[name], occupied.shape) > 0
        results = self._session.step(frame.image, names, occupied if occupied.any() else None)
        for name, correction in list(self._active.items()):
            result = crop_result(results[name])
            if correction:
                result = correction.add_frame(result, forward_results[name])
            self._store.add_result(frame.index, name, result, is_backward=True)
            if correction and correction.is_finished:
                self._finish_track(name)
        self._active |= {name: self._pending.pop((name, frame.index)) for name in starting_names}

    def _finish_track(self, name: str) -> None:
        if correction := self._active.pop(name):
            rejected_indices = range(correction.indices.start, correction.select_switch_index())
            self._store.remove_backward_results(name, rejected_indices)
