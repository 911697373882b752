import itertools

import pytest

from coinkeras.jobs.prefetch import QUEUE_SIZE, prefetch_items, write_asynchronously


def test_reading_keeps_the_order_and_stays_a_few_items_ahead():
    source = itertools.count()
    prefetched = prefetch_items(source)
    assert list(itertools.islice(prefetched, 50)) == list(range(50))
    prefetched.close()
    assert next(source) == 50 + QUEUE_SIZE


def test_a_source_exception_is_raised_after_the_preceding_items():
    received = []
    with pytest.raises(ZeroDivisionError):
        received.extend(prefetch_items(6 // n for n in (3, 2, 1, 0, 6)))
    assert received == [2, 3, 6]


@pytest.mark.parametrize("count", [5, 50])
def test_writing_keeps_the_order_and_stops_at_a_failure(count):
    written = []
    with (
        pytest.raises(ZeroDivisionError),
        write_asynchronously(lambda n: written.append(12 // n)) as submit_item,
    ):
        for number in range(4, 4 - count, -1):
            submit_item(number)
    assert written == [3, 4, 6, 12]
