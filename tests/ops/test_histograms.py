import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coinkeras.ops.histograms import compare_histograms, compute_color_histograms

COLORS = st.tuples(*[st.integers(0, 255)] * 3)


def compute_histogram(left_color, right_color, right_weight=1.0):
    image, weights = np.zeros((1, 8, 8, 3), np.float32), np.ones((1, 8, 8), np.float32)
    image[:, :, :4], image[:, :, 4:], weights[:, :, 4:] = left_color, right_color, right_weight
    return compute_color_histograms(image, weights).numpy()[0]


@given(COLORS, COLORS)
def test_the_histogram_of_a_mixture_is_the_weighted_mean_of_its_parts(first, second):
    expected = 0.8 * compute_histogram(first, first) + 0.2 * compute_histogram(second, second)
    np.testing.assert_allclose(compute_histogram(first, second, 0.25), expected, atol=1e-4)
    assert expected.sum() == pytest.approx(2, abs=1e-3)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [((250, 0, 0), (0, 0, 250), (1, 0)), ((10, 10, 10), (240, 240, 240), (0, 1))],
)
def test_chromaticity_and_brightness_are_compared_separately(first, second, expected):
    distances = compare_histograms(
        compute_histogram(first, first), compute_histogram(second, second)
    )
    np.testing.assert_allclose(distances, expected, atol=1e-3)
