import copy
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import tensorflow as tf

from coinkeras import Detector
from coinkeras.augmentation.compositing import compute_mask_box
from coinkeras.augmentation.rendering.demo_clip import draw_demo_clip
from coinkeras.export.detector import export_detector

PRESETS = ("fast", "thesis")  # `accurate` is the graph of `fast` with other options.
NAMES = ("Münze", "patch")
fast_preset_only = pytest.mark.parametrize("export_case", ["fast"], indirect=True)


def encode_png(image):
    return tf.io.encode_png(image).numpy()


@pytest.fixture(scope="module")
def images():
    """Two small scenes, and two targets: an RGBA and an RGB view, and a background patch."""
    image, labels, _ = next(iter(draw_demo_clip()))
    x, y, w, h = compute_mask_box(labels)
    rgba_view = np.dstack([image, np.uint8(labels > 0) * 255])[y : y + h, x : x + w]
    scenes = [cv2.resize(image, (256, 144)), cv2.resize(image[:, 426::-1], (113, 127))]
    views = [[rgba_view, image[y : y + h, x : x + w - 9]], [image[:90, -120:]]]
    return SimpleNamespace(scenes=scenes, views=dict(zip(NAMES, views, strict=True)))


@pytest.fixture(params=PRESETS)
def export_case(request, export_cache, images, load_saved_model, tmp_path_factory):
    """A preset's detector and its export, each built once. `thesis` is exported with no targets."""
    if request.param not in export_cache:
        detector = Detector.from_preset(request.param, threshold=0.0, looks=3, max_side=256)
        for name, views in images.views.items() if request.param == "fast" else ():
            detector.add_target(name, views)
        view = images.views[NAMES[0]][0]
        directory = export_detector(detector, tmp_path_factory.mktemp("export"), view)
        # The presets differ only in the graph that all signatures share.
        export = load_saved_model(
            directory, signature_name=None if request.param == "fast" else "serving_default"
        )
        export_cache[request.param] = SimpleNamespace(
            preset=request.param, detector=detector, export=export
        )
    return export_cache[request.param]


def assert_row_equals(detections, outputs, row):
    count = outputs["count"][row]
    assert count == len(detections) > 0
    assert [name.decode() for name in outputs["targets"][row]] == detections.targets + [""] * (
        100 - count
    )
    for name, tolerance in (("boxes", 0.05), ("scores", 1e-3)):
        np.testing.assert_allclose(
            outputs[name][row, :count], getattr(detections, name), atol=tolerance
        )
        assert not outputs[name][row, count:].any()


@fast_preset_only
def test_exported_targets_match_the_python_detector(export_case, images):
    outputs = export_case.export(
        "serving_default", image_bytes=[encode_png(scene) for scene in images.scenes]
    )
    for row, scene in enumerate(images.scenes):
        assert_row_equals(export_case.detector.detect(scene), outputs, row)


def test_each_batch_row_can_send_different_targets(export_case, images):
    (a, b), (c,) = ([encode_png(view) for view in views] for views in images.views.values())
    first, second = (f"target={name}".encode() for name in NAMES)
    outputs = export_case.export(
        "detect_target" if export_case.detector.targets else "serving_default",
        image_bytes=[encode_png(scene) for scene in images.scenes],
        views_bytes=[[first, a, second, c, first, b], [b"", a, b, b"", b"", b""]],
    )
    for row, targets in enumerate([images.views, {"target": images.views[NAMES[0]]}]):
        detector = copy.copy(export_case.detector)  # It shares the traced graphs.
        for name, views in targets.items():
            detector.add_target(name, views)
        for other in set(detector.targets) - set(targets):
            detector.remove_target(other)
        assert_row_equals(detector.detect(images.scenes[row]), outputs, row)


def test_saved_model_meets_the_tf_serving_constraints(export_case):
    export_case.export.assert_meets_rest_rules()
    weights = {id(v): v for model in export_case.detector.graph.models for v in model.weights}
    stored_tensors = list(weights.values())
    if export_case.detector.targets:
        stored_tensors += tf.nest.flatten(export_case.detector.encoded_views.encodings)
    export_case.export.assert_stock_ops_and_weights_once(
        sum(x.numpy().nbytes for x in stored_tensors)
    )


@fast_preset_only
def test_raw_signatures_match_the_encoded_signatures(export_case, images):
    scene, view = images.scenes[0], images.views[NAMES[0]][0]
    assert_row_equals(
        export_case.detector.detect(scene), export_case.export("detect_raw", image=scene[None]), 0
    )
    padded = np.pad(view[None], [(0, 1), (0, 9), (0, 5), (0, 0)])
    export_case.export.assert_outputs_match(
        export_case.export("detect_target_raw", image=scene[None], views=padded[None]),
        export_case.export(
            "detect_target", image_bytes=[encode_png(scene)], views_bytes=[[encode_png(view)]]
        ),
    )


@fast_preset_only
def test_one_pixel_scene_has_finite_outputs(export_case):
    outputs = export_case.export("detect_raw", image=np.zeros((1, 1, 1, 3), np.uint8))
    assert all(np.isfinite(outputs[name]).all() for name in ("boxes", "scores"))


@fast_preset_only
def test_invalid_requests_name_the_cause(export_case, images):
    valid_png = encode_png(images.scenes[0])
    for image, views, message in [
        (b"junk", [valid_png], "image_bytes is damaged"),
        (valid_png, [valid_png, b"junk"], "views_bytes is damaged"),
        (valid_png, [b"", b""], "from 1 to 200 views"),
        (valid_png, [encode_png(np.zeros((9, 9, 4), np.uint8))], "fully transparent"),
    ]:
        with pytest.raises(tf.errors.InvalidArgumentError, match=message):
            export_case.export("detect_target", image_bytes=[image], views_bytes=[views])


def test_saved_model_runs_in_tensorflow_2_15_and_in_the_c_loader(export_case, tf215_python):
    export_case.export.assert_other_runtimes_match()
