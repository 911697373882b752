"""Converts exceptions to the one-line messages that the page shows."""

import traceback

from coinkeras.errors import InputError, format_os_error


def describe_exception(error: Exception) -> str:
    """Describe an exception. An unexpected one is also printed with its traceback.

    Args:
        error: The exception.

    Returns:
        One line.
    """
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError):
        return format_os_error(error)
    traceback.print_exception(error)
    return f"An unexpected {type(error).__name__} occurred. The terminal shows its traceback."
