"""The shipped detectors, on synthetic product labels."""

from contextlib import contextmanager

import cv2
import numpy as np
import pytest
import tensorflow as tf

import coinkeras
from coinkeras import Annotation, InputError
from coinkeras.common.storage.tensor_file import read_tensors, write_tensors
from coinkeras.models.tdid.fast import FastTdidParts
from coinkeras.models.tdid.verifier import VerifierParts
from tests.products import compute_box_iou, draw_product, draw_scene

COLA_BOX, MINT_BOX = (20, 30, 90, 60), (150, 110, 75, 50)
SCENE = draw_scene([("cola", COLA_BOX), ("mint", MINT_BOX)])


@pytest.fixture(scope="module")
def shared_detector():
    return coinkeras.Detector.from_preset("fast")


@pytest.fixture
def detector(shared_detector):
    for name in shared_detector.targets:
        shared_detector.remove_target(name)
    shared_detector.add_target("cola", draw_product("cola"))
    return shared_detector


@pytest.fixture
def targets_path(tmp_path):
    return tmp_path / "targets.safetensors"


@contextmanager
def perturb_weights(detector):
    """Temporarily change the trained weights that encode a view, as retraining does."""
    proposal_network, verifier, _ = detector.graph.models
    variables = (
        FastTdidParts(proposal_network).embedder.weights
        + VerifierParts(verifier).patch_embedder.weights
    )
    originals, rng = [variable.numpy() for variable in variables], np.random.default_rng(0)
    for variable, original in zip(variables, originals, strict=True):
        variable.assign(original * rng.uniform(0.9, 1.1, original.shape))
    try:
        yield
    finally:
        for variable, original in zip(variables, originals, strict=True):
            variable.assign(original)


def assert_detects(detections, *expected_instances):
    assert sorted(detections.targets) == sorted(name for name, _ in expected_instances)
    for name, box in expected_instances:
        boxes = detections.boxes[np.array(detections.targets) == name]
        assert max(compute_box_iou(box, detected_box) for detected_box in boxes) > 0.6


def assert_detections_equal(actual, expected):
    assert actual.targets == expected.targets
    assert len(actual) > 0
    np.testing.assert_allclose(actual.boxes, expected.boxes, atol=0.01)
    np.testing.assert_allclose(actual.scores, expected.scores, atol=1e-4)


def test_present_targets_are_detected_and_an_absent_target_is_not(detector):
    detector.add_target("mint", [draw_product("mint")])
    detector.add_target("milk", [draw_product("milk")])
    assert_detects(detector.detect(SCENE), ("cola", COLA_BOX), ("mint", MINT_BOX))
    assert_detects(detector.detect(draw_scene([])))


@pytest.mark.parametrize("gap", [0, 8, 70])
def test_grid_of_twelve_instances_is_detected_at_any_spacing(detector, gap):
    corners = [(30 + (72 + gap) * i, 30 + (48 + gap) * j) for i in range(4) for j in range(3)]
    instances = [("cola", (*corner, 72, 48)) for corner in corners]
    assert_detects(
        detector.detect(draw_scene(instances, (352 + 3 * gap, 224 + 2 * gap))), *instances
    )


@pytest.mark.parametrize(
    ("size", "box"), [((4000, 3000), (2900, 700, 120, 80)), ((800, 600), (100, 90, 540, 360))]
)
def test_very_small_and_very_large_objects_are_detected(detector, size, box):
    assert_detects(detector.detect(draw_scene([("cola", box)], size)), ("cola", box))


@pytest.mark.parametrize("shape", [(1, 1, 3), (3, 900, 3), (40, 40), (40, 40, 4)])
def test_degenerate_scenes_have_no_detections(detector, shape):
    assert len(detector.detect(np.zeros(shape, np.uint8))) == 0


def test_transparent_scene_pixels_are_ignored(detector):
    assert len(detector.detect(np.dstack([SCENE, np.zeros(SCENE.shape[:2], np.uint8)]))) == 0


def test_every_view_format_is_equivalent_to_a_tight_crop(detector):
    expected, margins = detector.detect(SCENE), ((30, 50), (70, 10), (0, 0))
    image, mask = draw_scene([("cola", (40, 50, 120, 80))]), np.zeros((192, 256), bool)
    mask[50:130, 40:160] = True
    for view in (
        np.pad(draw_product("cola"), margins, constant_values=255),
        np.pad(draw_product("cola"), margins),
        np.dstack([image, mask * np.uint8(255)]),
        Annotation(image, box=(40, 50, 120, 80)),
        Annotation(image, mask),
    ):
        detector.add_target("cola", view)
        assert_detections_equal(detector.detect(SCENE), expected)


def test_detections_are_invariant_to_view_order_and_duplicates(detector):
    front, corner = draw_product("cola"), draw_product("cola")[:60, :90]
    detector.add_target("cola", [front, corner])
    expected = detector.detect(SCENE)
    detector.add_target("cola", [corner, corner, front, corner])
    assert_detections_equal(detector.detect(SCENE), expected)


