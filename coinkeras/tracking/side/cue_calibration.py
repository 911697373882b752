"""Measures how well each cue separates one object's sides, on augmented crops of both.

Equal textures disable the appearance cue, and a symmetric outline disables the shape cue.
"""

import numpy as np
import tensorflow as tf

from coinkeras.ops.filters import compute_weighted_mean
from coinkeras.tracking.core.constants import OBVERSE_INDEX
from coinkeras.tracking.core.template import CueWeights, SideTemplates
from coinkeras.tracking.pose.similarity import compare_textures
from coinkeras.tracking.pose.template_aligner import TemplateAligner
from coinkeras.tracking.segmentation.crop_augmentation import augment_crop, inpaint_object

_SAMPLES_PER_SIDE = 6
_MIN_TEXTURE_STD = 0.05  # Of relative brightness. Below it a side is textureless.


def calibrate_cues(
    aligner: TemplateAligner, sides: SideTemplates, crops: tf.Tensor, seed: int
) -> CueWeights:
    """Align both sides with samples whose side is known.

    Args:
        aligner: the traced alignment.
        sides: the object's templates.
        crops: [2, POSE_CROP_SIZE, POSE_CROP_SIZE, 4], from which `sides` were built.
        seed: of the augmentation.

    Returns:
        The weights.
    """
    rng, samples = np.random.default_rng(seed), [crops[:1]]
    other_index = tf.cast(sides.has_reverse, tf.int32)
    for crop in (crops[OBVERSE_INDEX], crops[other_index]):
        backgrounds = tf.stack([tf.ensure_shape(inpaint_object(crop), crop[..., :3].shape)])
        samples.append(augment_crop(crop, tf.repeat(backgrounds, _SAMPLES_PER_SIDE, 0), rng))
    signs = tf.repeat([1, 1, 1 - 2 * other_index], [1, _SAMPLES_PER_SIDE, _SAMPLES_PER_SIDE])
    signs = tf.cast(signs, tf.float32)

    def measure_cues(sample: tf.Tensor) -> tuple[tf.Tensor, ...]:
        alignment = aligner.align_templates(sample, sides)
        return alignment.dissimilarity, alignment.outline_mismatch, tf.sign(alignment.invariants)

    dissimilarity, mismatch, invariant_signs = tf.map_fn(
        measure_cues, tf.concat(samples, 0), fn_output_signature=(tf.TensorSpec([2]),) * 3
    )
    is_stable = invariant_signs * signs[:, None] == invariant_signs[0]
    stable_count, unstable_count = (
        tf.math.count_nonzero(x, 0, dtype=tf.float32) for x in (is_stable, ~is_stable)
    )
    log_odds = tf.math.log((stable_count + 1) / (unstable_count + 1))
    margin, asymmetry = (
        tf.sort((x[:, 1] - x[:, 0]) * signs)[_SAMPLES_PER_SIDE]  # The median.
        for x in (dissimilarity, mismatch)
    )
    return CueWeights(
        appearance_margin=tf.minimum(margin, _compare_textureless_sides(sides)),
        outline_asymmetry=asymmetry,
        invariant_weights=tf.nn.relu(log_odds - 1) * invariant_signs[0],
    )


def _compare_textureless_sides(sides: SideTemplates) -> tf.Tensor:
    """Return the dissimilarity of two textureless sides' colors; infinity if either has texture.

    A textureless side matches its own samples by their blur and outline, which does not generalize.
    """
    weights = sides.interior + 1e-4
    colors = compute_weighted_mean(tf.transpose(sides.texture, [3, 0, 1, 2]), weights)
    gray = tf.reduce_mean(colors, 0)
    variance = compute_weighted_mean((tf.reduce_mean(sides.texture, -1) - gray) ** 2, weights)
    has_texture = tf.reduce_any(tf.sqrt(variance) > _MIN_TEXTURE_STD * (gray + 30))
    patches = tf.tile(tf.transpose(colors, [1, 2, 3, 0]), [1, 5, 5, 1])
    dissimilarity, _ = compare_textures(patches[:1], patches[1:], tf.ones([1, 5, 5]))
    return tf.where(has_texture, np.inf, dissimilarity[0])
