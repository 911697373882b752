"""Track annotated objects in a video and write their results, for `track` and `evaluate`."""

import time
from collections.abc import Collection
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from coinkeras.data.live_video import LiveVideo
from coinkeras.data.masks import SIDES
from coinkeras.data.output_directory import SUMMARY_FILE, OutputDirectory
from coinkeras.data.track_results import (
    FLIPS_FILE,
    MASKS_PATTERN,
    OBJECT_COLUMNS,
    OBJECTS_DIRECTORY,
    OBJECTS_FILE,
    TRACK_FILE,
)
from coinkeras.data.video import Video
from coinkeras.jobs.label_writer import open_label_writer
from coinkeras.jobs.monitor import JobCancelled, JobMonitor
from coinkeras.jobs.prefetch import write_asynchronously
from coinkeras.jobs.propagation import Propagation
from coinkeras.jobs.schedule import FrameRange, Schedule
from coinkeras.jobs.track_output import (
    FrameWriter,
    WriteWithImage,
    create_labeled_image,
    create_overlay_frame,
)
from coinkeras.jobs.track_writer import RECTIFIED_NAME, ObjectWriter
from coinkeras.jobs.tracker_request import TrackerPresetRequest
from coinkeras.visualization.video_writer import OVERLAY_FILE, open_overlay

if TYPE_CHECKING:
    from coinkeras.tracking.session import TrackingSession

MAX_LAG = 1000
TIMELINE_FILE = "timeline.png"
_OBJECT_PATTERNS = (
    *(MASKS_PATTERN, TRACK_FILE, FLIPS_FILE, TIMELINE_FILE, SUMMARY_FILE),
    *(RECTIFIED_NAME.format(side=side) for side in SIDES),
)
RESULT_PATTERNS = (*_OBJECT_PATTERNS, OVERLAY_FILE)
NAMED_RESULT_PATTERNS = (
    *(f"{OBJECTS_DIRECTORY}/*/{pattern}" for pattern in _OBJECT_PATTERNS),
    *(OBJECTS_FILE, SUMMARY_FILE, OVERLAY_FILE),
)


@dataclass(frozen=True, kw_only=True)
class TrackOutputRequest(TrackerPresetRequest):
    """A tracker preset, and how its results are written.

    Attributes:
        output: The output directory.
        lag: The number of later frames that may revise a frame's side; 0 is causal.
        pictures: Whether to write overlay.mp4 and timeline.png.
    """

    output: Path
    lag: Annotated[int, Field(ge=0, le=MAX_LAG)] = 30
    pictures: bool = True


@dataclass(frozen=True)
class TrackJob:
    """A session that is adapted to its objects. `track_setup.prepare_track_job` creates it.

    Attributes:
        session: Not yet stepped.
        schedules: Each object's prompted frames, by name.
        video: The video.
        frame_range: The frames to track.
        setup_s: The time that loading and adapting took, without the import of TensorFlow.
        monitor: The caller's callbacks and cancellation.
    """

    session: TrackingSession
    schedules: dict[str, Schedule]
    video: Video | LiveVideo
    frame_range: FrameRange
    setup_s: float
    monitor: JobMonitor

    def write_results(
        self,
        output: OutputDirectory,
        request: TrackOutputRequest,
        device: str,
        *,
        has_object_directories: bool = False,
        formats: Collection[str] = (),
    ) -> dict[str, Any]:
        """Track, and write the results. After an interrupt or an invalid frame, those so far.

        Args:
            output: The entered output directory.
            request: The options to apply and to record.
            device: The summary's "device".
            has_object_directories: Whether to write `NAMED_RESULT_PATTERNS`, which several objects
                need, instead of `RESULT_PATTERNS`.
            formats: Any of "coco" and "yolo".

        Returns:
            The content of summary.json.
        """
        start_time = time.perf_counter()
        with ExitStack() as stack:
            writers = [
                ObjectWriter(
                    name,
                    output.get_subdirectory(f"{OBJECTS_DIRECTORY}/{name}")
                    if has_object_directories
                    else output,
                    stack,
                )
                for name in self.schedules
            ]
            image_writers = self._open_image_writers(output, request.pictures, formats, stack)
            frame_writer = FrameWriter(
                self.video, request.lag, writers, image_writers, self.monitor.on_frame
            )
            error = self._track_frames(frame_writer, is_causal=request.lag == 0)
        track_s = time.perf_counter() - start_time
        summary = _count_results(frame_writer.frame_count, writers) | {
            "setup_s": round(self.setup_s, 3),
            "device": device,
            "track_s": round(track_s, 3),
            "fps": round(frame_writer.frame_count / track_s, 2),
            "complete": not (error or self.video.warning),
            "warning": self.video.warning,
            "config": request.serialize(self.session.config)
            | {"video": self.video.path, "fps": self.video.fps, "lag": frame_writer.lag},
        }
        if isinstance(self.video, LiveVideo):
            summary["dropped_frames"] = self.video.dropped_frame_count
        if has_object_directories:
            _write_object_summaries(output, writers, summary)
            summary["objects"] = list(self.schedules)
        output.write_summary(summary)
        for writer in writers:
            writer.write_rectified_images()
        if error is None and request.pictures:
            _write_timelines(writers)
        if error and not isinstance(error, JobCancelled):
            raise error
        return summary

    def _open_image_writers(
        self, output: OutputDirectory, has_overlay: bool, formats: Collection[str], stack: ExitStack
    ) -> list[WriteWithImage]:
        names, writers = list(self.schedules), list[WriteWithImage]()
        if has_overlay:
            write_overlay = stack.enter_context(open_overlay(output, self.video.fps))
            writers.append(lambda frame, x: write_overlay(create_overlay_frame(frame, x, names)))
        if formats:
            write_labels = stack.enter_context(open_label_writer(output, formats, names))
            writers.append(lambda frame, x: write_labels(create_labeled_image(frame, x, names)))
        return writers

    def _track_frames(self, writer: FrameWriter, is_causal: bool) -> BaseException | None:
        """Return the exception that ended the run early. A live run ends normally by interrupt."""
        propagation = Propagation(
            self.session, self.schedules, self.video, self.frame_range, self.monitor, is_causal
        )
        with (
            write_asynchronously(writer.add_frame) as submit,
            closing(propagation.iterate_frames()) as items,
        ):
            try:
                for item in items:
                    submit(item)
            except KeyboardInterrupt as interrupt:
                propagation.error = interrupt
        writer.flush_frames()
        if isinstance(self.video, LiveVideo) and isinstance(propagation.error, KeyboardInterrupt):
            return None
        return propagation.error


def _count_results(frame_count: int, writers: Collection[ObjectWriter]) -> dict[str, Any]:
    return {
        "frames": frame_count,
        "visible_frames": sum(writer.visible_frame_count for writer in writers),
        "flips": sum(writer.flip_count for writer in writers),
    }


def _write_object_summaries(
    output: OutputDirectory, writers: Collection[ObjectWriter], summary: dict[str, Any]
) -> None:
    with output.open_table(OBJECTS_FILE, OBJECT_COLUMNS) as add_row:
        for writer in writers:
            add_row([writer.name, writer.visible_frame_count, writer.flip_count, writer.final_side])
            writer.output.write_summary(summary | _count_results(writer.frame_count, [writer]))


def _write_timelines(writers: Collection[ObjectWriter]) -> None:
    from coinkeras.visualization.timeline import write_timeline  # Importing Matplotlib is slow.

    for writer in writers:
        if writer.frame_count:
            with writer.output.write_through_temporary(TIMELINE_FILE) as path:
                write_timeline(writer.output.root, path)
