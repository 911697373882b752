"""Choose the model of a training run, and describe it in the run's record."""

import json
import sys
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from coinkeras import zoo
from coinkeras.common.storage.hub import HUB_MODELS
from coinkeras.detection import presets as detection_presets
from coinkeras.errors import InputError
from coinkeras.jobs.train_data import DataDescription
from coinkeras.jobs.train_request import TrainRequest
from coinkeras.tracking import presets as tracking_presets
from coinkeras.training.run_directory import RunDirectory
from coinkeras.zoo.architectures import get_architecture

if TYPE_CHECKING:
    import keras


@dataclass(frozen=True)
class ModelSpec:
    """The model that a run builds.

    Attributes:
        architecture: A key of `ARCHITECTURES`.
        arguments: The builder's keyword arguments.
        role: The role to record.
        checkpoint: The name or path of the checkpoint that is loaded first, if any.
    """

    architecture: str
    arguments: dict[str, Any]
    role: str
    checkpoint: str | None


def select_initial_model(request: TrainRequest) -> ModelSpec:
    """Select the model of a new run, and verify the checkpoint of `init`.

    Args:
        request: The run's options.

    Returns:
        The experiment's model, or else that of `init` with the `model` options applied.
    """
    arguments = dict(request.model)
    name, role, checkpoint = arguments.pop("architecture", None), request.role, request.init
    if checkpoint:
        checkpoint = _resolve_initial_checkpoint(checkpoint, request.task, role)
        zoo.read_weights(checkpoint)
        parent = zoo.read_record(checkpoint)
        if name is None:
            name, arguments = parent.architecture, parent.arguments | arguments
        if role is None and name == parent.architecture:
            role = parent.role
    architecture = get_architecture(name)
    if architecture.task != request.task:
        task = architecture.task
        raise InputError(f"{name} is a model for {task}. Choose an experiment for {task}.")
    if role and role not in architecture.roles:
        raise InputError(
            f"role={role} is not valid for {name}. Use role={' or '.join(architecture.roles)}."
        )
    role = role or architecture.roles[0]
    is_second_verifier = role == "second_verifier"
    if request.recipe.get("is_second_stage", is_second_verifier) != is_second_verifier:
        raise InputError(
            f"role={role} needs recipe.is_second_stage={str(is_second_verifier).lower()}. "
            "Change one of them, or use experiment=tdid_second_verifier."
        )
    return ModelSpec(name, arguments, role, checkpoint)


def _resolve_initial_checkpoint(init: str, task: str, role: str | None) -> str:
    """Return the checkpoint that has `role` in the preset `init`, or `init` if it is no preset."""
    if task == "tracking":
        presets = tracking_presets.PRESETS
        return presets[init].checkpoint if init in presets else init
    if (config := detection_presets.PRESETS.get(init)) is None:
        return init
    verifiers = {
        "verifier": config.verifier,
        "second_verifier": config.second_verifier or config.verifier,
    }
    return verifiers.get(role or "", config.checkpoint)


def select_resumed_model(
    request: TrainRequest, run: RunDirectory, explicit_options: Collection[str]
) -> ModelSpec:
    """Select the model in a run's own record, since presets and experiment files can change.

    Args:
        request: The options of the resuming command.
        run: A run directory that has a checkpoint.
        explicit_options: The dotted names that the command line sets. A different value for one
            of them is an error; a different value from a config file is reported and ignored.

    Returns:
        The recorded model. The run's own weights replace those of `init`.
    """
    record = zoo.read_record(run.path.resolve())
    recorded = {"architecture": record.architecture, **record.arguments}
    values = {f"model.{key}": (recorded.get(key), value) for key, value in request.model.items()}
    if "role" in explicit_options:
        values["role"] = (record.role, request.role)
    for name, (recorded_value, value) in values.items():
        if recorded_value == json.loads(json.dumps(value)):
            continue
        if name in explicit_options:
            raise run.create_mismatch_error(name, recorded_value, value)
        if recorded_value is not None:
            print(f"Resuming with the run's {name}={recorded_value}, not {value}.", file=sys.stderr)
    checkpoint = str(run.path.resolve()) if request.init else None
    return ModelSpec(record.architecture, record.arguments, record.role, checkpoint)


def check_recorded_data(run: RunDirectory, data: DataDescription) -> None:
    """Raise `InputError` if a run was trained on other data. A format-1 record has no checksum.

    Args:
        run: A run directory that has a checkpoint.
        data: The current data.
    """
    if zoo.read_record(run.path.resolve()).data_checksum not in (None, data.checksum):
        raise InputError(
            f"The data in {data.root} differ from those that {run.path} was trained on. Restore "
            f"them, or choose another output; init={run.path} starts from its weights."
        )


def create_record(
    spec: ModelSpec,
    arguments: Mapping[str, Any],
    model: keras.Model,
    command: str,
    data: DataDescription,
) -> zoo.Record:
    """Create the record of a new run.

    Args:
        spec: The selected model.
        arguments: All of the builder's arguments, so that a later change of defaults is harmless.
        model: The built model, with its frozen layers set.
        command: The command line.
        data: The training data.

    Returns:
        The record, with the thresholds of a parent of the same role.
    """
    backbone = get_architecture(spec.architecture).backbone or arguments["backbone"]
    source = HUB_MODELS[backbone]
    parent = zoo.read_record(spec.checkpoint) if spec.checkpoint else None
    return zoo.Record(
        architecture=spec.architecture,
        arguments=dict(arguments),
        role=spec.role,
        thresholds=parent.thresholds if parent and parent.role == spec.role else {},
        backbone=backbone,
        source_weights=f"huggingface.co/{source.repository} ({source.licence})",
        command=command,
        **describe_training(model, data, parent),
    )


def describe_training(
    model: keras.Model, data: DataDescription, parent: zoo.Record | None
) -> dict[str, Any]:
    """Describe which layers are trained, and on which data.

    Args:
        model: The built model, with its frozen layers set.
        data: The training data.
        parent: The record of the initial weights, if any.

    Returns:
        Fields of `zoo.Record`.
    """
    from coinkeras.zoo.weights import get_trained_layers, is_pretrained

    tuned = [layer.name for layer in get_trained_layers(model).values() if is_pretrained(layer)]
    blocks = ", ".join(dict.fromkeys(name.partition("_")[0] for name in tuned))
    return {
        "trained": "every layer outside the backbone" + (f", and its {blocks}" if blocks else ""),
        "data": str(data.root) + (f", after {parent.data}" if parent else ""),
        "data_checksum": data.checksum,
        "data_summaries": data.summaries,
        "licence": f"that of {data.root}" + (f", and {parent.licence}" if parent else ""),
    }
