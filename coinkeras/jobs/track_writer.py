"""Writes one object's masks, track.csv, flips.csv and rectified images."""

import io
from collections import defaultdict
from contextlib import ExitStack

import numpy as np
from PIL import Image

from coinkeras.data.masks import encode_labels
from coinkeras.data.output_directory import OutputDirectory
from coinkeras.data.track_results import (
    CORNER_COLUMNS,
    FLIP_COLUMNS,
    FLIPS_FILE,
    MEASUREMENT_COLUMNS,
    TRACK_COLUMNS,
    TRACK_FILE,
    format_mask_name,
)
from coinkeras.jobs.tracked_frame import TrackedFrame, expand_mask
from coinkeras.tracking.geometry.rectification import RectifiedImageComposer
from coinkeras.tracking.result import TrackResult

RECTIFIED_NAME = "rectified/{side}.png"
# A frame of a less certain side could mix the two sides in one rectified image.
_MIN_RECTIFIED_SIDE_PROBABILITY = 0.9


class ObjectWriter:
    """Writes each frame's mask before its row, and counts what it has written.

    Args:
        name: The object's name.
        output: Its directory, which is entered.
        stack: Closes the tables.

    Attributes:
        final_side: The side that was last visible, if any.
    """

    def __init__(self, name: str, output: OutputDirectory, stack: ExitStack) -> None:
        self.name, self.output = name, output
        self.frame_count = self.visible_frame_count = self.flip_count = 0
        self.final_side: str | None = None
        self._add_frame_row = stack.enter_context(output.open_table(TRACK_FILE, TRACK_COLUMNS))
        self._add_flip_row = stack.enter_context(output.open_table(FLIPS_FILE, FLIP_COLUMNS))
        self._composers: dict[str, RectifiedImageComposer] = defaultdict(RectifiedImageComposer)

    def write_frame(self, frame: TrackedFrame) -> None:
        """Write the mask and the rows of the next frame.

        Args:
            frame: With the object's final result.
        """
        result, time_s = frame.results[self.name], round(frame.time_s, 6)
        self.output.write_bytes(
            format_mask_name(frame.index), encode_labels(frame.get_mask(self.name))
        )
        side, values = result.side, vars(result) | dict(zip("xywh", result.box, strict=True))
        measurements = [float(f"{values[column]:.6g}") for column in MEASUREMENT_COLUMNS]
        corners = [None] * len(CORNER_COLUMNS)
        if result.corners is not None:
            corners = np.ravel(result.corners).astype(float).round(2).tolist()
        self._add_frame_row([frame.index, time_s, int(bool(side)), side, *measurements, *corners])
        if side and self.final_side and side != self.final_side:
            self._add_flip_row([frame.index, time_s, side])
            self.flip_count += 1
        self.final_side = side or self.final_side
        self.frame_count += 1
        self.visible_frame_count += side is not None

    def add_rectification_frame(self, image: np.ndarray, result: TrackResult) -> None:
        """Offer a frame to the rectified image of the side that it shows.

        Args:
            image: RGB uint8 [H, W, 3].
            result: Unsmoothed, so that its side is that of its homography. Its mask is cropped.
        """
        side_probability = max(result.p_obverse, 1 - result.p_obverse)
        is_certain = side_probability >= _MIN_RECTIFIED_SIDE_PROBABILITY
        if result.side and is_certain and result.homography is not None:
            mask = expand_mask(result, image.shape[:2]) > 0
            self._composers[result.side].add_frame(image, mask, result.homography, result.tilt_deg)

    def write_rectified_images(self) -> None:
        """Write an image of each side that had a usable frame."""
        for side, composer in self._composers.items():
            if (image := composer.compose_image()) is not None:
                Image.fromarray(image).save(content := io.BytesIO(), "PNG", compress_level=3)
                self.output.write_bytes(RECTIFIED_NAME.format(side=side), content.getvalue())
