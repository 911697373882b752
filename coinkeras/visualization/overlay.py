"""A frame of the overlay video. One object is colored by its side, and several by their names."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from coinkeras.data.images import limit_image_size
from coinkeras.data.masks import PALETTE, SIDES
from coinkeras.data.video import Frame
from coinkeras.tracking.result import TrackResult
from coinkeras.visualization.text import Color, draw_label, get_index_color

MAX_FRAME_SIZE = 1920
MASK_OPACITY = 0.3
_NEUTRAL_COLOR: Color = (90, 90, 90)


def draw_overlay(
    frame: Frame, results: Mapping[str, TrackResult], names: Sequence[str]
) -> np.ndarray:
    """Draw each visible object's mask, contour and label, and the frame's caption.

    Args:
        frame: The frame. Its image is not modified.
        results: The results by object name. Each mask is cropped to its result's box.
        names: All object names. A name's index determines its color.

    Returns:
        RGB uint8, at most `MAX_FRAME_SIZE` pixels in width and height.
    """
    image = limit_image_size(frame.image, MAX_FRAME_SIZE).copy()
    scale, relative_size = image.shape[1] / frame.image.shape[1], max(image.shape[:2]) / 854
    font_size, line_width = max(10, round(15 * relative_size)), max(1, round(2 * relative_size))
    caption, caption_color = "not visible" if len(names) == 1 else "", _NEUTRAL_COLOR
    labels = []
    color: Color
    for name, result in results.items():
        if result.side is None:
            continue
        x, y, w, h = np.multiply(result.box, scale)
        if len(names) == 1:
            caption_color = color = PALETTE[SIDES.index(result.side) + 1]
            side_probability = max(result.p_obverse, 1 - result.p_obverse)
            caption = f"{result.side} {side_probability:.0%} · tilt {result.tilt_deg:.0f}°"
        else:
            color = get_index_color(names.index(name))
            labels.append((f"{name} · {result.side}", (x, y - line_width), color))
        left, top = int(x), int(y)
        region = image[top : max(top + 1, round(y + h)), left : max(left + 1, round(x + w))]
        if region.size:
            _draw_mask(region, result.mask, color, line_width)
    for text, position, color in labels:
        draw_label(image, text, position, color, round(0.8 * font_size))
    draw_label(image, f"{frame.index} {caption}", (0, 0), caption_color, font_size)
    return image


def _draw_mask(region: np.ndarray, mask: np.ndarray, color: Color, line_width: int) -> None:
    """Tint and outline `mask`, which is resized to the image view `region`."""
    mask = cv2.resize(mask, region.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    blend_matrix = np.column_stack(
        [np.eye(3) * (1 - MASK_OPACITY), np.multiply(color, MASK_OPACITY)]
    )
    cv2.copyTo(cv2.transform(region, blend_matrix), mask, region)
    contours, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    cv2.drawContours(region, contours, -1, color, line_width, cv2.LINE_AA)
