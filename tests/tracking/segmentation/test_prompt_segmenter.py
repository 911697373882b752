import weakref

import cv2
import numpy as np
import pytest

from coinkeras.data.sparse_prompt import SparsePrompt
from coinkeras.errors import InputError
from coinkeras.tracking.segmentation import prompt_segmenter
from coinkeras.tracking.segmentation.prompt_segmenter import release_model, segment_prompt


@pytest.fixture(scope="module")
def key_scene():
    """Return an image of a key with a hole at (330, 120), and the key's mask."""
    mask = np.zeros((240, 420), np.uint8)
    cv2.circle(mask, (330, 120), 34, 1, cv2.FILLED)
    cv2.rectangle(mask, (230, 110), (310, 130), 1, cv2.FILLED)
    cv2.circle(mask, (330, 120), 13, 0, cv2.FILLED)
    noise = np.random.default_rng(0).integers(30, 90, (12, 21, 3), np.uint8)
    image = np.where(mask[..., None], np.uint8([215, 180, 70]), cv2.resize(noise, (420, 240)))
    return cv2.GaussianBlur(image, (3, 3), 0), mask > 0


@pytest.mark.parametrize(
    "prompt",
    [{"box": (226, 83, 143, 74)}, {"points": [(305, 120)], "negative_points": [(20, 20)]}],
    ids=["box", "points"],
)
def test_mask_matches_the_drawn_key_and_keeps_its_hole(key_scene, prompt):
    image, expected = key_scene
    mask = segment_prompt(image, **prompt)
    assert (mask & expected).sum() / (mask | expected).sum() > 0.9
    assert not mask[120, 330]


def test_further_point_on_the_same_object_reuses_the_image_features(key_scene):
    image, expected = key_scene
    segment_prompt(image, points=[(305, 120)], negative_points=[(20, 20)])
    miss_count = prompt_segmenter._encode_image.cache_info().misses
    mask = segment_prompt(image, points=[(305, 120), (250, 120)], negative_points=[(20, 20)])
    assert prompt_segmenter._encode_image.cache_info().misses == miss_count
    assert (mask & expected).sum() / (mask | expected).sum() > 0.9


def test_one_pixel_box_in_the_corner_of_a_uniform_image_is_the_mask():
    mask = segment_prompt(np.zeros((30, 40, 3), np.uint8), box=(39, 29, 5, 5))
    assert np.argwhere(mask).tolist() == [[29, 39]]


def test_release_model_frees_the_weights():
    segment_prompt(np.zeros((30, 40, 3), np.uint8), box=(9, 9, 5, 5))
    weight = weakref.ref(prompt_segmenter._load_model().weights[0])
    assert weight() is not None
    release_model()
    assert weight() is None


@pytest.mark.parametrize(
    ("prompt", "message"),
    [
        ({"negative_points": [(1, 1)]}, "no box and no points"),
        ({"points": [(40, 1)]}, r"\[40, 1\] is outside the 40×30 image"),
        ({"points": [(np.nan, 1)]}, "is outside"),
        ({"points": [(3, 4)], "negative_points": [(3.5, 4)]}, "in points and in negative_points"),
        ({"box": (3, 4, 1, 1), "negative_points": [(3, 4)]}, "cover every pixel"),
        ({"box": (40, 0, 5, 5)}, "covers no pixel"),
        ({"box": (5, 5, 0, 5)}, "covers no pixel"),
    ],
)
def test_invalid_prompt_raises_input_error(prompt, message):
    with pytest.raises(InputError, match=message):
        segment_prompt(np.zeros((30, 40, 3), np.uint8), **prompt)


def test_constrained_mask_is_nonempty_and_satisfies_the_prompt():
    rng = np.random.default_rng(0)
    for _ in range(200):
        x, y, width, height = *rng.integers(0, 50, 2), *rng.integers(3, 30, 2)
        indices = rng.choice(width * height, rng.integers(6), replace=False)
        points = np.column_stack([x + indices % width, y + indices // width])
        positive, negative = np.split(points, [rng.integers(4)])
        box = (x, y, width, height)
        prompt = SparsePrompt.from_coordinates(np.array([100, 80]), box, positive, negative)
        mask = prompt.constrain_mask(rng.random((80, 100)) < rng.choice([0, 0.01, 0.5, 1]))
        assert mask.sum() == mask[y : y + height, x : x + width].sum() > 0
        assert mask[positive[:, 1], positive[:, 0]].all()
        assert not mask[negative[:, 1], negative[:, 0]].any()


def test_small_components_and_holes_are_removed_unless_they_contain_a_point():
    expected = np.zeros((100, 100), bool)
    expected[20:80, 20:80] = expected[5:7, 5:7] = True
    expected[40:50, 40:50] = expected[70:72, 70:72] = False
    noisy = expected.copy()
    noisy[90:92, 90:92], noisy[30:32, 30:32] = True, False
    prompt = SparsePrompt.from_coordinates(np.array([100, 100]), None, [(5, 5)], [(70, 70)])
    np.testing.assert_array_equal(prompt.constrain_mask(noisy), expected)
