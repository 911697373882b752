"""Every checkpoint goes through load, predict, fit, save, reload and use, at tiny sizes."""

import re
import shutil

import keras
import numpy as np
import pytest

import coinkeras
from coinkeras import zoo
from coinkeras.detection.presets import list_required_checkpoints
from coinkeras.jobs.recipes import tdid_verifier_examples
from coinkeras.zoo.architectures import get_architecture
from coinkeras.zoo.weights import get_named_layers
from tests.media import draw_disc_labels, render_labels
from tests.products import draw_product, draw_scene, write_detection_dataset
from tests.stored_formats.keras_files import sample_outputs
from tests.training.datasets import write_segmentation_dataset

INSTANCES = [("cola", (6, 8, 54, 36))]
TINY_RECIPE_OPTIONS = {
    "recurrent_segmenter": {"frame_count": 2},
    "thesis_segmenter": {"crop": 32},
    "tdid_fast": {"scene": 64, "targets": 1, "views": 1, "validation_scenes": 0},
    "tdid_thesis": {"scene": 64, "targets": 1, "views": 1, "validation_scenes": 0},
    "tdid_verifier": {"casts": 1, "families": 0, "whitening_views": 2},
}


@pytest.fixture(autouse=True)
def reduce_verifier_data(monkeypatch):
    monkeypatch.setattr(tdid_verifier_examples, "SCENES_PER_SERIES", 1)
    monkeypatch.setattr(tdid_verifier_examples, "MAX_VIEW_COUNT", 1)
    monkeypatch.setattr(tdid_verifier_examples, "TARGETS_PER_SERIES", 1)


def write_dataset(task, root):
    if task == "tracking":
        return write_segmentation_dataset(root, 2)
    write_detection_dataset(root, [[("cola", (20, 30, 90, 60))]] * 2)
    shutil.rmtree(root / "targets")
    return root


def assert_weight_names_are_explicit_and_unique(model):
    layers = get_named_layers(model)
    assert sum(len(layer.weights) for layer in layers.values()) == len(model.weights)
    for path, layer in layers.items():
        names = [variable.name for variable in layer.weights]
        assert len(set(names)) == len(names), path
        assert not any(re.fullmatch(r"variable(_\d+)?|\d+", name) for name in names), path


def assert_tracker_works(path):
    labels = draw_disc_labels(0)
    prompt = (render_labels(labels), labels > 0)
    tracker = coinkeras.Tracker.from_preset(str(path), obverse=prompt, views=1, steps=0)
    assert tracker.config.checkpoint == str(path)
    assert tracker.step(prompt[0]).visible


def assert_detector_works(path):
    options = {"threshold": 0, "looks": 1, "second_looks": 1, "max_looks": 1}
    detector = coinkeras.Detector.from_preset(path, **options)
    assert str(path) in list_required_checkpoints(detector.graph.config)
    detector.add_target("cola", draw_product("cola"))
    assert set(detector.detect(draw_scene(INSTANCES, (96, 96))).targets) == {"cola"}


@pytest.mark.parametrize("name", zoo.list_checkpoints())
def test_load_predict_fit_save_reload_and_use(name, tmp_path):
    record, model = zoo.read_record(name), zoo.load(name)
    assert_weight_names_are_explicit_and_unique(model)
    parent_outputs, parent_weights = sample_outputs(model), model.get_weights()
    assert all(np.isfinite(output).all() for output in parent_outputs)

    root = write_dataset(record.task, tmp_path / "data")
    options = TINY_RECIPE_OPTIONS.get(get_architecture(record.architecture).recipe, {})
    dataset = coinkeras.build_dataset(model, root, batch_size=1, steps_per_epoch=1, **options)
    np.testing.assert_equal(model.get_weights(), parent_weights)
    model.compile(keras.optimizers.Adam(1e-5), run_eagerly=True)
    (loss,) = model.fit(dataset, shuffle=False, verbose=0).history["loss"]
    outputs = sample_outputs(model)
    assert 0 < loss < np.inf and outputs != parent_outputs

    model.save(path := tmp_path / "model.keras")
    reloaded_model = keras.saving.load_model(path)
    assert sample_outputs(reloaded_model) == outputs
    assert reloaded_model.record == zoo.read_record(path) == model.record
    assert (model.record.role, model.record.thresholds) == (record.role, record.thresholds)
    assert not model.record.scores

    (assert_tracker_works if record.task == "tracking" else assert_detector_works)(path)
    path.unlink()  # Up to 90 MB, which pytest would retain.
