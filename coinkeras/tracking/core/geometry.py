"""The template, state and result of the geometry stage.

Face coordinates run from -1 to 1 between a face's corners. Frame coordinates are in pixels, where
pixel i covers [i, i + 1). Fields are float32 unless their description says otherwise.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

FACE_CORNERS = np.array([[-1, -1, 1], [1, -1, 1], [1, 1, 1], [-1, 1, 1]], np.float32)
"""Homogeneous face coordinates of the corners, clockwise from the top left."""
INDEX_TO_FRAME = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]], np.float32)
"""From pixel indices, which the pose stage uses, to frame coordinates."""


class PatchSet(NamedTuple):
    """K patches of a face's texture at one scale, of P samples each.

    Attributes:
        points: [K·P, 3], the samples' homogeneous face coordinates.
        values: [K, P], their normalized brightness; zeros for an unused patch.
        jacobians: [K, P, 8], the derivatives of `values` by the homography's parameters.
    """

    points: tf.Tensor
    values: tf.Tensor
    jacobians: tf.Tensor


class Outline(NamedTuple):
    """M points on the convex hull of a face, in face coordinates.

    Attributes:
        points: [M, 3], homogeneous.
        lines: [M, 3], the tangent at each point; its first two entries are the outward unit normal.
        weights: [M, 1], 0 where the prompt does not show the outline.
    """

    points: tf.Tensor
    lines: tf.Tensor
    weights: tf.Tensor


class GeometryTemplate(NamedTuple):
    """One side's face. In an object's template each field has a leading side index.

    Attributes:
        face_to_canonical: [3, 3], to the canonical coordinates of the pose stage.
        face_to_prompt: [3, 3], to the pixels of the prompted image.
        patch_sets: from the coarsest scale to the finest.
        outline: where the face ends.
    """

    face_to_canonical: tf.Tensor
    face_to_prompt: tf.Tensor
    patch_sets: tuple[PatchSet, ...]
    outline: Outline


class CoarsePose(NamedTuple):
    """What the pose stage knows of the reported side.

    Attributes:
        is_visible: bool, whether the frame's mask is not empty.
        side_index: int32.
        homography: [3, 3], from that side's canonical coordinates to the frame.
        confidence: 0 to 1, of `homography`.
    """

    is_visible: tf.Tensor
    side_index: tf.Tensor
    homography: tf.Tensor
    confidence: tf.Tensor


class GeometryState(NamedTuple):
    """The previous frame's pose. It only initializes the alignment, so no error accumulates.

    Attributes:
        side_index: int32; -1 if that frame had no pose.
        homography: [3, 3], from face coordinates to the frame.
        homography_delta: [3, 3], its change over that frame.
        miss_count: int32, the consecutive frames whose texture did not match well.
    """

    side_index: tf.Tensor
    homography: tf.Tensor
    homography_delta: tf.Tensor
    miss_count: tf.Tensor


class GeometryEstimate(NamedTuple):
    """The visible face in one frame.

    Attributes:
        has_pose: bool. If false, the other fields are zeros.
        corners: [4, 2], (x, y), clockwise from the face's top left, hidden ones included.
        homography: [3, 3], which maps (0, 0), (1, 0), (1, 1) and (0, 1) to `corners`.
    """

    has_pose: tf.Tensor
    corners: tf.Tensor
    homography: tf.Tensor
