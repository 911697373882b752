"""`.keras` files of the release load, and their models predict the release's outputs."""

import json
import re
import zipfile
from pathlib import Path

import keras
import pytest

from coinkeras import zoo
from coinkeras.models.segmenter.loss import IgnoreLabelCrossEntropy
from tests.stored_formats.keras_files import assert_outputs_match, write_keras_file

MANIFEST_NAMES = ("segmenter_fast", "segmenter_vgg16", "tdid_fast", "tdid_vgg16", "dinov2_small")


def test_a_complete_file_predicts_the_same(expected):
    model = keras.saving.load_model("keras/tdid_verifier.keras")
    assert_outputs_match(model, expected["keras_outputs"]["tdid_verifier"])
    assert_outputs_match(
        zoo.load("keras/tdid_verifier.keras"), expected["keras_outputs"]["tdid_verifier"]
    )


@pytest.mark.parametrize("name", MANIFEST_NAMES)
def test_a_file_with_seeded_weights_predicts_the_same(name, expected):
    write_keras_file(json.loads(Path(f"keras/{name}.json").read_text()), "model.keras")
    model = keras.saving.load_model("model.keras")
    if name in ("segmenter_vgg16", "tdid_vgg16"):  # Its record is inferred.
        assert_outputs_match(zoo.load("model.keras"), expected["keras_outputs"][name])
    if name == "segmenter_fast":
        assert zoo.read_record("model.keras").arguments == {"size": 224}
    Path("model.keras").unlink()  # Up to 90 MB, which pytest would retain.
    assert_outputs_match(model, expected["keras_outputs"][name])
    if name == "segmenter_vgg16":  # It was saved after `compile` and `fit`.
        assert isinstance(model.loss, IgnoreLabelCrossEntropy)
        assert not model.get_layer("backbone").trainable


def test_the_files_cover_every_class_that_the_release_registered(expected):
    configs = [Path(f"keras/{name}.json").read_text() for name in MANIFEST_NAMES]
    configs.append(zipfile.Path("keras/tdid_verifier.keras", "config.json").read_text())
    class_names = set(re.findall(r"coinkeras>\w+", "".join(configs)))
    assert sorted(class_names) == expected["registered_classes"]
    assert len(class_names) == 33
