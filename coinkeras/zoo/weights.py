"""A model's weights by key, such as "decoder/in8/kernel": selection and strict assignment."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

import keras
import numpy as np

from coinkeras.common.storage.tensor_file import Tensors
from coinkeras.errors import InputError
from coinkeras.models.backbones.layers import Pretrained

_MAX_LISTED_LAYERS = 6


def get_named_layers(model: keras.Model) -> dict[str, keras.Layer]:
    """Collect the layers that have weights, including those of nested models.

    Args:
        model: A built model.

    Returns:
        The layers by path, such as "decoder/in8". A shared layer has only its first path. A layer
        without an explicit name is numbered within its class and model, as in "conv2d#3".
    """
    entries: dict[int, tuple[str, keras.Layer]] = {}
    for path, layer in _iterate_layers(model):
        entries.setdefault(id(layer), (path, layer))
    return dict(entries.values())


def get_named_variables(layers: Mapping[str, keras.Layer]) -> dict[str, keras.Variable]:
    """Collect the variables of layers. Duplicate names within a layer raise `ValueError`.

    Args:
        layers: Layers by path, as `get_named_layers` returns them.

    Returns:
        The variables by key: the layer's path, a slash and the variable's name.
    """
    variables = {}
    for path, layer in layers.items():
        for variable in layer.weights:
            if (key := f"{path}/{variable.name}") in variables:
                raise ValueError(f"Layer {path} has several weights named {variable.name!r}.")
            variables[key] = variable
    return variables


def is_pretrained(layer: keras.Layer) -> bool:
    """Return whether a layer was initialized from a backbone's pretrained weights.

    Args:
        layer: Any layer.

    Returns:
        True even if the layer has been fine-tuned since.
    """
    return isinstance(layer, Pretrained) and layer.has_published_weights


def get_trained_layers(model: keras.Model) -> dict[str, keras.Layer]:
    """Collect the layers whose weights a new build of the model would not restore.

    Args:
        model: A built model.

    Returns:
        The layers by path, except frozen ones that still have their pretrained weights.
    """
    return {
        path: layer
        for path, layer in get_named_layers(model).items()
        if not is_pretrained(layer) or layer.trainable or layer.is_fine_tuned
    }


def get_trained_weights(model: keras.Model) -> Tensors:
    """Collect the values that a checkpoint stores.

    Args:
        model: A built model.

    Returns:
        The weights of `get_trained_layers(model)`, by key.
    """
    variables = get_named_variables(get_trained_layers(model))
    return {key: variable.numpy() for key, variable in variables.items()}


def select_changed_weights(source: keras.Model, model: keras.Model) -> Tensors:
    """Collect the values that turn a new model into a copy of another.

    Args:
        source: The model to copy.
        model: A built model.

    Returns:
        The weights of `source` by key, without the pretrained layers that are equal in `model`.
    """
    layers = get_named_layers(model).items()
    pretrained = get_named_variables({path: x for path, x in layers if is_pretrained(x)})
    variables = get_named_variables(get_named_layers(source))
    tensors = {key: variable.numpy() for key, variable in variables.items()}
    changed_paths = {
        _get_layer_path(key)
        for key, tensor in tensors.items()
        if key not in pretrained or not np.array_equal(tensor, pretrained[key])
    }
    return {key: tensor for key, tensor in tensors.items() if _get_layer_path(key) in changed_paths}


def assign_weights(model: keras.Model, tensors: Tensors, source: Path) -> None:
    """Assign every tensor to its variable. A mismatch raises `InputError` and changes nothing.

    Args:
        model: A built model.
        tensors: Weights by key. Only those of pretrained layers may be absent.
        source: The file that `tensors` were read from, for the error message.
    """
    stored_paths = set(map(_get_layer_path, tensors))
    layers = {
        path: layer
        for path, layer in get_named_layers(model).items()
        if path in stored_paths or not is_pretrained(layer)
    }
    variables = get_named_variables(layers)
    mismatches = {
        "the file lacks": variables.keys() - tensors.keys(),
        "the model lacks": tensors.keys() - variables.keys(),
        "shapes differ in": {
            key
            for key in variables.keys() & tensors.keys()
            if tuple(variables[key].shape) != tensors[key].shape
        },
    }
    if causes := [f"{cause} {_format_layers(keys)}" for cause, keys in mismatches.items() if keys]:
        raise InputError(
            f"{source} does not match the model: {'; '.join(causes)}. Use the same model options."
        )
    for key, variable in variables.items():
        variable.assign(tensors[key].astype(variable.dtype))
    for layer in filter(is_pretrained, layers.values()):
        layer.is_fine_tuned = True


def _iterate_layers(model: keras.Model, prefix: str = "") -> Iterator[tuple[str, keras.Layer]]:
    unnamed_counts: Counter[str] = Counter()
    for layer in (layer for layer in model.layers if layer.weights):
        name, stem = layer.name, re.sub(r"_\d+$", "", layer.name)
        # Keras numbers unnamed layers across the process, so their names differ between builds.
        if stem.replace("_", "") == type(layer).__name__.lower().strip("_"):
            name = f"{stem}#{unnamed_counts[stem]}"
            unnamed_counts[stem] += 1
        if isinstance(layer, keras.Model):
            yield from _iterate_layers(layer, f"{prefix}{name}/")
        else:
            yield prefix + name, layer


def _get_layer_path(key: str) -> str:
    return key.rpartition("/")[0]


def _format_layers(keys: set[str]) -> str:
    paths = sorted(set(map(_get_layer_path, keys)))
    omitted_count = len(paths) - _MAX_LISTED_LAYERS
    suffix = f" and {omitted_count} more" if omitted_count > 0 else ""
    return ", ".join(paths[:_MAX_LISTED_LAYERS]) + suffix
