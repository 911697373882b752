"""TDID's layers against NumPy reference implementations, and the whole model."""

from itertools import product

import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy.ndimage import map_coordinates
from scipy.special import log_softmax
from scipy.stats import zscore

from coinkeras.errors import InputError
from coinkeras.models.tdid import thesis_layers
from coinkeras.models.tdid.thesis import (
    ThesisTdidParts,
    build_multi_target_model,
    build_thesis_tdid,
)
from coinkeras.models.tdid.thesis_initialization import initialize_heads
from coinkeras.models.tdid.thesis_loss import compute_tdid_loss, match_anchors, sample_anchors

RNG = np.random.default_rng(0)


def sample_normal(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def test_target_pooling_takes_the_maximum_of_each_quadrant_without_padding():
    cells = [(5, 4), (1, 3), (0, 0)]
    features = np.full((3, 6, 6, 2), 100, np.float32)
    expected = []
    for view, (h, w) in zip(features[:2], cells, strict=False):
        view[:h, :w] = sample_normal(h, w, 2) - 5
        halves = [[slice(0, -(-n // 2)), slice(n // 2, n)] for n in (h, w)]
        expected.append(
            np.concatenate([view[quadrant].max((0, 1)) for quadrant in product(*halves)])
        )
    pooled = thesis_layers.TargetQuadrantPooling(16)(features, 16 * np.array([cells], np.int32))
    np.testing.assert_array_equal(pooled[0], [*expected, expected[0]])


def test_joint_embedding_uses_the_maximum_over_space_and_views():
    scene, views = sample_normal(2, 3, 4, 5), sample_normal(2, 3, 20)
    features = thesis_layers.JointEmbeddingFeatures()(scene, views)
    for b, y, x, c in np.ndindex(scene.shape):
        target = views[b, :, c::5].max()
        expected = scene[b, y, x, c] * target, abs(scene[b, y, x, c] - target), scene[b, y, x, c]
        actual = [np.asarray(features[name])[b, y, x, c] for name in ("cc", "diff", "img")]
        assert actual == pytest.approx(expected)


def test_normalized_joint_embedding_sums_to_the_pearson_correlation():
    scene, views = sample_normal(1, 1, 1, 50), sample_normal(1, 3, 200)
    target = views.reshape(-1, 50).max(0)
    features = thesis_layers.JointEmbeddingFeatures(normalized=True)(scene, views)
    std, expected_difference = thesis_layers.FEATURE_STD, zscore(scene.ravel()) - zscore(target)
    expected_correlation = np.corrcoef(scene.ravel(), target)[0, 1]
    assert np.mean(features["cc"]) / std**2 == pytest.approx(expected_correlation, abs=1e-3)
    assert np.ravel(features["signed_diff"]) / std == pytest.approx(expected_difference, abs=1e-3)
    assert np.ravel(features["diff"]) / std == pytest.approx(abs(expected_difference) - 1, abs=1e-3)


def test_roi_correlation_is_the_maximum_over_views():
    regions, views = sample_normal(2, 3, 7, 7, 4), sample_normal(2, 5, 16)
    expected = [
        np.max([np.tile(region, 4) * view for view in views[b]], 0)
        for b in range(2)
        for region in regions[b]
    ]
    np.testing.assert_allclose(thesis_layers.RoiCorrelation()(regions, views), expected, atol=1e-6)


def test_roi_pooling_is_the_maximum_of_four_samples_per_bin():
    features, box = sample_normal(1, 9, 12, 1), (20.0, 35.0, 150.0, 110.0)
    xs, ys = (box[i] + (np.arange(14) + 0.5) / 14 * (box[i + 2] - box[i]) for i in (0, 1))
    coordinates = np.meshgrid(ys / 16 - 0.5, xs / 16 - 0.5, indexing="ij")
    expected = (
        map_coordinates(features[0, ..., 0], coordinates, order=1).reshape(7, 2, 7, 2).max((1, 3))
    )
    pooled = thesis_layers.RoiPooling(16)(features, np.float32([[box]]))
    np.testing.assert_allclose(pooled[0, 0, ..., 0], expected, atol=1e-4)


def test_anchors_are_in_row_major_cell_order():
    anchors = (
        thesis_layers.AnchorGenerator(16)(sample_normal(1, 2, 3, 1)).numpy().reshape(2, 3, 4, 3, 4)
    )
    for row, column, scale, ratio in np.ndindex(anchors.shape[:4]):
        x0, y0, x1, y1 = anchors[row, column, scale, ratio]
        assert [x0 + x1, y0 + y1] == pytest.approx([32 * column + 16, 32 * row + 16], abs=1e-3)
        assert (x1 - x0) * (y1 - y0) == pytest.approx((16 * 2**scale) ** 2, rel=1e-4)
        assert (y1 - y0) / (x1 - x0) == pytest.approx(2.0 ** (ratio - 1), rel=1e-4)


def build_boxes(*spans):
    """Build boxes of equal height from (x0, x1) spans, so that their IoU is that of the spans."""
    return np.float32([[(a, 0, b, 10) for a, b in spans]])


def test_anchors_are_labeled_by_iou_thresholds():
    anchors = build_boxes((0, 10), (0, 7), (0, 5), (0, 2), (50, 54), (100, 110), (200, 210))
    labels, matched_boxes = match_anchors(
        anchors, build_boxes((0, 10), (50, 60), (0, 0)), build_boxes((100, 108)), 0.6, 0.3
    )
    assert labels.numpy().tolist() == [[1, 1, -1, 0, 1, -1, 0]]
    assert matched_boxes[0, 4].numpy().tolist() == [50, 0, 60, 10]


@pytest.mark.parametrize(("positive_count", "expected_count"), [(0, 0), (40, 40), (400, 150)])
def test_sampling_keeps_300_anchors_of_which_at_most_half_are_positive(
    positive_count, expected_count
):
    labels = np.int32([[1] * positive_count + [-1] * 50 + [0] * 600])
    sampled = sample_anchors(tf.constant(labels), RNG.permutation(labels.size)[None], 300).numpy()
    assert ((sampled == 1).sum(), (sampled == 0).sum()) == (expected_count, 300 - expected_count)
    assert (sampled == labels)[sampled >= 0].all()


def test_loss_of_a_pair_is_summed_cross_entropy_plus_ten_times_smooth_l1():
    logits, offsets = sample_normal(1, 3, 2), np.float32([[[0.1, 0, 0.5, 3]] * 3])
    outputs = {
        "logits": logits,
        "offsets": offsets,
        "anchors": build_boxes((0, 10), (0, 5), (50, 60)),
    }
    batch = {
        "truths": build_boxes((1, 11)),
        "ignored": build_boxes((0, 0)),
        "sampling_noise": sample_normal(1, 8),
    }
    terms = compute_tdid_loss(batch, {f"rpn_{name}": tf.constant(x) for name, x in outputs.items()})
    log_probabilities = log_softmax(logits[0], axis=1)
    assert np.array(terms["rpn_class"]) == pytest.approx(
        [-log_probabilities[0, 1] - log_probabilities[2, 0], 1], rel=1e-5
    )
    assert np.array(terms["rpn_box"]) == pytest.approx([10 * (0.125 + 2.5), 1], rel=1e-5)
    del batch["sampling_noise"]
    terms = compute_tdid_loss(
        batch, {f"rpn_{name}": tf.constant(x) for name, x in outputs.items()}, 3.0
    )
    assert np.array(terms["rpn_class"]) == pytest.approx(
        [-3 * log_probabilities[0, 1] - log_probabilities[2, 0], 1], rel=1e-5
    )


@pytest.fixture(scope="module")
def model():
    keras.utils.set_random_seed(0)
    model = build_thesis_tdid("resnet18", width=8, proposals=3, normalized=True)
    for weight in ThesisTdidParts(model).heads.model.trainable_weights:
        weight.assign_add(0.05 * sample_normal(*weight.shape))
    return model


VIEWS = RNG.uniform(0, 255, (3, 48, 64, 3)).astype(np.float32)
SIZES = np.int32([(48, 32), (32, 64), (0, 0)])
SCENE = RNG.uniform(0, 255, (1, 64, 80, 3)).astype(np.float32)


def compute_logits(model, order, views=VIEWS):
    inputs = {"scene": SCENE, "views": views[None, order], "sizes": SIZES[None, order]}
    outputs = model(inputs | {"regions": np.float32([[(5, 5, 50, 40)]])})
    return np.concatenate([outputs["rpn_logits"], outputs["head_logits"]], 1)


def test_logits_are_invariant_to_view_order_duplicates_and_padding(model):
    expected = compute_logits(model, [0, 1])
    changed_padding = VIEWS.copy()
    changed_padding[0, :, 32:] = changed_padding[1, 32:] = 255
    for order, views in (([1, 0], VIEWS), ([0, 1, 1, 0], VIEWS), ([0, 1, 2], changed_padding)):
        np.testing.assert_allclose(compute_logits(model, order, views), expected, atol=1e-4)
    assert abs(compute_logits(model, [0]) - expected).max() > 1e-3


def test_multi_target_model_equals_the_model_on_each_pair(model):
    inputs = {
        "scene": RNG.uniform(0, 255, (2, 32, 48, 3)).astype(np.float32),
        "views": RNG.uniform(0, 255, (2, 2, 1, 128, 256, 3)).astype(np.float32),
        "sizes": RNG.integers(32, 128, (2, 2, 1, 2), np.int32),
        "regions": np.tile(np.float32([5, 5, 40, 30]), (2, 2, 1, 1)),
    }
    logits = build_multi_target_model(model, 2, 1, 1)(inputs)["head_logits"]
    pair = {name: x[:1, 1] for name, x in inputs.items()} | {"scene": inputs["scene"][:1]}
    np.testing.assert_allclose(logits[1], model(pair)["head_logits"][0], atol=1e-3)


def test_box_head_runs_on_as_many_proposals_as_in_training(model):
    heads = ThesisTdidParts(model).heads
    features, views = tf.constant(sample_normal(20, 20, 256)), tf.constant(sample_normal(1, 1024))
    detections = heads.detect_target(features, views, 10)
    assert 1 <= np.count_nonzero(detections.scores) <= 3


def test_keras_file_round_trip_preserves_the_outputs_of_the_model_and_its_parts(model, tmp_path):
    model.save(tmp_path / "tdid.keras")
    loaded_model = keras.saving.load_model(tmp_path / "tdid.keras")
    np.testing.assert_allclose(
        compute_logits(loaded_model, [0, 1]), compute_logits(model, [0, 1]), atol=1e-5
    )
    np.testing.assert_allclose(
        *(ThesisTdidParts(m).extract_target_features(VIEWS[0]) for m in (loaded_model, model)),
        atol=1e-5,
    )


def test_embedding_features_and_box_head_are_optional():
    model = build_thesis_tdid("mobilenetv3", ["img", "diff"], False, width=4, pretrained=False)
    heads = ThesisTdidParts(model).heads
    assert set(heads.embedding_convs) == {"img", "diff"}
    assert heads.box_detection_head is None
    assert set(model.output) == {"rpn_logits", "rpn_offsets", "rpn_anchors"}
    with pytest.raises(InputError, match="img, cc, diff"):
        build_thesis_tdid(embedding=["sum"])


def test_initialization_standardizes_scene_and_target_features(model):
    heads, features, pooled = (
        ThesisTdidParts(model).heads,
        3 + 2 * sample_normal(99, 256),
        sample_normal(99, 256),
    )
    initialize_heads(heads, features, np.tile(20 + 5 * pooled, 4))
    scene = heads.scene_normalizers[0](features[None, None]).numpy()
    views = heads.view_normalizers[0](np.tile(20 + 5 * pooled, 4)[None]).numpy()
    assert [scene.mean(), views.mean()] == pytest.approx([0, 0], abs=1e-3)
    assert scene.std() == pytest.approx(views.std(), rel=0.01)
