"""The verifier's matching and loss, on patches whose true matches are known."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from coinkeras.models.tdid.color_histogram import COLOR_BIN_COUNT
from coinkeras.models.tdid.patch_features import TOKEN_EMBEDDING_SIZE
from coinkeras.models.tdid.patch_matching import match_patches
from coinkeras.models.tdid.verifier import VerifierParts, build_verifier, decode_verifier_outputs
from coinkeras.models.tdid.verifier_loss import compute_verifier_loss

RNG = np.random.default_rng(0)
# Indices of match statistics and of match maps. Scores are those of the deep tokens.
MAX_SCORE, ALIGNED_SCORE, INLIER_FRACTION, AREA_SCALE = 0, 8, 16, 18
MAX_MAP, COVERAGE_MAP = 0, 16


def sample_patches(*shape):
    parts = [RNG.normal(size=(*shape, TOKEN_EMBEDDING_SIZE)) for _ in range(2)] + [
        RNG.random((*shape, COLOR_BIN_COUNT))
    ]
    return np.float32(
        np.concatenate([x / np.linalg.norm(x, axis=-1)[..., None] for x in parts], -1)
    )


def match_template(crop, template):
    weights = np.ones((1, 1, 16), np.float32)
    maps, statistics = match_patches(
        crop.reshape(1, 36, -1), template.reshape(1, 1, 16, -1), weights
    )
    return maps[0].numpy(), statistics[0].numpy()


def test_maximum_similarities_equal_a_brute_force_search():
    crop, template = sample_patches(6, 6), sample_patches(16)
    maps, statistics = match_template(crop, template)
    similarity = np.array(
        [
            [a[:TOKEN_EMBEDDING_SIZE] @ b[:TOKEN_EMBEDDING_SIZE] for b in template]
            for a in crop.reshape(36, -1)
        ]
    )
    np.testing.assert_allclose(maps[..., MAX_MAP].ravel(), similarity.max(1), atol=1e-5)
    assert statistics[MAX_SCORE] == pytest.approx(similarity.max(0).mean(), abs=1e-5)


def test_translated_template_is_aligned_and_a_permuted_template_is_not():
    crop, template = sample_patches(6, 6), sample_patches(4, 4)
    crop[2:, :4] = template
    maps, statistics = match_template(crop, template)
    assert statistics[[MAX_SCORE, ALIGNED_SCORE, INLIER_FRACTION, AREA_SCALE]] == pytest.approx(
        1, abs=0.1
    )
    np.testing.assert_array_equal(
        maps[..., COVERAGE_MAP] > 0.25, np.pad(np.ones((4, 4)), [(2, 0), (0, 2)])
    )

    _, statistics = match_template(crop, RNG.permutation(template.reshape(16, -1)))
    assert statistics[MAX_SCORE] == pytest.approx(1)
    assert max(statistics[[ALIGNED_SCORE, INLIER_FRACTION]]) < 0.5


def test_offsets_with_zero_loss_decode_to_the_true_box():
    box, true_box = np.float32([[100, 50, 140, 70]]), np.float32([[0.25, 0, 1.5, 1]])
    high_logit = tf.constant([[20.0]])
    outputs = {"same": high_logit, "fits": high_logit, "shifts": tf.constant([[0.25, 0, 0.5, 0]])}
    batch = {"true_box": true_box, "mask": np.ones((1, 8, 8), np.float32)}
    terms = compute_verifier_loss(batch, outputs | {"mask": tf.fill((1, 8, 8, 1), 20.0)})
    np.testing.assert_allclose(list(terms.values()), [(0, 1)] * 4, atol=1e-5)
    refined_box, score = decode_verifier_outputs(outputs, box)
    assert (refined_box.numpy().tolist(), float(score[0])) == ([[110, 50, 160, 70]], 1)


def test_keras_file_round_trip_preserves_the_outputs(tmp_path):
    model = build_verifier(grid=2)
    inputs = {k: RNG.random((2, *x.shape[1:]), np.float32) for k, x in model.input.items()}
    model.save(tmp_path / "verifier.keras")
    loaded_model = keras.saving.load_model(tmp_path / "verifier.keras")
    np.testing.assert_allclose(loaded_model(inputs)["mask"], model(inputs)["mask"], atol=1e-5)
    assert VerifierParts(loaded_model).grid_size == 2
