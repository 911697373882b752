"""Conversion of format-1 records and weights. Importing this module does not load TensorFlow.

Format 1 identifies a weight by its layer's path and its index in `layer.weights`. The layers of
the released architectures must therefore keep their paths and the order of their weights.
"""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from coinkeras.common.storage.tensor_file import Tensors, compute_checksum
from coinkeras.zoo.architectures import get_architecture

if TYPE_CHECKING:
    import keras

# Format 1 stored no role. It derived one from these arguments of its shipped checkpoints.
_ACCURATE_SEGMENTER_CROP_SIZE = 288
_FIRST_VERIFIER_GRID_SIZE = 6
_THESIS_TDID_ARGUMENTS = {
    "backbone": "vgg16",
    "embedding": ["cc", "diff"],
    "box_head": True,
    "width": 24,
    "proposals": 4,
}


def migrate_record(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Convert a record from format 1 to format 2.

    Args:
        fields: The parsed JSON of a format-1 record.

    Returns:
        The format-2 fields. `role` is absent where the architecture's default applies, and
        `thresholds` always is: format 1 took every threshold from the preset.
    """
    migrated = {**fields, "format": 2}
    match fields:
        case {"architecture": "fast_segmenter", "arguments": {"size": size}}:
            if size == _ACCURATE_SEGMENTER_CROP_SIZE:
                migrated["role"] = "segmenter_accurate"
        case {"architecture": "tdid_verifier", "arguments": {"grid": grid}}:
            if grid > _FIRST_VERIFIER_GRID_SIZE:
                migrated["role"] = "second_verifier"
    return migrated


def infer_record_fields(config: Mapping[str, Any]) -> dict[str, Any]:
    """Infer the record of a `.keras` file that stores none.

    Args:
        config: The config of a functional model that is named after its architecture.

    Returns:
        The fields of a format-1 record.
    """
    name = config["name"]
    shapes = {layer["name"]: layer["config"].get("batch_shape") for layer in config["layers"]}
    arguments: dict[str, Any] = {}
    match name:
        case "fast_segmenter":
            arguments = {"size": shapes["images"][2]}
        case "tdid_verifier":
            arguments = {"grid": math.isqrt(shapes["weights"][-1])}
        case "thesis_tdid":
            arguments = _THESIS_TDID_ARGUMENTS
    descriptions = ("source_weights", "trained", "data", "licence", "command")
    return dict.fromkeys(descriptions, "unknown") | {
        "format": 1,
        "architecture": name,
        "arguments": arguments,
        "backbone": get_architecture(name).backbone or arguments["backbone"],
    }


def migrate_weights(tensors: Tensors, model: keras.Model) -> Tensors:
    """Replace positional weight keys ("decoder/in8/0") by named ones ("decoder/in8/kernel").

    Args:
        tensors: The arrays of a format-1 weight file.
        model: A model of the file's architecture.

    Returns:
        The same arrays. A key that matches no variable of `model` is unchanged.
    """
    from coinkeras.zoo.weights import get_named_layers, get_named_variables

    layers = get_named_layers(model)
    new_keys = dict(zip(_index_variables(layers), get_named_variables(layers), strict=True))
    return _rename_keys(tensors, new_keys)


def migrate_optimizer_state(tensors: Tensors, optimizer_keys: Sequence[str]) -> Tensors:
    """Replace positional optimizer keys ("optimizer0") by named ones ("optimizer:iteration").

    Args:
        tensors: The arrays of a format-1 resume file.
        optimizer_keys: The named keys, in the order of `optimizer.variables`.

    Returns:
        The same arrays. Every other key is unchanged.
    """
    return _rename_keys(tensors, {f"optimizer{i}": key for i, key in enumerate(optimizer_keys)})


def compute_format_1_checksum(model: keras.Model) -> str:
    """Compute the checksum by which saved targets of format 2 identify a model.

    Args:
        model: A model as `zoo.load` returns it.

    Returns:
        The SHA-256 hex digest of the trained weights under their positional keys.
    """
    from coinkeras.zoo.weights import get_trained_layers

    variables = _index_variables(get_trained_layers(model))
    return compute_checksum({key: variable.numpy() for key, variable in variables.items()})


def _rename_keys(tensors: Tensors, new_keys: Mapping[str, str]) -> Tensors:
    return {new_keys.get(key, key): tensor for key, tensor in tensors.items()}


def _index_variables(layers: Mapping[str, keras.Layer]) -> dict[str, keras.Variable]:
    """The variables by format-1 key: the layer's path and an index into `layer.weights`."""
    return {
        f"{path}/{index}": variable
        for path, layer in layers.items()
        for index, variable in enumerate(layer.weights)
    }
