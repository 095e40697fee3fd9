"""Pure functions on the order of a list's items: which repeat, and where a lost one would be."""

from collections.abc import Collection, Hashable, Iterator, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

Pages = Sequence[Sequence[Hashable]]
_MOST_PROMOTED = 12  # places at either end of a page
_MOST_ADDED = 2  # rows, such as sponsored ones, among those that end a page


def on_several_pages(pages: Pages) -> set[Hashable]:
    """Return the items that are on more than one page."""
    if len(pages) < 2:
        return set()
    seen: set[Hashable] = set()
    again: set[Hashable] = set()
    for page in pages:
        again |= seen.intersection(page)
        seen.update(page)
    return again


def on_every_page(pages: Pages) -> set[Hashable]:
    """Return the items that all pages with any items have, if there are two such pages."""
    full = [page for page in pages if page]
    return set(full[0]).intersection(*full[1:]) if full[1:] else set()


def has_unpinned_repeats(pages: Pages) -> bool:
    """Return True if any item is on several pages, other than those pinned to every one."""
    return bool(
        on_several_pages(without_promoted(pages)) or on_several_pages(pages) - on_every_page(pages)
    )


def count_distinct(pages: Pages) -> int:
    """Count the distinct items. One that a page lists twice counts twice."""
    return len(set(chain.from_iterable(pages))) + sum(len(page) - len(set(page)) for page in pages)


def without_promoted(pages: Pages) -> Pages:
    """Return the pages without pinned and promoted items, which take no other item's place."""
    again, full = on_several_pages(pages), [page for page in pages if page]
    if not again:
        return pages
    everywhere = on_every_page(full) if len(full) > 2 else set()
    if 2 * len(everywhere) > len(full[0]):  # whole pages repeat
        return pages
    slots = _promoted_slots(full, again)
    # A row that merely sits where another page has it promoted is kept, as its own place.
    kept = [
        [
            item
            for at, item in enumerate(page)
            if not (item in everywhere or {at, at - len(page)} & slots)
        ]
        for page in pages
    ]
    extra = len(kept[0]) - len(kept[1]) if len(full) > 2 else 0  # as a blog's sticky posts are
    if extra > 0 and len({len(page) for page in kept[1 : len(full) - 1]}) == 1:
        kept[0] = [item for at, item in enumerate(kept[0]) if at >= extra or item not in again]
    return kept


def _promoted_slots(pages: Pages, again: set[Hashable]) -> set[int]:
    """Return the indexes that hold one item on every page or, if few, only repeated items."""
    held = {
        at: {page[at] for page in pages if -len(page) <= at < len(page)}
        for at in range(-_MOST_PROMOTED, _MOST_PROMOTED)
        if sum(-len(page) <= at < len(page) for page in pages) > 1
    }
    rotating = {at for at, rows in held.items() if rows <= again}
    pinned = {at for at in rotating if len(held[at]) == 1}
    size = len(pages[0])
    if len(pages) > 2 and 4 * len({at % size for at in rotating}) <= size:
        return rotating
    return pinned if 2 * len({at % size for at in pinned}) <= size else set()


def shifts(pages: Pages) -> list[int]:
    """Count, at each edge, the items that end one page and begin the next, as a list grows."""

    def shift(page: Sequence[Hashable], later: Sequence[Hashable]) -> int:
        at = page.index(later[0]) if later[0] in page else len(page)
        tail = list(page[at:])
        return len(tail) if tail == list(later[: len(tail)]) else 0

    return [shift(page, later) for page, later in pairwise(page for page in pages if page)]


def across_the_edge(pair: Pages) -> set[Hashable]:
    """Return the items that are near the end of one page and near the start of the next."""
    if len(pair) < 2:
        return set()
    shared = set(pair[0]) & set(pair[1])
    reach = len(shared) + _MOST_ADDED
    return shared.intersection(pair[0][-reach:], pair[1][:reach])


def are_all_shifts(pages: Pages) -> bool:
    """Return True if every repeated item was only pushed over an edge."""
    return sum(map(len, map(set, pages))) - len(set(chain.from_iterable(pages))) == sum(
        shifts(pages)
    )


def scattered(pages: Pages) -> set[Hashable]:
    """Return the items on several pages that are neither promoted nor pushed over an edge."""
    own = without_promoted(pages)
    return set() if are_all_shifts(own) else on_several_pages(own)


def has_only_extras(earlier: Pages, later: Pages) -> bool:
    """Return True if two readings have the same items but other repeats, such as adverts."""
    items = [set(chain.from_iterable(reading)) for reading in (earlier, later)]
    return items[0] == items[1] and on_several_pages(earlier) != on_several_pages(later)


def is_only_growing(earlier: Pages, later: Pages) -> bool:
    """Return True if each reading repeats only items that new ones pushed on, and not the same."""
    are_shifts = are_all_shifts(earlier) and are_all_shifts(later)
    return are_shifts and on_several_pages(earlier).isdisjoint(on_several_pages(later))


class Place(NamedTuple):
    """Where a lost item would be now, by its neighbours of last time."""

    pages: set[int]  # that have a neighbour
    edges: set[int]  # each after the page of that number

    @property
    def is_within_a_page(self) -> bool:
        """True if the item would be in the middle of a page, where it cannot have slipped past."""
        return bool(self.pages) and not self.edges

    def near(self, count: int) -> list[int]:
        """Return the pages on which the item could be, in a list of `count` pages."""
        near = self.pages | self.edges | {at + 1 for at in self.edges}
        return sorted(at for at in near if at < count)


class ListOrder:
    """One reading of a list, without the items that have no place of their own in it."""

    def __init__(self, pages: Pages) -> None:
        self.pages = without_promoted(pages)
        again = on_several_pages(self.pages)
        if again and not are_all_shifts(self.pages):  # they have no one place, to be a neighbour in
            self.pages = [[item for item in page if item not in again] for page in self.pages]
        self.last = max((at for at, page in enumerate(pages) if page), default=0)
        self._page_of = {item: at for at, page in enumerate(self.pages) for item in page}

    def places(
        self, before: Sequence[Hashable], lost: Collection[Hashable]
    ) -> Iterator[tuple[Hashable, Place]]:
        """Yield each lost item of `before`, a page as it was, with where it would be now."""
        previous: Hashable = None
        waiting: list[Hashable] = []
        for item in (*before, None):
            if item in lost:
                waiting.append(item)
            elif item is None or item in self._page_of:
                place = self._between(previous, item) if waiting else None
                yield from ((missing, place) for missing in waiting if place)
                previous, waiting = item, []

    def may_lie_past_the_end(self, before: Sequence[Hashable], lost: Collection[Hashable]) -> bool:
        """Return True if any lost item has no neighbour left, or only the list's last item."""
        places = (place for _, place in self.places(before, lost))
        return any(not place.pages or self.last in place.edges for place in places)

    def _between(self, previous: Hashable, following: Hashable) -> Place:
        first, second = self._page_of.get(previous), self._page_of.get(following)
        edges = set()
        if first is not None and self.pages[first][-1] == previous:
            edges.add(first)
        if second and self.pages[second][0] == following:
            edges.add(second - 1)
        return Place({at for at in (first, second) if at is not None}, edges)
