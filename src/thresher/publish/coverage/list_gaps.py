"""Find the gaps in a paged list, which may be read short or may move while it is read.

`ListReadings` checks the list as a whole, and reads it again if it may have missed rows.
`EdgeCheck` then checks each lost row. One that is missing from between two neighbours on a page has
gone. One at a page's edge may have moved to the page that had already been read.
"""

from collections.abc import Hashable, Iterator
from functools import cached_property
from itertools import chain

from thresher.crawl.planner import PAST_HOPS
from thresher.model.coverage import Cause, Gap
from thresher.model.job import CHECK, REREADS, Skip
from thresher.publish.coverage import list_order, page_numbers
from thresher.publish.coverage.follow_ups import FollowUps
from thresher.publish.coverage.list_order import ListOrder, Place
from thresher.publish.coverage.lists import Lists, PagedList, is_chained
from thresher.publish.coverage.losses import Losses, OldPage
from thresher.publish.coverage.page_numbers import has_page_number
from thresher.publish.coverage.run_view import Item, RunView
from thresher.store.pages.visits import Visit
from thresher.store.queue import claims

_LARGE_LIST = 0.25  # of the run's pages, so that few lists are


class ListReadings:
    """The run's first reading of a list, and each time that it has read the list since."""

    def __init__(
        self, view: RunView, lists: Lists, follow_ups: FollowUps, paged: PagedList
    ) -> None:
        self._view, self._lists, self._follow_ups, self.paged = view, lists, follow_ups, paged
        self.all = [paged.pages]
        while len(self.all) <= len(REREADS) and (pages := self._next(ask=False)):
            self.all.append(pages)

    def request_another(self) -> None:
        """Ask for the list to be read again, unless it has been as often as is allowed."""
        if len(self.all) <= len(REREADS):
            self._next(ask=True)

    def _next(self, *, ask: bool) -> list[Visit] | None:
        """Return the pages of the next reading if the run has it. With `ask`, request it."""
        number, first, rules = REREADS[len(self.all) - 1], self.paged.first, self.paged.rules
        look = self._follow_ups.request_look if ask else self._follow_ups.find_look
        if not (ask or look(first.job, number, first)):
            return None
        # A cursor may be good for one use, so only numbered pages are asked for by their own URL.
        pages = [first] if self.paged.has_cursors else self.paged.pages
        found = [look(page.job, number, page) for page in pages]
        if rules and found[0]:
            return self._lists.walk(found[0], rules)
        return list(filter(None, found)) if all(found) else None

    def looks_with_new_items(self) -> Iterator[Visit]:
        """Yield the looks at the list that found an item which no reading before them had."""
        checks = (self._follow_ups.find_look(page.job, CHECK, page) for page in self.paged.pages)
        looks = [*chain.from_iterable(self.all[1:]), *filter(None, checks)]
        seen = set(chain.from_iterable(self._lists.items_by_page(self.all[0]))) if looks else set()
        for look in looks:
            if not seen.issuperset(items := self._lists.items(look)):
                seen.update(items)
                yield self._view.final(look)

    def possible_gap(self) -> Gap | None:
        """Return a gap if the first reading seems short, and no page's own gap explains that."""
        if self.paged.is_broken or self.paged.first.job.meta.turned:
            return None
        return self._possible_gap_in(self.paged.pages)

    def overlap_is_harmless(self) -> bool:
        """Return True if the list is a view of a whole one, or has always overlapped as much."""
        lists, paged = self._lists, self.paged
        if lists.is_a_view_of_another(paged):
            return True
        usual = len(list_order.scattered(lists.published_items(paged)))
        now = len(list_order.scattered(lists.items_by_page(paged.pages)))
        is_as_usual = usual > 0 and 0 < now <= 1.5 * usual + 1
        return is_as_usual and not self._view.letters.earlier_causes(paged.first)

    def resolves(self, gap: Gap) -> bool:
        """Return True if the further readings settle the gap. Ask for another if that might."""
        latest, is_overlap = self.all[-1], gap.cause == Cause.OVERLAP
        if self.all[1:] and not any(map(self._view.is_unread, latest)):
            items = [self._lists.items_by_page(reading) for reading in self.all]
            united = {item for pages in items for page in pages for item in page}
            stated = max(_stated_totals(latest), default=0)
            total = self._lists.total(self.paged, latest[0]) or stated
            if self._possible_gap_in(latest) is None or 0 < total <= len(united):
                return True
            earlier, later = map(list_order.without_promoted, items[-2:])
            if [*map(list, earlier)] == [*map(list, later)]:
                return is_overlap and not self._is_surely_one_list()
            is_noise = list_order.has_only_extras(*items[-2:])
            if is_overlap and (is_noise or list_order.is_only_growing(earlier, later)):
                return True
        self.request_another()
        return False

    def _possible_gap_in(self, reading: list[Visit]) -> Gap | None:
        first, pages = self.paged.first, self._lists.items_by_page(reading)
        total, stated = self._lists.total(self.paged, reading[0]), _stated_totals(reading)
        distinct = list_order.count_distinct(pages)
        own = list_order.without_promoted(pages) if distinct < sum(map(len, pages)) else []
        again = list_order.on_several_pages(own)
        if again and self._may_have_displaced(own, total, distinct):
            is_short = distinct < (max(stated, default=0) if total is None else total)
            cause = Cause.TIES if is_short else Cause.OVERLAP
            return first.as_gap(cause, f"{len(again):,} on two pages")
        if total is not None:
            lacking = total - distinct
            return first.as_gap(Cause.SHORT_COUNT, f"{lacking:,} fewer") if lacking > 0 else None
        if len(stated) > 1 and distinct < max(stated):
            return first.as_gap(Cause.MOVING, "its total changed while it was read")
        why = self._why_early(reading)
        return first.as_gap(Cause.ENDED_EARLY, why) if why else None

    def _may_have_displaced(
        self, pages: list_order.Pages, total: int | None, distinct: int
    ) -> bool:
        """Return True if the rows that are on two pages may stand where others should."""
        paged = self.paged
        if total is not None and distinct < total:
            return True
        if not list_order.are_all_shifts(pages):
            return total is None and self._is_surely_one_list()
        # Some APIs begin each page with the last row of the one before.
        shifts = list_order.shifts(pages)
        is_regular = len(shifts) > 1 and len(set(shifts)) == 1
        # What names the next page, as a `Link` header does, may be a number and so no cursor.
        is_keyed = paged.has_cursors and not page_numbers.has_page_number(paged.pages[-1].url)
        return not (is_keyed or (paged.rules and is_regular))

    def _is_surely_one_list(self) -> bool:
        """Return False if the pages may be linked categories, which can share a product."""
        paged = self.paged
        sizes = {len(page) for page in self._lists.items_by_page(paged.pages)[:-1]}
        is_even = is_chained(paged.pages) and len(paged.pages) > 2 and len(sizes) == 1
        return paged.is_declared or is_even

    def _why_early(self, reading: list[Visit]) -> str | None:
        """Return why paging seems to have stopped before the list's end, if it does."""
        rules, last = self.paged.rules, self._view.final(reading[-1])
        if last.job.request.turn and not self._is_a_page_of(reading):
            return "a postback for the next page gave none"
        following = self._lists.next_by_paging(reading[-1]) if rules else None
        if isinstance(following, Skip) and following.reason != PAST_HOPS:
            return f"the next page is {following.reason}"
        if rules is None or following:
            return None
        if last.paging:
            return "the last page names no next one" if last.paging.more else None
        was_promised = rules.while_ or (last.verdict == "gone" and not rules.counts)
        return "the next page is gone, or has no body" if reading[1:] and was_promised else None

    def _is_a_page_of(self, reading: list[Visit]) -> bool:
        """Return False if the last page is blank, or is the first again, as when a session ends."""
        first, last = (self._view.items(page) for page in (reading[0], reading[-1]))
        return bool(last) and (last != first or not reading[1:])


