from dataclasses import replace

import pytest

from coinkeras.jobs.side_smoother import SideSmoother
from coinkeras.jobs.tracked_frame import TrackedFrame
from tests.fake_tracker import create_result
from tests.media import draw_disc_labels


@pytest.mark.parametrize("is_backward", [False, True])
def test_only_frames_that_were_tracked_later_revise_a_side(is_backward):
    certain = replace(create_result(draw_disc_labels(0, side=2)), p_flip=0.01)
    uncertain = replace(create_result(draw_disc_labels(0)), p_obverse=0.6, evidence=0, p_flip=0.01)
    backward_names, smoother = frozenset("a" * is_backward), SideSmoother(lag=2)
    frames = [
        final
        for index, result in enumerate([uncertain, certain, uncertain])
        for final in smoother.add_frame(TrackedFrame(index, 0, (), {"a": result}, backward_names))
    ]
    results = [frame.results["a"] for frame in (*frames, *smoother.flush_frames())]
    revised, _, unchanged = results[::-1] if is_backward else results
    assert (revised.side, revised.mask.max(), revised.corners) == ("reverse", 2, None)
    assert unchanged.side == "obverse" and unchanged.corners is not None
