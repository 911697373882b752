import cv2
import numpy as np
import pytest
from scipy.spatial import Delaunay

from coinkeras.ops.hull import compute_convex_hull


@pytest.mark.parametrize("seed", range(8))
def test_hull_matches_scipy_within_one_pixel(seed):
    points = np.random.default_rng(seed).integers([90, 70], size=(3 + seed, 2))
    mask = np.zeros((70, 90), bool)
    mask[points[:, 1], points[:, 0]] = True
    expected = Delaunay(points).find_simplex(np.indices((90, 70)).T) >= 0
    hull = compute_convex_hull(mask).numpy()
    assert hull[expected].all()
    polygon = cv2.convexHull(np.int32(points))
    for y, x in np.argwhere(hull & ~expected).tolist():
        assert cv2.pointPolygonTest(polygon, (x, y), True) > -1


def test_empty_mask_has_empty_hull():
    assert not compute_convex_hull(np.zeros((9, 12), bool)).numpy().any()
