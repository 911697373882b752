import keras
import numpy as np
import pytest
import tensorflow as tf

from coinkeras.common.config.training import OptimizerConfig, ScheduleConfig
from coinkeras.errors import InputError
from coinkeras.training.loop import run_training_loop
from coinkeras.training.task import Task


def sample_example(rng):
    x = rng.normal(size=3).astype(np.float32)
    return {"x": x, "y": x[:1] * 2 - x[1:2], "weight": np.float32(rng.integers(3))}


def compute_squared_error(batch, y):
    errors = (y - batch["y"])[:, 0] ** 2
    return {"squares": (tf.reduce_sum(errors * batch["weight"]), tf.reduce_sum(batch["weight"]))}


def create_linear_task(sample=sample_example, dtype=None):
    x = keras.Input((3,), name="x")
    y = keras.layers.Dense(1, use_bias=False, kernel_initializer="zeros", dtype=dtype)(x)
    return Task(keras.Model({"x": x}, y), sample, compute_squared_error)


def test_steps_follow_a_numpy_reference():
    """Warm-up, cosine, loss normalization, clipping, momentum, weight decay and seeding."""
    config = OptimizerConfig(
        kind="sgd", learning_rate=0.1, warmup=0.2, final_rate=0.1, weight_decay=0.5, clip_norm=3
    )
    task = create_linear_task()
    losses = run_training_loop(
        task, ScheduleConfig(steps=10, batch_size=4, optimizer=config, seed=7), progress=None
    )

    learning_rates = [0.1 / 3, 0.2 / 3, *(0.01 + 0.045 * (1 + np.cos(np.linspace(0, np.pi, 8))))]
    kernel, velocity, expected = np.zeros(3), np.zeros(3), []
    for step, learning_rate in enumerate(learning_rates):
        batch = [sample_example(np.random.default_rng([7, 4 * step + i])) for i in range(4)]
        x, y, weight = (np.array([item[key] for item in batch]) for key in ("x", "y", "weight"))
        error, weight = x @ kernel - y[:, 0], weight / max(weight.sum(), 1)
        expected.append(weight @ error**2)
        gradient = 2 * (weight * error) @ x
        velocity = 0.9 * velocity - learning_rate * gradient * 3 / max(3, np.linalg.norm(gradient))
        kernel = kernel * (1 - 0.5 * learning_rate) + velocity
    np.testing.assert_allclose(losses, expected, rtol=1e-4)
    np.testing.assert_allclose(task.model.get_weights()[0][:, 0], kernel, atol=1e-5)


@pytest.mark.parametrize("policy", ["float32", "mixed_bfloat16", "mixed_float16"])
def test_adam_fits_a_linear_model_in_each_precision(policy):
    keras.config.set_dtype_policy(policy)
    try:
        task = create_linear_task()
    finally:
        keras.config.set_dtype_policy("float32")
    run_training_loop(
        task, ScheduleConfig(steps=150, optimizer=OptimizerConfig(learning_rate=0.1)), progress=None
    )
    np.testing.assert_allclose(task.model.get_weights()[0][:, 0], [2, -1, 0], atol=0.02)


def test_no_gradient_passes_through_a_frozen_first_layer():
    @tf.custom_gradient
    def forbid_gradient(x):
        return x, lambda _: pytest.fail("the backward pass reached the frozen layer")

    x = keras.Input((3,), name="x")
    frozen = keras.layers.Dense(3, trainable=False)
    model = keras.Model(
        {"x": x}, keras.layers.Dense(1)(keras.layers.Lambda(forbid_gradient, (3,))(frozen(x)))
    )
    before = model.get_weights()
    run_training_loop(
        Task(model, sample_example, compute_squared_error), ScheduleConfig(steps=2), progress=None
    )
    changed = [not np.array_equal(a, b) for a, b in zip(before, model.get_weights(), strict=True)]
    assert changed == [False, False, True, True]


def test_an_error_on_a_data_thread_reaches_the_caller_unchanged():
    def sample_or_raise(rng):
        if rng.bit_generator.seed_seq.entropy[1] == 20:
            raise InputError("a.png is damaged.")
        return sample_example(rng)

    with pytest.raises(InputError, match=r"^a\.png is damaged\.$"):
        run_training_loop(
            create_linear_task(sample_or_raise), ScheduleConfig(steps=5), progress=None
        )
