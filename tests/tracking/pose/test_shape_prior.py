"""The renderer is the oracle: it gives the side's homography, and the silhouette with its rim."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import tensorflow as tf

from coinkeras.augmentation.compositing import premultiply_alpha
from coinkeras.augmentation.rendering.planar_objects import TEXTURE_SIZE, PlanarObject, draw_disc
from coinkeras.augmentation.rendering.pose import Pose
from coinkeras.augmentation.rendering.renderer import Lighting, draw_object
from coinkeras.augmentation.sample_augmenter import MaskedImage
from coinkeras.tracking.core.constants import POSE_CROP_SIZE, TEMPLATE_SIZE
from coinkeras.tracking.pose.shape_prior import compute_shape_prior
from tests.planar_scenes import build_obverse_templates

DISC = premultiply_alpha(np.full((TEXTURE_SIZE, TEXTURE_SIZE, 3), 200, np.uint8), draw_disc())
SIDES = build_obverse_templates(MaskedImage(DISC[..., :3], DISC[..., 3] > 127, 1))
RADIUS = TEXTURE_SIZE / 2
CANONICAL_TO_TEXTURE = np.array([[RADIUS, 0, RADIUS - 0.5], [0, RADIUS, RADIUS - 0.5], [0, 0, 1]])


def compute_prior_iou(thickness, tilt, axis, dilation=0):
    """Score the prior, given the true homography and a mask that is dilated by some pixels."""
    pose = Pose(55, 57, 0.45, 10, tilt, axis, 2000)
    background = np.zeros((POSE_CROP_SIZE, POSE_CROP_SIZE, 3), np.uint8)
    _, alpha = draw_object(background, PlanarObject(DISC, DISC, thickness), pose, pose, Lighting())
    truth = alpha > 127
    homography = pose.compute_homography(DISC.shape, -thickness / 2) @ CANONICAL_TO_TEXTURE
    alignment = SimpleNamespace(
        homographies=tf.constant([(homography / homography[2, 2]).tolist()]),
        local_correlation=tf.zeros([1, TEMPLATE_SIZE, TEMPLATE_SIZE]),
    )
    mask = cv2.dilate(np.float32(truth), np.ones((2 * dilation + 1,) * 2))
    prior = compute_shape_prior(
        SIDES, alignment, 0, tf.constant(abs(tilt), "float32"), 8 * mask - 4
    )
    return np.sum((prior > 0) & truth) / np.sum((prior > 0) | truth)


@pytest.mark.parametrize("thickness", [0, 8, 14])
@pytest.mark.parametrize(("tilt", "axis"), [(65, 0), (-65, 0), (50, 70), (-70, 135)])
def test_the_prior_includes_the_rim_at_either_edge(thickness, tilt, axis):
    assert compute_prior_iou(thickness, tilt, axis) > 0.95


def test_a_dilated_frontal_mask_is_not_classified_as_a_rim():
    assert compute_prior_iou(0, 3, 30, dilation=5) > 0.97
