"""The exception for invalid user input, and the formatting of error messages."""

import difflib
import errno
from collections.abc import Iterable


class InputError(ValueError):
    """Invalid input. The message is one line that names the input, the cause and the remedy."""


def format_suggestion(word: str, choices: Iterable[str]) -> str:
    """Format the remedy for an unknown name.

    Args:
        word: The name that was given.
        choices: The valid names.

    Returns:
        A sentence with the closest match, or with all choices if none is close.
    """
    names = list(dict.fromkeys(choices))
    matches = difflib.get_close_matches(word, names, n=1)
    return f"Did you mean {matches[0]}?" if matches else f"Choose from {', '.join(names)}."


def format_os_error(error: OSError) -> str:
    """Describe a file system error.

    Args:
        error: The error.

    Returns:
        One line.
    """
    prefix = f"{error.filename}: " if error.filename else ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"{prefix}The disk is full. Free some space or choose another output directory."
    return f"{prefix}{error.strerror or error}."
