import numpy as np
import pytest

from coinkeras.data.corners import rasterize_corners, validate_corners
from coinkeras.errors import InputError

RECTANGLE = [[10, 20], [50, 20], [50, 45], [10, 45]]


def test_the_mask_is_that_of_the_box_with_those_corners():
    expected = np.zeros((60, 80), bool)
    expected[20:45, 10:50] = True
    corners = validate_corners(RECTANGLE, (60, 80, 3), "obverse.corners")
    np.testing.assert_array_equal(rasterize_corners(corners, (60, 80, 3)), expected)


def test_a_corner_may_lie_outside_the_image():
    corners = validate_corners([[-20, -5], *RECTANGLE[1:]], (60, 80), "obverse.corners")
    assert rasterize_corners(corners, (60, 80))[10, 0]


@pytest.mark.parametrize(
    ("corners", "cause"),
    [
        (RECTANGLE[:3], "four points"),
        ("corners", "four points"),
        ([[1, 2, 3], *RECTANGLE[1:]], "four points"),
        ([[np.nan, 20], *RECTANGLE[1:]], "four points"),
        (RECTANGLE[::-1], "clockwise"),
        ([RECTANGLE[index] for index in (0, 1, 3, 2)], "convex"),
        ([[45, 40], *RECTANGLE[1:]], "convex"),
        (np.add(RECTANGLE, 100), "outside"),
        (np.multiply(RECTANGLE, 1e200), "outside"),
        (np.divide(RECTANGLE, 80), "too small"),
    ],
)
def test_bad_corners_are_refused_with_their_cause(corners, cause):
    with pytest.raises(InputError, match=f"obverse.corners.*{cause}"):
        validate_corners(corners, (60, 80), "obverse.corners")
