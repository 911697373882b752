"""The geometry stage: the corners of the visible face, at the frame's full resolution."""

import numpy as np
import tensorflow as tf

from coinkeras.ops.crops import build_crop_to_frame_transform, compute_bounding_box
from coinkeras.tracking.core.constants import POSE_CROP_SIZE
from coinkeras.tracking.core.geometry import (
    FACE_CORNERS,
    INDEX_TO_FRAME,
    CoarsePose,
    GeometryEstimate,
    GeometryState,
    GeometryTemplate,
)
from coinkeras.tracking.core.stage_results import PoseEstimate
from coinkeras.tracking.geometry.edge_alignment import align_edges
from coinkeras.tracking.geometry.pyramid import ImagePyramid
from coinkeras.tracking.geometry.texture_matching import match_texture

_MIN_SCORE, _GOOD_SCORE = 0.18, 0.38  # Of a texture match.
_MIN_COARSE_CONFIDENCE = 0.5  # For a pose without a texture match.
# Without a good match, the search runs on this many frames, and then on one frame in a period.
_SEARCH_FRAMES, _SEARCH_PERIOD = 15, 6
# A lower score starts the search. After a good match, a moderate score is likely blur or glare.
_SEARCH_THRESHOLD, _SEARCH_THRESHOLD_AFTER_MATCH = 0.5, 0.28
_NO_SIDE = -1
_MIN_CORNER_DEPTH = 0.1  # Relative to the face's center.
_UNIT_SQUARE_TO_FACE = np.array([[2, 0, -1], [0, 2, -1], [0, 0, 1]], np.float32)


def create_geometry_state() -> GeometryState:
    """Create the state before the first frame.

    Returns:
        A state without a pose.
    """
    return GeometryState(tf.constant(_NO_SIDE), tf.zeros([3, 3]), tf.zeros([3, 3]), tf.constant(0))


def select_coarse_pose(
    pose: PoseEstimate, region: tf.Tensor, side_index: tf.Tensor, is_visible: tf.Tensor
) -> CoarsePose:
    """Select the pose stage's result for the reported side, which need not be the one it preferred.

    Args:
        pose: the pose stage's estimate.
        region: [4], the search region that it was measured in.
        side_index: int32, the reported side.
        is_visible: bool, whether the frame's mask is not empty.

    Returns:
        That side's pose.
    """
    crop_to_frame = tf.matmul(INDEX_TO_FRAME, build_crop_to_frame_transform(region, POSE_CROP_SIZE))
    homography = crop_to_frame @ pose.alignment.homographies[side_index]
    return CoarsePose(is_visible, side_index, homography, pose.side_confidences[side_index])


def estimate_corners(
    image: tf.Tensor,
    mask: tf.Tensor,
    coarse_pose: CoarsePose,
    template: GeometryTemplate,
    state: GeometryState,
) -> tuple[GeometryEstimate, GeometryState]:
    """Refine the coarse pose against the prompt's texture.

    Args:
        image: uint8 [H, W, 3].
        mask: bool [H, W], the frame's final mask.
        coarse_pose: from `select_coarse_pose`.
        template: of both sides.
        state: that of the previous frame.

    Returns:
        The estimate and the next state.
    """
    box = compute_bounding_box(mask)
    is_continued = coarse_pose.side_index == state.side_index
    is_search_due = (state.miss_count < _SEARCH_FRAMES) | (state.miss_count % _SEARCH_PERIOD == 0)
    has_pose, homography, score = tf.cond(
        coarse_pose.is_visible & (is_continued | is_search_due | (coarse_pose.confidence > 0)),
        lambda: _refine_pose(
            ImagePyramid(image, mask, box), coarse_pose, template, state, is_search_due
        ),
        lambda: (tf.constant(False), tf.eye(3), tf.constant(0.0)),
    )
    points = tf.matmul(FACE_CORNERS, homography, transpose_b=True)
    unit_square_to_frame = homography @ _UNIT_SQUARE_TO_FACE
    estimate = GeometryEstimate(
        has_pose=has_pose,
        corners=tf.where(has_pose, points[:, :2] / points[:, 2:], 0.0),
        homography=tf.where(has_pose, unit_square_to_frame / unit_square_to_frame[2, 2], 0.0),
    )
    return estimate, GeometryState(
        side_index=tf.where(has_pose, coarse_pose.side_index, _NO_SIDE),
        homography=homography,
        homography_delta=tf.where(has_pose & is_continued, homography - state.homography, 0.0),
        miss_count=tf.where(
            coarse_pose.is_visible & (score < _GOOD_SCORE), state.miss_count + 1, 0
        ),
    )


def _refine_pose(
    pyramid: ImagePyramid,
    coarse_pose: CoarsePose,
    template: GeometryTemplate,
    state: GeometryState,
    is_search_due: tf.Tensor,
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Return whether there is a pose, its homography from the face, and the texture's score."""
    face = tf.nest.map_structure(lambda x: tf.gather(x, coarse_pose.side_index), template)
    coarse, is_coarse_valid = _normalize_homography(coarse_pose.homography @ face.face_to_canonical)
    is_continued = coarse_pose.side_index == state.side_index
    predicted = tf.where(
        is_continued, state.homography + state.homography_delta, face.face_to_prompt
    )
    was_matched = is_continued & (state.miss_count == 0)
    threshold = tf.where(was_matched, _SEARCH_THRESHOLD_AFTER_MATCH, _SEARCH_THRESHOLD)
    threshold = tf.where(is_search_due, threshold, 0.0)
    best = match_texture(pyramid, face.patch_sets, coarse, predicted, threshold)
    matched, is_valid = _normalize_homography(best.homography)
    is_matched = is_valid & (best.score > _MIN_SCORE)
    homography, is_valid = _normalize_homography(
        align_edges(
            pyramid.fine_level,
            face.outline,
            tf.where(is_matched, matched, coarse),
            tf.where(is_matched, best.hessian, 0.0),
        )
    )
    has_coarse_pose = is_coarse_valid & (coarse_pose.confidence > _MIN_COARSE_CONFIDENCE)
    return is_valid & (is_matched | has_coarse_pose), homography, best.score


def _normalize_homography(homography: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Scale the last entry to 1, and test that the corners are finite, convex and clockwise.

    Returns:
        The homography, or the identity if the test fails, and the test's result.
    """
    homography /= homography[2, 2]
    is_in_front = tf.reduce_sum(tf.abs(homography[2])) < 2 - _MIN_CORNER_DEPTH
    is_finite = tf.reduce_all(tf.abs(homography) < 1e6)
    is_valid = is_in_front & is_finite & (tf.linalg.det(homography) > 0)
    return tf.where(is_valid, homography, np.eye(3, dtype=np.float32)), is_valid
