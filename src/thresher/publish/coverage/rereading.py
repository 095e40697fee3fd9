"""Whether a paged list was read whole. One that may not have been is read again."""

from collections.abc import Iterator
from itertools import chain

from thresher.crawl.planner import PAST_HOPS
from thresher.model.coverage import Cause, Gap
from thresher.model.job import CHECK, REREADS, Skip
from thresher.publish.coverage import numbering, order
from thresher.publish.coverage.lists import Lists, PagedList, is_chained
from thresher.publish.coverage.requests import Requests
from thresher.publish.coverage.survey import Survey
from thresher.store.pages.visits import Visit


class Readings:
    """One list as the run first read it, and each time that it has read it since."""

    def __init__(self, survey: Survey, lists: Lists, requests: Requests, paged: PagedList) -> None:
        self._survey, self._lists, self._requests, self.paged = survey, lists, requests, paged
        self.all = [paged.pages]
        while len(self.all) <= len(REREADS) and (pages := self._next(ask=False)):
            self.all.append(pages)

    def pages(self, reading: list[Visit]) -> order.Pages:
        return [self._lists.items(page) for page in reading]

    def ask_for_another(self) -> None:
        if len(self.all) <= len(REREADS):
            self._next(ask=True)

    def _next(self, *, ask: bool) -> list[Visit] | None:
        number, first, rules = REREADS[len(self.all) - 1], self.paged.first, self.paged.rules
        look = self._requests.look if ask else self._requests.taken
        if not (ask or look(first.job, number, first)):
            return None
        # A cursor may be good for one use, so only numbered pages are asked for by their own URL.
        pages = [first] if self.paged.has_cursors else self.paged.pages
        found = [look(page.job, number, page) for page in pages]
        if rules and found[0]:
            return self._lists.walk(found[0], rules)
        return [one for one in found if one] if all(found) else None

    def fills(self) -> Iterator[Visit]:
        """The looks that found what no reading before them had."""
        checks = (self._requests.taken(one.job, CHECK, one) for one in self.paged.pages)
        looks = [*chain.from_iterable(self.all[1:]), *filter(None, checks)]
        seen = set(chain.from_iterable(self.pages(self.all[0]))) if looks else set()
        for look in looks:
            if not seen.issuperset(items := self._lists.items(look)):
                seen.update(items)
                yield self._survey.final(look)

    def sign(self) -> Gap | None:
        """What shows that the first reading missed rows, unless a page's own gap explains that."""
        paged = self.paged
        return None if paged.is_broken or paged.first.job.meta.turned else self._sign(paged.pages)

    def make_up_for(self, sign: Gap) -> bool:
        """Whether the further readings settle it. If another might, that is asked for."""
        latest = self.all[-1]
        if self.all[1:] and not any(map(self._survey.is_unread, latest)):
            united = {item for one in self.all for page in self.pages(one) for item in page}
            total = self._lists.total(self.paged, latest[0]) or max(_stated(latest), default=0)
            if self._sign(latest) is None or 0 < total <= len(united):
                return True
            earlier, later = (order.without_promoted(self.pages(one)) for one in self.all[-2:])
            if [*map(list, earlier)] == [*map(list, later)]:
                return sign.cause == Cause.OVERLAP and not self._is_surely_one_list()
            is_noise = order.has_only_extras(*map(self.pages, self.all[-2:]))
            if sign.cause == Cause.OVERLAP and (is_noise or order.is_only_growing(earlier, later)):
                return True
        self.ask_for_another()
        return False

    def _sign(self, reading: list[Visit]) -> Gap | None:
        first, pages, stated = self.paged.first, self.pages(reading), _stated(reading)
        total, distinct = self._lists.total(self.paged, reading[0]), order.count_distinct(pages)
        own = order.without_promoted(pages) if distinct < sum(map(len, pages)) else []
        if (again := order.on_several(own)) and self._may_have_displaced(own, total, distinct):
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

    def _may_have_displaced(self, pages: order.Pages, total: int | None, distinct: int) -> bool:
        """Whether rows that are on two pages may stand where others should."""
        paged = self.paged
        if total is not None and distinct < total:
            return True
        if not order.are_all_shifts(pages):
            return total is None and self._is_surely_one_list()
        # Some APIs begin each page with the last row of the one before.
        shifts = order.shifts(pages)
        is_regular = len(shifts) > 1 and len(set(shifts)) == 1
        # What names the next page, as a `Link` header does, may be a number and so no cursor.
        is_keyed = paged.has_cursors and not numbering.has_page_number(paged.pages[-1].url)
        return not (is_keyed or (paged.rules and is_regular))

    def _is_surely_one_list(self) -> bool:
        """Categories that link to each other may rightly share a product."""
        paged = self.paged
        sizes = {len(page) for page in self.pages(paged.pages)[:-1]}
        is_even = is_chained(paged.pages) and len(paged.pages) > 2 and len(sizes) == 1
        return bool(paged.rules or paged.is_numbered or is_even)

    def _why_early(self, reading: list[Visit]) -> str | None:
        rules, last = self.paged.rules, self._survey.final(reading[-1])
        following = self._lists.following(reading[-1]) if rules else None
        if isinstance(following, Skip) and following.reason != PAST_HOPS:
            return f"the next page is {following.reason}"
        if rules is None or following:
            return None
        if last.paging:
            return "`while` is true, and no page follows" if last.paging.more else None
        was_promised = rules.while_ or (last.verdict == "gone" and not rules.counts)
        return "the next page is gone, or has no body" if reading[1:] and was_promised else None


def _stated(reading: list[Visit]) -> set[int]:
    return {page.paging.stated for page in reading if page.paging and page.paging.stated}
