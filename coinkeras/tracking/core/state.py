"""The tracker's state: all that one frame passes to the next. Each stage owns one tuple.

Every field is a tensor of fixed shape, and a float32 scalar unless its description says otherwise.
"""

from typing import Any, NamedTuple

import tensorflow as tf

from coinkeras.tracking.core.geometry import GeometryState


class PoseState(NamedTuple):
    """The last pose, and how well the object has fitted a rigid plane.

    Attributes:
        homography: [3, 3], from the side's canonical coordinates to frame pixels.
        homography_delta: [3, 3], its change over the last frame.
        side_index: int32, the side that `homography` belongs to.
        rigidity: the recent fraction of frames that a side template explained.
        rigidity_sample_count: the effective number of frames in that mean.
    """

    homography: tf.Tensor
    homography_delta: tf.Tensor
    side_index: tf.Tensor
    rigidity: tf.Tensor
    rigidity_sample_count: tf.Tensor


class TiltState(NamedTuple):
    """The evidence for each of N hypotheses of the frontal view.

    Attributes:
        hypothesis_costs: [2, N], accumulated scale inconsistency for each side.
        hypothesis_log_scales: [N], the running log scale of the object under each.
        side_index: int32, the side that those scales belong to; -1 before the first.
        object_scale: frame pixels per canonical unit; `UNKNOWN_SIZE` until measured.
    """

    hypothesis_costs: tf.Tensor
    hypothesis_log_scales: tf.Tensor
    side_index: tf.Tensor
    object_scale: tf.Tensor


class FeatureHistory(NamedTuple):
    """Measurements of the last visible frame, and running means over frontal frames.

    Attributes:
        has_frame: bool, whether the object has been visible.
        center: [2], of the mask's convex hull, in frame pixels.
        log_axes: [2], logarithms of that hull's major and minor semi-axes in frame pixels.
        minor_direction: [2], a unit vector.
        tilt_cosine: of the measured tilt.
        histogram: the object's colors, from `compute_color_histograms`.
        frontal_log_axes: the running mean of `log_axes`.
        frontal_histogram: the running mean of `histogram`.
    """

    has_frame: tf.Tensor
    center: tf.Tensor
    log_axes: tf.Tensor
    minor_direction: tf.Tensor
    tilt_cosine: tf.Tensor
    histogram: tf.Tensor
    frontal_log_axes: tf.Tensor
    frontal_histogram: tf.Tensor


class SideState(NamedTuple):
    """The belief about the side, and what is known of the reverse.

    Attributes:
        p_obverse: the filtered probability of the obverse.
        flip_opportunity: 0 to 1, how recently a flip was possible.
        hidden: the side network's recurrent state.
        history: what its features compare the frame with.
        reverse_template: [TEMPLATE_SIZE, TEMPLATE_SIZE, 3], the reverse's RGB texture.
        reverse_confidence: 1 if the reverse was prompted; else it rises from 0 as it is learned.
        may_have_flipped: 1 if the object was edge-on or invisible since the obverse last matched.
    """

    p_obverse: tf.Tensor
    flip_opportunity: tf.Tensor
    hidden: tf.Tensor
    history: FeatureHistory
    reverse_template: tf.Tensor
    reverse_confidence: tf.Tensor
    may_have_flipped: tf.Tensor


class TrackerState(NamedTuple):
    """The whole state.

    Attributes:
        prompt_count: that of the template with which the previous frame was tracked.
        segmenter: the segmenter's part, whose type is the segmenter's own.
    """

    prompt_count: tf.Tensor
    segmenter: Any
    pose: PoseState
    tilt: TiltState
    side: SideState
    geometry: GeometryState


def select_state[State](condition: tf.Tensor, if_true: State, if_false: State) -> State:
    """Choose between two states, field by field.

    Args:
        condition: a bool scalar.
        if_true: a tuple of tensors.
        if_false: a tuple of the same type and shapes.

    Returns:
        A tuple of that type.
    """
    return tf.nest.map_structure(lambda a, b: tf.where(condition, a, b), if_true, if_false)
