"""The template of an object: all that is computed from its prompts. It is an input of the graph.

Fields are float32 unless their description says otherwise. Shapes depend on the configuration
alone, except for the number of keyframes.
"""

from typing import Any, NamedTuple

import tensorflow as tf

from coinkeras.tracking.core.geometry import GeometryTemplate


class Keyframes(NamedTuple):
    """The N prompted images, in the form in which a frame is compared with them.

    Attributes:
        image_sizes: [N, 2], width and height.
        boxes: [N, 4], the compared area (x, y, w, h) in pixels.
        thumbnails: [N, T, T, 3], RGB of that area.
        object_weights: [N, T, T, 1], the object's mask there, scaled to a mean of 1.
        tolerances: [N], the largest mean difference of a match, in gray levels.
        regions: [N, 4], the search region around the object.
        masks: uint8 [N, POSE_CROP_SIZE, POSE_CROP_SIZE, 1], its mask in that region, in 0..255.
        side_indices: int32 [N].
        encoded_masks: string [N], each whole mask as a PNG.
    """

    image_sizes: tf.Tensor
    boxes: tf.Tensor
    thumbnails: tf.Tensor
    object_weights: tf.Tensor
    tolerances: tf.Tensor
    regions: tf.Tensor
    masks: tf.Tensor
    side_indices: tf.Tensor
    encoded_masks: tf.Tensor


class SideTemplates(NamedTuple):
    """Both sides in canonical coordinates, in which their convex hulls have a unit disc's moments.

    G is `TEMPLATE_SIZE`. A leading dimension of 2 is the side index.

    Attributes:
        has_reverse: bool, whether the reverse was prompted.
        texture: [2, G, G, 3], RGB.
        alpha: [2, G, G], the mask.
        interior: [2, G, G], the mask without its boundary, where the background mixes in.
        polar_alpha: [2, rings, angles], `alpha` in polar coordinates.
        polar_mirror_pair: the same of the obverse's mask and of its mirror image.
        signed_distance: float16 [2, OUTLINE_SIZE, OUTLINE_SIZE] in canonical units, positive
            inside.
        area: of the obverse, in canonical units.
        cell_to_canonical: [3, 3], from indices of `texture`.
        canonical_to_cell: [3, 3], its inverse.
        canonical_to_outline: [3, 3], to indices of `signed_distance`.
        prompt_to_canonical: [2, 2, 2], the linear map from the prompt's pose crop.
        prompt_to_canonical_unit: the same, scaled to a determinant of 1.
    """

    has_reverse: tf.Tensor
    texture: tf.Tensor
    alpha: tf.Tensor
    interior: tf.Tensor
    polar_alpha: tf.Tensor
    polar_mirror_pair: tf.Tensor
    signed_distance: tf.Tensor
    area: tf.Tensor
    cell_to_canonical: tf.Tensor
    canonical_to_cell: tf.Tensor
    canonical_to_outline: tf.Tensor
    prompt_to_canonical: tf.Tensor
    prompt_to_canonical_unit: tf.Tensor


class TiltHypotheses(NamedTuple):
    """N hypotheses of the frontal view, since a prompt may be tilted.

    Attributes:
        frontal_to_canonical: [2, N, 2, 2], for each side, of determinant ±1.
        prior_costs: [N].
    """

    frontal_to_canonical: tf.Tensor
    prior_costs: tf.Tensor


class CueWeights(NamedTuple):
    """How well each cue separates this object's sides, measured on augmented prompts.

    Attributes:
        appearance_margin: how much lower the right side's dissimilarity is than the other's.
        outline_asymmetry: the same of the outline's mismatch.
        invariant_weights: [2], for I5 and I10, the signed log odds that a view of the obverse
            keeps the prompt's sign.
    """

    appearance_margin: tf.Tensor
    outline_asymmetry: tf.Tensor
    invariant_weights: tf.Tensor


class SideReferences(NamedTuple):
    """The prompt of each side from which its template is built.

    Attributes:
        crops: uint8 [2, POSE_CROP_SIZE, POSE_CROP_SIZE, 4], RGBA of its search region.
        priorities: [2]. A prompt of a higher priority replaces it. 0 if the side has no prompt.
    """

    crops: tf.Tensor
    priorities: tf.Tensor


class Template(NamedTuple):
    """The whole template.

    Attributes:
        prompt_count: the number of enrolled prompts.
        target: the segmenter's part, whose type is the segmenter's own.
    """

    prompt_count: tf.Tensor
    keyframes: Keyframes
    references: SideReferences
    sides: SideTemplates
    tilt_hypotheses: TiltHypotheses
    cue_weights: CueWeights
    geometry: GeometryTemplate
    target: Any


def build_template_spec(template: Template) -> Template:
    """Describe the templates of all objects of one configuration.

    Args:
        template: any of them.

    Returns:
        A `tf.TensorSpec` for each tensor. The number of keyframes is unknown.
    """
    spec = tf.nest.map_structure(tf.TensorSpec.from_tensor, template)
    keyframes = (tf.TensorSpec([None, *x.shape[1:]], x.dtype) for x in template.keyframes)
    return spec._replace(keyframes=Keyframes(*keyframes))
