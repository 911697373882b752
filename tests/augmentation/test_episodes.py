import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from coinkeras.augmentation.episodes.sampler import EpisodeSampler
from coinkeras.data.datasets.object_track import ObjectTrack

GREEN = np.full((120, 160, 3), [0, 200, 0], np.uint8)


def draw_red_card():
    labels = np.pad(np.ones((40, 60), np.uint8), ((40, 40), (50, 50)))
    return np.where(labels[..., None], [220, 0, 0], GREEN).astype(np.uint8), labels


@given(st.integers(0, 999), st.sampled_from([0, 1]))
def test_an_episode_is_seeded_and_shows_a_frame_no_mask_of_its_own_but_a_box(seed, rendered):
    source = EpisodeSampler(96, [[ObjectTrack("card", [draw_red_card])]], rendered, [GREEN])
    drawn, repeated_sample = (source(np.random.default_rng(seed)) for _ in range(2))
    assert all(np.array_equal(drawn[name], repeated_sample[name]) for name in drawn)
    np.testing.assert_allclose(drawn["mixing"].sum(-1), 1, rtol=1e-6)
    for frame, mixing in enumerate(drawn["mixing"]):
        assert not mixing[:, frame].any()
        if mixing[:, 4 + frame].any():
            box = drawn["masks"][4 + frame, ..., 0]
            assert np.array_equal(box, np.outer(box.max(1), box.max(0)))
    if not rendered:
        red = drawn["images"][:, ::2, ::2].argmax(-1) == 0
        assert red[drawn["target"][..., 0] == 1].mean() > 0.97