def _stated_totals(reading: list[Visit]) -> set[int]:
    return {page.paging.stated for page in reading if page.paging and page.paging.stated}


class EdgeCheck:
    """Tells whether the rows that a list has lost are gone, or slipped past while it was read."""

    def __init__(
        self,
        view: RunView,
        lists: Lists,
        losses: Losses,
        follow_ups: FollowUps,
        readings: ListReadings,
    ) -> None:
        self._view, self._lists, self._follow_ups = view, lists, follow_ups
        self._readings, self._paged = readings, readings.paged
        self._lost = {
            old: losses.lost_items(old)
            for page in self._paged.pages
            for old in ([] if page.gap else losses.losing_pages(page))
            if old.kind == page.job.page_kind and not losses.is_edited(old.published)
        }
        self._sought = {item for items in self._lost.values() for item in items}
        # The old pages to keep, each with the gap of a page, or else the list's own.
        self.doubted: dict[OldPage, Gap] = {}
        # The list's old pages whose lost rows lay before its end, and so need no probe.
        self.explained: set[OldPage] = set()

    def run(self) -> None:
        """Fill `doubted` and `explained`, and ask for the looks that are needed to be sure."""
        if not self._sought:
            return
        lists, paged = self._lists, self._paged
        rereadings = (lists.items_by_page(reading) for reading in self._readings.all[1:])
        orders = [lists.order(paged), *map(ListOrder, rereadings)]
        page_gap = _first_gap(paged.pages) if paged.is_broken else None
        if gap := self._gap_of_the_whole_list(page_gap):
            self.doubted = dict.fromkeys(self._lost, gap)
        of_old_rows = self._without_new_rows() if page_gap else orders[0]
        had_no_one_place = list_order.scattered(lists.published_items(paged)) - self._sought
        for old, lost in self._lost.items():
            listed = self._view.items_of(old.published)
            before = [item for item in listed if item not in had_no_one_place]
            self._check_page(old, before, orders, of_old_rows)
            is_own = lists.was_page_of(paged, old.job)
            if is_own and not orders[0].may_lie_past_the_end(before, lost):
                self.explained.add(old)
        # Numbered pages with other URLs may be another view of the list, so one old URL is tried.
        for old, lost in () if paged.rules else self._lost.items():
            is_unreached = old in self.explained and not old.is_reached
            if lost and is_unreached and has_page_number(old.job.request.url):
                self.explained.remove(old)
                break

    def _gap_of_the_whole_list(self, page_gap: Gap | None) -> Gap | None:
        """Return a gap that keeps every lost row, if no row's place in the list can be trusted."""
        paged = self._paged
        if page_gap and list_order.has_unpinned_repeats(self._lists.items_by_page(paged.pages)):
            return page_gap  # it moved, or shows rows out of their place, and cannot be read whole
        if self._has_begun_to_repeat():
            self._readings.request_another()
            return paged.first.as_gap(Cause.OVERLAP)
        if not self._readings.all[1:] and self._may_have_jumped() and self._has_moved_at(0):
            return paged.first.as_gap(Cause.MOVING)
        return None

    def _check_page(
        self, old: OldPage, before: list[Item], orders: list[ListOrder], of_old_rows: ListOrder
    ) -> None:
        """Put an old page in doubt if a row that it lost is near a gap, or may have slipped."""
        lost, moving = self._lost[old], self._paged.first.as_gap(Cause.MOVING)
        is_scrolled = self._view.is_scrolled(old.kind) and not orders[1:]
        if lost and is_scrolled and self._has_moved_at(self._lists.position(old.owner) or 0):
            self.doubted.setdefault(old, moving)
        places = [dict(order.places(before, lost)) for order in orders]
        for item, place in of_old_rows.places(before, lost):
            if gap := self._gap_near(place):
                self.doubted[old] = gap
            elif not any(by_item[item].is_within_a_page for by_item in places):
                edges = places[-1][item].edges or {self._own_edge(old, orders[-1])}
                # `sum` tries every edge, so that all their looks are asked for in one round.
                if sum(map(self._has_slipped, edges)) or any(map(self._is_out_of_step, edges)):
                    self.doubted.setdefault(old, moving)

    def _without_new_rows(self) -> ListOrder:
        """Return the order of the old rows alone, as a new one may push them over an edge."""
        of_lost_pages = (self._view.items_of(old.published) for old in self._lost)
        known = set(chain(*self._lists.published_items(self._paged), *of_lost_pages))
        pages = self._lists.items_by_page(self._paged.pages)
        return ListOrder([[item for item in page if item in known] for page in pages])

    def _has_begun_to_repeat(self) -> bool:
        """Return True if a list of two pages repeats more rows than it used to.

        With only two pages, a row that took another's place can pass for a pinned one.
        """
        pages = self._lists.items_by_page(self._readings.all[-1])
        if sum(map(bool, pages)) != 2 or list_order.are_all_shifts(pages):
            return False
        if Cause.OVERLAP in self._view.letters.earlier_causes(self._paged.first):
            return True  # what was published beside that gap is no measure of what is usual
        before = self._lists.published_items(self._paged)
        added = max(len(pages[0]) - len(before[0]), 0) if before[1:] else 0  # in no other's place
        repeats, repeats_before = map(list_order.on_several_pages, (pages, before))
        return len(repeats) > len(repeats_before) + added

    def _may_have_jumped(self) -> bool:
        """Return True if the first page is worth a look, as a row that is edited may jump there.

        Among numbered pages a jump also pushes rows over their edges, so small lists are spared it.
        """
        paged, view = self._paged, self._view
        pages = self._lists.items_by_page(paged.pages)
        is_large = len(pages) >= _LARGE_LIST * claims.count_admitted(view.conn, view.run.id)
        return any(pages[1:]) and (is_large or paged.has_cursors or any(list_order.shifts(pages)))

    def _own_edge(self, old: OldPage, reading: ListOrder) -> int:
        """Return the edge over which a page's rows would have gone, when none is left to tell."""
        at = self._lists.position(old.owner) if old.is_reached else None
        return reading.last if at is None else min(max(at - 1, 0), reading.last)

    def _gap_near(self, place: Place) -> Gap | None:
        pages = self._paged.pages
        return _first_gap([pages[at] for at in place.near(len(pages))] or pages)

    def _has_slipped(self, at: int) -> bool:
        """Return True if a row may have crossed the edge after page `at` while it was read."""
        readings = self._readings
        pair = readings.all[-1][at : at + 2]
        if len(pair) < 2:
            return False
        if readings.all[1:]:
            earlier, later = map(self._lists.items_by_page, readings.all[-2:])
            noise = list_order.scattered(earlier) | list_order.scattered(later)
            before, now = (
                [item for page in pages[at : at + 1] for item in page if item not in noise]
                for pages in (earlier, later)
            )
            is_steady = before == now and not any(map(self._view.is_unread, pair))
            if not is_steady:
                readings.request_another()
            return not is_steady
        is_in_turn = is_chained(pair) and not pair[0].job.meta.again
        both = not is_in_turn or pair[1].outcome == "not_due"
        return sum(map(self._has_moved_at, (at, at + 1) if both else (at,))) > 0

    def _is_out_of_step(self, at: int) -> bool:
        """Return True if a page at this edge steadily overlaps its other neighbour.

        A stale page does. Where rows are added to pages at random, the whole list cannot show that.
        """
        pages = self._paged.pages
        for pair in (pages[max(at - 1, 0) : at + 1], pages[at + 1 : at + 3]):
            shared = list_order.across_the_edge(self._lists.items_by_page(pair)) & self._scattered
            looks = [
                self._follow_ups.request_look(page.job, CHECK, page) for page in pair if shared
            ]
            again = [self._lists.items(look) for look in looks if look]
            if len(again) < len(looks) or shared & list_order.across_the_edge(again):
                return True
        return False

    @cached_property
    def _scattered(self) -> set[Hashable]:
        paged = self._paged
        if not paged.is_declared:  # categories may rightly share a product
            return set()
        return list_order.scattered(self._lists.items_by_page(paged.pages))

    def _has_moved_at(self, at: int) -> bool:
        """Look at page `at` again. Return True if it has changed, or the look is still to come."""
        page = self._paged.pages[at]
        look = self._follow_ups.request_look(page.job, CHECK, page)
        if look is None:
            return True
        before, now = set(self._lists.items(page)), set(self._lists.items(look))
        is_alike = self._sought.isdisjoint(now) and 2 * len(before & now) >= len(before)
        if is_alike and not self._view.is_unread(look):
            return False
        self._readings.request_another()
        return True


def _first_gap(pages: list[Visit]) -> Gap | None:
    unread = (page for page in pages if page.gap or not page.outcome)
    return next((page.as_gap(page.gap or Cause.PENDING) for page in unread), None)
