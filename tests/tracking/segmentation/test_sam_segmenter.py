"""The `accurate` preset at a small input size, on rendered clips with known masks."""

import numpy as np
import pytest
import tensorflow as tf

from coinkeras import Tracker
from coinkeras.errors import InputError
from coinkeras.tracking.segmentation.sam_memory import create_memory_bank
from tests.planar_scenes import BACKGROUND, compute_iou, create_pose, render_frames

PROMPT = render_frames([create_pose(100)] * 2)[0]


@pytest.fixture(scope="module")
def adapted_tracker():
    return Tracker.from_preset("accurate", obverse=PROMPT, views=4, sam_size=192)


@pytest.fixture
def tracker(adapted_tracker):
    adapted_tracker.reset()
    adapted_tracker.step(PROMPT[0])
    return adapted_tracker


def count_bytes(tensors):
    return sum(x.numpy().nbytes for x in tf.nest.flatten(tensors))


def test_object_is_tracked_through_a_flip_to_an_unprompted_reverse(tracker):
    tilts = [25, 45, 65, 82, 98, 115, 135, 155, 170]
    clip = render_frames([create_pose(105 + 6 * index, tilt) for index, tilt in enumerate(tilts)])
    results = [tracker.step(frame) for frame, _ in clip]
    for index, side in [(0, "obverse"), (1, "obverse"), (7, "reverse"), (8, "reverse")]:
        assert compute_iou(results[index].mask, clip[index][1]) > 0.9
        assert results[index].side == side


def test_absent_object_is_invisible_and_then_found_elsewhere(tracker):
    frame_count = int(tracker.state.segmenter.frames.write_count)
    for _ in range(4):
        result = tracker.step(BACKGROUND.astype(np.uint8))
        assert (result.visible, result.confidence) == (False, 0)
    assert tracker.state.segmenter.frames.write_count == frame_count
    clip = render_frames([create_pose(380), create_pose(378)])
    result = [tracker.step(frame) for frame, _ in clip][-1]
    assert compute_iou(result.mask, clip[-1][1]) > 0.9


def test_object_that_jumps_is_found_in_the_same_frame(tracker):
    frame, labels = render_frames([create_pose(380, 20)] * 2)[0]
    assert compute_iou(tracker.step(frame).mask, labels) > 0.9


def test_sam_runs_on_some_frames_of_a_slow_object_but_at_least_every_third(tracker):
    counts = []
    for frame, labels in render_frames([create_pose(103 + 3 * index) for index in range(6)]):
        assert compute_iou(tracker.step(frame).mask, labels) > 0.9
        counts.append(int(tracker.state.segmenter.frames.write_count))
    assert len(set(counts)) < len(counts)
    assert all(later > earlier for earlier, later in zip(counts, counts[3:], strict=False))


def test_state_at_the_largest_input_size_is_under_the_limit(tracker):
    with pytest.raises(InputError, match=r"sam_size=448 must be one of 64, .*, 384\."):
        Tracker.from_preset("accurate", obverse=PROMPT, sam_size=448)
    segmenter_state = tracker.state.segmenter._replace(frames=create_memory_bank(384))
    assert count_bytes(tracker.state._replace(segmenter=segmenter_state)) < 256_000
