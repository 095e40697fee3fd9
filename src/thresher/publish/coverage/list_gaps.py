"""Whether the rows that a list has lost are gone, or slipped past while it was read.

One that is missing from between two neighbours on one page has gone. One at a page's edge may
have moved to the page that had been read already, so that page is looked at again.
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
from thresher.publish.coverage.run_view import RunView
from thresher.store.pages import visits
from thresher.store.pages.visits import Visit


class ListReadings:
    """One list as the run first read it, and each time that it has read it since."""

    def __init__(
        self, view: RunView, lists: Lists, follow_ups: FollowUps, paged: PagedList
    ) -> None:
        self._view, self._lists, self._follow_ups, self.paged = view, lists, follow_ups, paged
        self.all = [paged.pages]
        while len(self.all) <= len(REREADS) and (pages := self._next(ask=False)):
            self.all.append(pages)

    def request_another(self) -> None:
        if len(self.all) <= len(REREADS):
            self._next(ask=True)

    def _next(self, *, ask: bool) -> list[Visit] | None:
        number, first, rules = REREADS[len(self.all) - 1], self.paged.first, self.paged.rules
        look = self._follow_ups.request_look if ask else self._follow_ups.find_look
        if not (ask or look(first.job, number, first)):
            return None
        # A cursor may be good for one use, so only numbered pages are asked for by their own URL.
        pages = [first] if self.paged.has_cursors else self.paged.pages
        found = [look(page.job, number, page) for page in pages]
        if rules and found[0]:
            return self._lists.walk(found[0], rules)
        return [look for look in found if look] if all(found) else None

    def looks_with_new_items(self) -> Iterator[Visit]:
        """The looks that found what no reading before them had."""
        checks = (self._follow_ups.find_look(page.job, CHECK, page) for page in self.paged.pages)
        looks = [*chain.from_iterable(self.all[1:]), *filter(None, checks)]
        seen = set(chain.from_iterable(self._lists.items_by_page(self.all[0]))) if looks else set()
        for look in looks:
            if not seen.issuperset(items := self._lists.items(look)):
                seen.update(items)
                yield self._view.final(look)

    def possible_gap(self) -> Gap | None:
        """What shows that the first reading missed rows, unless a page's own gap explains that."""
        paged = self.paged
        return (
            None
            if paged.is_broken or paged.first.job.meta.turned
            else self._possible_gap_in(paged.pages)
        )

    def resolves(self, sign: Gap) -> bool:
        """Whether the further readings settle it. If another might, that is asked for."""
        latest = self.all[-1]
        if self.all[1:] and not any(map(self._view.is_unread, latest)):
            united = {
                item
                for reading in self.all
                for page in self._lists.items_by_page(reading)
                for item in page
            }
            total = self._lists.total(self.paged, latest[0]) or max(
                _stated_totals(latest), default=0
            )
            if self._possible_gap_in(latest) is None or 0 < total <= len(united):
                return True
            earlier, later = (
                list_order.without_promoted(self._lists.items_by_page(reading))
                for reading in self.all[-2:]
            )
            if [*map(list, earlier)] == [*map(list, later)]:
                return sign.cause == Cause.OVERLAP and not self._is_surely_one_list()
            is_noise = list_order.has_only_extras(*map(self._lists.items_by_page, self.all[-2:]))
            if sign.cause == Cause.OVERLAP and (
                is_noise or list_order.is_only_growing(earlier, later)
            ):
                return True
        self.request_another()
        return False

    def _possible_gap_in(self, reading: list[Visit]) -> Gap | None:
        first, pages, stated = (
            self.paged.first,
            self._lists.items_by_page(reading),
            _stated_totals(reading),
        )
        total, distinct = (
            self._lists.total(self.paged, reading[0]),
            list_order.count_distinct(pages),
        )
        own = list_order.without_promoted(pages) if distinct < sum(map(len, pages)) else []
        if (again := list_order.on_several_pages(own)) and self._may_have_displaced(
            own, total, distinct
        ):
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
        """Whether rows that are on two pages may stand where others should."""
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
        """Categories that link to each other may rightly share a product."""
        paged = self.paged
        sizes = {len(page) for page in self._lists.items_by_page(paged.pages)[:-1]}
        is_even = is_chained(paged.pages) and len(paged.pages) > 2 and len(sizes) == 1
        return paged.is_declared or is_even

    def _why_early(self, reading: list[Visit]) -> str | None:
        rules, last = self.paged.rules, self._view.final(reading[-1])
        following = self._lists.next_by_paging(reading[-1]) if rules else None
        if isinstance(following, Skip) and following.reason != PAST_HOPS:
            return f"the next page is {following.reason}"
        if rules is None or following:
            return None
        if last.paging:
            return "`while` is true, and no page follows" if last.paging.more else None
        was_promised = rules.while_ or (last.verdict == "gone" and not rules.counts)
        return "the next page is gone, or has no body" if reading[1:] and was_promised else None


def _stated_totals(reading: list[Visit]) -> set[int]:
    return {page.paging.stated for page in reading if page.paging and page.paging.stated}


_LARGE_LIST = 0.25  # of the run's pages, so that few lists are


