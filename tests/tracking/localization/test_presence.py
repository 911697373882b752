import pytest
import tensorflow as tf

from coinkeras.tracking.core.stage_results import PoseEvidence
from coinkeras.tracking.localization.presence import (
    TrackCandidate,
    create_presence_state,
    decide_presence,
)

TRUE, FALSE = tf.constant(True), tf.constant(False)
# Pose confidence, dissimilarity and tilt.
EDGE_ON, MATCH, MISMATCH = (0, 1.4, 88), (1, 0.1, 20), (1, 0.9, 20)


def count_tracked_frames(measurements, is_truncated=FALSE):
    """Count the frames for which a new track with a high appearance score is accepted."""
    state, is_tracked = create_presence_state(), FALSE
    for index, values in enumerate(measurements):
        pose_values = tf.unstack(tf.constant(values, tf.float32))
        evidence = PoseEvidence(None, tf.constant(1.0), 0, *pose_values, FALSE, FALSE)
        candidate = TrackCandidate(TRUE, tf.constant(0.6), is_tracked, FALSE, FALSE, is_truncated)
        decision, state = decide_presence(candidate, evidence, state)
        if not (is_tracked := decision.is_accepted):
            return index
    return len(measurements)


@pytest.mark.parametrize(
    ("measurements", "expected"),
    [
        ([EDGE_ON] * 30, 8),
        ([EDGE_ON] * 5 + [MATCH] * 25, 30),
        ([MATCH] + [EDGE_ON] * 29, 30),
        ([MISMATCH] * 30, 0),
        ([MATCH, EDGE_ON] + [MISMATCH] * 28, 4),
    ],
    ids=["noise", "found edge-on", "stays edge-on", "distractor", "swapped at the flip"],
)
def test_a_track_continues_only_if_a_side_template_confirms_it(measurements, expected):
    assert count_tracked_frames(measurements) == expected


def test_a_truncated_object_is_tracked_while_it_is_visible():
    assert count_tracked_frames([EDGE_ON] * 30, is_truncated=TRUE) == 30
