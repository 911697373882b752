"""Sampling and splitting of dataset items."""

from collections.abc import Sequence

import numpy as np


def sample_item[Item](items: Sequence[Item], rng: np.random.Generator) -> Item:
    """Sample one item uniformly.

    Args:
        items: At least one item.
        rng: The random generator.

    Returns:
        The item.
    """
    return items[int(rng.integers(len(items)))]


def split_holdout[Item](
    items: Sequence[Item], interval: int, offset: int
) -> tuple[list[Item], list[Item]]:
    """Hold out items at a regular interval.

    Args:
        items: The items to split.
        interval: The step between held-out indices.
        offset: The first held-out index, less than `interval`.

    Returns:
        The remaining items and the held-out items.
    """
    return [item for index, item in enumerate(items) if index % interval != offset], list(
        items[offset::interval]
    )