class EdgeCheck:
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
            old_page: losses.lost_items(old_page)
            for page in self._paged.pages
            for old_page in ([] if page.gap else losses.losing_pages(page))
            if old_page.published.page_kind == page.job.page_kind
            and not losses.is_edited(old_page.published)
        }
        self._sought = {item for items in self._lost.values() for item in items}
        self.doubted: dict[OldPage, Gap] = {}  # with the gap of a page, or else the list's own
        self.explained: set[OldPage] = set()  # its own pages, whose lost rows lay before its end

    def run(self) -> None:
        if not self._sought:
            return
        readings, moving = self._readings, self._paged.first.as_gap(Cause.MOVING)
        again = [ListOrder(self._lists.items_by_page(reading)) for reading in readings.all[1:]]
        orders = [self._lists.order(self._paged), *again]
        gap = _first_gap(self._paged.pages) if self._paged.is_broken else None
        if gap and list_order.has_unpinned_repeats(self._lists.items_by_page(self._paged.pages)):
            # It moved, or shows rows out of their place, and cannot be read whole.
            self.doubted = dict.fromkeys(self._lost, gap)
        elif self._has_begun_to_repeat():
            readings.request_another()
            self.doubted = dict.fromkeys(self._lost, self._paged.first.as_gap(Cause.OVERLAP))
        elif not again and self._may_have_jumped() and self._has_moved_at(0):
            self.doubted = dict.fromkeys(self._lost, moving)
        of_old_rows = self._without_new_rows() if gap else orders[0]
        had_no_one_place = (
            list_order.scattered(self._lists.published_items(self._paged)) - self._sought
        )
        for old_page, lost in self._lost.items():
            listed = self._view.items_of(old_page.published)
            before = [item for item in listed if item not in had_no_one_place]
            at = self._lists.position(old_page.owner)
            is_scrolled = self._view.is_scrolled(old_page.published.page_kind) and not again
            if lost and is_scrolled and self._has_moved_at(at or 0):
                self.doubted.setdefault(old_page, moving)
            places = [dict(order.places(before, lost)) for order in orders]
            for item, place in of_old_rows.places(before, lost):
                if gap := self._gap_near(place):
                    self.doubted[old_page] = gap
                elif not any(by_item[item].is_within_a_page for by_item in places):
                    edges = places[-1][item].edges or {self._own_edge(old_page, orders[-1])}
                    if sum(map(self._has_slipped, edges)) or any(map(self._is_out_of_step, edges)):
                        self.doubted.setdefault(old_page, moving)
            is_own = self._lists.was_page_of(self._paged, old_page.job)
            if is_own and not orders[0].may_lie_past_the_end(before, lost):
                self.explained.add(old_page)
        # Numbered pages with other URLs may be another view of the list, so one old URL is tried.
        numbered = (
            old
            for old in self._lost
            if old in self.explained and not old.is_reached and self._lost[old]
        )
        if not self._paged.rules and (
            tried := next((old for old in numbered if has_page_number(old.job.request.url)), None)
        ):
            self.explained.remove(tried)

    def _without_new_rows(self) -> ListOrder:
        """A new row may end a page, and have pushed an old one on to the next."""
        old_pages = (self._view.items_of(old.published) for old in self._lost)
        old = set(chain(*self._lists.published_items(self._paged), *old_pages))
        pages = self._lists.items_by_page(self._paged.pages)
        return ListOrder([[item for item in page if item in old] for page in pages])

    def _has_begun_to_repeat(self) -> bool:
        """In a list of two pages, a row that took another's place can pass for a pinned one."""
        pages = self._lists.items_by_page(self._readings.all[-1])
        if sum(map(bool, pages)) != 2 or list_order.are_all_shifts(pages):
            return False
        if Cause.OVERLAP in self._view.letters.earlier_causes(self._paged.first):
            return True  # what was published beside that gap is no measure of what is usual
        before = self._lists.published_items(self._paged)
        added = max(len(pages[0]) - len(before[0]), 0) if before[1:] else 0  # in no other's place
        return (
            len(list_order.on_several_pages(pages))
            > len(list_order.on_several_pages(before)) + added
        )

    def _may_have_jumped(self) -> bool:
        """Whether to check the first page, to which a row that is edited may jump.

        Among numbered pages that also pushes rows over their edges, so small lists are spared it.
        """
        paged, view = self._paged, self._view
        pages = self._lists.items_by_page(paged.pages)
        is_large = len(pages) >= _LARGE_LIST * visits.count_admitted(view.conn, view.run.id)
        return any(pages[1:]) and (is_large or paged.has_cursors or any(list_order.shifts(pages)))

    def _own_edge(self, old_page: OldPage, reading: ListOrder) -> int:
        """Where a page's rows would have gone, when none of them is left to tell."""
        at = self._lists.position(old_page.owner) if old_page.is_reached else None
        return reading.last if at is None else min(max(at - 1, 0), reading.last)

    def _gap_near(self, place: Place) -> Gap | None:
        pages = self._paged.pages
        return _first_gap([pages[at] for at in place.near(len(pages))] or pages)

    def _has_slipped(self, at: int) -> bool:
        """Whether a row may have crossed the edge after this page between their two readings."""
        readings = self._readings
        pair = readings.all[-1][at : at + 2]
        if len(pair) < 2:
            return False
        if readings.all[1:]:
            earlier, later = (
                self._lists.items_by_page(reading[at : at + 1]) for reading in readings.all[-2:]
            )
            noise = list_order.scattered(self._lists.items_by_page(readings.all[-1]))
            noise |= list_order.scattered(self._lists.items_by_page(readings.all[-2]))
            before, now = (
                [item for page in reading for item in page if item not in noise]
                for reading in (earlier, later)
            )
            is_steady = before == now and not any(map(self._view.is_unread, pair))
            if not is_steady:
                readings.request_another()
            return not is_steady
        is_in_turn = is_chained(pair) and not pair[0].job.meta.again
        both = not is_in_turn or pair[1].outcome == "not_due"
        return sum(map(self._has_moved_at, (at, at + 1) if both else (at,))) > 0

    def _is_out_of_step(self, at: int) -> bool:
        """Whether a page at this edge steadily overlaps its other neighbour, as a stale one does.

        Where rows are added to pages at random, no overlap of the whole list can show that.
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
        """Look at one page again. Until that look has been taken, it may have."""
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
