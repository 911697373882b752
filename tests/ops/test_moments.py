import cv2
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from coinkeras.ops.moments import (
    compute_central_moments,
    compute_pseudo_invariants,
    compute_whitening_transform,
)

ASYMMETRIC_POLYGON = (
    np.array([[-5, -4], [5, -4], [5, -1], [-2, -1], [-2, 2], [0, 5], [-5, 5]]) * 14.0
)


def rasterize_polygon(vertices):
    """Rasterize with 8× oversampling, because OpenCV dilates a polygon by half a pixel."""
    oversampled = cv2.fillPoly(
        np.zeros((3200, 3200), np.uint8), [np.int32((vertices + 200) * 8)], 255
    )
    return cv2.resize(oversampled, (400, 400), interpolation=cv2.INTER_AREA) / 255


def compute_mask_invariants(mask):
    return compute_pseudo_invariants(compute_central_moments(tf.constant(mask))[1]).numpy()


def compute_point_invariants(points, weights):
    offsets = points - np.average(points, 0, weights)
    x, y = (offsets[:, i, None] ** np.arange(5) for i in (0, 1))
    return compute_pseudo_invariants(tf.constant((x * weights[:, None]).T @ y)).numpy()


def test_moments_match_opencv():
    mask = rasterize_polygon(ASYMMETRIC_POLYGON)
    centroid, moments = compute_central_moments(tf.constant(mask))
    expected = cv2.moments(mask)
    np.testing.assert_allclose(centroid, np.array([expected["m10"], expected["m01"]]) / mask.sum())
    for p, q in [(2, 0), (1, 1), (0, 2), (3, 0), (2, 1), (1, 2), (0, 3)]:
        assert float(moments[p, q]) == pytest.approx(expected[f"mu{p}{q}"])


@given(st.integers(0, 9999))
def test_affine_transforms_preserve_invariants_and_reflections_negate_them(seed):
    """The property is exact for point masses, so it detects a wrong coefficient in any term."""
    rng = np.random.default_rng(seed)
    points, weights = rng.normal(size=(9, 2)), rng.uniform(0.5, 1, 9)
    matrix = rng.normal(size=(2, 2)) * 0.4 + np.diag(rng.choice([-1.5, 1.5], 2))
    determinant = np.linalg.det(matrix)
    transformed_invariants = compute_point_invariants(
        points @ matrix.T + rng.normal(size=2), weights * abs(determinant)
    )
    np.testing.assert_allclose(
        transformed_invariants,
        np.sign(determinant) * compute_point_invariants(points, weights),
        rtol=1e-6,
    )


@given(st.floats(0, 6.3), st.floats(0.5, 1.4), st.floats(-0.4, 0.4))
def test_invariance_holds_for_rasterized_masks(angle, x_scale, shear):
    rotation = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    mask = rasterize_polygon(ASYMMETRIC_POLYGON @ [[x_scale, shear], [0, 1]] @ rotation)
    np.testing.assert_allclose(
        compute_mask_invariants(mask),
        compute_mask_invariants(rasterize_polygon(ASYMMETRIC_POLYGON)),
        rtol=0.2,
    )
    np.testing.assert_allclose(
        compute_mask_invariants(mask[:, ::-1]), -compute_mask_invariants(mask), rtol=1e-6
    )


def test_empty_mask_gives_finite_values():
    empty_mask = np.zeros((8, 8), bool)
    assert compute_mask_invariants(empty_mask).tolist() == [0, 0]
    assert np.isfinite(
        compute_whitening_transform(*compute_central_moments(tf.constant(empty_mask)))
    ).all()


def test_whitening_maps_the_unit_circle_onto_an_ellipse():
    mask = cv2.ellipse(np.zeros((300, 300), np.uint8), (140, 160), (100, 40), 30, 0, 360, 1, -1)
    transform = compute_whitening_transform(*compute_central_moments(tf.constant(mask))).numpy()
    np.testing.assert_allclose(np.linalg.svd(transform[:2, :2])[1], [100, 40], atol=0.8)
    np.testing.assert_allclose(transform[:, 2], [140, 160, 1], atol=0.1)
