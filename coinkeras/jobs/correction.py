"""Merges the track that runs backward from a later prompt with the forward track before it.

Between two prompts the result is the forward track up to one switch frame, and the backward track
from there on. A backward track that connects the prompt to the forward track without a break
replaces a forward track that does not. Otherwise the switch maximizes the summed confidence, with a
bonus for the frames that a track connects to a prompt. A track that contradicts the prompt at which
it ends has left the object somewhere, most likely at its weakest link, and scores 0 after it.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from pycocotools import mask as coco_mask

from coinkeras.jobs.tracked_frame import crop_result, expand_mask
from coinkeras.tracking.result import TrackResult

# The score of a frame on which the object is not visible, on the scale of `confidence`.
_INVISIBLE_SCORE = 0.4
# Confidence cannot tell identical objects apart, but an unbroken track from a prompt can.
_CONNECTION_BONUS = 0.3
# Corrections are made on hard frames, so the track that starts on one needs this much more score.
_BACKWARD_PENALTY = 0.1
# The backward track stops after this many frames in a row with this mask IoU and the same side.
_AGREEMENT_FRAMES, _AGREEMENT_IOU = 3, 0.8
# A forward track whose last box has this IoU with the prompt's has arrived at the prompt.
_ARRIVAL_IOU = 0.7
# An object that is invisible for this many frames was lost, and not just seen edge-on.
_MIN_GAP_FRAMES = 3


class TrackPoint(NamedTuple):
    """The fields of a `TrackResult` that decide the merge."""

    box: Sequence[float]
    side: str | None
    confidence: float

    @classmethod
    def from_result(cls, result: TrackResult) -> Self:
        """Select the fields of `result`."""
        return cls(result.box, result.side, result.confidence)


class Correction:
    """The frames between two prompts of one object. Call `add_frame` on each, in backward order.

    Args:
        indices: The frames between the two prompted ones; at least one.
        forward_track: The forward results on those frames and on both prompted ones.

    Attributes:
        is_finished: Whether further backward frames cannot change the result. It is true from the
            start if the forward track arrives at the later prompt without a break.
    """

    def __init__(self, indices: range, forward_track: Sequence[TrackPoint]) -> None:
        self.indices, self._forward_track = indices, forward_track
        *_, last_point, prompt = forward_track
        self._backward_track, self._agreements = [prompt], list[bool]()
        offset, strength = _find_weakest_link(forward_track[:-1])
        self._link_index, self._has_break = indices.start + offset, strength == 0
        self._is_refuted = _contradicts_prompt(last_point, prompt)
        self._distractor_box = last_point.box if self._is_refuted and not prompt.side else None
        has_arrived = _compute_box_iou(last_point.box, prompt.box) >= _ARRIVAL_IOU
        self.is_finished = has_arrived and not (self._is_refuted or self._has_break)

    def add_frame(self, backward: TrackResult, forward: TrackResult) -> TrackResult:
        """Compare the two results on the next earlier frame.

        Args:
            backward: The backward result, with a cropped mask.
            forward: The forward one.

        Returns:
            `backward`; made invisible if it is on what an `absent` prompt has refuted.
        """
        index = self.indices.stop - len(self._backward_track)
        if self._distractor_box and (index >= self._link_index or not forward.visible):
            self._distractor_box = forward.box if forward.visible else self._distractor_box
            if _compute_box_iou(backward.box, self._distractor_box) > 0.5:
                self._distractor_box, backward = backward.box, crop_result(backward.clear_mask())
        iou = _compute_mask_iou(backward, forward)
        self._backward_track.append(TrackPoint.from_result(backward))
        self._agreements.append(iou >= _AGREEMENT_IOU and backward.side == forward.side)
        has_passed_break = not self._has_break or index < self._link_index
        self.is_finished = index == self.indices.start or (
            self._has_converged() and has_passed_break
        )
        return backward

    def select_switch_index(self) -> int:
        """Return the first frame that takes the backward result, or `indices.stop` for none."""
        first_prompt, *_, last_prompt = self._forward_track
        is_complete = len(self._agreements) == len(self.indices)
        if (self._is_refuted or self._has_break) and self._is_backward_connected():
            return self.indices.stop - len(self._agreements)
        forward = _score_track(self._forward_track[:-1], last_prompt)[::-1]
        backward = _score_track(self._backward_track, first_prompt if is_complete else None)
        gains = backward - _BACKWARD_PENALTY - forward[: len(backward)]
        total_gains = np.cumsum([0, *np.where(self._agreements, 0, gains)])
        return self.indices.stop - int(total_gains.argmax())

    def _has_converged(self) -> bool:
        return self._agreements[-_AGREEMENT_FRAMES:] == [True] * _AGREEMENT_FRAMES

    def _is_backward_connected(self) -> bool:
        """Return whether it reaches the forward track or the earlier prompt, without a break."""
        last_point = self._backward_track[-1]
        is_at_prompt = len(self._agreements) == len(self.indices) and last_point.side is not None
        is_at_prompt &= not _contradicts_prompt(last_point, self._forward_track[0])
        has_arrived = is_at_prompt or self._has_converged()
        return has_arrived and _find_weakest_link(self._backward_track)[1] > 0


def _score_track(track: Sequence[TrackPoint], end_prompt: TrackPoint | None) -> np.ndarray:
    """Score each frame of a track after its first, which is the prompt that it starts from."""
    scores = np.array([point.confidence if point.side else _INVISIBLE_SCORE for point in track[1:]])
    links = _measure_links(track)
    break_counts = np.cumsum(links == 0)
    is_connected = break_counts == 0
    is_refuted = end_prompt and _contradicts_prompt(track[-1], end_prompt)
    if end_prompt and track[-1].side and not is_refuted:
        is_connected |= break_counts == break_counts[-1]
    scores += _CONNECTION_BONUS * (is_connected & np.isfinite(links))
    if is_refuted:
        scores[_find_weakest_link(track)[0] :] = 0
    return scores


def _contradicts_prompt(point: TrackPoint, prompt: TrackPoint) -> bool:
    """Return whether a result next to a prompted frame is on another object or side."""
    is_consistent = point.side == prompt.side and _compute_box_iou(point.box, prompt.box) > 0
    return point.side is not None and not is_consistent


def _measure_links(track: Sequence[TrackPoint]) -> np.ndarray:
    """Measure how well each frame of `track[1:]` is connected to the last visible one before it.

    Returns:
        [N - 1], from 0 (a break: a jump or a long gap) to 1; infinite where it is not visible.
    """
    links, previous_point, gap = np.full(len(track) - 1, np.inf), track[0], 0
    for offset, point in enumerate(track[1:]):
        if point.side:
            iou = _compute_box_iou(previous_point.box, point.box)
            links[offset] = point.confidence * iou * max(0, 1 - gap / _MIN_GAP_FRAMES)
        previous_point, gap = (point, 0) if point.side else (previous_point, gap + 1)
    return links


def _find_weakest_link(track: Sequence[TrackPoint]) -> tuple[int, float]:
    """Return the offset in `track[1:]` of the last of its weakest links, and that link."""
    links = _measure_links(track)
    offset = len(links) - 1 - int(links[::-1].argmin())
    return offset, float(links[offset])


def _compute_box_iou(first: Sequence[float], second: Sequence[float]) -> float:
    return float(coco_mask.iou([list(first)], [list(second)], [False])[0, 0])


def _compute_mask_iou(first: TrackResult, second: TrackResult) -> float:
    """Return the IoU of two cropped masks; 0 if either is empty."""
    shape = tuple(
        int(max(x.box[axis] + x.box[axis + 2] for x in (first, second))) for axis in (1, 0)
    )
    first_mask, second_mask = expand_mask(first, shape) > 0, expand_mask(second, shape) > 0
    return float((first_mask & second_mask).sum() / ((first_mask | second_mask).sum() or 1))
