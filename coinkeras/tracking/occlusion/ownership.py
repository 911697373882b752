"""Assigns a pixel that two objects claim: to the upper one, or else to the nearer one."""

from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

import cv2
import numpy as np

from coinkeras.tracking.occlusion.layers import (
    Layer,
    crop_brightness,
    get_frame_region,
    regions_intersect,
    resample_region,
)

_OCCUPANCY_STRIDE = 8  # In frame pixels.
_REMOTE_OCCUPANCY = 0.5  # For a hidden object, of the positions where it is not expected.
# Fractions of a claim. A smaller remainder is the other object's boundary, which would sustain a
# false track or start one.
_MIN_TRACKED_REMAINDER, _MIN_REDETECTED_REMAINDER = 0.12, 0.4
_NOISE_LEVEL = 4.0  # In gray levels. It is added to the errors that give the depth order.
_ORDER_HYSTERESIS = 0.1  # The evidence for the previous frame's order, on a scale of -1 to 1.


class Claim(NamedTuple):
    """The pixels that an object's segmenter proposes.

    Attributes:
        region: [4], the search region (x, y, w, h) in frame pixels.
        mask: bool [L, L], in that region.
        is_prompted: whether the frame is one of the object's prompts.
        layer: from `predict_layer`; None if the object was lost.
        excluded: None, or bool [H, W]: pixels of the frame that are known not to be the object's.
    """

    region: np.ndarray
    mask: np.ndarray
    is_prompted: bool
    layer: Layer | None
    excluded: np.ndarray | None = None

    def compute_priority(self) -> float:
        """Return the visible fraction of the silhouette; 2 if prompted and 0 without a layer."""
        if self.is_prompted or not self.layer:
            return 2.0 * self.is_prompted
        return self.layer.mask.sum() / (self.layer.silhouette.sum() + 1)


def compute_occupancy(
    layers: Sequence[Layer | None], excluded_masks: Sequence[np.ndarray | None], frame: np.ndarray
) -> list[np.ndarray]:
    """Compute where each object should not be re-detected.

    Args:
        layers: each object's, from `predict_layer`.
        excluded_masks: each object's; see `Claim`.
        frame: [H, W, 3].

    Returns:
        For each object, float32 [h, w] in 0..1, covering the frame. It is 1 on the other objects.
    """
    region = get_frame_region(frame)
    shape = [-(-length // _OCCUPANCY_STRIDE) for length in frame.shape[:2]]
    masks = np.array(
        [
            resample_region(x.mask, x.region, region, shape) if x else np.zeros(shape, bool)
            for x in layers
        ]
    )
    occupancy = list((masks.sum(0) > masks).astype(np.float32))
    for layer, excluded, values in zip(layers, excluded_masks, occupancy, strict=True):
        values[_resample_exclusion(excluded, region, shape)] = 1
        if layer and not layer.mask.any():
            is_remote = ~resample_region(layer.silhouette, layer.region, region, shape)
            values[is_remote] = values[is_remote].clip(_REMOTE_OCCUPANCY)
    return occupancy


def find_foreign_pixels(claims: Sequence[Claim], frame: np.ndarray) -> list[np.ndarray]:
    """Find the pixels of each search region that belong to another object.

    Args:
        claims: one for each object.
        frame: uint8 [H, W, 3], RGB.

    Returns:
        For each claim, bool of the shape of its mask.
    """
    foreign_masks = [_resample_exclusion(x.excluded, x.region, x.mask.shape) for x in claims]
    for index, other_index in permutations(range(len(claims)), 2):
        claim, other = claims[index], claims[other_index]
        if not claim.is_prompted and regions_intersect(claim.region, other.region):
            foreign_masks[index] |= _resolve_pair(claim, other, frame, other_index < index)
    for claim, is_foreign in zip(claims, foreign_masks, strict=True):
        fraction = _MIN_TRACKED_REMAINDER if claim.layer else _MIN_REDETECTED_REMAINDER
        is_foreign |= (claim.mask & ~is_foreign).sum() < fraction * claim.mask.sum()
    return foreign_masks


def _resample_exclusion(
    mask: np.ndarray | None, region: np.ndarray, shape: Sequence[int]
) -> np.ndarray:
    if mask is None:
        return np.zeros(shape, bool)
    return resample_region(mask, get_frame_region(mask), region, shape)


def _resolve_pair(claim: Claim, other: Claim, frame: np.ndarray, loses_ties: bool) -> np.ndarray:
    """Return the pixels of the search region of `claim` that `other` wins."""

    def resample(image: np.ndarray, region: np.ndarray) -> np.ndarray:
        return resample_region(image, region, claim.region, claim.mask.shape)

    contested = resample(other.mask, other.region)
    if other.is_prompted or not (claim.layer and other.layer):
        # A prompt takes precedence over a track, and a track over a re-detection.
        ranks = [(x.is_prompted, bool(x.layer)) for x in (claim, other)]
        return contested & (ranks[0] <= ranks[1] if loses_ties else ranks[0] < ranks[1])
    # The other's segmenter cannot claim what is hidden, also when that is about to emerge.
    contested |= resample(other.layer.silhouette & ~other.layer.mask, other.layer.region)
    if not (contested & claim.mask).any():
        return np.zeros_like(contested)
    distance, other_distance = (
        cv2.distanceTransform((~resample(x.silhouette, x.region)).view(np.uint8), cv2.DIST_L2, 3)
        for x in (claim.layer, other.layer)
    )
    is_below = _measure_depth_order(claim.layer, other.layer, frame) < 0
    return contested & np.where(distance == other_distance, is_below, distance > other_distance)


def _measure_depth_order(layer: Layer, other: Layer, frame: np.ndarray) -> float:
    """Return evidence that `layer` is above `other`: where both are, the frame moves with it."""
    other_pixels, other_mask, other_silhouette = (
        resample_region(x, other.region, layer.region)
        for x in (other.pixels, other.mask, other.silhouette)
    )
    overlap = layer.silhouette & other_silhouette
    if not overlap.any():
        return 0.0
    pixels = crop_brightness(frame, layer.region)
    error, other_error = (
        cv2.absdiff(pixels, x)[overlap].mean() for x in (layer.pixels, other_pixels)
    )
    evidence = (other_error - error) / (other_error + error + _NOISE_LEVEL)
    return evidence + _ORDER_HYSTERESIS * (layer.mask[overlap].mean() - other_mask[overlap].mean())
