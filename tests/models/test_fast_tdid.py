"""The fast detector's layers against NumPy reference implementations."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from coinkeras.models.tdid import fast_layers
from coinkeras.models.tdid.color_histogram import compute_color_histogram
from coinkeras.models.tdid.fast import FastTdidParts, build_fast_tdid
from coinkeras.models.tdid.fast_proposals import (
    merge_pyramid_levels,
    refit_boxes_to_mask,
    select_voted_boxes,
)
from coinkeras.ops.target_views import composite_on_gray

RNG = np.random.default_rng(0)


def sample_normal(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def test_correlation_is_summed_within_groups_for_each_pair():
    maps, targets = sample_normal(2, 3, 4, 6), sample_normal(2, 5, 6)
    expected = [(maps[b] * t).reshape(3, 4, 2, 3).sum(-1) for b in range(2) for t in targets[b]]
    np.testing.assert_allclose(
        fast_layers.GroupedCorrelation(2)(maps, targets), expected, atol=1e-5
    )


def test_scene_features_are_added_to_the_pairs_of_that_scene():
    pairs, scenes = sample_normal(6, 2, 2, 3), sample_normal(2, 2, 2, 3)
    np.testing.assert_allclose(
        fast_layers.AddSceneFeatures()(pairs, scenes), pairs + scenes.repeat(3, 0)
    )


def test_color_histogram_changes_less_with_shading_than_with_hue():
    red, shaded, green = compute_color_histogram(
        np.float32([(200, 40, 40), (160, 32, 32), (40, 200, 40)])
    )
    assert float(tf.reduce_sum(red)) == pytest.approx(1)
    assert np.sqrt(red * shaded).sum() > 0.9 > 0.1 > np.sqrt(red * green).sum()


def test_box_voting_averages_overlapping_boxes_and_keeps_disjoint_boxes():
    boxes = np.float32([(0, 0, 20, 20), (2, 0, 22, 20), (50, 50, 60, 60)])
    selected_boxes, scores = select_voted_boxes(boxes, np.float32([0.8, 0.8, 0.3]), 3)
    np.testing.assert_allclose(selected_boxes, [(1, 0, 21, 20), boxes[2], (0, 0, 0, 0)], atol=1e-4)
    assert scores.numpy() == pytest.approx([0.8, 0.3, 0])


@pytest.mark.parametrize(("enclosing_score", "expected_index"), [(0.7, 1), (0.3, 0)])
def test_part_ranks_below_an_enclosing_box_only_if_their_scores_are_close(
    enclosing_score, expected_index
):
    boxes = np.float32([(10, 10, 30, 30), (0, 0, 90, 40)])
    selected_boxes, _ = merge_pyramid_levels(boxes, np.float32([0.8, enclosing_score]), 2)
    np.testing.assert_allclose(selected_boxes[0], boxes[expected_index], atol=1e-3)


def test_box_is_refitted_to_its_connected_mask_region():
    mask = np.zeros((30, 40, 1), np.float32)
    mask[10:15, 8:20] = mask[17:20, 8:20] = mask[24:] = 0.8
    boxes, stability = refit_boxes_to_mask(
        tf.constant([(90.0, 80, 130, 120), (100, 200, 130, 230)]), mask
    )
    np.testing.assert_allclose(boxes[0], (64, 80, 160, 120), atol=3)
    assert stability[0] > 0.8
    assert stability[1] == 0  # The region along the bottom edge extends beyond the sampling grid.


def test_keras_file_round_trip_preserves_the_outputs_of_the_model_and_its_parts(tmp_path):
    model = build_fast_tdid()
    for variable in FastTdidParts(model).proposal_head.weights:
        variable.assign(0.1 * sample_normal(*variable.shape))
    inputs = {"scene": (1, 64, 96, 3), "views": (1, 2, 1, 64, 64, 4)}
    inputs = {name: RNG.uniform(0, 255, shape).astype(np.float32) for name, shape in inputs.items()}
    model.save(tmp_path / "fast.keras")
    loaded_model = keras.saving.load_model(tmp_path / "fast.keras")
    expected, actual = model(inputs), loaded_model(inputs)
    assert expected["boxes"].shape == (2, 8, 12, 4)
    for name, values in expected.items():
        np.testing.assert_allclose(actual[name], values, rtol=1e-4, atol=1e-4)

    parts = FastTdidParts(loaded_model)
    scene, views = tf.constant(inputs["scene"][0]), tf.constant(inputs["views"][0, 1])
    descriptor = parts.encode_views(*composite_on_gray(views)).descriptors[0]
    predictions = parts.predict_boxes(
        parts.encode_scene(parts.embed_images(scene[None])), descriptor
    )
    np.testing.assert_allclose(
        predictions.score_logits, expected["score"][1:], rtol=1e-3, atol=1e-3
    )
