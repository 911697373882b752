import cv2
import numpy as np
import pytest
import tensorflow as tf

from coinkeras.ops.graph_tracing import trace_function
from coinkeras.tracking.core.geometry import CoarsePose
from coinkeras.tracking.geometry.corner_estimator import create_geometry_state, estimate_corners
from coinkeras.tracking.geometry.template_builder import create_geometry_template, enroll_geometry
from tests.tracking.geometry.drawn_cards import (
    FRAME_SHAPE,
    UNIT_SQUARE,
    draw_card,
    draw_finger,
    draw_texture,
    project_card,
)

TEXTURE, PROMPT_CORNERS = draw_texture(0), project_card((0.2, -0.1, 0.1))
TEMPLATE_SPEC, STATE_SPEC = tf.nest.map_structure(
    tf.TensorSpec.from_tensor, (create_geometry_template(), create_geometry_state())
)
STEP_SPECS = (
    tf.TensorSpec([None, None, 3], tf.uint8),
    tf.TensorSpec([None, None], tf.bool),
    tf.nest.map_structure(
        tf.TensorSpec.from_tensor,
        CoarsePose(tf.constant(True), tf.constant(0), tf.eye(3), tf.constant(1.0)),
    ),
    TEMPLATE_SPEC,
    STATE_SPEC,
)


def enroll_obverse(image, mask, corners=None):
    inputs = map(tf.constant, (image, mask))
    corners = None if corners is None else tf.constant(corners)
    return enroll_geometry(
        create_geometry_template(), *inputs, corners, tf.constant(0), tf.constant(False)
    )


def create_inputs(template, frame, coarse_corners, side_index=0, confidence=1.0):
    face_to_frame = cv2.getPerspectiveTransform(2 * UNIT_SQUARE - 1, np.float32(coarse_corners))
    homography = np.float32(face_to_frame @ np.linalg.inv(template.face_to_canonical[side_index]))
    pose = CoarsePose(frame[1].any(), side_index, homography, confidence)
    return *tf.nest.map_structure(tf.constant, (*frame, pose)), template


@pytest.fixture(scope="module")
def step():
    return trace_function(estimate_corners, *STEP_SPECS)


@pytest.fixture(scope="module")
def template():
    return enroll_obverse(*draw_card(TEXTURE, PROMPT_CORNERS), PROMPT_CORNERS)


@pytest.mark.parametrize("seed", range(6))
def test_a_coarse_pose_is_refined_under_shading_with_a_hidden_corner(step, template, seed):
    rng = np.random.default_rng(seed)
    corners = project_card(rng.uniform(-1, 1, 3) * (0.7, 0.7, 1.5), rng.uniform(-15, 15, 2))
    image, mask = draw_finger(*draw_card(TEXTURE, corners), corners[seed % 4])
    shading = np.linspace(0.4, 1, FRAME_SHAPE[1])[:, None]
    image = (image * shading + rng.normal(10, 2, image.shape)).clip(0, 255).astype(np.uint8)
    inputs = create_inputs(template, (image, mask), corners + rng.normal(0, 3, (4, 2)))
    estimate, _ = step(*inputs, create_geometry_state())
    assert estimate.has_pose
    np.testing.assert_allclose(estimate.corners, corners, atol=0.6)
    mapped = cv2.perspectiveTransform(UNIT_SQUARE[None], estimate.homography.numpy())[0]
    np.testing.assert_allclose(mapped, estimate.corners, atol=0.01)


def test_corners_outside_the_frame_are_reported(step, template):
    corners = project_card((0.1, 0.3, 0.2), (130, 0))
    assert corners[:, 0].max() > FRAME_SHAPE[1] + 15
    inputs = create_inputs(template, draw_card(TEXTURE, corners), corners + 2)
    np.testing.assert_allclose(step(*inputs, create_geometry_state())[0].corners, corners, atol=1)


