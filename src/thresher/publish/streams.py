"""Work on sorted streams, in flat memory."""

from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter
from typing import TypeVar

from thresher.store.database import batches

A = TypeVar("A")
B = TypeVar("B")

# Short transactions let runs commit in between, on a database with one writer.
_BATCH = 2_000
_record_id = attrgetter("record_id")


def batched(items: Iterable[A]) -> Iterator[list[A]]:
    """Yield lists of as many items as one transaction of a publication writes."""
    return batches(items, _BATCH)


def side_by_side(
    left: Iterator[A], right: Iterator[B], right_id: Callable[[B], bytes] = _record_id
) -> Iterator[tuple[A | None, B | None]]:
    """Join two streams that are sorted by record id. Yield what each has for an id, or None."""
    first, second = next(left, None), next(right, None)
    while first is not None or second is not None:
        if second is None or (first is not None and _record_id(first) < right_id(second)):
            yield first, None
            first = next(left, None)
        elif first is None or right_id(second) < _record_id(first):
            yield None, second
            second = next(right, None)
        else:
            yield first, second
            first, second = next(left, None), next(right, None)
