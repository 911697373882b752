import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from coinkeras.evaluation.flip_metrics import count_flips

FLIP_FRAMES = st.sets(st.integers(1, 29), min_size=1, max_size=8).map(sorted)


@given(true_frames=FLIP_FRAMES, reported_frames=FLIP_FRAMES)
def test_flip_matching_has_maximum_cardinality(true_frames, reported_frames):
    sides = [
        ("obverse", "reverse")[np.searchsorted(true_frames, index, "right") % 2]
        for index in range(30)
    ]
    is_within_tolerance = np.abs(np.subtract.outer(true_frames, reported_frames)) <= 3
    match_count = is_within_tolerance[
        linear_sum_assignment(is_within_tolerance, maximize=True)
    ].sum()
    assert count_flips(reported_frames, sides).f1 == pytest.approx(
        2 * match_count / (len(true_frames) + len(reported_frames))
    )


def test_flips_around_an_absence_are_not_scored():
    sides = ["obverse"] * 10 + [None] * 5 + ["reverse"] * 10
    assert count_flips([], sides).f1 == count_flips([7, 15, 17], sides).f1 == 1
    assert count_flips([6], sides).f1 == count_flips([18], sides).f1 == 0