def test_invalid_calls_raise_input_error_and_keep_the_targets(detector):
    for call, message in (
        (lambda: detector.add_target("cola", []), "Add at least one view"),
        (lambda: detector.add_target("cola", draw_product("cola") / 255), "uint8"),
        (lambda: detector.remove_target("colla"), "Did you mean cola"),
        (lambda: detector.detect(SCENE[None]), "shape"),
        (lambda: coinkeras.Detector.from_preset("fsat"), "Did you mean fast"),
        (lambda: coinkeras.Detector.from_preset("segmenter_vgg16"), "for tracking"),
        (lambda: coinkeras.Detector.from_preset(verifier="tdid_fast"), "expected a tdid_verifier"),
        (lambda: coinkeras.Detector.from_preset(threshold=50), "from 0 to 1"),
    ):
        with pytest.raises(InputError, match=message):
            call()
    assert_detects(detector.detect(SCENE), ("cola", COLA_BOX))
    detector.remove_target("cola")
    with pytest.raises(InputError, match="no targets"):
        detector.detect(SCENE)


def test_accurate_preset_loads_targets_that_the_fast_preset_saved(detector, targets_path):
    detector.save_targets(targets_path)
    accurate = coinkeras.Detector.from_preset("accurate", looks=4, second_looks=2)
    accurate.load_targets(targets_path)
    detections = accurate.detect(SCENE)
    assert_detects(detections, ("cola", COLA_BOX))
    accurate.add_target("cola", draw_product("cola"))
    assert_detections_equal(detections, accurate.detect(SCENE))


def test_saved_targets_load_without_encoding(detector, targets_path, monkeypatch):
    detector.add_target("mint/é", draw_product("mint"))
    expected = detector.detect(SCENE)
    detector.save_targets(targets_path)
    monkeypatch.setattr(detector.traced, "encode_view", None)
    detector.remove_target("cola")
    assert detector.detect(SCENE).targets == ["mint/é"]
    detector.load_targets(targets_path)
    assert_detections_equal(detector.detect(SCENE), expected)


def test_saved_targets_are_reencoded_after_the_weights_change(detector, targets_path):
    # The crop removes the white margin. A second crop would also remove the black frame.
    framed = np.pad(draw_product("cola"), ((6, 6), (6, 6), (0, 0)))
    views = {
        "cola": [np.pad(framed, ((9, 9), (9, 9), (0, 0)), constant_values=255)],
        "mint": [
            np.dstack([draw_product("mint"), np.tri(80, 120, 70, np.uint8) * 200]),
            draw_product("mint"),
        ],
    }
    for name, images in views.items():
        detector.add_target(name, images)
    detector.save_targets(targets_path)
    stale_encodings = detector.encoded_views.encodings
    with perturb_weights(detector):
        detector.load_targets(targets_path)
        loaded_views, detections = detector.encoded_views, detector.detect(SCENE)
        for name, images in views.items():
            detector.add_target(name, images)
        tf.nest.map_structure(np.testing.assert_array_equal, loaded_views, detector.encoded_views)
        assert_detections_equal(detections, detector.detect(SCENE))
    assert not np.allclose(
        loaded_views.encodings.appearance.descriptor,
        stale_encodings.appearance.descriptor,
        atol=1e-4,
    )


def test_downscaled_view_gives_nearly_the_same_detections(detector, targets_path):
    detector.add_target("cola", cv2.resize(draw_product("cola"), (1500, 1000)))
    detector.save_targets(targets_path)
    with perturb_weights(detector):
        detector.add_target("cola", cv2.resize(draw_product("cola"), (1500, 1000)))
        expected = detector.detect(SCENE)
        detector.load_targets(targets_path)
        actual = detector.detect(SCENE)
    assert actual.targets == expected.targets == ["cola"]
    np.testing.assert_allclose(actual.boxes, expected.boxes, atol=0.5)
    np.testing.assert_allclose(actual.scores, expected.scores, atol=0.005)


def test_targets_without_views_are_preserved_when_saved_again(detector, targets_path):
    detector.save_targets(targets_path)
    tensors, notes = read_tensors(targets_path)
    encodings = {key: values for key, values in tensors.items() if "/views/" not in key}
    write_tensors(targets_path, encodings, notes | {"format": "coinkeras targets 2"})
    detector.load_targets(targets_path)
    detector.add_target("mint", draw_product("mint"))
    expected = detector.detect(SCENE)

    detector.save_targets(targets_path)

    for name in detector.targets:
        detector.remove_target(name)
    with perturb_weights(detector), pytest.raises(InputError, match="no views of 'cola'"):
        detector.load_targets(targets_path)
    assert detector.targets == []
    detector.load_targets(targets_path)
    assert_detections_equal(detector.detect(SCENE), expected)
