"""Tracks are strings: `a` is the object, `b` another one, `A` its reverse, and `.` is nothing.

`c` overlaps both `a` and `b`, so a track can drift through it.
"""

from dataclasses import replace

import numpy as np
import pytest

from coinkeras.jobs.correction import Correction, TrackPoint
from coinkeras.jobs.tracked_frame import TrackedFrame, crop_result, remove_overlaps
from tests.fake_tracker import create_result
from tests.media import draw_disc_labels

SYMBOLS = {"a": (0, 1), "A": (0, 2), "b": (30, 1), "c": (15, 1), ".": (0, 0)}
RESULTS = {key: crop_result(create_result(draw_disc_labels(*x))) for key, x in SYMBOLS.items()}


def merge_tracks(forward, backward):
    """Return the merged track, and the number of backward steps. Both ends are prompts."""
    indices = range(1, len(forward) - 1)
    correction = Correction(indices, [TrackPoint.from_result(RESULTS[key]) for key in forward])
    results = {}
    for index in reversed(indices):
        if not correction.is_finished:
            results[index] = correction.add_frame(RESULTS[backward[index]], RESULTS[forward[index]])
    merged = list(forward)
    for index in range(correction.select_switch_index(), indices.stop):
        merged[index] = backward[index] if results[index].visible else "."
    return "".join(merged), len(results)


@pytest.mark.parametrize(
    ("forward", "backward", "expected", "step_count"),
    [
        ("aaaaaaaaaaaa", "abbbbbbbbbba", "aaaaaaaaaaaa", 0),  # The prompt corrects nothing.
        ("aaaaaaabbbba", "aaaaaaaaaaaa", "aaaaaaaaaaaa", 7),  # The track jumped to another object.
        ("aaaaaaa....a", "aaaaaaaaaaaa", "aaaaaaaaaaaa", 7),  # It was lost.
        ("aa....aaaaaa", "aaaaaaaaaaaa", "aaaaaaaaaaaa", 10),  # It was lost, and found again.
        ("aaaaaaa.aaaA", "aAAAaaa.AAAA", "aaaaaaa.AAAA", 7),  # It missed a flip.
        ("aaaaaaaaa..a", "abbbbbbbbbba", "aaaaaaaaa..a", 10),  # The backward track is wrong.
        ("aaaaaaabbbba", "abbbbbaaaaaa", "aaaaaaaaaaaa", 10),  # Each is wrong at its far end.
        ("aacbbbbbaaaa", "aaaaaaaaaaaa", "aaaaaaaaaaaa", 10),  # It drifted, and jumped back.
        ("aa...bbbbaaa", "aa...aaaaaaa", "aa...aaaaaaa", 10),  # It was found on another object.
        ("aa...aaaaaaa", "abbbbbbbbcaa", "aa...aaaaaaa", 10),  # The backward track drifted.
        ("aaaa..bbbbb.", "aaaabbbbbbb.", "aaaa........", 10),  # The object has left.
    ],
)
def test_the_merge_keeps_the_correct_part_of_each_track(forward, backward, expected, step_count):
    assert merge_tracks(forward, backward) == (expected, step_count)


def test_a_shared_pixel_goes_to_the_more_confident_object():
    masks = [draw_disc_labels(index) for index in (0, 10, 10)]
    results = {
        name: crop_result(replace(create_result(mask), confidence=confidence))
        for name, mask, confidence in zip("abc", masks, (0.5, 0.9, 0.7), strict=True)
    }
    frame = TrackedFrame(0, 0, masks[0].shape, remove_overlaps(results, masks[0].shape))
    assert np.array_equal(frame.get_mask("a"), masks[0] > masks[1])
    assert np.array_equal(frame.get_mask("b"), masks[1])
    assert not frame.get_mask("c").any() and frame.results["c"].side is None
