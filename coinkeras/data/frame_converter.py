"""Conversion of decoded video frames to RGB, as a player displays them."""

import av
import cv2
import numpy as np
from av.video.reformatter import Colorspace, VideoReformatter

from coinkeras.data.tone_mapping import TRANSFER_HLG, TRANSFER_PQ, map_hdr_to_sdr

_PRIMARIES_BT709, _UNSPECIFIED = 1, 2  # The code points of ITU-T H.273.
# Encoders record the rounding of a scaled size to even numbers as a ratio such as 1280:1281.
_ASPECT_RATIO_TOLERANCE = 0.005
_MIN_HD_WIDTH, _MAX_SD_HEIGHT = 1280, 576


def get_pixel_aspect_ratio(stream: av.VideoStream) -> float:
    """Return the width of a stream's pixels divided by their height.

    Args:
        stream: The video stream.

    Returns:
        The ratio; exactly 1 if it is unknown or nearly 1.
    """
    ratio = float(stream.sample_aspect_ratio or 1)
    return ratio if abs(ratio - 1) > _ASPECT_RATIO_TOLERANCE else 1.0


class FrameConverter:
    """Applies a frame's color matrix, HDR transfer, pixel aspect ratio and display matrix.

    Args:
        stream: The stream whose frames it converts.
    """

    def __init__(self, stream: av.VideoStream) -> None:
        self._reformatter = VideoReformatter()
        self._pixel_aspect_ratio = get_pixel_aspect_ratio(stream)

    def convert_frame(self, frame: av.VideoFrame) -> np.ndarray:
        """Convert a frame. To make the pixels square, the stored width is scaled.

        Args:
            frame: A decoded frame.

        Returns:
            RGB uint8 [H, W, 3].
        """
        is_hdr = frame.color_trc in (TRANSFER_PQ, TRANSFER_HLG)
        image: np.ndarray = self._reformatter.reformat(
            frame,
            width=max(1, round(frame.width * self._pixel_aspect_ratio)),
            format="rgb48le" if is_hdr else "rgb24",
            src_colorspace=_infer_color_matrix(frame, is_hdr),
            threads=1,
        ).to_ndarray()
        if is_hdr:
            image = map_hdr_to_sdr(
                image, frame.color_trc, frame.color_primaries != _PRIMARIES_BT709
            )
        return np.ascontiguousarray(_apply_display_matrix(image, frame))


def _infer_color_matrix(frame: av.VideoFrame, is_hdr: bool) -> Colorspace | None:
    """Return the conventional matrix for an untagged frame, or None to keep the frame's own."""
    if frame.colorspace != _UNSPECIFIED or frame.format.is_rgb or frame.format.has_palette:
        return None
    if is_hdr:
        return Colorspace.BT2020
    short_edge, long_edge = sorted((frame.width, frame.height))
    return Colorspace.ITU709 if long_edge >= _MIN_HD_WIDTH or short_edge > _MAX_SD_HEIGHT else None


def _apply_display_matrix(image: np.ndarray, frame: av.VideoFrame) -> np.ndarray:
    display_matrix = frame.side_data.get("DISPLAYMATRIX")
    if display_matrix is not None:
        # A stored pixel (x, y) is displayed at (a x + c y, b x + d y).
        a, b, _, c, d = np.frombuffer(bytes(display_matrix), np.int32)[:5].tolist()
        if abs(b) > abs(a):
            image, a, d = cv2.transpose(image), c, b
        if a < 0 or d < 0:
            image = cv2.flip(image, -1 if a < 0 and d < 0 else int(a < 0))
    return image
