import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path as PolygonPath
from scipy import ndimage

from coinkeras.data.mask_polygon import convert_mask_to_polygon


@given(st.integers(0, 10**6))
def test_the_polygon_encloses_all_components_and_no_hole(seed):
    mask = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(60, 80)), 3) > 0
    polygon = PolygonPath(convert_mask_to_polygon(mask))
    points = np.argwhere(np.ones_like(mask))[:, ::-1] + (0.013, 0.007)  # Off every bridge.
    is_inside = polygon.contains_points(points).reshape(mask.shape)
    assert is_inside[ndimage.binary_erosion(mask, np.ones((3, 3)))].all()
    assert not is_inside[~mask].any()


def test_a_single_pixel_has_three_vertices():
    assert convert_mask_to_polygon(np.pad([[1]], 1)).tolist() == [[1, 1]] * 3
