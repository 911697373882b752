"""Frame-by-frame access to a video file or a directory of frames."""

from collections.abc import Collection, Generator, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from coinkeras.data.backward_decoder import MAX_CHUNK_BYTES, create_frame_record, decode_backward
from coinkeras.data.frame_sources import DEFAULT_FPS as DEFAULT_FPS
from coinkeras.data.frame_sources import MAX_FRAME_PIXELS as MAX_FRAME_PIXELS
from coinkeras.data.frame_sources import FrameSource, ImageFiles, MultiFrameImage, VideoFile
from coinkeras.data.image_header import read_image_header
from coinkeras.data.images import count_image_frames, is_image, list_images
from coinkeras.data.video_decoder import LazyFrame
from coinkeras.errors import InputError

_FFMPEG_IMAGE_SUFFIXES = (".gif", ".webp")


@dataclass(frozen=True)
class Frame:
    """One frame of a video.

    Attributes:
        index: Zero-based index, in presentation order.
        time_s: Presentation time, in seconds from the start of the video.
        image: RGB uint8 [H, W, 3], as it is displayed: rotated, and with square pixels.
    """

    index: int
    time_s: float
    image: np.ndarray


class Video:
    """A video file or a directory of frames. The constructor validates it and decodes no video.

    Args:
        path: A video file, an image with one or more frames, or a directory of images.
        fps: Frames per second of an input without timestamps: a directory, a multi-page TIFF file
            or a raw stream.
        exclude: Files in the directory that are not frames, such as masks.

    Attributes:
        frame_count: The frame count in the header, or None. Use it for progress only.
    """

    def __init__(
        self, path: Path | str, fps: float | None = None, exclude: Iterable[Path] = ()
    ) -> None:
        self.path = Path(path)
        self._source = _open_source(self.path, fps, exclude)
        self.fps, self.frame_count = self._source.fps, self._source.frame_count

    @property
    def warning(self) -> str | None:
        """After a complete pass over a truncated or corrupt file, a description of where."""
        return self._source.warning

    @property
    def stored_size(self) -> tuple[int, int] | None:
        """(width, height) of a frame before its pixels are made square; None if they are square."""
        if not isinstance(self._source, VideoFile) or self._source.pixel_aspect_ratio == 1:
            return None
        width, height = self._source.stored_size
        is_transposed = self._display_size[1] != height
        return (height, width) if is_transposed else (width, height)

    def resize_to_display(self, mask: np.ndarray) -> np.ndarray:
        """Stretch a mask that was drawn at `stored_size`, as on a frame that FFmpeg extracted.

        Args:
            mask: bool [H, W].

        Returns:
            The mask at the size of the frames. A mask of any other size is returned unchanged.
        """
        if mask.shape[::-1] != self.stored_size:
            return mask
        return cv2.resize(mask * np.uint8(255), self._display_size) > 127

    def frames(self, start: int = 0, end: int | None = None) -> Generator[Frame]:
        """Read frames in presentation order. A change of frame size is an `InputError`.

        Args:
            start: Index of the first frame.
            end: Index after the last frame, or None for the end of the video.

        Yields:
            The frames from `start` to `end - 1`.
        """
        for index, lazy_frame, image in self._read_range(start, end):
            yield Frame(index, lazy_frame.time_s, image)

    def read_frames_backward(self, start: int = 0, end: int | None = None) -> Generator[Frame]:
        """Read the frames of `frames(start, end)` in backward order, in bounded memory.

        A file is decoded once up to `end`, then again in chunks of 200 MB, each from the
        preceding keyframe. The time is linear in the frame count if the keyframe interval is
        bounded. A file with one keyframe, such as a GIF, is decoded from its start for each chunk.

        Args:
            start: Index of the last frame yielded.
            end: Index after the first frame yielded, or None for the end of the video.

        Yields:
            The frames from `end - 1` down to `start`.
        """
        source = self._source
        if isinstance(source, VideoFile):
            records = [create_frame_record(*item) for item in self._read_range(start, end)]
            for record, image in decode_backward(self.path, self.fps, records):
                yield Frame(record.index, record.time_s, image)
            return
        first_image = next(self.frames(start, end)).image
        indices = range(source.count_frames())[start:end]
        if isinstance(source, ImageFiles):
            expected_size = first_image.shape[1::-1]
            for frame in map(self.read_frame, reversed(indices)):
                if frame.image.shape != first_image.shape:
                    for index in range(start, frame.index + 1):  # Report the first change.
                        size = read_image_header(source.paths[index]).size
                        self._check_frame_size(index, size, expected_size)
                yield frame
            return
        chunk_length = max(1, MAX_CHUNK_BYTES // first_image.nbytes)
        for chunk_end in range(indices.stop, start, -chunk_length):
            yield from reversed(list(self.frames(max(start, chunk_end - chunk_length), chunk_end)))

    def read_frame(self, index: int) -> Frame:
        """Read one frame by seeking. It can be called from several threads.

        A file is decoded from the preceding keyframe; one without timestamps, from its start.

        Args:
            index: Frame index, as in `frames`. An index out of range is an `InputError`.

        Returns:
            The frame.
        """
        lazy_frame = next(self.seek_lazy_frames(index))
        return Frame(index, lazy_frame.time_s, lazy_frame.load_image())

    def seek_lazy_frames(self, start: int) -> Generator[LazyFrame]:
        """Seek as `read_frame` does, and keep the decoder's position for the following frames.

        Args:
            start: Index of the first frame.

        Yields:
            The frames from `start` on. Requesting one after the last is an `InputError`.
        """
        frame_count = self.count_frames()
        for lazy_frame in self._source.seek_lazy_frames(start) if 0 <= start < frame_count else ():
            start += 1
            yield lazy_frame
        raise self._create_index_error(start, frame_count)

    def find_keyframe_index(self, index: int) -> int:
        """Find where seeking to a frame starts to decode.

        Args:
            index: Frame index. An index out of range is an `InputError`.

        Returns:
            The index of the last keyframe at or before it.
        """
        if not 0 <= index < (frame_count := self.count_frames()):
            raise self._create_index_error(index, frame_count)
        return self._source.find_keyframe_index(index)

    def count_frames(self) -> int:
        """Count the frames. For a file, the first call reads all its packets.

        Returns:
            The number of frames that `frames` yields.
        """
        return self._source.count_frames()

    def pick(self, indices: Collection[int]) -> dict[int, np.ndarray]:
        """Read selected frames in one pass. An index past the end is an `InputError`.

        Args:
            indices: Frame indices.

        Returns:
            RGB uint8 [H, W, 3] images by frame index.
        """
        last_index = max(indices, default=-1)
        self.check_index(last_index)
        images = {}
        lazy_frames = islice(self._read_lazy_frames(last_index), last_index + 1)
        for index, lazy_frame in enumerate(lazy_frames):
            if index in indices:
                images[index] = lazy_frame.load_image()
        return images

    def check_index(self, index: int) -> None:
        """Raise `InputError` if a frame index is past the end, without decoding.

        Args:
            index: Frame index.
        """
        if index >= (frame_count := self._source.count_frames(index + 1)):
            raise self._create_index_error(index, frame_count)

    @cached_property
    def _display_size(self) -> tuple[int, int]:
        return self.pick([0])[0].shape[1::-1]

    def _read_range(
        self, start: int, end: int | None
    ) -> Iterator[tuple[int, LazyFrame, np.ndarray]]:
        expected_size = None
        for index, lazy_frame in islice(enumerate(self._read_lazy_frames(start)), start, end):
            image = lazy_frame.load_image()
            expected_size = expected_size or image.shape[1::-1]
            self._check_frame_size(index, image.shape[1::-1], expected_size)
            yield index, lazy_frame, image
        if expected_size is None:
            raise InputError(f"end={end} must be greater than start={start}.")

    def _read_lazy_frames(self, required_index: int) -> Iterator[LazyFrame]:
        """Yield every frame, and raise `InputError` if they end before `required_index`."""
        frame_count = 0
        for lazy_frame in self._source.read_lazy_frames():
            frame_count += 1
            yield lazy_frame
        if frame_count <= required_index:
            raise self._create_index_error(required_index, frame_count)

    def _check_frame_size(
        self, index: int, size: tuple[int, ...], expected_size: tuple[int, ...]
    ) -> None:
        if size != expected_size:
            source = self._source
            name = (
                source.paths[index]
                if isinstance(source, ImageFiles)
                else f"Frame {index} of {self.path}"
            )
            raise InputError(
                f"{name} is {size[0]}×{size[1]} but the frames before it are "
                f"{expected_size[0]}×{expected_size[1]}. "
                f"Remove it, or stop before it with end={index}."
            )

    def _create_index_error(self, index: int, frame_count: int) -> InputError:
        if not frame_count:
            return InputError(f"No frame of {self.path} decodes. Export the video again.")
        return InputError(
            f"{self.path} has no frame {index}: it has {frame_count} frames. "
            f"Choose one from 0 to {frame_count - 1}."
        )


def _open_source(path: Path, fps: float | None, exclude: Iterable[Path]) -> FrameSource:
    remedy = "Give a video file or a directory of frames."
    if not path.exists():
        raise InputError(f"{path} does not exist. {remedy}")
    if path.is_dir():
        excluded_names = {
            x.name for x in map(Path, exclude) if x.parent.resolve() == path.resolve()
        }
        if not (paths := [x for x in list_images(path) if x.name not in excluded_names]):
            raise InputError(f"{path} contains no images. {remedy}")
        return ImageFiles(paths, fps)
    if not is_image(path) or path.suffix.lower() in _FFMPEG_IMAGE_SUFFIXES:
        return VideoFile(path, fps)
    return MultiFrameImage(path, fps) if count_image_frames(path) > 1 else ImageFiles([path], fps)
