"""H.264 MP4 output, which browsers can play."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from av.video.reformatter import Colorspace, VideoReformatter

from coinkeras.data.output_directory import OutputDirectory
from coinkeras.data.video import Frame

OVERLAY_FILE = "overlay.mp4"
TIME_BASE = Fraction(1, 90_000)

type WriteFrame = Callable[[Frame], None]


@contextmanager
def open_h264(path: Path, fps: float, crf: int = 23) -> Iterator[WriteFrame]:
    """Encode frames with their own timestamps.

    Args:
        path: The MP4 file to write.
        fps: The nominal frame rate, in frames per second.
        crf: x264's constant rate factor; a lower value gives higher quality.

    Yields:
        A function that appends a frame. All frames have one size; an odd width or height is padded
        by replicating the edge.
    """
    reformatter = VideoReformatter()
    start_time_s, pts = None, -1

    def write_frame(frame: Frame) -> None:
        nonlocal start_time_s, pts
        height, width = frame.image.shape[:2]
        image: np.ndarray = cv2.copyMakeBorder(
            frame.image, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE
        )
        if start_time_s is None:
            start_time_s = frame.time_s
            stream.cctx.height, stream.cctx.width = image.shape[:2]
        yuv_frame = reformatter.reformat(
            av.VideoFrame.from_numpy_buffer(image, "rgb24"),
            format="yuv420p",
            dst_colorspace=Colorspace.ITU709,
        )
        pts = max(pts + 1, round((frame.time_s - start_time_s) / TIME_BASE))
        yuv_frame.pts, yuv_frame.time_base = pts, TIME_BASE
        container.mux(stream.encode(yuv_frame))

    with av.open(str(path.absolute()), "w", "mp4", options={"movflags": "faststart"}) as container:
        options = {"crf": str(crf), "preset": "superfast", "bf": "0"}
        stream = container.add_stream("libx264", Fraction(fps).limit_denominator(1001), options)
        stream.cctx.time_base = TIME_BASE
        stream.cctx.colorspace = Colorspace.ITU709
        yield write_frame
        container.mux(stream.encode(None))


def write_h264(frames: Iterable[Frame], path: Path, fps: float, crf: int = 23) -> None:
    """Encode a sequence of frames, as `open_h264` does.

    Args:
        frames: Frames of equal size.
        path: The MP4 file to write.
        fps: The nominal frame rate, in frames per second.
        crf: x264's constant rate factor.
    """
    with open_h264(path, fps, crf) as write_frame:
        for frame in frames:
            write_frame(frame)


@contextmanager
def open_overlay(output: OutputDirectory, fps: float) -> Iterator[WriteFrame]:
    """Write `OVERLAY_FILE` atomically, if it gets at least one frame.

    Args:
        output: The entered output directory.
        fps: The nominal frame rate, in frames per second.

    Yields:
        A function that appends a frame.
    """
    write_frame = None

    def open_and_write(frame: Frame) -> None:
        nonlocal write_frame
        if write_frame is None:
            path = stack.enter_context(output.write_through_temporary(OVERLAY_FILE))
            write_frame = stack.enter_context(open_h264(path, fps))
        write_frame(frame)

    with ExitStack() as stack:
        yield open_and_write
