import cv2
import numpy as np
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from coinkeras.ops import polar, ridge
from coinkeras.ops.filters import apply_box_filter, compute_gradients
from coinkeras.ops.mask_propagation import propagate_mask
from coinkeras.ops.side_probability import compute_obverse_probability


def test_ridge_regression_recovers_linear_map():
    rng = np.random.default_rng(0)
    features, weights = (
        np.float32(rng.normal(size=(2, 9, 7, 5))),
        np.float32(rng.normal(size=(5, 2))),
    )
    estimated_weights = ridge.solve_weights(
        ridge.build_normal_equations(tf.constant(features), tf.constant(features @ weights))
    )
    np.testing.assert_allclose(estimated_weights, [weights, weights], atol=0.01)
    np.testing.assert_allclose(
        ridge.predict_scores(tf.constant(features), estimated_weights),
        features @ weights,
        atol=0.03,
    )


@given(st.integers(0, polar.ANGLE_COUNT - 1))
def test_polar_correlation_recovers_rotation(angle_index):
    image = cv2.GaussianBlur(np.float32(np.random.default_rng(0).normal(size=(49, 49))), (0, 0), 2)
    rotated_image = cv2.warpAffine(
        image,
        cv2.getRotationMatrix2D((24, 24), -angle_index * 360 / polar.ANGLE_COUNT, 1),
        (49, 49),
    )
    assert (
        np.argmax(
            polar.correlate_rotations(
                polar.resample_to_polar(rotated_image), polar.resample_to_polar(image)
            )
        )
        == angle_index
    )


def test_filters_match_opencv():
    image = np.float32(np.random.default_rng(0).normal(size=(20, 20)))
    interior = np.s_[2:-2, 2:-2]
    np.testing.assert_allclose(
        apply_box_filter(image, 5)[interior], cv2.blur(image, (5, 5))[interior], atol=1e-5
    )
    kernel = np.outer([1, 1, 1], [-1, 0, 1]) / 6
    for gradient, axis_kernel in zip(compute_gradients(image), (kernel, kernel.T), strict=True):
        np.testing.assert_allclose(
            gradient[interior], cv2.filter2D(image, -1, axis_kernel)[interior], atol=1e-5
        )


def test_propagated_mask_translates_with_features():
    keys = np.float32(np.random.default_rng(0).normal(0, 3, (1, 20, 20, 16)))
    mask = np.zeros((1, 20, 20, 1), np.float32)
    mask[0, 5:9, 6:12] = 1
    propagated_mask = propagate_mask(tf.constant(np.roll(keys, (2, 1), (1, 2))), keys, mask)
    np.testing.assert_allclose(
        propagated_mask[0, 2:, 1:], np.roll(mask, (2, 1), (1, 2))[0, 2:, 1:], atol=1e-3
    )


def test_obverse_probability_uses_only_masked_pixels():
    side_scores = np.float32([[[[0.9, 0.1], [0.6, 0.4], [0, 1]]]] * 2)
    mask = np.array([[[[True], [True], [False]]], [[[False]] * 3]])
    np.testing.assert_allclose(compute_obverse_probability(side_scores, mask), [0.75, 0.5])
