"""Small videos and masks for the tests."""

from fractions import Fraction

import av
import cv2
import numpy as np

SIDE_COLORS = {1: (230, 40, 40), 2: (40, 40, 230)}
CLIP_SIDES = [1] * 5 + [2] * 7 + [0] * 3 + [1] * 5


def draw_disc_labels(index, side=1, size=(96, 64)):
    """Return the label map of a disc that moves right one pixel per frame; empty if `side` is 0."""
    labels = np.zeros(size[::-1], np.uint8)
    return cv2.circle(labels, (20 + index % 50, 24), 12, side, -1) if side else labels


def render_labels(labels):
    """Render a label map as RGB: a gray background, a red obverse and a blue reverse."""
    return np.array([(128, 128, 128), *SIDE_COLORS.values()], np.uint8)[labels]


def write_video(
    path,
    images,
    codec="libx264",
    pix_fmt="yuv420p",
    times_ms=None,
    fps=30,
    *,
    rotation=0,
    mirror=False,
    codec_options=None,
    **muxer_options,
):
    """Encode RGB `images` and return `path`. `rotation` and `mirror` set the display matrix."""
    with av.open(str(path), "w", options=muxer_options) as container:
        options = {"x265-params": "log-level=none"} if codec == "libx265" else {}
        stream = container.add_stream(codec, fps, options | (codec_options or {}))
        stream.cctx.height, stream.cctx.width = images[0].shape[:2]
        stream.cctx.pix_fmt = pix_fmt
        if rotation or mirror:
            stream.set_display_rotation(rotation, hflip=mirror)
        if times_ms:
            stream.cctx.time_base = Fraction(1, 1000)
        for index, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "rgb24")
            if times_ms:
                frame.pts, frame.time_base = times_ms[index], Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def compute_mask_iou(first_mask, second_mask):
    """Return the intersection over union of the nonzero pixels."""
    first_mask, second_mask = first_mask > 0, second_mask > 0
    return np.count_nonzero(first_mask & second_mask) / np.count_nonzero(first_mask | second_mask)
