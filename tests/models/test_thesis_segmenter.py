import subprocess
import sys
import textwrap

import cv2
import keras
import numpy as np
import pytest
from scipy.special import expit

from coinkeras.models.segmenter.loss import IgnoreLabelCrossEntropy, side_targets
from coinkeras.models.segmenter.thesis import build_thesis_segmenter


@pytest.fixture
def model():
    keras.utils.set_random_seed(0)
    return build_thesis_segmenter()


def test_the_classifier_equals_upsampling_and_then_convolving(model):
    image = np.random.default_rng(0).uniform(0, 255, (1, 37, 50, 3)).astype(np.float32)
    kernel, _ = model.get_layer("classifier").get_weights()
    model.get_layer("classifier").set_weights([kernel, bias := np.array([1.0, 2.0, 3.0])])
    padded = np.pad(image, [(0, 0), (0, 11), (0, 14), (0, 0)], constant_values=115)
    features = model.get_layer("backbone")(padded)
    branches = [model.get_layer(f"branch_s{s}")(features[f"s{s}"])[0] for s in (2, 4, 8, 16)]
    stacked = np.dstack([cv2.resize(np.array(branch), (64, 48)) for branch in branches])[:37, :50]
    assert stacked.shape == (37, 50, 64)
    np.testing.assert_allclose(model({"image": image})[0], stacked @ kernel[0, 0] + bias, atol=1e-4)
    assert model({"image": image[:, :1, :1]}).shape == (1, 1, 1, 3)


def test_targets_of_each_label():
    targets = side_targets(np.array([0, 1, 2, 3, 255], np.uint8)).tolist()
    assert targets == [[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 1, 1], [255, 255, 255]]


def test_the_loss_is_the_mean_over_values_that_are_not_ignored():
    rng = np.random.default_rng(0)
    logits, targets = rng.normal(0, 3, (3, 5, 4, 3)), rng.choice([0, 1, 255], (3, 5, 4, 3))
    targets[0] = 255
    probabilities, labels = expit(logits[targets != 255]), targets[targets != 255]
    expected = -np.mean(labels * np.log(probabilities) + (1 - labels) * np.log(1 - probabilities))
    assert float(IgnoreLabelCrossEntropy()(targets, logits)) == pytest.approx(expected, rel=1e-5)
    assert float(IgnoreLabelCrossEntropy()(targets[:1], logits[:1])) == 0


def test_keras_fit_and_a_round_trip_through_a_keras_file(model, tmp_path):
    labels = np.zeros((2, 32, 32), np.uint8)
    labels[0, 4:16, 4:20], labels[1, 12:28, 10:22], labels[:, 0] = 1, 2, 255
    x = {"image": np.array([[20, 20, 20], [250, 30, 30], [30, 30, 250]], np.float32)[labels % 255]}
    model.get_layer("backbone").trainable = False
    model.compile(keras.optimizers.Adam(1e-4), IgnoreLabelCrossEntropy())
    losses = model.fit(x, side_targets(labels), epochs=15, verbose=0).history["loss"]
    assert losses[-1] < losses[0] / 2
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert isinstance(loaded.loss, IgnoreLabelCrossEntropy)
    assert len(loaded.trainable_weights) == len(model.trainable_weights)
    np.testing.assert_array_equal(loaded(x), model(x))


def test_keras_fit_on_two_replicas_matches_one_when_one_has_only_ignored_labels():
    script = """
        import tensorflow as tf
        cpus = [tf.config.LogicalDeviceConfiguration()] * 2
        tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], cpus)
        import keras, numpy as np
        from coinkeras.models.segmenter.loss import IgnoreLabelCrossEntropy
        rng = np.random.default_rng(0)
        x, y = rng.random((2, 4, 4, 3)), rng.choice([0, 1, 255], (2, 4, 4, 3))
        y[0], kernels = 255, []
        mirrored = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
        for strategy in tf.distribute.get_strategy(), mirrored:
            with strategy.scope():
                dense = keras.layers.Dense(3, kernel_initializer="ones")
                model = keras.Sequential([keras.Input((4, 4, 3)), dense])
                model.compile(keras.optimizers.SGD(1.0), IgnoreLabelCrossEntropy())
            model.fit(x, y, batch_size=2, verbose=0, shuffle=False)
            kernels.append(model.get_weights()[0])
        assert np.abs(kernels[0] - 1).max() > 0.01
        np.testing.assert_allclose(*kernels, atol=1e-6)
    """
    subprocess.run([sys.executable, "-c", textwrap.dedent(script)], check=True)
