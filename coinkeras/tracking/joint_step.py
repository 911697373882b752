"""Tracks several objects in one frame, so that no pixel belongs to two of them."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
import tensorflow as tf

from coinkeras.tracking.builder import ObjectModel
from coinkeras.tracking.core.state import TrackerState
from coinkeras.tracking.graph import Proposal
from coinkeras.tracking.occlusion import layers, ownership
from coinkeras.tracking.result import TrackResult

_EXCLUDED_LOGIT = -12.0  # The shape prior does not outweigh it.
# TensorFlow releases the GIL while a graph runs. One thread more than cores covers the Python.
_POOL = ThreadPoolExecutor((os.process_cpu_count() or 1) + 1)


class Track(NamedTuple):
    """One object between two frames.

    Attributes:
        model: what was computed from its prompts.
        state: the graph's state.
        layer: on the previous frame; None if the object was lost.
    """

    model: ObjectModel
    state: TrackerState
    layer: layers.Layer | None = None


def create_track(model: ObjectModel, box: Sequence[float] | None = None) -> Track:
    """Create a track before its first frame.

    Args:
        model: the object's.
        box: (x, y, w, h) in pixels, where to expect it; None searches the whole frame.

    Returns:
        The track.
    """
    initial_box = None if box is None else tf.constant(box, tf.float32)
    return Track(model, model.graph.create_state(model.template, initial_box))


def step_tracks(
    frame: np.ndarray, tracks: Sequence[Track], excluded_masks: Sequence[np.ndarray | None]
) -> list[tuple[TrackResult, Track]]:
    """Run the step for each object concurrently, and assign the pixels that several claim.

    Args:
        frame: uint8 [H, W, 3], RGB.
        tracks: after the previous frame.
        excluded_masks: for each track, None or bool [H, W], the pixels that are not its object's,
            unless the frame is one of its prompts.

    Returns:
        For each track, its result and its successor.
    """
    if not tracks:
        return []
    image = tf.constant(frame)
    steps = [track.model.graph.trace_step(track.model.template) for track in tracks]
    is_alone = len(tracks) == 1 and excluded_masks[0] is None
    predicted = [
        None if is_alone or not x.layer else layers.predict_layer(x.layer, frame) for x in tracks
    ]
    occupancy = ownership.compute_occupancy(predicted, excluded_masks, frame)

    def propose_mask(index: int) -> Proposal:
        (model, state, _), occupied = tracks[index], tf.constant(occupancy[index])
        return steps[index].propose_mask(image, model.template, state, occupied)

    proposals = _map_indices(propose_mask, len(tracks))
    claims = list(map(_create_claim, proposals, predicted, excluded_masks, strict=True))
    foreign_masks = ownership.find_foreign_pixels(claims, frame)

    def complete_step(index: int) -> tuple[TrackResult, TrackerState]:
        (model, state, _), (keyframe, proposal) = tracks[index], proposals[index]
        logits = np.where(foreign_masks[index], _EXCLUDED_LOGIT, proposal.logits.numpy())
        proposal = proposal._replace(logits=tf.constant(logits))
        output, state = steps[index].complete_step(image, model.template, state, keyframe, proposal)
        return output.convert_to_result(), state

    results, states = map(list, zip(*_map_indices(complete_step, len(tracks)), strict=True))
    taken = np.zeros(frame.shape[:2], bool)
    for index in sorted(range(len(tracks)), key=lambda index: -claims[index].compute_priority()):
        results[index] = _take_pixels(results[index], taken, claims[index].excluded)
    return [
        (x, Track(track.model, state, layers.update_layer(layer, frame, x.mask > 0, taken)))
        for x, track, state, layer in zip(results, tracks, states, predicted, strict=True)
    ]


def _map_indices[Result](function: Callable[[int], Result], count: int) -> list[Result]:
    return list(_POOL.map(function, range(count))) if count > 1 else [function(0)]


def _create_claim(
    proposal: Proposal, layer: layers.Layer | None, excluded: np.ndarray | None
) -> ownership.Claim:
    keyframe, segmentation = proposal
    region, mask = segmentation.region.numpy(), segmentation.logits.numpy() > 0
    is_prompted = bool(keyframe.is_found)
    return ownership.Claim(region, mask, is_prompted, layer, None if is_prompted else excluded)


def _take_pixels(
    result: TrackResult, taken: np.ndarray, excluded: np.ndarray | None
) -> TrackResult:
    """Remove taken and excluded pixels from a result, and add the remaining ones to `taken`.

    Masks can still overlap after `find_foreign_pixels`, by resampling and by the shape prior.
    """
    x, y, width, height = map(int, result.box)
    window = np.s_[y : y + height, x : x + width]
    is_removed = taken[window] if excluded is None else taken[window] | excluded[window]
    if result.mask[window][is_removed].any():
        result.mask[window][is_removed] = 0
        left, top, *size = cv2.boundingRect(result.mask[window])
        box = (float(x + left), float(y + top), float(size[0]), float(size[1]))
        result = replace(result, box=box) if size[0] else result.clear_mask()
    taken[window] |= result.mask[window] > 0
    return result
