"""The two measures of tilt, from the affine map between the frontal view and the frame.

The ratio of that map's singular values is cos(tilt). A prompt may be tilted, so the frontal view
is selected among hypotheses as the video runs. Under the right one, the larger singular value
depends only on the distance, which changes slowly. Under a wrong one it varies with the rotation.
"""

import numpy as np
import tensorflow as tf

from coinkeras.ops.homography import compute_singular_values
from coinkeras.tracking.core.constants import UNKNOWN_SIZE
from coinkeras.tracking.core.state import TiltState, select_state
from coinkeras.tracking.core.template import SideTemplates, TiltHypotheses

_HYPOTHESIS_TILTS_DEG = (20, 30, 38, 45, 52, 58, 64, 70)
_HYPOTHESIS_AXIS_COUNT = 24
_PRIOR_COST = 0.25  # Of a hypothesis that stretches the prompt by a factor of e.
_SCALE_UPDATE_RATE = 0.15  # Per frame.
_COST_DECAY = 0.999  # Per frame.


def build_tilt_hypotheses(sides: SideTemplates) -> TiltHypotheses:
    """List the tilts that the prompts may have.

    Args:
        sides: the object's templates.

    Returns:
        The hypotheses. The first takes the prompt as frontal, and the last the object as round.
    """
    foreshortenings, costs = [np.eye(2)], [0.0]
    for tilt in np.radians(_HYPOTHESIS_TILTS_DEG):
        for angle in np.arange(_HYPOTHESIS_AXIS_COUNT) * np.pi / _HYPOTHESIS_AXIS_COUNT:
            axis = np.array([np.cos(angle), np.sin(angle)])
            foreshortenings.append(np.eye(2) - (1 - np.cos(tilt)) * np.outer(axis, axis))
            costs.append(-_PRIOR_COST * np.log(np.cos(tilt)))
    transforms = sides.prompt_to_canonical[:, None] @ np.array(foreshortenings, np.float32)
    transforms = tf.concat([transforms, tf.eye(2, batch_shape=[2, 1])], 1)
    transforms /= tf.sqrt(tf.abs(tf.linalg.det(transforms)))[..., None, None]
    # An ellipse is more likely a tilted disc than an oval.
    is_elliptical = tf.reduce_mean(tf.math.reduce_std(sides.polar_alpha, -1)) < 0.015
    disc_cost = tf.where(is_elliptical, -_PRIOR_COST, np.inf)
    return TiltHypotheses(transforms, tf.concat([np.array(costs, np.float32), [disc_cost]], 0))


def create_tilt_state(hypotheses: TiltHypotheses) -> TiltState:
    """Create the state before the first frame.

    Args:
        hypotheses: the object's.

    Returns:
        A state without evidence.
    """
    return TiltState(
        hypothesis_costs=tf.zeros(hypotheses.frontal_to_canonical.shape[:2]),
        hypothesis_log_scales=tf.zeros(hypotheses.prior_costs.shape),
        side_index=tf.constant(-1),
        object_scale=tf.constant(UNKNOWN_SIZE),
    )


def measure_tilt(
    canonical_to_frame: tf.Tensor,
    side_index: tf.Tensor,
    pose_confidence: tf.Tensor,
    hypotheses: TiltHypotheses,
    state: TiltState,
) -> tuple[tf.Tensor, tf.Tensor, TiltState]:
    """Measure the tilt by the outline and by the texture.

    Args:
        canonical_to_frame: [2, 2, 2], the side's linear map by its outline and by its texture.
        side_index: int32.
        pose_confidence: 0 to 1, of the second map.
        hypotheses: the object's.
        state: that of the previous frame.

    Returns:
        Both tilts in degrees, and the next state.
    """
    frontal_to_canonical = tf.gather(hypotheses.frontal_to_canonical, side_index)
    major, minor = compute_singular_values(canonical_to_frame[:, None] @ frontal_to_canonical)
    best = tf.argmin(state.hypothesis_costs[side_index] + hypotheses.prior_costs)
    outline_cosine, texture_cosine = tf.unstack(tf.gather(minor / major, best, axis=1))
    # Near edge-on the moments give no reliable rotation, but the area still gives the tilt.
    area_ratio = (major * minor)[0, 0] / (state.object_scale**2 + 1e-3)
    is_near_edge_on = (area_ratio < 0.3) & (state.object_scale < UNKNOWN_SIZE)
    outline_cosine = tf.minimum(outline_cosine, tf.where(is_near_edge_on, area_ratio, 1.0))

    log_scales = tf.math.log(major[1])
    residuals = tf.where(
        state.side_index == side_index, log_scales - state.hypothesis_log_scales, 0.0
    )
    costs = tf.one_hot(side_index, 2)[:, None] * tf.minimum(residuals**2, 0.05)
    updated = TiltState(
        hypothesis_costs=_COST_DECAY * state.hypothesis_costs + costs,
        hypothesis_log_scales=log_scales - (1 - _SCALE_UPDATE_RATE) * residuals,
        side_index=side_index,
        object_scale=major[1, best],
    )
    is_reliable = (pose_confidence > 0.5) & (texture_cosine > 0.35)
    return (
        _convert_to_degrees(outline_cosine),
        _convert_to_degrees(texture_cosine),
        select_state(is_reliable, updated, state),
    )


def get_recent_scale(state: TiltState) -> tf.Tensor:
    """Return the object's recent scale, with the prompt taken as frontal.

    Args:
        state: that of the previous frame.

    Returns:
        Frame pixels per canonical unit; 0 until measured.
    """
    return tf.where(state.object_scale < UNKNOWN_SIZE, tf.exp(state.hypothesis_log_scales[0]), 0.0)


def _convert_to_degrees(cosine: tf.Tensor) -> tf.Tensor:
    return tf.acos(tf.clip_by_value(cosine, 0, 1)) * (180 / np.pi)
