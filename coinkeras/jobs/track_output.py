"""The writer thread's work: smooth the sides, then write every output of a frame in one pass."""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace

from coinkeras.data.live_video import LiveVideo
from coinkeras.data.video import Frame, Video
from coinkeras.jobs.label_writer import Instance, LabeledImage
from coinkeras.jobs.side_smoother import SideSmoother
from coinkeras.jobs.track_writer import ObjectWriter
from coinkeras.jobs.tracked_frame import TrackedFrame

MAX_BUFFER_BYTES = 200_000_000

type WriteWithImage = Callable[[Frame, TrackedFrame], object]


@dataclass
class FrameWriter:
    """Takes unsmoothed frames in order, and writes them `lag` frames later.

    The images of the delayed frames are kept if they fit in `MAX_BUFFER_BYTES`. Otherwise a file is
    decoded a second time; a live source cannot be, so its lag is reduced.

    Attributes:
        video: The tracked video.
        lag: The smoother's lag, in frames.
        object_writers: One for each object.
        image_writers: The outputs that need the frame's image.
        on_frame: Called after a frame is written.
        frame_count: The number of frames written so far.
    """

    video: Video | LiveVideo
    lag: int
    object_writers: Sequence[ObjectWriter]
    image_writers: Sequence[WriteWithImage]
    on_frame: Callable[[TrackedFrame], object]
    frame_count: int = 0

    def __post_init__(self) -> None:
        if isinstance(self.video, LiveVideo) and self.image_writers:
            self.lag = min(self.lag, MAX_BUFFER_BYTES // self.video.first_frame.image.nbytes)
        self._smoother = SideSmoother(self.lag)
        self._buffered_frames: deque[Frame] = deque()
        self._decoded_frames: Generator[Frame] | None = None

    def add_frame(self, item: tuple[Frame, TrackedFrame]) -> None:
        """Add the next frame.

        Args:
            item: The frame and its unsmoothed results.
        """
        frame, tracked = item
        for writer in self.object_writers:
            if writer.name in tracked.results:
                writer.add_rectification_frame(frame.image, tracked.results[writer.name])
        if self.image_writers and self.lag * frame.image.nbytes <= MAX_BUFFER_BYTES:
            self._buffered_frames.append(frame)
        for final in self._smoother.add_frame(tracked):
            self._write_frame(final)

    def flush_frames(self) -> None:
        """Write the frames that are still delayed."""
        for final in self._smoother.flush_frames():
            self._write_frame(final)
        if self._decoded_frames:
            self._decoded_frames.close()

    def _write_frame(self, tracked: TrackedFrame) -> None:
        for writer in self.object_writers:
            if writer.name in tracked.results:
                writer.write_frame(tracked)
        if self.image_writers:
            frame = self._read_frame(tracked.index)
            for write in self.image_writers:
                write(frame, tracked)
        self.frame_count += 1
        self.on_frame(tracked)

    def _read_frame(self, index: int) -> Frame:
        if self._buffered_frames:
            return self._buffered_frames.popleft()
        self._decoded_frames = self._decoded_frames or self.video.frames(index)
        return next(self._decoded_frames)


def create_labeled_image(frame: Frame, tracked: TrackedFrame, names: Sequence[str]) -> LabeledImage:
    """Convert a frame's results to labels.

    Args:
        frame: The frame.
        tracked: Its final results.
        names: All object names. A name's index is its track ID.

    Returns:
        An instance for each visible object.
    """
    instances = [
        Instance(name, x.box, x.confidence, x.mask, {"side": x.side, "track_id": names.index(name)})
        for name, x in tracked.results.items()
        if x.visible
    ]
    return LabeledImage.from_frame("", frame, instances)


def create_overlay_frame(frame: Frame, tracked: TrackedFrame, names: Sequence[str]) -> Frame:
    """Draw a frame's results.

    Args:
        frame: The frame.
        tracked: Its final results.
        names: All object names.

    Returns:
        The frame of the overlay video.
    """
    from coinkeras.visualization.overlay import draw_overlay  # Importing its fonts is slow.

    return replace(frame, image=draw_overlay(frame, tracked.results, names))
