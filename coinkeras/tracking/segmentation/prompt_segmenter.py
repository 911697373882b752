"""Converts a box or points to a mask, with SAM 2.1-tiny on a crop around the prompt."""

import gc
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, lru_cache

import cv2
import numpy as np
import tensorflow as tf

from coinkeras.data.sparse_prompt import (
    Points,
    SparsePrompt,
    get_region_slices,
)
from coinkeras.models.sam2.image_encoder import ImageFeatures
from coinkeras.models.sam2.mask_decoder import MaskPrediction
from coinkeras.models.sam2.model import Sam2
from coinkeras.models.sam2.prompt_encoder import PointLabel
from coinkeras.ops.graph_tracing import trace_function

# In pixels. At this size the attention windows are those that the model was trained with.
_INPUT_SIZE = 448
# The context on each edge of the box, as a fraction of the box's longer edge.
_CROP_MARGIN = 0.5
# The candidate mask in which SAM predicts the whole object instead of one of its parts.
_WHOLE_OBJECT_INDEX = 1
# Below this stability, that candidate is as likely to include the object's background.
_MIN_STABILITY = 0.5
_CACHED_IMAGE_COUNT = 4  # Each takes 4 MB.


def segment_prompt(
    image: np.ndarray,
    box: Sequence[float] | None = None,
    points: Points = (),
    negative_points: Points = (),
) -> np.ndarray:
    """Segment the object that a box, points, or both indicate.

    Without a box, a first pass over the downscaled image estimates one. The first call loads the
    model, which stays in memory until `release_model`. So do the features of the last few images
    and crops, with which a further point on the same object needs only the decoder.

    Args:
        image: RGB uint8 [H, W, 3].
        box: (x, y, width, height) around the object, in pixels. It is extended to any of
            `points` that lie outside it.
        points: (x, y) pixels on the object.
        negative_points: (x, y) pixels that are not on the object.

    Returns:
        A nonempty bool [H, W] mask inside `box`, with `points` and without `negative_points`.

    Raises:
        InputError: If the prompt is empty, contradictory or outside the image, or if the model's
            weights are unavailable.
    """
    image_size = np.array(image.shape[1::-1])
    prompt = SparsePrompt.from_coordinates(image_size, box, points, negative_points)
    if prompt.corners is None:
        corners = _estimate_box(image, prompt)
        region = _compute_crop_region(_round_corners(corners), image_size)
    else:
        corners, region = prompt.corners, _compute_crop_region(prompt.corners, image_size)
    crop_prompt = replace(prompt, corners=corners).crop(region)
    crop_mask = _predict_mask(image[get_region_slices(region)], crop_prompt)
    # An estimated box guides the model, but only a given box limits the mask.
    mask = np.zeros(image.shape[:2], bool)
    mask[get_region_slices(region)] = prompt.crop(region).constrain_mask(crop_mask)
    return mask


def precompute_features(image: np.ndarray) -> None:
    """Encode an image in advance, which saves the first pass of a later prompt of points.

    Args:
        image: RGB uint8 [H, W, 3].
    """
    _compute_features(image)


def release_model() -> None:
    """Free the model's weights, about 130 MB. The next `segment_prompt` loads them again."""
    _load_model.cache_clear()
    _trace_decoder.cache_clear()
    _encode_image.cache_clear()
    gc.collect()


@cache
def _load_model() -> Sam2:
    return Sam2()


@cache
def _trace_decoder(feature_specs: ImageFeatures) -> Callable[..., MaskPrediction]:
    """Trace the decoder for any number of points. Eager dispatch would take 90% of its time."""
    prompt_specs = tf.TensorSpec([1, None, 2]), tf.TensorSpec([1, None], tf.int32)
    return trace_function(_load_model().decode_prompt, feature_specs, *prompt_specs)


def _compute_features(image: np.ndarray) -> ImageFeatures:
    # SAM 2.1 was trained on images stretched to a square.
    interpolation = cv2.INTER_AREA if max(image.shape[:2]) > _INPUT_SIZE else cv2.INTER_LINEAR
    resized = cv2.resize(image, (_INPUT_SIZE, _INPUT_SIZE), interpolation=interpolation)
    return _encode_image(resized.tobytes())


@lru_cache(_CACHED_IMAGE_COUNT)
def _encode_image(pixels: bytes) -> ImageFeatures:
    image = np.frombuffer(pixels, np.uint8).reshape(1, _INPUT_SIZE, _INPUT_SIZE, 3)
    return _load_model().image_encoder(image.astype(np.float32))


def _round_corners(corners: np.ndarray) -> np.ndarray:
    """Round a box to about a quarter of its length, so that similar boxes share one crop."""
    step = 2 ** max(round(np.log2((corners[1] - corners[0]).max() / 4)), 0)
    return np.round(corners / step).astype(int) * step


def _estimate_box(image: np.ndarray, prompt: SparsePrompt) -> np.ndarray:
    """Return the [2, 2] corners of the object that the points of `prompt` indicate."""
    mask = prompt.constrain_mask(_predict_mask(image, prompt))
    x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return np.array([[x, y], [x + width, y + height]])


def _compute_crop_region(corners: np.ndarray, image_size: np.ndarray) -> np.ndarray:
    """Return the [2, 2] corners of the box with its margin, shifted to lie inside the image."""
    box_size = corners[1] - corners[0]
    margin = int(np.ceil(_CROP_MARGIN * box_size.max()))
    crop_size = np.minimum(box_size + 2 * margin, image_size)
    top_left = (corners[0] - margin).clip(0, image_size - crop_size)
    return np.array([top_left, top_left + crop_size])


def _predict_mask(image: np.ndarray, prompt: SparsePrompt) -> np.ndarray:
    """Return the best of SAM's candidate masks for `prompt`, as bool [H, W]."""
    image_size = image.shape[1::-1]
    coordinates = prompt.points + 0.5
    labels = np.where(prompt.is_positive, PointLabel.POSITIVE, PointLabel.NEGATIVE)
    if prompt.corners is not None:
        coordinates = np.vstack([coordinates, prompt.corners])
        labels = np.append(labels, [PointLabel.BOX_TOP_LEFT, PointLabel.BOX_BOTTOM_RIGHT])
    features = _compute_features(image)
    prediction = _trace_decoder(tf.nest.map_structure(tf.TensorSpec.from_tensor, features))(
        features,
        (coordinates / image_size)[None].astype(np.float32),
        labels[None].astype(np.int32),
    )
    logits, predicted_ious = prediction.logits.numpy()[0], prediction.predicted_ious.numpy()[0]
    masks = [cv2.resize(candidate, image_size) > 0 for candidate in logits]
    # Without a box, a printed detail often has a higher predicted IoU than the object around it.
    prefer_whole_object = (
        prompt.corners is None and _compute_stability(logits[_WHOLE_OBJECT_INDEX]) >= _MIN_STABILITY
    )

    def get_rank(index: int) -> tuple[int, bool, float]:
        violation_count = int(prompt.find_violations(masks[index]).sum())
        is_preferred = prefer_whole_object and index == _WHOLE_OBJECT_INDEX
        return -violation_count, is_preferred, predicted_ious[index]

    return masks[max(range(len(masks)), key=get_rank)]


def _compute_stability(logits: np.ndarray) -> float:
    """Return the IoU of the masks at the logit thresholds 1 and -1: near 1 for a sharp mask."""
    return int((logits > 1).sum()) / max(int((logits > -1).sum()), 1)
