"""The kinds of input that `Video` reads: image files, a multi-frame image and a video file."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import islice
from pathlib import Path

import numpy as np

from coinkeras.data.frame_converter import get_pixel_aspect_ratio
from coinkeras.data.frame_seeker import FrameSeeker
from coinkeras.data.image_file import (
    check_pixel_count,
    list_frame_indices,
    load_oriented_frame,
    open_image,
)
from coinkeras.data.images import flatten_image, read_image
from coinkeras.data.video_decoder import (
    LazyFrame,
    count_packets,
    decode_frames,
    has_timestamps,
    open_container,
)

MAX_FRAME_PIXELS = 70_000_000
DEFAULT_FPS = 30.0


class FrameSource(ABC):
    """Frames in presentation order.

    Attributes:
        fps: The mean frames per second.
        frame_count: The frame count in the header, or None.
        warning: After a complete pass over a truncated or corrupt file, a description of where.
    """

    fps: float
    frame_count: int | None
    warning: str | None = None

    @abstractmethod
    def read_lazy_frames(self) -> Iterator[LazyFrame]:
        """Yield every frame."""

    def count_frames(self, max_count: int | None = None) -> int:
        """Count the frames. The count may stop at `max_count`, and then decodes nothing."""
        return self.frame_count or 0

    def seek_lazy_frames(self, start: int) -> Iterator[LazyFrame]:
        """Yield the frames from `start` on, without decoding all before it if that is possible."""
        return islice(self.read_lazy_frames(), start, None)

    def find_keyframe_index(self, index: int) -> int:
        """Return the index from which `seek_lazy_frames` decodes to reach the frame `index`."""
        return 0


class ImageFiles(FrameSource):
    """One frame per file.

    Args:
        paths: The image files.
        fps: Frames per second, or None for `DEFAULT_FPS`.
    """

    def __init__(self, paths: Sequence[Path], fps: float | None) -> None:
        self.paths, self.fps, self.frame_count = paths, fps or DEFAULT_FPS, len(paths)

    def read_lazy_frames(self) -> Iterator[LazyFrame]:
        """Yield every frame."""
        return self.seek_lazy_frames(0)

    def seek_lazy_frames(self, start: int) -> Iterator[LazyFrame]:
        """Yield the frames from `start` on."""
        for index in range(start, len(self.paths)):
            yield LazyFrame(index / self.fps, partial(_read_frame_image, self.paths[index]))

    def find_keyframe_index(self, index: int) -> int:
        """Return `index`, since each frame decodes on its own."""
        return index


class MultiFrameImage(FrameSource):
    """The pages of a TIFF file, or the frames of an animated PNG or AVIF file.

    Args:
        path: The image file.
        fps: Frames per second, for frames without a duration, or None for `DEFAULT_FPS`.
    """

    def __init__(self, path: Path, fps: float | None) -> None:
        self._path = path
        with open_image(path) as image:
            self._indices = list_frame_indices(image)
            image.seek(self._indices[0])
            check_pixel_count(path, *image.size, MAX_FRAME_PIXELS)
            image.load()  # The AVIF plug-in sets the duration only here.
            duration_ms = image.info.get("duration")
        self.frame_count = len(self._indices)
        self.fps = 1000 / duration_ms if duration_ms else fps or DEFAULT_FPS

    def read_lazy_frames(self) -> Iterator[LazyFrame]:
        """Yield every frame."""
        time_s = 0.0
        with open_image(self._path) as image:
            for index in self._indices:
                image.seek(index)
                check_pixel_count(self._path, *image.size, MAX_FRAME_PIXELS)
                frame = load_oriented_frame(image.copy())
                yield LazyFrame(time_s, partial(flatten_image, frame))
                time_s += image.info.get("duration", 0) / 1000 or 1 / self.fps


class VideoFile(FrameSource):
    """A file that FFmpeg decodes.

    Args:
        path: The file.
        fps: Frames per second of a raw stream, or None for the rate in its header.

    Attributes:
        stored_size: (width, height) before the pixels are made square and rotated.
        pixel_aspect_ratio: The width of a stored pixel divided by its height.
    """

    def __init__(self, path: Path, fps: float | None) -> None:
        self._path = path
        with open_container(path) as container:
            stream = container.streams.video[0]
            self.stored_size = width, height = stream.cctx.width, stream.cctx.height
            self.pixel_aspect_ratio = get_pixel_aspect_ratio(stream)
            max_width = round(width * max(1, self.pixel_aspect_ratio))
            check_pixel_count(path, max_width, height, MAX_FRAME_PIXELS)
            self._has_timestamps = has_timestamps(container)
            # For a raw stream, `average_rate` is FFmpeg's default of 25.
            rate = stream.average_rate if self._has_timestamps else fps
            self.fps = float(rate or stream.guessed_rate or fps or DEFAULT_FPS)
            self.frame_count = stream.frames or None

    def read_lazy_frames(self) -> Iterator[LazyFrame]:
        """Yield every frame."""
        with open_container(self._path) as container:
            yield from decode_frames(container, self.fps, self._set_warning)

    def count_frames(self, max_count: int | None = None) -> int:
        """Count the frames. The count may stop at `max_count`, and then decodes nothing."""
        # The header of a fragmented MP4 counts only one fragment.
        if max_count is None:
            return len(self._seeker.timestamps)
        return count_packets(self._path, max_count)

    def seek_lazy_frames(self, start: int) -> Iterator[LazyFrame]:
        """Yield the frames from `start` on, without decoding all before it if that is possible."""
        for frame in self._seeker.seek_frames(start) if self._has_timestamps else ():
            start += 1
            yield frame
        if start < self.count_frames():
            yield from super().seek_lazy_frames(start)

    def find_keyframe_index(self, index: int) -> int:
        """Return the index from which `seek_lazy_frames` decodes to reach the frame `index`."""
        return self._seeker.find_keyframe_index(index) if self._has_timestamps else 0

    @cached_property
    def _seeker(self) -> FrameSeeker:
        return FrameSeeker(self._path, self.fps)

    def _set_warning(self, message: str) -> None:
        self.warning = f"{self._path} {message}"


def _read_frame_image(path: Path) -> np.ndarray:
    image = read_image(path)
    check_pixel_count(path, image.shape[1], image.shape[0], MAX_FRAME_PIXELS)
    return image
