"""Decoding of a video file in backward order, one chunk of frames at a time.

Seeking is inexact in many containers, and a decoder that restarts in a corrupt stream conceals
errors differently. So a forward pass records a digest of every frame, and an image decoded after
a seek is accepted only if its digest matches.
"""

import hashlib
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from coinkeras.data.video_decoder import LazyFrame, SeekPoint, decode_frames, open_container

MAX_CHUNK_BYTES = 200_000_000
# A seek may land before its target. Abandon it after this many additional frames.
_SEEK_TOLERANCE_FRAMES = 300


@dataclass(frozen=True, slots=True)
class FrameRecord:
    """What the forward pass stores to locate and verify a frame.

    Attributes:
        index: Frame index, in presentation order.
        time_s: Presentation time, in seconds.
        pts: As in `LazyFrame`.
        seek_points: As in `LazyFrame`.
        digest: SHA-256 of the RGB pixels.
        byte_count: Size of the RGB pixels.
    """

    index: int
    time_s: float
    pts: int | None
    seek_points: tuple[SeekPoint, ...]
    digest: bytes
    byte_count: int


def create_frame_record(index: int, frame: LazyFrame, image: np.ndarray) -> FrameRecord:
    """Summarize a frame of the forward pass.

    Args:
        index: Frame index.
        frame: The decoded frame.
        image: Its pixels, RGB uint8 [H, W, 3].

    Returns:
        The record, which stores no pixels.
    """
    digest = _compute_digest(image)
    return FrameRecord(index, frame.time_s, frame.pts, frame.seek_points, digest, image.nbytes)


def decode_backward(
    path: Path, fps: float, records: Sequence[FrameRecord]
) -> Generator[tuple[FrameRecord, np.ndarray]]:
    """Decode the recorded frames again, last first, holding at most `MAX_CHUNK_BYTES` of them.

    Args:
        path: The video file.
        fps: Frames per second.
        records: At least one record, of consecutive frames of equal size.

    Yields:
        Each record with its image, RGB uint8 [H, W, 3].
    """
    chunk_length = max(1, MAX_CHUNK_BYTES // records[0].byte_count)
    with open_container(path) as container:
        for end in range(len(records), 0, -chunk_length):
            chunk = records[max(0, end - chunk_length) : end]
            images = _decode_after_seek(container, fps, chunk) or _decode_from_start(
                path, fps, chunk
            )
            for record in reversed(chunk):
                # Identical frames share one array, and the caller may modify what it receives.
                yield record, images.pop().copy()


def _decode_after_seek(
    container: InputContainer, fps: float, chunk: Sequence[FrameRecord]
) -> list[np.ndarray] | None:
    """Return the images of `chunk`, or None if no seek point reproduces all of them."""
    expected_digests = {record.digest for record in chunk}
    expected_timestamps = {record.pts for record in chunk}
    images_by_digest = {}
    for attempt, seek_point in enumerate(chunk[0].seek_points):
        if seek_point.index == 0:  # Reopening is as fast, and works in formats that cannot seek.
            break
        try:
            container.seek(seek_point.timestamp, stream=container.streams.video[0])
        except av.FFmpegError:
            continue
        max_frame_count = chunk[-1].index - seek_point.index + _SEEK_TOLERANCE_FRAMES
        with closing(decode_frames(container, fps)) as frames:
            for frame in islice(frames, max_frame_count):
                # The first attempt uses timestamps to avoid converting frames outside the chunk.
                if attempt == 0 and frame.pts not in expected_timestamps:
                    continue
                image = frame.load_image()
                if (digest := _compute_digest(image)) in expected_digests:
                    images_by_digest[digest] = image
                if len(images_by_digest) == len(expected_digests):
                    return [images_by_digest[record.digest] for record in chunk]
    return None


def _decode_from_start(path: Path, fps: float, chunk: Sequence[FrameRecord]) -> list[np.ndarray]:
    """Return the images of `chunk` by repeating the forward pass."""
    with open_container(path) as container, closing(decode_frames(container, fps)) as frames:
        return [frame.load_image() for frame in islice(frames, chunk[0].index, chunk[-1].index + 1)]


def _compute_digest(image: np.ndarray) -> bytes:
    return hashlib.sha256(image.data).digest()
