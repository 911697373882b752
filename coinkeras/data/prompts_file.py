"""The reader and the writer of prompts.json: named objects, each with a list of prompts."""

import json
import ntpath
import os
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from coinkeras.common.storage.atomic_write import write_atomically
from coinkeras.common.storage.json_file import read_json
from coinkeras.data.annotation import MAX_OBJECTS
from coinkeras.data.prompts import Prompt
from coinkeras.errors import InputError, format_suggestion

PROMPTS_FILE, PROMPTS_FORMAT = "prompts.json", 1
MAX_NAME_BYTES = 255
_EXAMPLE = '{"format": 1, "objects": {"coin": [{"frame": 0, "box": [x, y, w, h]}]}}'

type PromptsByObject = Mapping[str, Sequence[Prompt]]


def read_prompts_file(path: Path) -> dict[str, list[Prompt]]:
    """Read and validate a prompts file. The files that it names are not opened.

    Args:
        path: A JSON file.

    Returns:
        Each object's prompts, in the file's order, with paths joined to the file's directory.
    """
    content = read_json(path, f"Write it like {_EXAMPLE}.")
    try:
        return parse_prompts(content, path.parent)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def parse_prompts(content: Any, directory: Path) -> dict[str, list[Prompt]]:
    """Validate the decoded content of a prompts file, or raise `InputError`.

    Args:
        content: Any JSON value.
        directory: The directory that its paths are relative to.

    Returns:
        Each object's prompts. An object may have none yet.
    """
    is_valid = isinstance(content, dict) and content.keys() == {"format", "objects"}
    if not (is_valid and isinstance(content["objects"], dict)):
        raise InputError(f'The top level needs "format" and "objects" only, as in {_EXAMPLE}.')
    if str(content["format"]) not in (str(PROMPTS_FORMAT), str(float(PROMPTS_FORMAT))):
        raise InputError(f'"format" is {content["format"]!r}. This version reads format 1 only.')
    validate_object_names(content["objects"])
    objects = {}
    for name, entries in content["objects"].items():
        if not (isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries)):
            raise InputError(f"Object {name!r} needs a list of prompts, as in {_EXAMPLE}.")
        objects[name] = [
            _parse_prompt(entry, directory, f"Prompt {index + 1} of {name!r}")
            for index, entry in enumerate(entries)
        ]
    return objects


def serialize_prompts(objects: PromptsByObject, directory: Path) -> dict[str, Any]:
    """Convert prompts to the content of a prompts file; the inverse of `parse_prompts`.

    Args:
        objects: Each object's prompts.
        directory: The directory that the paths become relative to.

    Returns:
        A JSON value.
    """
    validate_object_names(objects)

    def serialize_prompt(prompt: Prompt) -> dict[str, Any]:
        return prompt.model_dump(mode="json", exclude_defaults=True) | {
            key: Path(os.path.relpath(path, directory)).as_posix()
            for key, path in prompt.get_paths().items()
        }

    return {
        "format": PROMPTS_FORMAT,
        "objects": {name: list(map(serialize_prompt, items)) for name, items in objects.items()},
    }


def write_prompts_file(path: Path, objects: PromptsByObject) -> None:
    """Replace a prompts file atomically.

    Args:
        path: The file. Its directory must exist.
        objects: Each object's prompts.
    """
    text = json.dumps(serialize_prompts(objects, path.parent), indent=1, ensure_ascii=False)
    write_atomically(path, text.encode(errors="backslashreplace") + b"\n", durable=True)


def validate_object_names(names: Collection[str]) -> None:
    """Raise `InputError` unless each name is a distinct directory name on every file system.

    Args:
        names: The names of all objects.
    """
    if len(names) > MAX_OBJECTS:
        raise InputError(f"There are {len(names)} objects. Keep at most {MAX_OBJECTS}.")
    names_by_key: dict[str, str] = {}
    for name in names:
        has_separator = "/" in name or "\\" in name or ":" in name
        has_control_character = any(unicodedata.category(c) in ("Cc", "Cs") for c in name)
        if (
            not name.strip(". ")
            or has_separator
            or has_control_character
            or ntpath.isreserved(name)
        ):
            raise InputError(
                f"The object name {name!r} is not valid as a directory name. Avoid "
                '/ \\ : * ? " < > |, a final period or space, and device names such as NUL.'
            )
        if len(name.encode()) > MAX_NAME_BYTES:
            raise InputError(
                f"The name {name[:20]!r}... has over {MAX_NAME_BYTES} bytes. Shorten it."
            )
        other_name = names_by_key.setdefault(unicodedata.normalize("NFD", name).casefold(), name)
        if other_name != name:
            raise InputError(
                f"The objects {other_name!r} and {name!r} would share a directory on macOS or "
                "Windows. Rename one."
            )


def _parse_prompt(entry: dict[str, Any], directory: Path, description: str) -> Prompt:
    try:
        prompt = Prompt.model_validate({k: v for k, v in entry.items() if v is not None})
    except ValidationError as error:
        detail = error.errors()[0]
        cause = detail["msg"].removeprefix("Value error, ")
        if not detail["loc"]:
            raise InputError(f"{description} is not valid. {cause}") from error
        key = str(detail["loc"][0])
        if detail["type"] == "extra_forbidden":
            remedy = format_suggestion(key, Prompt.model_fields)
            raise InputError(f"{description} has the unknown key {key!r}. {remedy}") from error
        raise InputError(
            f'{description} has an invalid "{key}": {json.dumps(entry.get(key))[:80]}. '
            f"Give {Prompt.model_fields[key].description}."
        ) from error
    return prompt.model_copy(update={k: directory / v for k, v in prompt.get_paths().items()})
