"""Run a training recipe into a run directory, which is then a preset."""

import pkgutil
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import MISSING, asdict, fields, is_dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from coinkeras import zoo
from coinkeras.common.config.groups import read_group
from coinkeras.common.config.validation import (
    get_default_arguments,
    precheck_arguments,
    validate_arguments,
)
from coinkeras.common.storage.atomic_write import translate_disk_full_errors
from coinkeras.data.datasets.dataset import format_data_summary
from coinkeras.jobs.device import report_device
from coinkeras.jobs.train_data import inspect_data
from coinkeras.jobs.train_record import (
    check_recorded_data,
    create_record,
    select_initial_model,
    select_resumed_model,
)
from coinkeras.jobs.train_request import TrainRequest
from coinkeras.training.model_selection import ModelSelection
from coinkeras.training.run_directory import RunDirectory
from coinkeras.zoo.architectures import get_architecture

if TYPE_CHECKING:
    from coinkeras.training.task import Task

# The first three do not affect the weights. A resumed run takes the others from its record.
MUTABLE_OPTIONS = (
    "output",
    "strategy",
    "checkpoint_every",
    "model",
    "role",
    "recipe.is_second_stage",
)


def train_model(
    request: TrainRequest,
    load_recipe: Callable[[], partial[Task]],
    command: str,
    explicit_options: Collection[str] = (),
) -> ModelSelection | None:
    """Train a new run, or resume the one in `request.output`.

    Args:
        request: The run's options.
        load_recipe: Imports the recipe, and returns it with its options bound. It is called after
            the checks that need no TensorFlow.
        command: The command line, for the record.
        explicit_options: The dotted names of the options that the command line sets.

    Returns:
        The validation results of the parent and of the run; None on workers other than the chief.
    """
    request = replace(request, data=replace(request.data, root=request.data.root.resolve()))
    run = RunDirectory(request.output, asdict(request), MUTABLE_OPTIONS)
    is_resuming = run.state.exists()
    if is_resuming:
        spec = select_resumed_model(request, run, explicit_options)
    else:
        spec = select_initial_model(request)
        precheck_arguments(spec.arguments, read_group("model").get(spec.architecture, {}), "model")
    is_shipped_recipe = request.recipe["function"].startswith("coinkeras.")
    data = inspect_data(request.data, request.task if is_shipped_recipe else None, request.recipe)
    if is_resuming:
        check_recorded_data(run, data)

    recipe = load_recipe()
    recipe_arguments = validate_arguments(recipe.func, recipe.keywords, "recipe", skip_count=2)
    recipe_defaults = get_default_arguments(recipe.func)
    run.validate_config(get_default_config(request) | {"recipe": recipe_defaults})
    if is_resuming and "is_second_stage" in recipe_defaults:
        recipe_arguments["is_second_stage"] = spec.role == "second_verifier"
    build_model = pkgutil.resolve_name(get_architecture(spec.architecture).builder)
    model_arguments = get_default_arguments(build_model)
    model_arguments |= validate_arguments(build_model, spec.arguments, "model")

    import keras

    from coinkeras.training.checkpoints import CheckpointManager
    from coinkeras.training.freeze import freeze_layers
    from coinkeras.training.loop import run_training_loop
    from coinkeras.training.strategies import create_strategy, is_chief

    strategy = create_strategy(request.strategy)
    is_writer = is_chief(strategy)
    keras.utils.set_random_seed(request.seed)
    policy = keras.config.dtype_policy()
    keras.config.set_dtype_policy(request.precision)
    try:
        with strategy.scope():
            model = build_model(**model_arguments)
            if spec.checkpoint:
                zoo.load_weights(model, spec.checkpoint)
            freeze_layers(model, request.freeze)
        task = recipe.func(model, request.data, **recipe_arguments)
    finally:
        keras.config.set_dtype_policy(policy)
    with _open_run(run) if is_writer else nullcontext():
        if is_writer and not is_resuming:
            record = create_record(spec, model_arguments, model, command, data)
            record.save(run.record)
        if is_writer:
            for summary in data.summaries:
                print(format_data_summary(summary))
        interval = request.checkpoint_interval
        checkpoints = CheckpointManager(run, model, task, request.steps, interval, is_writer)
        if spec.checkpoint and not is_resuming:
            checkpoints.validate_parent()
        replica_count = strategy.num_replicas_in_sync
        title = f"Training on {replica_count} replicas" if replica_count > 1 else "Training"
        if task.model.trainable_variables and request.batch_size % replica_count == 0:
            # Otherwise the loop raises an input error, which must be the only line on stderr.
            report_device(uses_all_gpus=replica_count > 1)
        run_training_loop(
            task,
            request,
            strategy=strategy,
            checkpoints=checkpoints,
            progress=title if is_writer else None,
        )
    return checkpoints.selection if is_writer else None


def get_default_config(config: Any) -> dict[str, Any]:
    """Collect the defaults of a config and of those nested in it.

    Args:
        config: A dataclass instance.

    Returns:
        The default values by field name.
    """
    defaults = {}
    for field in fields(config):
        if is_dataclass(value := getattr(config, field.name)):
            defaults[field.name] = get_default_config(value)
        elif field.default is not MISSING:
            defaults[field.name] = field.default
    return defaults


@contextmanager
def _open_run(run: RunDirectory) -> Iterator[None]:
    """Claim the run, and report a full disk as an `OSError`."""
    with run.acquire_lock(), translate_disk_full_errors(run.path):
        yield
