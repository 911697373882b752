"""Read and write in background threads, with bounded queues."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

QUEUE_SIZE = 3


def prefetch_items[Item](items: Iterable[Item]) -> Generator[Item]:
    """Iterate in a background thread, up to `QUEUE_SIZE` items ahead.

    Args:
        items: The source, which must not yield None.

    Yields:
        The same items in the same order.
    """
    iterator = iter(items)
    with ThreadPoolExecutor(1) as executor:
        futures = deque(executor.submit(next, iterator, None) for _ in range(QUEUE_SIZE))
        while (item := futures.popleft().result()) is not None:
            futures.append(executor.submit(next, iterator, None))
            yield item


@contextmanager
def write_asynchronously[Item](write: Callable[[Item], object]) -> Iterator[Callable[[Item], None]]:
    """Call `write` in order in a background thread. After an exception, later items are skipped.

    Args:
        write: Writes one item.

    Yields:
        A function that enqueues an item, and blocks while the queue is full.
    """
    pending: deque[Future] = deque()

    def write_after(previous: Future | None, item: Item) -> None:
        if previous:
            previous.result()
        write(item)

    def submit_item(item: Item) -> None:
        pending.append(executor.submit(write_after, pending[-1] if pending else None, item))
        if len(pending) > QUEUE_SIZE:
            pending.popleft().result()

    with ThreadPoolExecutor(1) as executor:
        yield submit_item
    if pending:
        pending[-1].result()
