"""The file from which a run resumes: the last weights and the optimizer's variables, by name."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras

from coinkeras.errors import InputError
from coinkeras.zoo.migrations import migrate_optimizer_state
from coinkeras.zoo.weight_file import read_weight_file, write_weight_file
from coinkeras.zoo.weights import (
    assign_weights,
    get_named_layers,
    get_named_variables,
    get_trained_weights,
)

_PREFIX = "optimizer:"
_SLOT_NAMES = ("momentum", "velocity")


def get_optimizer_variables(
    optimizer: keras.Optimizer, model: keras.Model, trainable_variables: list[keras.Variable]
) -> dict[str, keras.Variable]:
    """Name an optimizer's variables.

    Keras's own names are not usable: they repeat in nested models, and contain the process-wide
    counters of unnamed layers.

    Args:
        optimizer: A built Adam or SGD optimizer, with or without loss scaling.
        model: The model whose weight keys name the slots.
        trainable_variables: The variables with which `optimizer` was built.

    Returns:
        The variables, in the order of `optimizer.variables`, by keys such as "optimizer:iteration",
        "optimizer:loss_scale/dynamic_scale" and "optimizer:decoder/in8/kernel/momentum".
    """
    weight_keys = {id(v): key for key, v in get_named_variables(get_named_layers(model)).items()}
    inner_optimizer = getattr(optimizer, "inner_optimizer", optimizer)
    keys = {id(v): f"loss_scale/{v.name}" for v in optimizer.variables}
    keys |= {id(v): v.name for v in inner_optimizer.variables}
    for slot_name in _SLOT_NAMES:
        slots = [v for v in inner_optimizer.variables if v.name.endswith(f"_{slot_name}")]
        for index, slot in enumerate(slots):
            # A recipe can also train variables outside `model`, which have no weight key.
            weight_key = weight_keys.get(id(trainable_variables[index]), f"auxiliary#{index}")
            keys[id(slot)] = f"{weight_key}/{slot_name}"
    return {_PREFIX + keys[id(variable)]: variable for variable in optimizer.variables}


def write_resume_file(
    path: Path,
    model: keras.Model,
    optimizer_variables: Mapping[str, keras.Variable],
    metadata: Mapping[str, Any],
) -> None:
    """Save the training state.

    Args:
        path: The file to replace atomically.
        model: The model whose trained weights are saved.
        optimizer_variables: The result of `get_optimizer_variables`.
        metadata: JSON-serializable values.
    """
    optimizer_state = {key: variable.numpy() for key, variable in optimizer_variables.items()}
    write_weight_file(path, get_trained_weights(model) | optimizer_state, metadata)


def load_resume_file(
    path: Path, model: keras.Model, optimizer_variables: Mapping[str, keras.Variable]
) -> dict[str, Any]:
    """Restore the training state. A mismatch raises `InputError` and changes nothing.

    Args:
        path: A resume file of any supported format.
        model: The model that receives the weights.
        optimizer_variables: The result of `get_optimizer_variables`, which receives the rest.

    Returns:
        The file's metadata.
    """
    tensors, metadata = read_weight_file(path, model=model)
    if metadata["format"] == 1:
        tensors = migrate_optimizer_state(tensors, list(optimizer_variables))
    weights = {key: tensor for key, tensor in tensors.items() if not key.startswith(_PREFIX)}
    stored_shapes = {(key, tensors[key].shape) for key in tensors.keys() - weights.keys()}
    expected_shapes = {(key, tuple(v.shape)) for key, v in optimizer_variables.items()}
    if mismatches := stored_shapes ^ expected_shapes:
        raise InputError(
            f"{path} does not match the optimizer in {min(mismatches)[0]}. "
            f"Choose another output; init={path.parent} starts from this run's weights."
        )
    assign_weights(model, weights, path)
    for key, variable in optimizer_variables.items():
        variable.assign(tensors[key])
    return metadata
