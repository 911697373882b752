"""A recipe as a `tf.data.Dataset`, for training with `compile` and `fit`."""

import pkgutil
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import tensorflow as tf

from coinkeras.common.config.groups import read_config_file
from coinkeras.common.config.training import ScheduleConfig
from coinkeras.common.config.validation import validate_arguments
from coinkeras.common.keras_settings import use_required_settings
from coinkeras.errors import InputError
from coinkeras.jobs.train_data import inspect_data
from coinkeras.jobs.train_record import describe_training
from coinkeras.jobs.train_request import DataSource
from coinkeras.training.batches import ExampleSource
from coinkeras.training.freeze import freeze_layers, freeze_unused_layers
from coinkeras.training.step import compute_replica_losses
from coinkeras.zoo.architectures import get_architecture
from coinkeras.zoo.zoo_model import ZooModel


@use_required_settings()
def build_dataset(
    model: ZooModel,
    root: str | Path,
    *,
    split: str = "train",
    batch_size: int = 4,
    steps_per_epoch: int = 50,
    freeze: str | Sequence[str] | None = None,
    seed: int = 0,
    **recipe_options: Any,
) -> tf.data.Dataset:
    """Build the training data of a zoo model, and give the model its recipe's loss and validation.

    Compile the model without a loss, and pass the dataset to `fit`.

    Args:
        model: From `zoo.load`, or from `keras.saving.load_model` for a file that it saved.
        root: The dataset directory, as `data.root` of `coinkeras train`.
        split: The dataset's split, if it has splits.
        batch_size: Examples per step, over all replicas.
        steps_per_epoch: The dataset's length in batches.
        freeze: The layers to freeze, as `freeze=` of `coinkeras train`: "none" or their names.
            By default the backbone, if the model contains one.
        seed: The seed of the examples. TensorFlow combines it with its global seed.
        **recipe_options: Values that replace those in the architecture's file in `conf/recipe/`.

    Returns:
        Batches of tensors [batch_size, ...] by name, with the inputs and the labels together. Each
        epoch has new examples. The held-out data is not among them: see `ValidationCallback`.
    """
    if not isinstance(model, ZooModel):
        raise InputError(
            "The model has no record. Use coinkeras.zoo.load, which also takes a .keras file."
        )
    schedule = ScheduleConfig(steps=steps_per_epoch, batch_size=batch_size, seed=seed)
    data = DataSource(Path(root).expanduser().resolve(), split)
    options = read_config_file(f"recipe/{get_architecture(model.record.architecture).recipe}")
    recipe = pkgutil.resolve_name(options.pop("_target_"))
    if "is_second_stage" in options:
        options["is_second_stage"] = model.record.role == "second_verifier"
    options = validate_arguments(recipe, options | recipe_options, "recipe", skip_count=2)

    description = inspect_data(data, model.record.task, options)
    if freeze is None:
        freeze = [layer.name for layer in model.layers if layer.name == "backbone"]
    freeze_layers(model, [freeze] if isinstance(freeze, str) else freeze)
    task = recipe(model, data, **options)
    freeze_unused_layers(model, task.model)
    model.task, model.compute_task_losses = task, partial(compute_replica_losses, task)
    fields = describe_training(model, description, model.record)
    model.record = replace(model.record, command="keras.Model.fit", **fields)

    indices = tf.data.Dataset.random(seed, rerandomize_each_iteration=True)
    batches = ExampleSource(task.example, seed).build_batches(
        indices.take(schedule.steps * schedule.batch_size), schedule.batch_size
    )
    return batches.prefetch(2)
