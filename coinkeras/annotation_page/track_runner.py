"""Runs the track job in a background thread, and keeps its progress and the objects' timelines."""

from dataclasses import dataclass
from threading import Event, Lock, Thread

from coinkeras.annotation_page.error_messages import describe_exception
from coinkeras.annotation_page.result_reader import ResultReader
from coinkeras.annotation_page.timeline import Timeline
from coinkeras.jobs.monitor import JobCancelled, JobMonitor
from coinkeras.jobs.track import TrackRequest, track_video
from coinkeras.jobs.track_setup import SegmentAnnotation
from coinkeras.jobs.tracked_frame import TrackedFrame


@dataclass
class JobStatus:
    """The state of the latest run.

    Attributes:
        is_running: Whether its thread is still working.
        stage: The title of its current stage.
        count: The finished items of that stage.
        total: All its items, or None if that is unknown.
        last_index: The latest frame whose results are written.
        error: Why the run failed, or the video's warning.
    """

    is_running: bool = False
    stage: str = "loading the tracker"
    count: int = 0
    total: int | None = None
    last_index: int | None = None
    error: str | None = None


class TrackRunner:
    """Runs at most one job at a time. Thread-safe.

    Args:
        request: The job's request.
        segment: See `track_video`.
        frame_count: The video's.

    Attributes:
        status: Of the latest run.
        results: The reader of its output directory.
    """

    def __init__(self, request: TrackRequest, segment: SegmentAnnotation, frame_count: int) -> None:
        self._request, self._segment, self._frame_count = request, segment, frame_count
        self.status, self.results = JobStatus(), ResultReader(request.output)
        self._timelines: dict[str, Timeline] = {}
        self._loaded_summary_time: int | None = -1
        self._thread: Thread | None = None
        self._cancel_event, self._lock = Event(), Lock()

    def start_job(self) -> None:
        """Start a run, unless one is in progress."""
        with self._lock:
            if not self.status.is_running:
                self.status = JobStatus(is_running=True)
                self._cancel_event.clear()
                self._thread = Thread(target=self._run_job, name="track", daemon=True)
                self._thread.start()

    def cancel_job(self) -> None:
        """Make the current run write what it has tracked, and end."""
        self._cancel_event.set()

    def close(self) -> None:
        """Cancel the current run, and wait for its files."""
        self.cancel_job()
        if self._thread:
            self._thread.join()

    def get_timelines(self) -> dict[str, Timeline]:
        """Return each tracked object's timeline. The files are read again after any run."""
        with self._lock:
            summary_time = self.results.get_summary_time()
            if not self.status.is_running and summary_time != self._loaded_summary_time:
                self._timelines = {
                    name: self.results.read_timeline(name, self._frame_count)
                    for name in self.results.list_object_names()
                }
                self._loaded_summary_time = summary_time
            return dict(self._timelines)

    def _run_job(self) -> None:
        monitor = JobMonitor(self._add_frame, self._set_progress, self._cancel_event)
        try:
            self.status.error = track_video(self._request, monitor, self._segment)["warning"]
        except JobCancelled:
            pass
        except Exception as error:
            self.status.error = describe_exception(error)
        finally:
            self.status.is_running = False

    def _set_progress(self, stage: str, count: int, total: int | None) -> None:
        self.status.stage, self.status.count, self.status.total = stage, count, total

    def _add_frame(self, frame: TrackedFrame) -> None:
        with self._lock:
            if self.status.last_index is None:
                self._timelines, self._loaded_summary_time = {}, -1
            for name, result in frame.results.items():
                timeline = self._timelines.setdefault(name, Timeline(self._frame_count))
                timeline.add_frame(frame.index, result.side, result.confidence, result.p_obverse)
            self.status.last_index = frame.index
