import numpy as np
import pytest
import tensorflow as tf

from coinkeras.tracking.segmentation.component_filter import suppress_unrelated_components


@pytest.mark.parametrize(
    ("left", "score", "is_kept"),
    [(46, 1.0, True), (46, 0.2, False), (90, 1.0, False)],
    ids=["near and similar", "near and dissimilar", "far"],
)
def test_a_second_component_is_kept_only_if_it_is_near_and_similar(left, score, is_kept):
    main, second = np.zeros((2, 112, 112), np.float32)
    main[30:70, 10:40] = second[40:60, left : left + 15] = 1
    scores = (main + score * second)[None, ..., None]
    logits = tf.constant(10 * (main + second) - 5)
    kept = suppress_unrelated_components(logits, main[None, ..., None], scores) > 0
    np.testing.assert_array_equal(kept, main + is_kept * second > 0)
