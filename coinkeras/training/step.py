"""One optimizer step, with the same result on any number of replicas."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from coinkeras.common.config.training import ScheduleConfig
from coinkeras.errors import InputError
from coinkeras.training.task import Task


class _ScaledUpdates(keras.Optimizer):
    """Multiplies the learning rate of the variables in `Task.learning_rate_scales`."""

    scales: Mapping[int, np.ndarray]

    def update_step(self, gradient: tf.Tensor, variable: Any, learning_rate: tf.Tensor) -> None:
        scale = self.scales.get(self._get_variable_index(variable), 1.0)
        super().update_step(gradient, variable, learning_rate * scale)


class _Adam(_ScaledUpdates, keras.optimizers.Adam):
    pass


class _SGD(_ScaledUpdates, keras.optimizers.SGD):
    pass


def build_optimizer(task: Task, schedule: ScheduleConfig) -> keras.Optimizer:
    """Create an optimizer and its slots. Call this in the strategy's scope.

    Args:
        task: Its model's trainable variables are optimized.
        schedule: The step count and the optimizer's options.

    Returns:
        The built optimizer, with dynamic loss scaling if the model computes in float16.
    """
    model, scales = task.model, task.learning_rate_scales
    variables, config = model.trainable_variables, schedule.optimizer
    if not variables:
        raise InputError("Every layer is frozen. Remove an entry from freeze=.")
    warmup_steps = int(config.warmup * schedule.steps)
    learning_rate = keras.optimizers.schedules.CosineDecay(
        config.learning_rate / (warmup_steps + 1),
        max(1, schedule.steps - warmup_steps - 1),
        config.final_rate,
        warmup_target=config.learning_rate if warmup_steps else None,
        warmup_steps=warmup_steps,
    )
    optimizer = (_SGD if config.kind == "sgd" else _Adam)(
        learning_rate, config.momentum, weight_decay=config.weight_decay or None, name=config.kind
    )
    optimizer.scales = MappingProxyType(scales)  # Keras would track and wrap a dict.
    optimizer.exclude_from_weight_decay(
        [v for index, v in enumerate(variables) if len(v.shape) < 2 or index in scales]
    )
    if model.compute_dtype == "float16":
        optimizer = keras.optimizers.LossScaleOptimizer(optimizer)
    optimizer.build(variables)
    return optimizer


def run_forward_pass(
    model: keras.Model, batch: Mapping[str, tf.Tensor], training: bool = False
) -> Any:
    """Call a model on a batch.

    Args:
        model: A model that takes a dict of named inputs.
        batch: Tensors [B, ...] by name. Those that are not inputs of the model are ignored.
        training: Whether the layers run in training mode.

    Returns:
        The model's outputs, with floating-point tensors cast to float32.
    """
    outputs = model({name: batch[name] for name in model.input}, training=training)
    return tf.nest.map_structure(
        lambda x: tf.cast(x, tf.float32) if x.dtype.is_floating else x, outputs
    )


def compute_replica_losses(
    task: Task, batch: Mapping[str, tf.Tensor], training: bool
) -> dict[str, tf.Tensor]:
    """Compute one replica's part of the global batch's loss. Call this in a replica context.

    Args:
        task: The model and its loss.
        batch: The replica's tensors [B, ...] by name.
        training: Whether the layers run in training mode.

    Returns:
        A scalar for each loss term. Its sum over the replicas is the term of the global batch.
    """
    terms = task.loss(batch, run_forward_pass(task.model, batch, training))
    # Replicas hold different numbers of valid pixels, so a mean of means would be wrong.
    local_counts = tf.stack([tf.cast(count, tf.float32) for _, count in terms.values()])
    context = tf.distribute.get_replica_context()
    global_counts = context.all_reduce("SUM", tf.stop_gradient(local_counts))
    local_sums = tf.stack([total for total, _ in terms.values()])
    local_losses = tf.math.divide_no_nan(local_sums, global_counts)
    return dict(zip(terms, tf.unstack(local_losses), strict=True))


def build_step(
    task: Task, optimizer: keras.Optimizer, clip_norm: float, strategy: tf.distribute.Strategy
) -> Callable[[Any], dict[str, tf.Tensor]]:
    """Create the traced function that applies one update.

    Args:
        task: The model and its loss.
        optimizer: The result of `build_optimizer`.
        clip_norm: The maximum global norm of the gradient, summed over all replicas.
        strategy: The strategy in whose scope the model and the optimizer were built.

    Returns:
        A function from a distributed batch to the global batch's scalar loss terms, as they were
        before the update.
    """
    variables = task.model.trainable_variables

    def run_replica_step(batch: Mapping[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        context = tf.distribute.get_replica_context()
        # Watching only the trainable variables keeps a frozen backbone off the tape.
        watched_variables = [variable.value for variable in variables]
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(watched_variables)
            local_losses = compute_replica_losses(task, batch, training=True)
            loss = optimizer.scale_loss(tf.reduce_sum(list(local_losses.values())))
        gradients = tape.gradient(loss, watched_variables, unconnected_gradients="zero")
        # Keras would clip each replica's gradient separately, so reduce and clip here.
        gradients = context.all_reduce("SUM", [tf.convert_to_tensor(g) for g in gradients])
        gradients, _ = tf.clip_by_global_norm(gradients, optimizer.scale_loss(clip_norm))
        # `apply` sums its gradients over the replicas again.
        optimizer.apply([g / context.num_replicas_in_sync for g in gradients], variables)
        return local_losses

    @tf.function(autograph=False)
    def run_step(batch: Any) -> dict[str, tf.Tensor]:
        replica_losses = strategy.run(run_replica_step, (batch,))
        return {name: strategy.reduce("SUM", loss, None) for name, loss in replica_losses.items()}

    return run_step
