"""Selection of the trainable layers."""

from collections.abc import Sequence

import keras

from coinkeras.errors import InputError, format_suggestion
from coinkeras.zoo.weights import get_named_layers, is_pretrained

_EMPTY_SELECTOR = "none"


def freeze_layers(model: keras.Model, selectors: Sequence[str]) -> None:
    """Freeze the selected layers, and make the other backbone layers trainable.

    Args:
        model: The model to change in place.
        selectors: Names of nested models ("backbone") or layers, or layer name prefixes that end
            before the first underscore ("block1" for "block1_conv2"). "none" selects nothing.
    """
    layers = get_named_layers(model)
    selectors_by_path = {
        path: {*path.split("/"), path.rpartition("/")[2].partition("_")[0]} for path in layers
    }
    valid_selectors = {_EMPTY_SELECTOR}.union(*selectors_by_path.values())
    if unknown_selectors := set(selectors) - valid_selectors:
        selector = min(unknown_selectors)
        raise InputError(
            f"freeze={selector} matches no layer of {model.name}. "
            + format_suggestion(selector, sorted(s for s in valid_selectors if "_" not in s))
        )
    for path, layer in layers.items():
        if selectors_by_path[path] & set(selectors):
            layer.trainable = False
        elif is_pretrained(layer) or "backbone" in selectors_by_path[path]:
            layer.trainable = True


def freeze_unused_layers(model: keras.Model, trained_model: keras.Model) -> None:
    """Freeze the layers that a task does not train, so that an optimizer leaves them unchanged.

    Args:
        model: The model to change in place.
        trained_model: The task's model, which shares layers with `model`.
    """
    trained_ids = set(map(id, trained_model.weights))
    for layer in get_named_layers(model).values():
        if trained_ids.isdisjoint(map(id, layer.weights)):
            layer.trainable = False
