"""Validate option values against type annotations and function signatures."""

import difflib
import inspect
import typing
from annotationlib import Format
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Union

from pydantic import TypeAdapter, ValidationError

from coinkeras.errors import InputError, format_suggestion

_MISSPELLING_SIMILARITY = 0.75  # difflib's ratio for one wrong letter in four.
_CONVERTIBLE_TYPES = (bool, int, float, str, Path, type(None), list, tuple, dict, Sequence, Union)


def validate_value(name: str, value: Any, annotation: Any) -> Any:
    """Convert an option's value to its type, or raise `InputError`.

    Args:
        name: The option's dotted name, for the error message.
        value: The value from the config.
        annotation: Any type that pydantic validates.

    Returns:
        The converted value.
    """
    try:
        return TypeAdapter(annotation).validate_python(value)
    except ValidationError as error:
        detail = error.errors()[0]
        if detail["type"] == "missing":
            raise InputError(f"{name} has too few values.") from error
        is_sequence_error = detail["type"] in (
            "sequence_str",
            "tuple_type",
            "list_type",
            "is_instance_of",
        )
        remedy = "Write it as [a,b,...]" if is_sequence_error else detail["msg"]
        raise InputError(f"{name}={detail['input']} is not valid. {remedy}.") from error


def format_unknown_argument(group: str, name: str, valid_names: Collection[str]) -> str:
    """Format the error message for an argument that a function does not have.

    Args:
        group: The prefix of the function's options: "model" or "recipe".
        name: The unknown argument.
        valid_names: The function's arguments.

    Returns:
        One line with the closest valid name.
    """
    remedy = format_suggestion(name, valid_names) if valid_names else "Remove it."
    return f"There is no option {group}.{name}. {remedy}"


def precheck_arguments(
    arguments: Mapping[str, Any], declared: Mapping[str, Any], group: str
) -> None:
    """Check arguments without importing their function, which would load TensorFlow.

    A name that resembles no declared one is left to `validate_arguments`.

    Args:
        arguments: The values from the config.
        declared: The function's file in `conf/model/` or `conf/recipe/`; empty if it has none.
        group: The prefix of these options: "model" or "recipe".
    """
    for name, value in arguments.items():
        if name not in declared:
            if difflib.get_close_matches(name, list(declared), cutoff=_MISSPELLING_SIMILARITY):
                raise InputError(format_unknown_argument(group, name, declared))
        elif value is not None and (default := declared[name]) is not None:
            annotation = list if isinstance(default, list) else type(default)
            validate_value(f"{group}.{name}", value, annotation)


def get_default_arguments(function: Callable[..., Any]) -> dict[str, Any]:
    """Return the default values in a function's signature.

    Args:
        function: Any callable.

    Returns:
        The values by parameter name.
    """
    parameters = inspect.signature(function, annotation_format=Format.FORWARDREF).parameters
    return {name: p.default for name, p in parameters.items() if p.default is not p.empty}


def validate_arguments(
    function: Callable[..., Any], arguments: Mapping[str, Any], group: str, skip_count: int = 0
) -> dict[str, Any]:
    """Check keyword arguments against a function's signature, or raise `InputError`.

    Args:
        function: A model builder or a recipe.
        arguments: The values from the config.
        group: The prefix of these options: "model" or "recipe".
        skip_count: The number of leading parameters that the caller passes by position.

    Returns:
        `arguments`, converted where the annotation consists of built-in types, `Path` and
        `Sequence`, and unchanged elsewhere.
    """
    signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
    parameters = list(signature.parameters.values())[skip_count:]
    named = {p.name: p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}
    accepts_any_name = any(p.kind is p.VAR_KEYWORD for p in parameters)
    if (unknown := set(arguments) - set(named)) and not accepts_any_name:
        raise InputError(format_unknown_argument(group, min(unknown), named))
    for name, parameter in named.items():
        if parameter.default is parameter.empty and name not in arguments:
            raise InputError(f"{group}.{name} is missing. Add {group}.{name}=...")
    annotations = typing.get_type_hints(function, include_extras=True, format=Format.FORWARDREF)
    return {
        name: validate_value(f"{group}.{name}", value, annotations[name])
        if _is_convertible(annotations.get(name))
        else value
        for name, value in arguments.items()
    }


def _is_convertible(annotation: Any) -> bool:
    origin, members = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if origin is Annotated:
        return _is_convertible(members[0])
    return origin in _CONVERTIBLE_TYPES and all(m is ... or _is_convertible(m) for m in members)
