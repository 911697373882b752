import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from coinkeras.models.side_network import FEATURE_SHAPES, HIDDEN_SHAPE, SideFeatures, SideNetwork

NETWORK = SideNetwork()
NETWORK.load_weights()


@given(st.integers(0, 2**31))
def test_swapping_the_sides_negates_the_evidence_and_keeps_the_flip_probability(seed):
    rng = np.random.default_rng(seed)
    hidden = swapped_hidden = np.zeros((1, *HIDDEN_SHAPE), np.float32)
    for _ in range(2):
        features = SideFeatures(*(rng.random((1, *shape), np.float32) for shape in FEATURE_SHAPES))
        swapped = features._replace(
            appearance=features.appearance[:, ::-1], shape=features.shape[:, ::-1]
        )
        cues, hidden = NETWORK.predict_cues(features, hidden)
        swapped_cues, swapped_hidden = NETWORK.predict_cues(swapped, swapped_hidden)
        assert cues.appearance != 0
        expected = [cues.p_flip, *(-ratio for ratio in cues[1:])]
        np.testing.assert_allclose(swapped_cues, expected, atol=1e-5)
