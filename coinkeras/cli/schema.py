"""Derive a command's options from its request dataclass. This module does not import Hydra."""

import dataclasses
import inspect
import re
import typing
from collections.abc import Iterator
from dataclasses import MISSING, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from coinkeras.jobs.preset_request import CONFIG_CLASSES, PresetRequest


@dataclass(frozen=True)
class Option:
    """One leaf of a command's config.

    Attributes:
        annotation: The field's type.
        default: The field's default, or `dataclasses.MISSING`.
        description: The field's entry under `Attributes:` in its class's docstring.
        is_preset_field: Whether the preset supplies the default.
    """

    annotation: Any
    default: Any
    description: str
    is_preset_field: bool = False


def list_options(request_class: type) -> dict[str, Option]:
    """List the options of a request.

    Args:
        request_class: A dataclass. The `overrides` field of a `PresetRequest` expands to the
            fields of its tasks' config classes.

    Returns:
        The options by dotted name: those of the request first, then those of its preset.
    """
    options = dict(_iterate_options(request_class))
    if issubclass(request_class, PresetRequest):
        del options["overrides"]
        for task in request_class.tasks:
            for name, option in _iterate_options(CONFIG_CLASSES[task]):
                options.setdefault(name, dataclasses.replace(option, is_preset_field=True))
    return options


def get_base_type(annotation: Any) -> Any:
    """Remove `| None` and constraints from an annotation.

    Args:
        annotation: A type annotation.

    Returns:
        The remaining type; `str` for a `Literal`.
    """
    origin, members = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Annotated or (origin is typing.Union and members[1:] == (type(None),)):
        return get_base_type(members[0])
    return str if origin is Literal else annotation


def get_item_type(annotation: Any) -> Any:
    """Return the item type of an option that accepts one item or a list of them.

    Args:
        annotation: A type annotation.

    Returns:
        X for `tuple[X, ...]`, and otherwise None.
    """
    members = typing.get_args(get_base_type(annotation))
    return members[0] if members[1:] == (...,) else None


def is_text(annotation: Any) -> bool:
    """Test whether an option takes paths or names, so that `output=1.10` is not a number.

    Args:
        annotation: A type annotation.

    Returns:
        True for such an option.
    """
    return get_base_type(get_item_type(annotation) or annotation) in (str, Path)


def _iterate_options(config_class: type, prefix: str = "") -> Iterator[tuple[str, Option]]:
    annotations = typing.get_type_hints(config_class, include_extras=True)
    docstrings = "\n".join(inspect.getdoc(base) or "" for base in reversed(config_class.__mro__))
    descriptions = dict(re.findall(r"(?m)^    (\w+): (.+(?:\n {8}.+)*)", docstrings))
    for field in dataclasses.fields(config_class):
        annotation = annotations[field.name]
        if isinstance(annotation, type) and dataclasses.is_dataclass(annotation):
            yield from _iterate_options(annotation, f"{prefix}{field.name}.")
            continue
        default = field.default if field.default_factory is MISSING else field.default_factory()
        description = " ".join(descriptions.get(field.name, "").split())
        yield prefix + field.name, Option(annotation, default, description)
