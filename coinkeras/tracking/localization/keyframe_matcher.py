"""Recognizes a prompted frame by its pixels, since position and side are known on it."""

import tensorflow as tf

from coinkeras.ops.crops import compute_bounding_box, get_image_size, sample_regions
from coinkeras.tracking.core.constants import POSE_CROP_SIZE
from coinkeras.tracking.core.prompt import MaskPrompt, compute_prompt_region, crop_prompt
from coinkeras.tracking.core.stage_results import KeyframeMatch, SegmentationResult
from coinkeras.tracking.core.template import Keyframes

_THUMBNAIL_SHAPE = [24, 24]
# Mean difference in gray levels: above JPEG's noise, and below that of any motion.
_TOLERANCE_RANGE = (1.5, 4.0)


def build_keyframe(prompt: MaskPrompt) -> Keyframes:
    """Reduce a prompt to what `match_keyframe` compares and returns.

    Args:
        prompt: an image with the object's mask.

    Returns:
        One keyframe.
    """
    box, mask = compute_bounding_box(prompt.mask), tf.cast(prompt.mask[..., None], tf.uint8)
    boxes = tf.concat([box[:2] - 0.1 * box[2:], 1.2 * box[2:]], 0)[None]
    thumbnails, alpha = (sample_regions(x, boxes, _THUMBNAIL_SHAPE) for x in (prompt.image, mask))
    tolerance = tf.clip_by_value(0.1 * tf.math.reduce_std(thumbnails), *_TOLERANCE_RANGE)
    return Keyframes(
        image_sizes=get_image_size(prompt.image)[None],
        boxes=boxes,
        thumbnails=thumbnails,
        object_weights=alpha / (tf.reduce_mean(alpha) + 1e-6),
        tolerances=tolerance[None],
        regions=compute_prompt_region(prompt.mask)[None],
        masks=tf.cast(255 * crop_prompt(prompt, POSE_CROP_SIZE)[None, ..., 3:] + 0.5, tf.uint8),
        side_indices=prompt.side_index[None],
        encoded_masks=tf.io.encode_png(mask)[None],
    )


def match_keyframe(image: tf.Tensor, keyframes: Keyframes) -> KeyframeMatch:
    """Compare a frame with each keyframe, at the prompted position.

    Args:
        image: uint8 [H, W, 3].
        keyframes: the object's.

    Returns:
        The nearest keyframe, and whether the frame is that one.
    """
    errors = tf.abs(sample_regions(image, keyframes.boxes, _THUMBNAIL_SHAPE) - keyframes.thumbnails)
    # The absence of a thin object changes little of its box, so its pixels are also scored alone.
    box_error, object_error = (
        tf.reduce_mean(values, (1, 2, 3)) for values in (errors, errors * keyframes.object_weights)
    )
    distances = tf.maximum(box_error, object_error / 2) / keyframes.tolerances
    has_same_size = tf.reduce_all(get_image_size(image) == keyframes.image_sizes, 1)
    distances = tf.where(has_same_size, distances, 1.0)
    index = tf.argmin(distances)
    return KeyframeMatch(
        is_found=tf.reduce_min(distances) < 1,
        region=tf.gather(keyframes.regions, index),
        mask=tf.cast(tf.gather(keyframes.masks, index), tf.float32) * (1 / 255),
        side_index=tf.gather(keyframes.side_indices, index),
        encoded_mask=tf.gather(keyframes.encoded_masks, index),
    )


def apply_keyframe(result: SegmentationResult, keyframe: KeyframeMatch) -> SegmentationResult:
    """Replace the segmenter's result by the prompt on a prompted frame.

    Args:
        result: the segmenter's.
        keyframe: the nearest prompted image.

    Returns:
        The prompt's mask with a confidence of 1 if the frame is that image; otherwise `result`.
    """
    mask = tf.cond(
        keyframe.is_found,
        lambda: tf.io.decode_png(keyframe.encoded_mask, channels=1)[..., 0] > 0,
        lambda: result.mask,
    )
    return SegmentationResult(mask, tf.where(keyframe.is_found, 1.0, result.confidence))
