"""Random access to the frames of a video file, by presentation timestamp."""

from bisect import bisect_right
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, dropwhile, islice
from pathlib import Path

import av
from av.container import InputContainer

from coinkeras.data.frame_converter import FrameConverter
from coinkeras.data.video_decoder import (
    LazyFrame,
    compute_frame_time,
    decode_frames,
    open_container,
    read_video_packets,
)

_VERIFIED_FRAME_COUNT = 8
_MAX_SEEK_ATTEMPTS = 3


class FrameSeeker:
    """Reads the packets' timestamps once, and then decodes from the keyframe before a frame.

    Packets correspond to frames unless the file is damaged, starts between keyframes or stores
    fields separately. If there is a sign of that, the constructor decodes the whole file.

    Args:
        path: The video file.
        fps: Frames per second.

    Attributes:
        timestamps: The presentation timestamp of each frame, in the stream's time base, or None.
    """

    def __init__(self, path: Path, fps: float) -> None:
        self._path = path
        with open_container(path) as container:
            packets = [
                (x.pts, x.dts, x.is_keyframe, x.is_discard, x.is_corrupt)
                for x in read_video_packets(container)
            ]
        # The (presentation timestamp, seek target) of each keyframe.
        self._keyframes = sorted(
            (pts, pts if dts is None else dts)
            for pts, dts, is_keyframe, *_ in packets
            if is_keyframe and pts is not None
        )
        displayed = [pts for pts, _, _, is_discarded, _ in packets if not is_discarded]
        timestamps = sorted({pts for pts in displayed if pts is not None})
        is_regular = len(timestamps) == len(displayed) and not any(x[-1] for x in packets)
        is_regular = is_regular and self._keyframes == [
            (pts, pts if dts is None else dts) for pts, dts, is_key, *_ in packets if is_key
        ]
        with open_container(path) as container:
            decoded = (frame.pts for frame in decode_frames(container, fps))
            head = list(islice(decoded, _VERIFIED_FRAME_COUNT))
            is_regular = is_regular and head == timestamps[:_VERIFIED_FRAME_COUNT]
            self.timestamps: Sequence[int | None] = timestamps if is_regular else [*head, *decoded]

    def find_keyframe_index(self, index: int) -> int:
        """Return the index of the last keyframe at or before the frame `index`, or else 0."""
        keyframes = self._list_keyframes(self.timestamps[index])
        if keyframes and keyframes[-1][0] in self.timestamps:
            return min(index, self.timestamps.index(keyframes[-1][0]))
        return 0

    def seek_frames(self, start: int) -> Generator[LazyFrame]:
        """Decode consecutive frames.

        Args:
            start: An index into `timestamps`.

        Yields:
            The frames from `start` on, for as long as their timestamps are the expected ones.
            There are none if `start` can only be reached by decoding from the first frame.
        """
        pts = self.timestamps[start]
        if pts is None or self.timestamps.count(pts) > 1:
            return
        keyframes = self._list_keyframes(pts)
        with open_container(self._path) as container:
            converter = FrameConverter(container.streams.video[0])
            # Some containers seek past their target, so earlier targets are tried too.
            targets = [pts for pts, _ in keyframes[-1:]]
            targets += [target for _, target in keyframes[: -_MAX_SEEK_ATTEMPTS - 1 : -1]]
            is_found = False
            for target in targets:
                with suppress(av.FFmpegError):
                    container.seek(target, stream=container.streams.video[0])
                    frames = _decode_from(container, keyframes[-1][0], pts)
                    expected_timestamps = islice(self.timestamps, start, None)
                    for expected_pts, frame in zip(expected_timestamps, frames, strict=False):
                        if frame.pts != expected_pts:
                            break
                        is_found, time_s = True, compute_frame_time(container, frame)
                        load_image = partial(converter.convert_frame, frame)
                        yield LazyFrame(max(time_s or 0.0, 0.0), load_image, frame.pts)
                if is_found:
                    return

    def _list_keyframes(self, max_pts: int | None) -> list[tuple[int, int]]:
        if max_pts is None:
            return []
        return self._keyframes[: bisect_right(self._keyframes, max_pts, key=lambda x: x[0])]


def _decode_from(container: InputContainer, keyframe_pts: int, pts: int) -> Iterator[av.VideoFrame]:
    """Decode from the keyframe at `keyframe_pts`, and yield the frames from `pts` on."""
    stream = container.streams.video[0]
    packets = dropwhile(
        lambda x: not x.is_keyframe or x.pts is None or x.pts < keyframe_pts,
        read_video_packets(container),
    )
    if (first_packet := next(packets, None)) is None or first_packet.pts != keyframe_pts:
        return
    for packet in chain([first_packet], packets, [None]):
        # No frame depends on a non-reference frame, and they are about half of all frames.
        is_early = packet and packet.pts is not None and packet.pts < pts
        stream.cctx.skip_frame = "NONREF" if is_early else "DEFAULT"
        yield from (x for x in stream.decode(packet) if x.pts is None or x.pts >= pts)
