"""A camera, a network stream or a pipe, read in real time."""

import re
import sys
import time
from collections.abc import Collection, Generator
from pathlib import Path
from threading import Condition, Thread

import av
import numpy as np
from av.container import InputContainer

from coinkeras.data.images import check_pixel_count, format_image_size
from coinkeras.data.video import DEFAULT_FPS, MAX_FRAME_PIXELS, Frame
from coinkeras.data.video_decoder import LazyFrame, decode_frames
from coinkeras.errors import InputError

STREAM_TIMEOUT_S = 10.0
# FFmpeg's default analysis of a stream would delay its first frame by up to 5 s.
_PROBE_OPTIONS = {"analyzeduration": "500000"}
# A larger step between two timestamps is a discontinuity, not a reason to wait.
_MAX_FRAME_INTERVAL_S = 1.0
_URL_PATTERN = r"[a-zA-Z][\w+.-]+://.+|pipe:\d*"


def is_live_source(source: str) -> bool:
    """Classify the value of `video=`. An existing file or directory is never live.

    Args:
        source: A path, a camera index or a URL.

    Returns:
        Whether it is a camera index, a URL, a named pipe or a device.
    """
    if (path := Path(source)).exists():
        return path.is_fifo() or path.is_char_device()
    return bool(re.fullmatch(rf"\d{{1,2}}|{_URL_PATTERN}", source, re.ASCII))


def redact_source(source: str) -> str:
    """Remove the credentials and the query from a URL, for messages and summaries.

    Args:
        source: The value of `video=`.

    Returns:
        The URL without them; any other source unchanged.
    """
    is_url = re.fullmatch(_URL_PATTERN, source)
    return re.sub(r"(?<=://)[^?]*@|\?.*", "", source) if is_url else source


class LiveVideo:
    """Decodes in a thread and keeps only the newest frame that is due, so a slow reader skips.

    A source that states its duration is a recording, and none of its frames is dropped. The
    constructor waits for the first frame.

    Args:
        source: A value for which `is_live_source` is true.
        fps: Frames per second, if the source does not state them.

    Attributes:
        path: The source's name, without credentials.
        first_frame: Frame 0. Frame indices count dropped frames too.
        dropped_frame_count: The number of frames that were skipped so far.
        warning: After the last frame, a description of a timeout; otherwise None.
    """

    def __init__(self, source: str, fps: float | None = None) -> None:
        self.path, self.fps = redact_source(source), fps or DEFAULT_FPS
        self.dropped_frame_count = 0
        self.warning: str | None = None
        self._condition = Condition()
        self._pending: tuple[int, LazyFrame] | None = None
        self._is_closed = False
        self._start_time_s: float | None = None
        self._error: Exception | None = None
        self._thread = Thread(target=self._run_reader, args=[source], daemon=True)
        self._thread.start()
        first_frame = self._take_frame()
        if first_frame is None:
            raise InputError(f"video={self.path} ended before its first frame. Check the source.")
        self.first_frame = first_frame

    def frames(self, start: int = 0, end: int | None = None) -> Generator[Frame]:
        """Read the first frame, and then always the newest one. Call it once.

        Args:
            start: The lowest frame index to yield.
            end: The frame index at which to stop, or None for the end of the stream.

        Yields:
            Frames with increasing indices.
        """
        frame: Frame | None = self.first_frame
        while frame and (end is None or frame.index < end):
            if frame.image.shape != self.first_frame.image.shape:
                raise InputError(
                    f"video={self.path} changed its size to {format_image_size(frame.image)} "
                    f"at frame {frame.index}. Set the source to one size."
                )
            if frame.index >= start:
                yield frame
            frame = self._take_frame()

    def pick(self, indices: Collection[int]) -> dict[int, np.ndarray]:
        """Return the images of `indices`, of which 0 is the only valid one."""
        return {index: [self.first_frame.image][index] for index in indices}

    def close(self) -> None:
        """Stop the reader. One that is blocked on a silent source ends with the process."""
        with self._condition:
            self._is_closed = True
            self._condition.notify_all()
        self._thread.join(_MAX_FRAME_INTERVAL_S)

    def _take_frame(self) -> Frame | None:
        with self._condition:
            self._condition.wait_for(lambda: self._pending or self._is_closed)
            pending, self._pending = self._pending, None
            self._condition.notify_all()
        if pending is None:
            if self._error:
                raise self._error
            return None
        index, lazy_frame = pending
        if self._start_time_s is None:
            self._start_time_s = lazy_frame.time_s
        return Frame(index, lazy_frame.time_s - self._start_time_s, lazy_frame.load_image())

    def _run_reader(self, source: str) -> None:
        try:
            with _open_source(source) as container:
                self._read_frames(container)
        except Exception as error:
            self._error = error
        with self._condition:
            self._is_closed = True
            self._condition.notify_all()

    def _read_frames(self, container: InputContainer) -> None:
        stream = container.streams.video[0]
        check_pixel_count(self.path, stream.cctx.width, stream.cctx.height, MAX_FRAME_PIXELS)
        self.fps = float(stream.average_rate or stream.guessed_rate or self.fps)
        # Frames that were buffered while the stream was analyzed are due at once.
        due_time = (arrival_time := time.monotonic()) - _MAX_FRAME_INTERVAL_S
        previous_time_s = None
        for index, lazy_frame in enumerate(decode_frames(container, self.fps)):
            if previous_time_s is not None:
                due_time += min(max(lazy_frame.time_s - previous_time_s, 0), _MAX_FRAME_INTERVAL_S)
            previous_time_s = lazy_frame.time_s
            # Frame 0 is never replaced, because the prompts refer to it.
            can_replace = index > 1 and not container.duration
            with self._condition:
                self._condition.wait_for(
                    lambda: self._is_closed or not self._pending,
                    due_time - time.monotonic() if can_replace else None,
                )
                if self._is_closed:
                    return
                self.dropped_frame_count += self._pending is not None
                self._pending = index, lazy_frame
                self._condition.notify_all()
            arrival_time = time.monotonic()
        if time.monotonic() - arrival_time >= STREAM_TIMEOUT_S:
            self.warning = f"{self.path} sent no frame for {STREAM_TIMEOUT_S:g} s."


def _open_source(source: str) -> InputContainer:
    url, format_name = source, None
    if source.isdecimal() and sys.platform == "darwin":
        format_name = "avfoundation"
    elif source.isdecimal():
        url, format_name = f"/dev/video{source}", "v4l2"
    elif Path(source).exists():
        url = str(Path(source).absolute())
    name = redact_source(source)
    try:
        container = av.open(url, "r", format_name, _PROBE_OPTIONS, timeout=STREAM_TIMEOUT_S)
    except (av.FFmpegError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(
            f"video={name} cannot be opened: {cause}. Check the camera index or the stream's URL."
        ) from error
    if not container.streams.video or container.streams.video[0].cctx is None:
        container.close()
        raise InputError(f"video={name} has no decodable video stream. Send H.264 or MJPEG.")
    return container
