"""`build_dataset`, `ValidationCallback` and `.keras` files. See also tests/zoo/test_contract.py."""

import subprocess
import sys
from dataclasses import replace

import keras
import numpy as np
import pytest
import tensorflow as tf

import coinkeras
from coinkeras import InputError, zoo
from tests.training.datasets import write_segmentation_dataset

# The first import must not load Keras, and no other may name a module of the package.
MIRRORED_SCRIPT = """
import sys, coinkeras
assert not {"keras", "tensorflow"} & sys.modules.keys()
import keras, numpy as np, tensorflow as tf

tf.random.set_seed(0)
tf.config.set_visible_devices([], "GPU")
cpus = [tf.config.LogicalDeviceConfiguration()] * 2
tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], cpus)
with tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]).scope():
    model = keras.saving.load_model("parent.keras")
    dataset = coinkeras.build_dataset(model, "data", batch_size=2, steps_per_epoch=3, crop=32)
    model.compile(keras.optimizers.SGD(0.01))
# Under a strategy `fit` starts one more iteration of the dataset, which has other examples.
batches = tf.data.Dataset.from_tensors(next(iter(dataset))).repeat(3)
loss = model.fit(batches, shuffle=False, verbose=0).history["loss"]
np.savez("mirrored.npz", *model.trainable_weights, loss=loss)
assert np.isfinite(model.fit(dataset, shuffle=False, verbose=0).history["loss"])
"""


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """A directory with data/ and parent.keras."""
    path = tmp_path_factory.mktemp("keras")
    write_segmentation_dataset(path / "data", 2)
    zoo.load("segmenter_vgg16").save(path / "parent.keras")
    yield path
    (path / "parent.keras").unlink()


def prepare_model(directory):
    model = keras.saving.load_model(directory / "parent.keras")
    options = {"batch_size": 2, "steps_per_epoch": 3, "crop": 32}
    dataset = coinkeras.build_dataset(model, directory / "data", **options)
    model.compile(keras.optimizers.SGD(0.01))
    return model, dataset


def test_a_new_process_loads_a_model_and_two_replicas_match_one_device(directory):
    subprocess.run([sys.executable, "-c", MIRRORED_SCRIPT], cwd=directory, check=True)
    tf.random.set_seed(0)
    model, dataset = prepare_model(directory)
    initial_weights = [variable.numpy() for variable in model.trainable_weights]
    batches = tf.data.Dataset.from_tensors(next(iter(dataset))).repeat(3)
    loss = model.fit(batches, shuffle=False, verbose=0).history["loss"]
    with np.load(directory / "mirrored.npz") as mirrored:
        np.testing.assert_allclose(mirrored["loss"], loss, rtol=1e-5)
        for index, variable in enumerate(model.trainable_weights):
            np.testing.assert_allclose(mirrored[f"arr_{index}"], variable, atol=1e-6, rtol=0)
    assert np.abs(model.trainable_weights[0] - initial_weights[0]).max() > 1e-4


@pytest.mark.parametrize(("scores", "kept_index"), [([0.9, 0.7, 0.8], 0), ([0.5, 0.8, 0.7], 1)])
def test_the_callback_keeps_the_best_of_the_parent_and_the_epochs(directory, scores, kept_index):
    (model, dataset), biases = prepare_model(directory), []

    def validate():
        biases.append(model.trainable_weights[-1].numpy())
        return {"score": scores[len(biases) - 1], "threshold": 0.25}

    model.task = replace(model.task, validate=validate)
    parent_thresholds, callbacks = model.record.thresholds, [coinkeras.ValidationCallback()]
    history = model.fit(dataset, epochs=2, shuffle=False, verbose=0, callbacks=callbacks).history
    assert history["val_score"] == scores[1:]
    is_kept = [np.array_equal(bias, model.trainable_weights[-1]) for bias in biases]
    assert np.flatnonzero(is_kept).tolist() == [kept_index]
    validation = model.record.validation
    assert (validation["parent"]["score"], validation["result"]["score"]) == (scores[0], 0.8)
    assert model.record.thresholds == ({"threshold": 0.25} if kept_index else parent_thresholds)


def test_each_epoch_has_new_examples_and_the_seed_repeats_them(directory):
    datasets = [prepare_model(directory)[1] for _ in range(2)]
    first, second, repeated = (next(iter(datasets[index]))["image"] for index in (0, 0, 1))
    assert not np.array_equal(first, second)
    np.testing.assert_array_equal(first, repeated)


def test_init_takes_a_keras_file_and_stores_only_its_changed_backbone_layers(directory, toy):
    model = keras.saving.load_model(directory / "parent.keras")
    bias = model.get_layer("backbone").get_layer("block2_conv1").bias
    bias.assign_add(np.ones(bias.shape))
    model.save(path := toy.root / "mine.keras")
    assert toy.run_training("run", f"init={path}", "steps=1") == 0
    path.unlink()
    weights = zoo.read_weights(toy.root / "run")
    assert {key.split("/")[1] for key in weights if key.startswith("backbone")} == {"block2_conv1"}
    np.testing.assert_array_equal(weights["backbone/block2_conv1/bias"], bias)


def test_fit_without_a_dataset_or_a_loss_names_the_remedy(directory):
    model = keras.saving.load_model(directory / "parent.keras")
    model.compile("sgd")
    with pytest.raises(InputError, match=r"Call coinkeras\.build_dataset"):
        model.fit({"image": np.zeros((1, 16, 16, 3))}, verbose=0)


def test_invalid_keras_files_are_rejected(directory, tmp_path):
    keras.Sequential([keras.Input((1,)), keras.layers.ReLU()], name="other").save(
        tmp_path / "other.keras"
    )
    content = bytearray((directory / "parent.keras").read_bytes())
    (tmp_path / "truncated.keras").write_bytes(content[:1000])
    content[len(content) // 2] ^= 1
    (tmp_path / "flipped.keras").write_bytes(content)
    messages = {
        "other": "not a model of the zoo",
        "truncated": "is damaged",
        "flipped": "is damaged",
        "absent": "does not exist",
    }
    for name, message in messages.items():
        with pytest.raises(InputError, match=message):
            zoo.read_weights(tmp_path / f"{name}.keras")
    (tmp_path / "flipped.keras").unlink()
