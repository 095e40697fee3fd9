"""Whether the rows that a list has lost are gone, or slipped past while it was read.

One that is missing from between two neighbours on one page has gone. One at a page's edge may
have moved to the page that had been read already, so that page is looked at again.
"""

from collections.abc import Hashable
from functools import cached_property
from itertools import chain

from thresher.model.coverage import Cause, Gap
from thresher.model.job import CHECK
from thresher.publish.coverage import order
from thresher.publish.coverage.lists import Lists, is_chained
from thresher.publish.coverage.losses import Former, Losses
from thresher.publish.coverage.numbering import has_page_number
from thresher.publish.coverage.order import Order, Place
from thresher.publish.coverage.requests import Requests
from thresher.publish.coverage.rereading import Readings
from thresher.publish.coverage.survey import Survey
from thresher.store.pages import visits
from thresher.store.pages.visits import Visit

_LARGE_LIST = 0.25  # of the run's pages, so that few lists are


class Edges:
    def __init__(
        self, survey: Survey, lists: Lists, losses: Losses, requests: Requests, readings: Readings
    ) -> None:
        self._survey, self._lists, self._requests = survey, lists, requests
        self._readings, self._paged = readings, readings.paged
        self._lost = {
            former: losses.lost_items(former)
            for page in self._paged.pages
            for former in ([] if page.gap else losses.behind(page))
            if former.was.page_kind == page.job.page_kind and not losses.is_edited(former.was)
        }
        self._sought = {item for items in self._lost.values() for item in items}
        self.doubted: dict[Former, Gap] = {}  # with the gap of a page, or else the list's own
        self.within: set[Former] = set()  # its own pages, whose lost rows lay before its end

    def weigh(self) -> None:
        if not self._sought:
            return
        readings, moving = self._readings, self._paged.first.as_gap(Cause.MOVING)
        again = [Order(readings.pages(one)) for one in readings.all[1:]]
        orders = [self._lists.order(self._paged), *again]
        gap = _first_gap(self._paged.pages) if self._paged.is_broken else None
        if gap and order.has_unpinned_repeats(readings.pages(self._paged.pages)):
            # It moved, or shows rows out of their place, and cannot be read whole.
            self.doubted = dict.fromkeys(self._lost, gap)
        elif self._has_begun_to_repeat():
            readings.ask_for_another()
            self.doubted = dict.fromkeys(self._lost, self._paged.first.as_gap(Cause.OVERLAP))
        elif not again and self._may_have_jumped() and self._has_moved_at(0):
            self.doubted = dict.fromkeys(self._lost, moving)
        of_old_rows = self._without_new_rows() if gap else orders[0]
        had_no_one_place = order.scattered(self._lists.as_published(self._paged)) - self._sought
        for former, lost in self._lost.items():
            listed = self._survey.items_in(former.was.id, former.was.page_kind)
            before = [item for item in listed if item not in had_no_one_place]
            at = self._lists.position(former.owner)
            is_scrolled = self._survey.is_scrolled(former.was.page_kind) and not again
            if lost and is_scrolled and self._has_moved_at(at or 0):
                self.doubted.setdefault(former, moving)
            places = [dict(one.places(before, lost)) for one in orders]
            for item, place in of_old_rows.places(before, lost):
                if gap := self._gap_near(place):
                    self.doubted[former] = gap
                elif not any(one[item].is_within_a_page for one in places):
                    edges = places[-1][item].edges or {self._own_edge(former, orders[-1])}
                    if sum(map(self._has_slipped, edges)) or any(map(self._is_out_of_step, edges)):
                        self.doubted.setdefault(former, moving)
            is_own = self._lists.is_of(self._paged, former.job)
            if is_own and not orders[0].may_lie_past_the_end(before, lost):
                self.within.add(former)
        # Numbered pages with other URLs may be another view of the list, so one old URL is tried.
        numbered = (
            one
            for one in self._lost
            if one in self.within and not one.is_reached and self._lost[one]
        )
        if not self._paged.rules and (
            tried := next((one for one in numbered if has_page_number(one.job.request.url)), None)
        ):
            self.within.remove(tried)

    def _without_new_rows(self) -> Order:
        """A new row may end a page, and have pushed an old one on to the next."""
        formers = (self._survey.items_in(one.was.id, one.was.page_kind) for one in self._lost)
        old = set(chain(*self._lists.as_published(self._paged), *formers))
        pages = self._readings.pages(self._paged.pages)
        return Order([[item for item in page if item in old] for page in pages])

    def _has_begun_to_repeat(self) -> bool:
        """In a list of two pages, a row that took another's place can pass for a pinned one."""
        pages = self._readings.pages(self._readings.all[-1])
        if sum(map(bool, pages)) != 2 or order.are_all_shifts(pages):
            return False
        if Cause.OVERLAP in self._survey.beliefs.gaps_of(self._paged.first):
            return True  # what was published beside that gap is no measure of what is usual
        before = self._lists.as_published(self._paged)
        added = max(len(pages[0]) - len(before[0]), 0) if before[1:] else 0  # in no other's place
        return len(order.on_several(pages)) > len(order.on_several(before)) + added

    def _may_have_jumped(self) -> bool:
        """Whether to check the first page, to which a row that is edited may jump.

        Among numbered pages that also pushes rows over their edges, so small lists are spared it.
        """
        paged, survey = self._paged, self._survey
        pages = self._readings.pages(paged.pages)
        is_large = len(pages) >= _LARGE_LIST * visits.count_admitted(survey.conn, survey.run.id)
        return any(pages[1:]) and (is_large or paged.has_cursors or any(order.shifts(pages)))

    def _own_edge(self, former: Former, reading: Order) -> int:
        """Where a page's rows would have gone, when none of them is left to tell."""
        at = self._lists.position(former.owner) if former.is_reached else None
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
            earlier, later = (readings.pages(one[at : at + 1]) for one in readings.all[-2:])
            noise = order.scattered(readings.pages(readings.all[-1]))
            noise |= order.scattered(readings.pages(readings.all[-2]))
            before, now = (
                [x for page in one for x in page if x not in noise] for one in (earlier, later)
            )
            is_steady = before == now and not any(map(self._survey.is_unread, pair))
            if not is_steady:
                readings.ask_for_another()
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
            shared = order.across_the_edge(self._readings.pages(pair)) & self._scattered
            looks = [self._requests.look(page.job, CHECK, page) for page in pair if shared]
            again = [self._lists.items(look) for look in looks if look]
            if len(again) < len(looks) or shared & order.across_the_edge(again):
                return True
        return False

    @cached_property
    def _scattered(self) -> set[Hashable]:
        paged = self._paged
        is_one_list = paged.rules or paged.is_numbered  # categories may rightly share a product
        return order.scattered(self._readings.pages(paged.pages)) if is_one_list else set()

    def _has_moved_at(self, at: int) -> bool:
        """Look at one page again. Until that look has been taken, it may have."""
        page = self._paged.pages[at]
        look = self._requests.look(page.job, CHECK, page)
        if look is None:
            return True
        before, now = set(self._lists.items(page)), set(self._lists.items(look))
        is_alike = self._sought.isdisjoint(now) and 2 * len(before & now) >= len(before)
        if is_alike and not self._survey.is_unread(look):
            return False
        self._readings.ask_for_another()
        return True


def _first_gap(pages: list[Visit]) -> Gap | None:
    unread = (page for page in pages if page.gap or not page.outcome)
    return next((page.as_gap(page.gap or Cause.PENDING) for page in unread), None)
