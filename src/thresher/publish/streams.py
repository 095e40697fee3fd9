"""Work on sorted streams, in flat memory."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from thresher.store.database import batches

A = TypeVar("A")
B = TypeVar("B")

# Short transactions let runs commit in between, on a database with one writer.
_BATCH = 2_000


def batched(items: Iterable[A]) -> Iterator[list[A]]:
    """Yield lists of as many items as one transaction of a publication writes."""
    return batches(items, _BATCH)


def side_by_side(
    left: Iterator[A], right: Iterator[B], id_of: Callable[[A | B], bytes]
) -> Iterator[tuple[A | None, B | None]]:
    """Join two streams that are sorted by id. Yield what each has for an id, or None."""
    first, second = next(left, None), next(right, None)
    while first is not None or second is not None:
        if second is None or (first is not None and id_of(first) < id_of(second)):
            yield first, None
            first = next(left, None)
        elif first is None or id_of(second) < id_of(first):
            yield None, second
            second = next(right, None)
        else:
            yield first, second
            first, second = next(left, None), next(right, None)