@pytest.mark.parametrize(("quarter_turns", "offset"), [(1, 0), (2, 0), (0, 12), (3, -10)])
def test_a_wrong_coarse_pose_is_corrected(step, template, quarter_turns, offset):
    corners = project_card((0.3, 0.4, 1.2))
    coarse_corners = np.roll(corners, quarter_turns, 0) + offset
    inputs = create_inputs(template, draw_card(TEXTURE, corners), coarse_corners, confidence=0.0)
    np.testing.assert_allclose(step(*inputs, create_geometry_state())[0].corners, corners, atol=0.6)


def test_a_symmetric_card_keeps_its_orientation_and_does_not_drift(step):
    texture = np.vstack([TEXTURE[:60], TEXTURE[59::-1, ::-1]])
    template = enroll_obverse(*draw_card(texture, PROMPT_CORNERS), PROMPT_CORNERS)
    poses = [project_card((0.2, -0.1, 0.1 + 0.04 * index)) for index in (0, 1, 2, 1)]
    frames, state = [draw_card(texture, corners) for corners in poses], create_geometry_state()
    for index in range(21):
        coarse_corners = np.roll(poses[index % 4], 2 * (index % 3), 0) + 1.5
        estimate, state = step(*create_inputs(template, frames[index % 4], coarse_corners), state)
        np.testing.assert_allclose(estimate.corners, poses[index % 4], atol=0.4)
    np.testing.assert_allclose(estimate.corners, PROMPT_CORNERS, atol=0.1)


def test_a_reverse_without_a_prompt_is_aligned_by_its_edges(step, template):
    corners = project_card((-0.4, 0.3, -0.3))
    frame = draw_card(np.full_like(TEXTURE, 200), corners)
    coarse_corners = corners + np.array([[2, -1], [1, 2], [-2, 1], [2, 2]])
    estimate, _ = step(*create_inputs(template, frame, coarse_corners, 1), create_geometry_state())
    np.testing.assert_allclose(estimate.corners, corners, atol=0.5)


@pytest.mark.parametrize("case", ["invisible", "other object", "not finite"])
def test_there_is_no_pose_without_evidence(step, template, case):
    image, mask = draw_card(draw_texture(1), PROMPT_CORNERS)
    frame, confidence = (image, mask & (case != "invisible")), float(case != "other object")
    *frame, pose, _ = create_inputs(template, frame, PROMPT_CORNERS, confidence=confidence)
    if case == "not finite":
        pose = pose._replace(homography=pose.homography * np.nan)
    estimate, state = step(*frame, pose, template, create_geometry_state())
    assert not any(np.any(field) for field in estimate)
    assert all(np.isfinite(field).all() for field in state)


@pytest.mark.parametrize("pixels", [np.s_[5, 7], np.s_[100], np.s_[:], np.s_[[0, -1], [0, -1]]])
def test_a_degenerate_mask_gives_a_finite_template_and_result(step, pixels):
    image, mask = draw_card(TEXTURE, PROMPT_CORNERS)[0], np.zeros(FRAME_SHAPE, bool)
    mask[pixels] = True
    template = enroll_obverse(image, mask)
    outputs = step(*create_inputs(template, (image, mask), PROMPT_CORNERS), create_geometry_state())
    assert all(np.isfinite(x).all() for x in tf.nest.flatten((template, outputs)))


def test_every_optimizer_pass_leaves_the_corners_unchanged(step, template):
    optimized = tf.function(estimate_corners, input_signature=STEP_SPECS, autograph=False)
    live_state = exported_state = create_geometry_state()
    for index in range(3):
        corners = project_card((0.3, 0.1 * index, 1.2))
        inputs = create_inputs(template, draw_card(TEXTURE, corners), np.roll(corners, 2, 0) + 2)
        expected, live_state = step(*inputs, live_state)
        actual, exported_state = optimized(*inputs, exported_state)
        np.testing.assert_allclose(actual.corners, expected.corners, atol=1e-3)
