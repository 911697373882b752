"""Interactive random access to a video, in bounded memory."""

from collections import OrderedDict
from collections.abc import Iterator
from threading import Lock

from coinkeras.data.video import Frame, Video
from coinkeras.data.video_decoder import LazyFrame

MAX_CACHE_BYTES, MAX_CACHED_FRAMES = 200_000_000, 64


class FrameCache:
    """Keeps the decoder's position and the recent frames, so that a step rarely seeks.

    Frames stay in the decoder's pixel format until they are read. Thread-safe.

    Args:
        video: The video.

    Attributes:
        size: (width, height) of its first frame.
        frame_count: The exact number of frames.
    """

    def __init__(self, video: Video) -> None:
        self.video, self.frame_count = video, video.count_frames()
        first_image = video.read_frame(0).image
        self.size = first_image.shape[1::-1]
        self._capacity = max(2, min(MAX_CACHED_FRAMES, MAX_CACHE_BYTES // first_image.nbytes))
        self._frames: OrderedDict[int, LazyFrame] = OrderedDict()
        self._decoder: Iterator[tuple[int, LazyFrame]] | None = None
        self._next_index = 0
        self._lock = Lock()

    def read_frame(self, index: int) -> Frame:
        """Read a frame.

        Args:
            index: As in `Video.frames`. An index out of range is an `InputError`.

        Returns:
            The frame.
        """
        with self._lock:
            if index not in self._frames:
                self._decode_frame(index)
            self._frames.move_to_end(index)
            return Frame(index, self._frames[index].time_s, self._frames[index].load_image())

    def find_preview_index(self, index: int) -> int:
        """Find a frame to show while the frame `index` is decoded.

        Args:
            index: A frame index.

        Returns:
            `index` if it is quick to read, and otherwise the keyframe before it.
        """
        keyframe_index = self.video.find_keyframe_index(index)
        with self._lock:
            position = self._next_index if self._can_continue(index) else keyframe_index
            is_quick = index in self._frames or index - position < self._capacity // 2
        return index if is_quick else keyframe_index

    def _can_continue(self, index: int) -> bool:
        """Return whether the decoder reaches `index` sooner from its position than by a seek."""
        if self._decoder is None or index < self._next_index:
            return False
        # A seek skips the non-reference frames, which are about half of all.
        seek_cost = (index - self.video.find_keyframe_index(index)) / 2
        return index - self._next_index <= seek_cost + 1

    def _decode_frame(self, index: int) -> None:
        decoder = self._decoder if self._can_continue(index) else None
        self._decoder = None  # An exception exhausts the generator.
        if decoder is None:
            start = index
            if any(index + offset in self._frames for offset in range(1, self._capacity // 2)):
                # The user is stepping backward, so the preceding frames are read next.
                start = max(self.video.find_keyframe_index(index), index - self._capacity // 2)
            decoder = enumerate(self.video.seek_lazy_frames(start), start)
        for decoded_index, frame in decoder:
            self._frames[decoded_index] = frame
            if len(self._frames) > self._capacity:
                self._frames.popitem(last=False)
            if decoded_index == index:
                break
        self._decoder, self._next_index = decoder, index + 1
