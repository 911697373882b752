"""JSON files that users or other programs wrote."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from coinkeras.errors import InputError


def read_json(path: Path, remedy: str = "Correct it, or export it again.") -> Any:
    """Parse a JSON file in UTF-8, UTF-16 or UTF-32. Every failure is an `InputError`.

    So is a key that occurs twice in one object, since one of its values would be lost.

    Args:
        path: The file.
        remedy: The last sentence of the error message for invalid content.

    Returns:
        The parsed value.
    """
    try:
        return json.loads(path.read_bytes(), object_pairs_hook=_create_object)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from error
    except RecursionError as error:
        raise InputError(f"{path} is nested too deeply to parse. {remedy}") from error
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}. {remedy}") from error


def _create_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(values := dict(pairs)) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r} occurs twice in one object")
    return values
