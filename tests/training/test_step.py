"""The optimizer's per-variable learning rates."""

import keras
import numpy as np
import pytest

from coinkeras.common.config.training import OptimizerConfig, ScheduleConfig
from coinkeras.training.step import build_optimizer
from coinkeras.training.task import Task


@pytest.mark.parametrize("kind", ["adam", "sgd"])
def test_a_scale_multiplies_the_update_of_its_variable_only(kind):
    model = keras.Sequential([keras.Input([1]), keras.layers.Dense(2, kernel_initializer="zeros")])
    task = Task(model, None, None, learning_rate_scales={0: np.array([0.5, 0.1], np.float32)})
    config = OptimizerConfig(kind=kind, learning_rate=0.01, warmup=0)
    optimizer = build_optimizer(task, ScheduleConfig(steps=10, optimizer=config))
    optimizer.apply([keras.ops.ones(variable.shape) for variable in model.trainable_variables])
    kernel, bias = model.get_weights()
    np.testing.assert_allclose(kernel[0], [-0.005, -0.001], rtol=1e-3)
    np.testing.assert_allclose(bias, -0.01, rtol=1e-3)
