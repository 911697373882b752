"""Decoding of video files with FFmpeg: timestamps and detection of corruption."""

from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from coinkeras.data.frame_converter import FrameConverter
from coinkeras.errors import InputError


@dataclass(frozen=True)
class SeekPoint:
    """A keyframe from which decoding can restart.

    Attributes:
        index: Frame index, in presentation order.
        timestamp: Seek target, in units of the stream's time base.
    """

    index: int
    timestamp: int


@dataclass(frozen=True)
class LazyFrame:
    """A frame whose conversion to RGB is deferred, so that skipping it is cheap.

    Attributes:
        time_s: Presentation time, in seconds from the start of the video.
        load_image: Returns the frame as RGB uint8 [H, W, 3].
        pts: Presentation timestamp in the stream's time base, or None if there is none.
        seek_points: Up to two keyframes at or before this frame, latest first.
    """

    time_s: float
    load_image: Callable[[], np.ndarray]
    pts: int | None = None
    seek_points: tuple[SeekPoint, ...] = ()


def open_container(path: Path) -> InputContainer:
    """Open a video file for decoding.

    Args:
        path: The video file.

    Returns:
        A container with a decodable video stream. The caller closes it.
    """
    try:
        # FFmpeg would parse a relative path such as `take:2.mp4` as a protocol.
        container = av.open(str(path.absolute()))
    except PermissionError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    except av.FFmpegError as error:
        raise InputError(
            f"{path} is not a video, or is truncated before its index. Copy or export it again."
        ) from error
    streams = container.streams.video
    if not streams or streams[0].cctx is None or streams[0].cctx.name == "ansi":
        container.close()
        raise InputError(f"{path} has no decodable video stream. Export it as H.264 MP4.")
    streams[0].cctx.thread_type = "AUTO"
    # AVI stores no presentation timestamps, and those that FFmpeg generates misorder B-frames.
    container.flags &= ~av.container.Flags.gen_pts.value
    return container


def has_timestamps(container: InputContainer) -> bool:
    """Tell a container from a raw stream, such as a `.h264` file.

    Args:
        container: From `open_container`.

    Returns:
        Whether the format stores the times of its frames.
    """
    return not container.format.flags & av.format.Flags.no_timestamps.value


def compute_frame_time(container: InputContainer, frame: av.VideoFrame) -> float | None:
    """Compute a frame's presentation time.

    Args:
        container: From `open_container`.
        frame: One of its frames.

    Returns:
        Seconds from the start of the video, or None if the file does not store the time.
    """
    if frame.time is None or not has_timestamps(container):
        return None
    return frame.time - (container.start_time or 0) / av.time_base


def read_video_packets(container: InputContainer) -> Iterator[av.Packet]:
    """Demultiplex from the container's current position.

    Args:
        container: From `open_container`.

    Returns:
        The packets of its video stream, in decoding order.
    """
    stream_index = container.streams.video[0].index
    return (x for x in _read_packets(container) if x and x.stream_index == stream_index)


def count_packets(path: Path, max_count: int) -> int:
    """Count the displayed video packets without decoding them.

    Args:
        path: The video file.
        max_count: The count at which to stop.

    Returns:
        The number of packets, at most `max_count`.
    """
    with open_container(path) as container:
        displayed_packets = (x for x in read_video_packets(container) if not x.is_discard)
        return sum(1 for _ in islice(displayed_packets, max_count))


def decode_frames(
    container: InputContainer, fps: float, report_warning: Callable[[str], None] | None = None
) -> Generator[LazyFrame]:
    """Decode from the container's current position, skipping packets that fail to decode.

    Args:
        container: From `open_container`.
        fps: Frames per second, for frames without a timestamp.
        report_warning: Called after the last frame if the file is truncated or corrupt, with a
            description that follows the file name in a sentence.

    Yields:
        The frames in presentation order.
    """
    stream = container.streams.video[0]
    converter = FrameConverter(stream)
    demuxed_time_s = time_s = 0.0
    frame_count = 0
    first_corrupt_index = None
    seek_points: tuple[SeekPoint, ...] = ()
    for packet in _read_packets(container):
        # The header's duration covers every stream, so audio packets count too.
        demuxed_time_s = max(demuxed_time_s, _compute_end_time(packet))
        if packet and packet.stream_index != stream.index:
            continue
        try:
            frames, is_corrupt = stream.decode(packet), bool(packet and packet.is_corrupt)
        except av.FFmpegError:
            frames, is_corrupt = [], True
        if is_corrupt and first_corrupt_index is None:
            first_corrupt_index = frame_count
        for frame in frames:
            extrapolated_time_s = time_s + 1 / fps if frame_count else 0.0
            stored_time_s = compute_frame_time(container, frame)
            time_s = extrapolated_time_s if stored_time_s is None else stored_time_s
            timestamp = frame.dts if frame.pts is None else frame.pts
            if frame.key_frame and timestamp is not None:
                seek_points = (SeekPoint(frame_count, timestamp), *seek_points[:1])
            frame_count += 1
            load_image = partial(converter.convert_frame, frame)
            yield LazyFrame(max(time_s, 0.0), load_image, frame.pts, seek_points)
    if report_warning is None:
        return
    end_description = f"it ends after frame {frame_count - 1}, at {time_s:.2f} s"
    duration_s = (container.duration or 0) / av.time_base
    if demuxed_time_s and duration_s - demuxed_time_s > max(0.1, 2 / fps):
        report_warning(f"is truncated: {end_description} of {duration_s:.2f} s.")
    elif first_corrupt_index is not None:
        report_warning(f"is damaged near frame {first_corrupt_index}; {end_description}.")


def _read_packets(container: InputContainer) -> Iterator[av.Packet | None]:
    """Yield packets until the end or a demuxer error, then None, which flushes a decoder."""
    with suppress(av.FFmpegError):
        yield from (packet for packet in container.demux() if packet.size)
    yield None


def _compute_end_time(packet: av.Packet | None) -> float:
    """Return the end time of `packet` in seconds, or 0 if it has no timestamp."""
    if not (packet and packet.time_base):
        return 0.0
    timestamp = packet.dts if packet.pts is None else packet.pts
    if timestamp is None:
        return 0.0
    return float((timestamp + (packet.duration or 0)) * packet.time_base)
