"""The step that training and tracking share, and the unrolled model."""

from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from coinkeras import zoo
from coinkeras.augmentation.sequences.sampler import SequenceSampler
from coinkeras.augmentation.sequences.sources import SourceSampler, convert_tracks
from coinkeras.data.datasets.object_track import ObjectTrack
from coinkeras.models.segmenter import step
from coinkeras.models.segmenter.recurrent import build_recurrent_segmenter
from coinkeras.models.segmenter.unrolled import (
    UnrolledSegmenter,
    compute_mask_ious,
    compute_sequence_loss,
)
from coinkeras.ops.crops import sample_regions
from coinkeras.training.step import run_forward_pass
from coinkeras.zoo.weights import assign_weights, get_trained_weights
from tests.planar_scenes import create_pose, render_frames

RNG = np.random.default_rng(0)
FEATURES = {
    "coarse": RNG.random((2, 4, 4, 3), np.float32),
    "fine": RNG.random((2, 8, 8, 3), np.float32),
    "keys": RNG.random((2, 4, 4, 5), np.float32),
}
MEMORY = step.SegmenterMemory(
    {scale: tf.ones([2, 3, 4]) for scale in step.SCALES},
    tf.pad(RNG.random((2, 6, 6, 1), np.float32), [[0, 0], [1, 1], [1, 1], [0, 0]]),
    tf.zeros([2, 4, 4, 5]),
)


@given(st.floats(-0.4, 0.4), st.floats(-0.4, 0.4), st.floats(0.6, 1.5))
def test_the_prior_equals_crop_and_resize_and_is_empty_without_a_track(x, y, size):
    region = tf.constant([[x, y, size, size]] * 2)
    weights = {scale: tf.zeros([2, 3, 2]) for scale in step.SCALES}
    features = tf.nest.map_structure(tf.constant, FEATURES)
    hints = step.compute_hints(features, weights, MEMORY, region, tf.constant([True, False]))
    expected = sample_regions(MEMORY.previous_mask[0], 8 * region[:1], [8, 8])
    np.testing.assert_allclose(hints["prior"][:1], expected, atol=1e-5)
    assert not np.any(hints["prior"][1]) and not np.any(hints["propagated_mask"][1])


def test_the_memory_averages_accepted_crops_and_ignores_the_others():
    masks, rates = tf.ones([2, 16, 16, 1]), tf.constant([0.25, 0.25])
    features = tf.nest.map_structure(tf.constant, FEATURES)
    memory = step.update_memory(MEMORY, features, masks, rates, tf.constant([True, False]))
    rows = FEATURES["fine"][0].reshape(-1, 3)
    equations = rows.T @ np.hstack([rows, np.ones((64, 1))]) / 64
    np.testing.assert_allclose(memory.normal_equations["fine"][0], 0.75 + 0.25 * equations, 1e-5)
    np.testing.assert_array_equal(memory.previous_keys[0], FEATURES["keys"][0])
    for after, before in zip(tf.nest.flatten(memory), tf.nest.flatten(MEMORY), strict=True):
        np.testing.assert_array_equal(after[1], before[1])


def test_the_loss_is_near_zero_for_the_truth_and_penalizes_a_wrong_confidence_or_side():
    masks = np.zeros((1, 2, 16, 16, 1), np.uint8)
    masks[0, 0, 4:12, 4:12] = 255
    batch = {"masks": masks, "valid": np.full_like(masks, 255), "search_mask": masks[:, 0]}
    logits = np.where(masks, 20, -20).astype(np.float32)
    outputs = {"mask": logits, "coarse_mask": logits[:, :, ::4, ::4]}
    outputs["search_scores"] = outputs["coarse_mask"][:, 0]
    # The prompts show the obverse and the reverse, and both crops the obverse.
    batch["tilt_cosines"] = np.array([[1, -1, 1, 1]], np.float32)
    similarities = np.array([[[2, -1], [0, 0]]], np.float32)
    outputs["background_similarity"] = np.full_like(similarities, -1)

    def compute_totals(absent_logit, side_similarity=similarities):
        quality = np.array([[[20, 20], [absent_logit, 0]]], np.float32)
        predictions = {"quality": quality, "side_similarity": side_similarity}
        terms = compute_sequence_loss(batch, outputs | predictions)
        return {name: float(total) for name, (total, _) in terms.items()}

    assert max(compute_totals(-20).values()) < 1e-4
    assert [name for name, total in compute_totals(5).items() if total > 1] == ["confidence"]
    swapped_totals = compute_totals(-20, similarities[..., ::-1])
    assert [name for name, total in swapped_totals.items() if total > 1] == ["side"]


@pytest.fixture(scope="module")
def segmenter():
    model = build_recurrent_segmenter(width=1, residual_blocks=0)
    assign_weights(model, get_trained_weights(model) | zoo.read_weights("segmenter_fast"), Path())
    return model


def test_the_unrolled_model_segments_a_sequence_with_the_fast_segmenter_weights(segmenter):
    frame = render_frames([create_pose(240)] * 2)[0]
    source = SourceSampler([convert_tracks([ObjectTrack("ring", [lambda: frame])])], 3)
    example = SequenceSampler(source, 224, 3)(np.random.default_rng(0))
    batch = {name: tf.constant(values[None]) for name, values in example.items()}
    outputs = run_forward_pass(UnrolledSegmenter(segmenter), batch)
    assert np.min(compute_mask_ious(batch, outputs["mask"])) > 0.85
    assert outputs["quality"].shape == (1, 3, 2)


def test_a_keras_file_restores_the_model(segmenter, tmp_path):
    inputs = {
        name: RNG.random((1, *x.shape[1:]), np.float32) for name, x in segmenter.input.items()
    }
    segmenter.save(tmp_path / "segmenter.keras")
    restored = keras.saving.load_model(tmp_path / "segmenter.keras")
    np.testing.assert_allclose(restored(inputs)["mask"], segmenter(inputs)["mask"], atol=1e-4)
