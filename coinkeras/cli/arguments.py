"""Convert shell arguments to arguments that Hydra's override grammar accepts."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, get_origin

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

from coinkeras.cli.schema import get_item_type, is_text
from coinkeras.errors import InputError, format_suggestion

SWEEP_ARGUMENTS = ("-m", "--multirun", "hydra.mode=MULTIRUN")
BOOLEAN_FLAGS = "-m --multirun --run -r --resolve --hydra-help --shell-completion -sc".split()
VALUE_FLAGS = "--cfg -c --package -p --info -i --config-dir -cd --config-name -cn".split()
CONFIG_SECTIONS = ("job", "hydra", "all")
_SWEEP_FUNCTIONS = ("choice(", "glob(", "range(")


def convert_arguments(arguments: Sequence[str], types: Mapping[str, Any]) -> list[str]:
    """Quote the overrides that need it, so that a path needs only the shell's own quoting.

    Args:
        arguments: The arguments after the command's name.
        types: The type of each option and config group, by dotted name.

    Returns:
        The overrides, followed by the flags. `--cfg job` implies `--resolve`.
    """
    is_sweep = any(argument in SWEEP_ARGUMENTS for argument in arguments)
    overrides, flags = [], []
    for previous, argument in zip(["", *arguments], arguments, strict=False):
        name, separator, value = argument.partition("=")
        if previous in ("--cfg", "-c") and argument not in CONFIG_SECTIONS:
            remedy = format_suggestion(argument, CONFIG_SECTIONS)
            raise InputError(f"--cfg cannot show {argument!r}. {remedy}")
        if previous in VALUE_FLAGS or name in VALUE_FLAGS or argument in BOOLEAN_FLAGS:
            flags.append(argument)
            if argument == "--cfg=job" or (previous in ("--cfg", "-c") and argument == "job"):
                flags.append("--resolve")
        elif re.fullmatch(r"~[\w./]+", argument):
            overrides.append(argument)
        elif not separator or not re.fullmatch(r"[+~]*\w[\w./@-]*", name, re.ASCII):
            remedy = "Quote a value that has spaces."
            if argument.startswith("-"):
                remedy = format_suggestion(name.lstrip("-"), types)
            raise InputError(f"{argument!r} is not of the form option=value. {remedy}")
        else:
            annotation = types.get(name.lstrip("+~"))
            option = name.lstrip("+")
            if "." in option and get_origin(types.get(option.partition(".")[0])) is dict:
                name = f"++{option}"  # The job checks it against the function's signature.
                annotation = None if _parse_value(value, is_sweep) else tuple[Path, ...]
            overrides.append(f"{name}={_quote_value(value, annotation, is_sweep)}")
    return overrides + flags


def _quote_value(value: str, annotation: Any, is_sweep: bool) -> str:
    """Write a value in Hydra's grammar. Commas separate values only in a sweep or in a list."""
    is_text_list = is_text(annotation) and get_item_type(annotation)
    # Unlike `Path.exists`, `lexists` accepts a string of any length.
    if is_text_list and re.fullmatch(r"\[.*\]", value) and not os.path.lexists(value):
        lists = re.split(r"(?<=\]),(?=\[)", value) if is_sweep else [value]
        contents = [text[1:-1].strip() for text in lists]
        return ",".join(f"[{_quote_value(text, str, True) if text else ''}]" for text in contents)
    is_hydra_syntax = value == "null" or value.startswith(("'", '"'))
    is_hydra_syntax |= is_sweep and value.startswith(_SWEEP_FUNCTIONS)
    if (is_hydra_syntax or not is_text(annotation)) and _parse_value(value, is_sweep):
        return value
    if not is_sweep:
        return _quote_text(value)
    items = re.split(r"(?<!\\),", value)
    return ",".join(_quote_text(item.strip().replace("\\,", ",")) for item in items)


def _quote_text(text: str) -> str:
    """Quote a string unless it is a simple path. In an existing file's name, `${` is literal."""
    override = re.fullmatch(r"[\w./-]+", text) and _parse_value(text, is_sweep=False)
    if override and override.value() == text:
        return text
    escaped = text.replace("${", "\\${") if os.path.lexists(text) else text
    return QuotedString(escaped, Quote.single).with_quotes()


def _parse_value(value: str, is_sweep: bool) -> Override | None:
    """Return the parsed override, or None if Hydra would reject the value."""
    try:
        override = OverridesParser.create().parse_override(f"key={value}")
    except HydraException:
        return None
    return override if is_sweep or not override.is_sweep_override() else None
