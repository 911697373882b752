"""The Keras model that `zoo.load` returns."""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any, Self

import keras
import tensorflow as tf

from coinkeras.common.keras_settings import use_required_settings
from coinkeras.errors import InputError
from coinkeras.zoo.keras_file import RECORD_KEY
from coinkeras.zoo.records import Record, parse_record

if TYPE_CHECKING:
    from coinkeras.training.task import Task

type Batch = Mapping[str, tf.Tensor]


@keras.saving.register_keras_serializable("coinkeras")
class ZooModel(keras.Model):
    """A functional model that saves its record, so that its `.keras` file is a checkpoint.

    If it is compiled without a loss, `fit` and `evaluate` use the loss of its recipe.

    Args:
        inputs: The inputs of the architecture's model.
        outputs: Its outputs.
        name: The architecture's name.

    Attributes:
        record: The model card.
        task: The recipe's task, which `coinkeras.build_dataset` sets. It is not saved.
        compute_task_losses: (batch, training) -> this replica's part of each of `task`'s loss
            terms. It is set together with `task`.
    """

    record: Record
    task: Task | None = None
    compute_task_losses: Callable[[Batch, bool], dict[str, tf.Tensor]]

    # Keras revives a functional model only if the constructor has this undecorated signature.
    def __init__(self, inputs: Any, outputs: Any, name: str | None = None, **kwargs: Any) -> None:
        super().__init__(inputs, outputs, name=name, **kwargs)
        self.supports_jit = False  # On a GPU `compile` would enable XLA, which lacks some ops.

    @use_required_settings()
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Call the model, whatever image data format the caller has set."""
        return super().__call__(*args, **kwargs)

    def get_config(self) -> dict[str, Any]:
        """Return the functional model's config, with the record as JSON text."""
        return super().get_config() | {RECORD_KEY: json.dumps(asdict(self.record))}

    @classmethod
    @use_required_settings()
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        """Create the model from the result of `get_config`."""
        config = dict(config)
        record = parse_record(config.pop(RECORD_KEY), f"The record of {config['name']}")
        model = super().from_config(config, custom_objects)
        model.record = record
        return model

    @use_required_settings()
    def fit(self, *args: Any, **kwargs: Any) -> keras.callbacks.History:
        """Train the model. The record loses the validation metrics of the previous weights."""
        self.record = replace(self.record, validation={})
        return super().fit(*args, **kwargs)

    @use_required_settings()
    def train_step(self, data: Any) -> dict[str, tf.Tensor]:
        """Apply one update, and return the running metrics."""
        if self.loss is not None:
            return super().train_step(data)
        variables = [variable.value for variable in self.trainable_variables]
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(variables)
            loss = self.optimizer.scale_loss(self._track_task_loss(data, training=True))
        gradients = tape.gradient(loss, variables, unconnected_gradients="zero")
        self.optimizer.apply(list(map(tf.convert_to_tensor, gradients)), self.trainable_variables)
        return self.get_metrics_result()

    @use_required_settings()
    def test_step(self, data: Any) -> dict[str, tf.Tensor]:
        """Compute the loss of one batch, and return the running metrics."""
        if self.loss is not None:
            return super().test_step(data)
        self._track_task_loss(data, training=False)
        return self.get_metrics_result()

    def get_task(self) -> Task:
        """Return `task`, or raise `InputError` if it is not set."""
        if self.task is None:
            raise InputError(
                f"{self.name} has no loss and no data. Call coinkeras.build_dataset(model, "
                "directory) before `fit`, or pass a loss to `compile`."
            )
        return self.task

    def _track_task_loss(self, batch: Batch, training: bool) -> tf.Tensor:
        self.get_task()
        loss = tf.add_n(list(self.compute_task_losses(batch, training).values()))
        # The replicas' parts add up to the loss, and the metric is their mean.
        (metric,) = (metric for metric in self.metrics if metric.name == "loss")
        metric.update_state(loss * self.distribute_strategy.num_replicas_in_sync)
        return loss
