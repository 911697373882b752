"""The renderer's homographies are the oracle for the alignment, and for the rigidity after it."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import tensorflow as tf

from coinkeras.augmentation.rendering.planar_objects import PlanarObject
from coinkeras.augmentation.rendering.pose import Pose
from coinkeras.ops.crops import build_crop_to_frame_transform
from coinkeras.tracking.core.constants import POSE_CROP_SIZE
from coinkeras.tracking.core.prompt import compute_prompt_region
from coinkeras.tracking.pose import rigidity
from tests.planar_scenes import (
    align_prompt,
    build_obverse_templates,
    draw_gray_texture,
    render_prompt,
)

CARD = PlanarObject(*(draw_gray_texture(i, np.full((100, 160), 255, np.uint8)) for i in (0, 1)))
CORNERS = np.float32([[[0, 0], [159, 0], [159, 99], [0, 99]]])
SIDES = build_obverse_templates(render_prompt(CARD, 0))


def estimate_canonical_to_frame(aligner, frame):
    crop_to_frame = build_crop_to_frame_transform(compute_prompt_region(frame.mask), POSE_CROP_SIZE)
    return np.array(crop_to_frame @ align_prompt(aligner, SIDES, frame).homographies[0])


def project_corners(tilt, spin):
    pose = Pose(150, 150, 0.9, spin, tilt, 30, 1500)
    return cv2.perspectiveTransform(CORNERS, pose.compute_homography(CARD.obverse.shape))


@pytest.mark.parametrize(("tilt", "spin"), [(20, 45), (45, 170), (60, 290)])
def test_the_homography_maps_the_prompts_corners_to_the_frames(aligner, tilt, spin):
    to_prompt = estimate_canonical_to_frame(aligner, render_prompt(CARD, 0))
    to_frame = estimate_canonical_to_frame(aligner, render_prompt(CARD, tilt, spin))
    corners = cv2.perspectiveTransform(project_corners(0, 0), to_frame @ np.linalg.inv(to_prompt))
    assert np.abs(corners - project_corners(tilt, spin)).max() < 3


@pytest.mark.parametrize(("tilt", "expected"), [(30, 1), (150, 0)], ids=["same", "other texture"])
def test_rigidity_follows_whether_the_template_explains_the_frames(aligner, tilt, expected):
    alignment = align_prompt(aligner, SIDES, render_prompt(CARD, tilt, 50))
    planarity = rigidity.compute_planarity(alignment, tf.ones([2]), tf.constant(30.0))[0]
    evidence = SimpleNamespace(side_index=tf.constant(0), pose_confidence=tf.constant(1.0))
    pose = SimpleNamespace(evidence=evidence, homography=tf.eye(3), planarity=planarity)
    state = rigidity.create_pose_state()
    for _ in range(10):
        state = rigidity.update_pose_state(state, pose, tf.constant(1.0))
    assert rigidity.compute_rigidity_weight(state) == expected
