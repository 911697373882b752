"""Convert a composed config to a command's request dataclass."""

import dataclasses
import difflib
import typing
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from coinkeras.cli.schema import Option, get_item_type, is_text, list_options
from coinkeras.common.config.validation import validate_value
from coinkeras.errors import InputError, format_suggestion

_UNSET_VALUES = (None, "???")


def create_request[Request](request_class: type[Request], config: Mapping[str, Any]) -> Request:
    """Validate a config, or raise `InputError`.

    Args:
        request_class: The command's dataclass.
        config: The resolved config as nested dictionaries. A null selects the option's default.

    Returns:
        The request.
    """
    options = list_options(request_class)
    values = {
        name: validate_value(name, value, options[name].annotation)
        for name, value in _iterate_values(config, options)
    }
    for name, option in options.items():
        if option.default is dataclasses.MISSING and name not in values:
            raise InputError(f"{name} is missing. Add {name}=...")
    overrides = {name: value for name, value in values.items() if options[name].is_preset_field}
    return _create_dataclass(request_class, values | {"overrides": overrides})


def format_unknown_option(name: str, valid_names: Collection[str]) -> str:
    """Format the error message for an unknown option.

    Args:
        name: The dotted name that was given.
        valid_names: The command's options. They are matched by their last component.

    Returns:
        One line with the closest valid names.
    """
    if children := [valid for valid in valid_names if valid.startswith(f"{name}.")]:
        return f"{name} is a group of options: {', '.join(children)}."
    group, _, leaf = name.rpartition(".")
    leaves = {valid: valid.rpartition(".")[2] for valid in valid_names}
    closest_leaf = difflib.get_close_matches(leaf, list(leaves.values()), n=1)
    matches = [valid for valid in valid_names if leaves[valid] in closest_leaf]
    siblings = [leaves[valid] for valid in valid_names if valid.startswith(f"{group}.")]
    if siblings and not matches:
        return f"There is no option {name}. In {group}, choose from {', '.join(siblings)}."
    return f"There is no option {name}. {format_suggestion(name, matches or valid_names)}"


def expand_home(path: str) -> str:
    """Expand a leading `~/`, which shells keep inside quotes, and some also after `=`.

    Args:
        path: An option's value.

    Returns:
        The expanded path.
    """
    return str(Path(path).expanduser()) if path == "~" or path.startswith("~/") else path


def _iterate_values(
    config: Mapping[str, Any], options: Mapping[str, Option], prefix: str = ""
) -> Iterator[tuple[str, Any]]:
    """Yield the dotted name and normalized value of each option that is set."""
    for key, value in config.items():
        name = f"{prefix}{key}"
        if value in _UNSET_VALUES:
            continue
        if name in options:
            if value == "" and is_text(options[name].annotation):
                raise InputError(f"{name}= is empty. Give it a value, or remove it.")
            yield name, _normalize_value(value, options[name].annotation)
        elif isinstance(value, Mapping):
            yield from _iterate_values(value, options, f"{name}.")
        else:
            raise InputError(format_unknown_option(name, options))


def _normalize_value(value: Any, annotation: Any) -> Any:
    """Wrap a single item of a sequence in a list, expand `~`, and drop a mapping's nulls."""
    if isinstance(value, Mapping):
        return {k: _normalize_value(v, Any) for k, v in value.items() if v not in _UNSET_VALUES}
    item_type = get_item_type(annotation)
    if item_type is None:
        is_single_text = is_text(annotation) and not isinstance(value, list)
        return expand_home(str(value)) if is_single_text else value
    is_single_item = not isinstance(value, list) or (
        typing.get_origin(item_type) is tuple and value and not isinstance(value[0], list)
    )
    return [_normalize_value(item, item_type) for item in ([value] if is_single_item else value)]


def _create_dataclass(config_class: Any, values: Mapping[str, Any], prefix: str = "") -> Any:
    annotations, arguments = typing.get_type_hints(config_class), {}
    for field in dataclasses.fields(config_class):
        name, annotation = prefix + field.name, annotations[field.name]
        if dataclasses.is_dataclass(annotation):
            arguments[field.name] = _create_dataclass(annotation, values, f"{name}.")
        elif name in values:
            arguments[field.name] = values[name]
    return config_class(**arguments)
