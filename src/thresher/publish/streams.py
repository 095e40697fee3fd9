"""Work on sorted streams, in flat memory."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from thresher.store.database import batches

A = TypeVar("A")
B = TypeVar("B")

# Short transactions let runs commit in between, on a database with one writer.
_BATCH = 2_000


def batched(items: Iterable[A]) -> Iterator[list[A]]:
    """As many as one transaction of a publication writes."""
    return batches(items, _BATCH)


def side_by_side(
    left: Iterator[A], right: Iterator[B], id_of: Callable[[A | B], bytes]
) -> Iterator[tuple[A | None, B | None]]:
    """Each id once, with what either side has for it. Both come in the order of their ids."""
    one, other = next(left, None), next(right, None)
    while one is not None or other is not None:
        if other is None or (one is not None and id_of(one) < id_of(other)):
            yield one, None
            one = next(left, None)
        elif one is None or id_of(other) < id_of(one):
            yield None, other
            other = next(right, None)
        else:
            yield one, other
            one, other = next(left, None), next(right, None)
