import keras
import numpy as np
import pytest

from coinkeras.common.config.training import OptimizerConfig, ScheduleConfig
from coinkeras.common.storage.tensor_file import write_tensors
from coinkeras.errors import InputError
from coinkeras.training.resume_file import (
    get_optimizer_variables,
    load_resume_file,
    write_resume_file,
)
from coinkeras.training.step import build_optimizer
from coinkeras.training.task import Task


def build_state(kind="adam", momentum=0.9, scales_loss=False):
    """Return two nested models with equal layer names, and the named variables of their optimizer.

    Every variable has a random value.
    """
    inputs = outputs = keras.Input((2,))
    for name in ("first", "second"):
        block_inputs = keras.Input((2,))
        block_outputs = keras.layers.Dense(2, name="out")(block_inputs)
        outputs = keras.Model(block_inputs, block_outputs, name=name)(outputs)
    model = keras.Model(inputs, outputs)
    model.dtype_policy = "mixed_float16" if scales_loss else "float32"
    config = OptimizerConfig(kind=kind, momentum=momentum)
    optimizer = build_optimizer(Task(model, None, None), ScheduleConfig(steps=1, optimizer=config))
    for variable in [*model.weights, *optimizer.variables]:
        variable.assign(keras.random.randint(variable.shape, 1, 10**6))
    return model, optimizer, get_optimizer_variables(optimizer, model, model.trainable_variables)


def read_values(model, optimizer):
    return [variable.numpy() for variable in [*model.weights, *optimizer.variables]]


def test_a_slot_has_the_key_of_its_weight():
    model, optimizer, variables = build_state()
    kernel = model.get_layer("second").get_layer("out").kernel
    for variable in optimizer.variables:
        variable.assign(keras.ops.zeros(variable.shape))
    optimizer.apply([keras.ops.ones((2, 2))], [kernel])
    assert {key for key, variable in variables.items() if np.any(variable.numpy())} == {
        "optimizer:iteration",
        "optimizer:second/out/kernel/momentum",
        "optimizer:second/out/kernel/velocity",
    }


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    "options", [{}, {"kind": "sgd"}, {"kind": "sgd", "momentum": 0.0}, {"scales_loss": True}]
)
def test_every_variable_is_restored(tmp_path, version, options):
    path = tmp_path / "resume.safetensors"
    model, optimizer, variables = build_state(**options)
    expected_values = read_values(model, optimizer)
    if version == 1:
        keys = ["first/out/0", "first/out/1", "second/out/0", "second/out/1"]
        keys += [f"optimizer{index}" for index in range(len(optimizer.variables))]
        write_tensors(path, dict(zip(keys, expected_values, strict=True)), {"step": 7})
    else:
        write_resume_file(path, model, variables, {"step": 7})

    model, optimizer, variables = build_state(**options)
    assert isinstance(optimizer, keras.optimizers.LossScaleOptimizer) == ("scales_loss" in options)
    assert load_resume_file(path, model, variables) == {"step": 7, "format": version}
    np.testing.assert_equal(read_values(model, optimizer), expected_values)


def test_the_state_of_another_optimizer_is_rejected_and_assigns_nothing(tmp_path):
    model, _, variables = build_state("sgd")
    write_resume_file(tmp_path / "resume.safetensors", model, variables, {})
    model, optimizer, variables = build_state("adam")
    expected_values = read_values(model, optimizer)
    with pytest.raises(InputError, match="optimizer:first/out/bias/velocity"):
        load_resume_file(tmp_path / "resume.safetensors", model, variables)
    np.testing.assert_equal(read_values(model, optimizer), expected_values)
