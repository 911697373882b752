from pathlib import Path

import keras
import numpy as np
import pytest

from coinkeras.errors import InputError
from coinkeras.zoo.weights import assign_weights, get_trained_weights


def build_dense_model(**widths):
    """An unnamed dense layer, followed by one of each given name and width."""
    layers = [keras.layers.Dense(width, name=name) for name, width in widths.items()]
    return keras.Sequential([keras.Input((2,)), keras.layers.Dense(2), *layers])


class ScaleShift(keras.Layer):
    """Creates a weight for each of `weight_names`, in that order."""

    def __init__(self, weight_names):
        super().__init__(name="affine")
        self.by_name = {name: self.add_weight((2,), name=name) for name in weight_names}
        self.built = True


def test_keys_name_the_layer_and_the_weight():
    keys = list(get_trained_weights(build_dense_model(a=3)))
    assert keys == ["dense#0/kernel", "dense#0/bias", "a/kernel", "a/bias"]


def test_unnamed_layers_keep_their_keys_between_builds():
    source, destination = build_dense_model(a=3), build_dense_model(a=3)
    assign_weights(destination, get_trained_weights(source), Path("file"))
    np.testing.assert_equal(destination.get_weights(), source.get_weights())


def test_assignment_does_not_depend_on_the_order_of_a_layers_weights():
    source, destination = ScaleShift(["scale", "shift"]), ScaleShift(["shift", "scale"])
    tensors = get_trained_weights(keras.Sequential([source]))
    assign_weights(keras.Sequential([destination]), tensors, Path("file"))
    np.testing.assert_equal(destination.get_weights(), source.get_weights()[::-1])


def test_duplicate_weight_names_are_rejected():
    with pytest.raises(ValueError, match="affine has several weights named 'scale'"):
        get_trained_weights(keras.Sequential([ScaleShift(["scale", "scale"])]))


def test_a_mismatch_names_the_layers_and_assigns_nothing():
    model = build_dense_model(a=4, c=1)
    expected_weights = model.get_weights()
    with pytest.raises(InputError, match="file lacks c; the model lacks b; shapes differ in a"):
        assign_weights(model, get_trained_weights(build_dense_model(a=3, b=1)), Path("file"))
    np.testing.assert_equal(model.get_weights(), expected_weights)
