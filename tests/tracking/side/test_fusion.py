import itertools
from dataclasses import fields

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from coinkeras.tracking.result import TrackResult
from coinkeras.tracking.side.fusion import filter_side_probability
from coinkeras.tracking.smoothing import smooth

# Each frame's flip probability and evidence.
FRAMES = st.lists(st.tuples(st.floats(0.001, 0.97), st.floats(-6, 6)), min_size=1, max_size=6)


def sum_over_paths(frames, index):
    """Compute P(obverse at a frame) by enumerating every sequence of sides."""
    totals = [0.0, 0.0]
    for path in itertools.product([0, 1], repeat=len(frames) + 1):
        weight = 1.0
        for (p_flip, evidence), previous, current in zip(frames, path, path[1:], strict=False):
            weight *= (p_flip if previous != current else 1 - p_flip) * np.exp(evidence * current)
        totals[path[index + 1]] += weight
    return totals[1] / sum(totals)


def run_forward_pass(frames):
    zeros, p_obverse = {field.name: 0.0 for field in fields(TrackResult)}, tf.constant(0.5)
    for p_flip, evidence in frames:
        p_obverse = filter_side_probability(p_obverse, p_flip, evidence)
        side, label = ("obverse", 1) if p_obverse >= 0.5 else ("reverse", 2)
        values = {"p_obverse": float(p_obverse), "p_flip": p_flip, "evidence": evidence}
        yield TrackResult(**zeros | values | {"side": side, "mask": np.uint8([0, label])})


@given(FRAMES, st.integers(0, 6))
def test_filtering_and_smoothing_equal_the_sum_over_all_paths(frames, lag):
    results = list(smooth(run_forward_pass(frames), lag))
    assert len(results) == len(frames)
    for index, result in enumerate(results):
        expected = sum_over_paths(frames[: index + lag + 1], index)
        assert result.p_obverse == pytest.approx(expected, abs=2e-3)
        side = ("obverse", [0, 1]) if result.p_obverse >= 0.5 else ("reverse", [0, 2])
        assert (result.side, result.mask.tolist()) == side


def test_smoothing_yields_its_buffer_when_interrupted():
    def generate_interrupted_results():
        yield from run_forward_pass([(0.1, 1.0)] * 3)
        raise KeyboardInterrupt

    results = []
    with pytest.raises(KeyboardInterrupt):
        results.extend(smooth(generate_interrupted_results(), 30))
    assert len(results) == 3
