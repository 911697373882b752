import cv2
import numpy as np
import pytest
import tensorflow as tf

from coinkeras.tracking.geometry.quadrilateral import extract_mask_points, fit_quadrilateral
from tests.tracking.geometry.drawn_cards import draw_card, draw_finger, draw_texture, project_card


def fit_corners(mask):
    points = np.argwhere(mask)[:, ::-1] + 0.5
    transform = np.eye(3, dtype=np.float32)
    transform[:2] = np.column_stack([2 * np.linalg.cholesky(np.cov(points.T)), points.mean(0)])
    return fit_quadrilateral(extract_mask_points(tf.constant(mask)), tf.constant(transform)).numpy()


@pytest.mark.parametrize("seed", range(4))
def test_a_card_has_its_corners_even_if_one_is_hidden(seed):
    corners = project_card(np.random.default_rng(seed).uniform(-0.5, 0.5, 3))
    _, mask = draw_finger(*draw_card(draw_texture(0), corners), corners[seed])
    np.testing.assert_allclose(fit_corners(mask), corners, atol=1)


def test_a_tilted_disc_has_the_image_of_a_square_with_a_horizontal_top():
    y, x = np.mgrid[:200, :200] + 0.5
    mask = np.hypot((x - 100) / 60, (y - 90) / 40) < 1
    np.testing.assert_allclose(
        fit_corners(mask), [[40, 50], [160, 50], [160, 130], [40, 130]], atol=1
    )


@pytest.mark.parametrize("vertex_count", [5, 7])
def test_a_polygon_is_enclosed_at_least_as_tightly_as_by_opencv(vertex_count):
    rng = np.random.default_rng(vertex_count)
    angles = (
        (np.arange(vertex_count) + rng.uniform(-0.3, 0.3, vertex_count)) * 2 * np.pi / vertex_count
    )
    vertices = (150 + np.stack([120 * np.cos(angles), 80 * np.sin(angles)], 1)).astype(np.int32)
    mask = cv2.fillConvexPoly(np.zeros((300, 300), np.uint8), vertices, 1) > 0
    corners = fit_corners(mask)
    opencv_area, _ = cv2.minEnclosingConvexPolygon(vertices.astype(np.float32), 4)
    assert cv2.contourArea(corners) < 1.02 * opencv_area
    assert all(cv2.pointPolygonTest(corners, (v + 0.5).tolist(), True) > -1.5 for v in vertices)


def test_a_triangle_has_a_parallelogram_of_twice_its_area():
    vertices = np.array([[30, 170], [90, 20], [180, 150]])
    mask = cv2.fillConvexPoly(np.zeros((200, 200), np.uint8), vertices, 1) > 0
    corners = fit_corners(mask)
    np.testing.assert_allclose(corners[0] + corners[2], corners[1] + corners[3], atol=0.01)
    assert cv2.contourArea(corners, oriented=True) == pytest.approx(2 * mask.sum(), rel=0.04)
