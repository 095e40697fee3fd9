"""Whether a paged list was read whole. One that may have moved meanwhile is read again."""

from collections.abc import Callable, Iterator
from itertools import chain

from thresher.model.coverage import Cause, Gap
from thresher.model.job import CHECK, REREADS, Skip
from thresher.run.coverage import order
from thresher.run.coverage.lists import Lists, PagedList, is_chained
from thresher.run.coverage.losses import Former, Losses
from thresher.run.coverage.order import Order, Place
from thresher.run.coverage.requests import Requests
from thresher.run.coverage.survey import Item, Survey
from thresher.run.planning.planner import PAST_HOPS
from thresher.store.pages import visits
from thresher.store.pages.visits import Visit

# A row that is edited may jump to the first page, so that is checked too, where it costs little.
_SHARE_OF_THE_RUN = 4


class ListReview:
    """The verdict on one list. It may instead ask for looks, and is then to be made again."""

    def __init__(
        self, survey: Survey, lists: Lists, losses: Losses, requests: Requests, paged: PagedList
    ) -> None:
        self._survey, self._lists, self._losses = survey, lists, losses
        self._requests, self._paged = requests, paged
        self._readings = [paged.pages]
        self._checks = (
            [*filter(None, (requests.taken(one.job, CHECK, one) for one in paged.pages))]
            if requests.looks
            else []
        )
        while len(self._readings) <= len(REREADS) and (pages := self._next_reading(ask=False)):
            self._readings.append(pages)
        self.gap: Gap | None = None
        self.doubted: dict[Former, Gap] = {}
        self.explained: set[Former] = set()  # their lost rows lay within the list

    def review(self, is_believed: Callable[[Gap], bool]) -> None:
        paged = self._paged
        is_broken = any(
            page.gap not in (None, Cause.IN_PART) or not page.outcome for page in paged.pages
        )
        sign = None if is_broken or paged.first.job.trail.turned else self._sign(paged.pages)
        if sign and not is_believed(sign):
            self.gap = self._unsettled(sign)
        formers = [one for page in paged.pages for one in self._formers(page)]
        if self.gap:
            self.doubted = {
                one: self.gap for page in paged.pages for one in self._losses.behind(page)
            }
        elif self._losses.may_remove and formers:
            self._place_the_lost(formers, is_broken, is_believed)

    def fills(self) -> Iterator[Visit]:
        """The looks that found what no reading before them had."""
        looks = [*chain.from_iterable(self._readings[1:]), *self._checks]
        seen = set(chain.from_iterable(self._pages(self._paged.pages))) if looks else set()
        for look in looks:
            if not seen.issuperset(items := self._lists.items(look)):
                seen.update(items)
                yield self._survey.final(look)

    def _formers(self, page: Visit) -> list[Former]:
        kind, losses = page.job.page_kind, self._losses
        found = [] if page.gap else losses.behind(page)
        return [one for one in found if one.was.page_kind == kind and not losses.is_edited(one)]

    def _pages(self, reading: list[Visit]) -> list[list[Item]]:
        return [self._lists.items(page) for page in reading]

    def _next_reading(self, *, ask: bool) -> list[Visit] | None:
        number, paged = REREADS[len(self._readings) - 1], self._paged
        look = self._requests.look if ask else self._requests.taken
        # A cursor may be good for one use, so only numbered pages are asked for by their own URL.
        pages = paged.pages[:1] if paged.rules and not paged.rules.counts else paged.pages
        if not (ask or self._requests.taken(paged.first.job, number, paged.first)):
            return None
        found = [look(page.job, number, page) for page in pages]
        if paged.rules and found[0]:
            return self._lists.walk(found[0], paged.rules)
        return [one for one in found if one] if all(found) else None

    def _read_again(self) -> None:
        if len(self._readings) <= len(REREADS):
            self._next_reading(ask=True)

    def _sign(self, reading: list[Visit]) -> Gap | None:
        """What shows that one reading missed rows."""
        paged, first = self._paged, self._paged.first
        pages = self._pages(reading)
        total, distinct = self._lists.total(paged, reading[0]), order.count_distinct(pages)
        stated = {one.paging.stated for one in reading if one.paging and one.paging.stated}
        own = order.without_promoted(pages)
        if (again := order.on_several(own)) and self._may_have_displaced(own, total, distinct):
            is_short = distinct < (max(stated, default=0) if total is None else total)
            detail = f"{len(again):,} on two pages"
            return first.as_gap(Cause.TIES if is_short else Cause.OVERLAP, detail)
        if total is not None and distinct < total:
            return first.as_gap(Cause.SHORT_COUNT, f"{total - distinct:,} fewer")
        if total is None and len(stated) > 1 and distinct < max(stated):
            return first.as_gap(Cause.MOVING, "its total changed while it was read")
        if total is None and (why := self._why_early(reading)):
            return first.as_gap(Cause.ENDED_EARLY, why)
        return None

    def _may_have_displaced(self, pages: order.Pages, total: int | None, distinct: int) -> bool:
        """Whether rows that are on two pages may stand where others should."""
        rules, is_shift = self._paged.rules, order.are_all_shifts(pages)
        if total is not None and distinct < total:
            return True
        if is_shift:  # some APIs begin each page with the last row of the one before
            shifts = order.shifts(pages)
            is_by_design = len(shifts) > 1 and len(set(shifts)) == 1 and bool(rules)
            return not (is_by_design or (rules and not rules.counts))
        return total is None and self._is_surely_one_list()

    def _is_surely_one_list(self) -> bool:
        """Categories that link to each other may rightly share a product."""
        paged = self._paged
        sizes = {len(page) for page in self._pages(paged.pages)[:-1]}
        is_even = is_chained(paged.pages) and len(paged.pages) > 2 and len(sizes) == 1
        return bool(paged.rules or paged.is_numbered or is_even)

    def _why_early(self, reading: list[Visit]) -> str | None:
        rules, last = self._paged.rules, self._survey.final(reading[-1])
        if rules is None:
            return None
        following = self._lists.following(reading[-1])
        if isinstance(following, Skip):
            return None if following.reason == PAST_HOPS else f"the next page is {following.reason}"
        if last.paging:
            return (
                "`while` is true, and no page follows"
                if last.paging.more and not following
                else None
            )
        was_promised = rules.while_ or (last.verdict == "gone" and not rules.counts)
        return "the next page is gone, or has no body" if reading[1:] and was_promised else None

    def _unsettled(self, sign: Gap) -> Gap | None:
        """The sign stands, unless further readings make up for it."""
        paged, readings = self._paged, self._readings
        latest = readings[-1]
        if readings[1:] and not any(map(self._survey.is_unread, latest)):
            every = [page for reading in readings for page in self._pages(reading)]
            stated = [one.paging.stated or 0 for one in latest if one.paging]
            total = self._lists.total(paged, latest[0]) or max(stated, default=0)
            if self._sign(latest) is None or 0 < total <= len(set(chain.from_iterable(every))):
                return None
            earlier, later = (order.without_promoted(self._pages(one)) for one in readings[-2:])
            if earlier == later:
                return sign if sign.cause != Cause.OVERLAP or self._is_surely_one_list() else None
            is_growing = order.are_all_shifts(earlier) and order.are_all_shifts(later)
            is_other = order.on_several(earlier).isdisjoint(order.on_several(later))
            if sign.cause == Cause.OVERLAP and is_growing and is_other:
                return None
        self._read_again()
        return sign

    def _place_the_lost(
        self, formers: list[Former], is_broken: bool, is_believed: Callable[[Gap], bool]
    ) -> None:
        """A row missing from between two on one page has gone. One at an edge may have slipped."""
        pages, survey = self._paged.pages, self._survey
        orders = [
            self._lists.order(self._paged),
            *(Order(self._pages(one)) for one in self._readings[1:]),
        ]
        lost = {former: self._losses.lost_items(former) for former in formers}
        sought = {item for items in lost.values() for item in items}
        has_moved = (
            self._has_moved_at(0, sought)
            if sought and self._may_jump() and not orders[1:]
            else False
        )
        broken = next((one.as_gap(one.gap) for one in pages if one.gap), None)
        unsure = list(formers) if has_moved else []
        for former in formers:
            before = survey.items_in(former.was.id, former.was.page_kind)
            places = [dict(one.places(before, lost[former])) for one in orders]
            for item, place in places[0].items():
                if gap := self._gap_near(place, former) or (
                    broken if is_broken and order.on_several(orders[0].pages) else None
                ):
                    self.doubted[former] = gap
                elif not any(one[item].is_within_a_page for one in places):
                    edges = places[-1][item].edges or {self._own_edge(former, orders[-1])}
                    unsure += [former for at in edges if self._has_slipped(at, sought)]
            if not orders[0].may_lie_past_the_end(before, lost[former]):
                self.explained.add(former)
        gap = self._paged.first.as_gap(Cause.MOVING)
        if unsure and not is_believed(gap):
            self.gap = gap
            self.doubted |= dict.fromkeys(unsure, gap)
        for former, its_gap in list(self.doubted.items()):
            self.doubted |= dict.fromkeys(former.with_descendants(), its_gap)

    def _may_jump(self) -> bool:
        paged, rules = self._paged, self._paged.rules
        if not any(map(self._lists.items, paged.pages[1:])):
            return False
        size = visits.count(self._survey.conn, self._survey.run.id)
        is_large = _SHARE_OF_THE_RUN * len(paged.pages) >= size
        # By number, the rows that it jumps over move down, which shows at their pages' edges.
        return (
            is_large
            or bool(rules and not rules.counts)
            or any(order.shifts(self._pages(paged.pages)))
        )

    def _own_edge(self, former: Former, reading: Order) -> int:
        """Where a page's rows would have gone, when none of them is left to tell."""
        at = self._lists.position(former.owner) if former.is_reached else None
        return reading.last if at is None else min(max(at - 1, 0), reading.last)

    def _gap_near(self, place: Place, former: Former) -> Gap | None:
        pages = self._paged.pages
        near = place.pages | place.edges | {at + 1 for at in place.edges}
        beside = [pages[at] for at in sorted(near) if at < len(pages)] if near else pages
        return next((page.as_gap(page.gap) for page in beside if page.gap), None)

    def _has_slipped(self, at: int, sought: set[Item]) -> bool:
        """Whether a row may have crossed the edge after this page between their two readings."""
        pages = self._readings[-1]
        if at + 1 >= len(pages):
            return False
        if self._readings[1:]:
            earlier, later = (self._pages(one[at : at + 1]) for one in self._readings[-2:])
            if earlier != later or any(map(self._survey.is_unread, pages[at : at + 2])):
                self._read_again()
                return True
            return False
        page, following = pages[at : at + 2]
        is_in_turn = is_chained([page, following]) and not page.job.trail.again
        is_in_turn &= following.outcome != "not_due"
        checked = (at,) if is_in_turn else (at, at + 1)
        return sum(self._has_moved_at(one, sought) for one in checked) > 0

    def _has_moved_at(self, at: int, sought: set[Item]) -> bool:
        """Look at one page again. Until that look has been taken, it may have."""
        page = self._paged.pages[at]
        look = self._requests.look(page.job, CHECK, page)
        if look is None:
            return True
        before, now = set(self._lists.items(page)), set(self._lists.items(look))
        is_unread = self._survey.is_unread(look)
        if not is_unread and sought.isdisjoint(now) and 2 * len(before & now) >= len(before):
            return False
        self._read_again()
        return True
