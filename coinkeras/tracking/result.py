"""The tracker's result for one frame."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from coinkeras.data.masks import SIDES

SIDE_OF_LABEL = (None, *SIDES)
"""The side's name for each value of a result's mask."""


@dataclass(frozen=True)
class TrackResult:
    """One frame's result. Every number is finite, also when the object is not visible.

    Attributes:
        mask: uint8 [H, W]; 0 is background, 1 the obverse and 2 the reverse.
        visible: whether the mask is not empty.
        side: "obverse" or "reverse"; None if not visible.
        box: the mask's (x, y, w, h) in pixels; zeros if not visible.
        p_obverse: the fused probability of the obverse.
        p_appearance: that probability by this frame's appearance cue alone.
        p_shape: the same by the shape cue.
        p_network: the segmenter's N_obv / (N_obv + N_rev), a part of the appearance cue.
        p_flip: the probability, by dynamics, that the side changed since the previous frame.
        evidence: this frame's log-likelihood ratio of obverse to reverse, as fusion used it.
        tilt_deg: 0 is frontal and 90 is edge-on. It combines the next two.
        tilt_outline_deg: the tilt by the mask's outline.
        tilt_texture_deg: the tilt by the aligned texture.
        i5: the outline's pseudo-invariant I5, which a reflection negates.
        i10: the same of I10.
        confidence: the probability that the mask is on the prompted object. It is 0 if the
            object is not visible.
        corners: float32 [4, 2], (x, y) of the visible face's corners in pixels, clockwise from its
            top left, hidden ones included; None if there is no pose.
        homography: float32 [3, 3], which maps (0, 0), (1, 0), (1, 1) and (0, 1) to `corners`; None
            if there is no pose.
    """

    mask: np.ndarray
    visible: bool
    side: str | None
    box: tuple[float, float, float, float]
    p_obverse: float
    p_appearance: float
    p_shape: float
    p_network: float
    p_flip: float
    evidence: float
    tilt_deg: float
    tilt_outline_deg: float
    tilt_texture_deg: float
    i5: float
    i10: float
    confidence: float = 1.0
    corners: np.ndarray | None = None
    homography: np.ndarray | None = None

    def clear_mask(self) -> TrackResult:
        """Return this result for an object that is not visible. The belief about the side stays."""
        measurements = ("tilt_deg", "tilt_outline_deg", "tilt_texture_deg", "i5", "i10")
        values: dict[str, Any] = dict.fromkeys((*measurements, "evidence", "confidence"), 0.0)
        values |= dict.fromkeys(("side", "corners", "homography"))
        return replace(self, mask=np.zeros_like(self.mask), visible=False, box=(0.0,) * 4, **values)
