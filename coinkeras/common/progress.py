"""Progress bars and status lines on stderr."""

import sys
from collections.abc import Iterable

from tqdm import tqdm


def show_progress(items: Iterable, title: str, total: int | None, unit: str = "frame") -> tqdm:
    """Wrap `items` in a progress bar that is cleared on completion.

    Args:
        items: The iterable to wrap.
        title: The text before the bar.
        total: The item count, or None if it is unknown.
        unit: The name of one item.

    Returns:
        The bar, which iterates over `items`. Outside a terminal it refreshes every 10 s.
    """
    interval_s = 0.2 if sys.stderr.isatty() else 10
    return tqdm(items, title, total, leave=False, unit=unit, mininterval=interval_s)


def show_status(text: str) -> tqdm:
    """Show a status line, on a terminal only.

    Args:
        text: The line.

    Returns:
        A context manager that clears the line on exit.
    """
    return tqdm(desc=text, bar_format="{desc}", leave=False, disable=None)
