"""Whether a page that was read can be taken at its word, beside what it gave last time."""

from collections.abc import Iterable, Iterator
from itertools import chain

from thresher.crawl import paging
from thresher.extract import flaws
from thresher.model.coverage import LOST_LINKS, Cause, Gap
from thresher.model.extraction import Flaw
from thresher.publish.coverage import still_shown
from thresher.publish.coverage.lists import Lists, PagedList
from thresher.publish.coverage.losses import Losses
from thresher.publish.coverage.short_pages import ShortPages
from thresher.publish.coverage.stand_ins import StandIns
from thresher.publish.coverage.survey import Survey
from thresher.store.pages.visits import Visit

Found = tuple[Visit, Gap]
_USUAL_SIZES = (10, 12, 15, 20, 24, 25, 30, 40, 50, 60, 100, 200, 250, 500, 1000)


def looks_full(visit: Visit) -> bool:
    """Whether a page has as many rows as were asked for, or else as many as pages often do."""
    rows, asked = visit.paging.rows if visit.paging else 0, paging.size_asked_for(visit.job.request)
    return rows >= asked if asked else rows in _USUAL_SIZES


class PageChecks:
    def __init__(self, survey: Survey, lists: Lists, losses: Losses) -> None:
        self._survey, self._lists, self._losses = survey, lists, losses
        self._stand_ins = StandIns(survey, lists, losses)
        self._short_pages = ShortPages(survey, lists, losses)

    def gaps(self, unusual: list[Visit], known: Iterable[Found]) -> list[Found]:
        """At most one for each page, and none for a page that has one already."""
        found: dict[int, Found] = {}
        for visit, gap in chain(known, self._every_gap(unusual)):
            if visit.gap in (None, Cause.IN_PART, *LOST_LINKS):
                found.setdefault(self._own_page(visit).job.id, (visit, gap))
        return list(found.values())

    def _own_page(self, visit: Visit) -> Visit:
        """Itself, or the page of its own that it has always redirected to."""
        final = self._survey.final(visit)
        return final if final.job.meta.via and final.job.parent == visit.job.id else visit

    def _every_gap(self, unusual: list[Visit]) -> Iterator[Found]:
        yield from ((one, gap) for one in unusual if (gap := self._flaw(one)))
        owners = [
            one for one in self._losses.owners() if one.gap in (None, Cause.IN_PART, *LOST_LINKS)
        ]
        yield from self._cut(owners)
        for visit in owners:
            yield from still_shown.gaps(self._survey, self._lists, self._losses, visit)
        yield from ((one, gap) for one in owners if (gap := self._stand_ins.gap(one)))
        for paged in self._lists.all:
            yield from self._stand_ins.new_last_page(paged)
            if paged.is_in_sequence:
                yield from self._cut_among_whole_ones(paged)
                yield from self._short_pages.gaps(paged)

    def _flaw(self, visit: Visit) -> Gap | None:
        flaw = visit.flaw
        if flaw is None or flaw.cause == Cause.CUT:
            return None
        if flaw.cause == Cause.NO_CURSOR and self._may_lack_a_cursor(visit, flaw.is_sure):
            return None
        if flaw.cause == Cause.ERRORS and not visit.rows and self._is_on_every_page(visit, flaw):
            return None
        if flaw == flaws.NULL_ROW and not self._may_hide_a_lost_row(visit):
            return None
        return visit.as_gap(flaw.cause, flaw.detail)

    def _may_hide_a_lost_row(self, visit: Visit) -> bool:
        """Some APIs always have nulls among their rows, and there they are no sign."""
        paged = self._lists.of(visit)
        pages = paged.pages if paged else [visit]
        before = filter(None, (self._survey.first_published(one.job) for one in pages))
        is_usual = any(
            self._survey.reading(was.id).flaw == flaws.NULL_ROW for was in before if was.flaw
        )
        return not is_usual and any(map(self._losses.behind, pages))

    def _is_on_every_page(self, visit: Visit, flaw: Flaw) -> bool:
        """Whether the list's first page, which has rows, has that message too."""
        paged = self._lists.of(visit)
        first = (
            self._survey.document(paged.first.extraction_id) if paged and paged.first.rows else None
        )
        return bool(first and flaws.excuse_for_no_rows(first) == flaw)

    def _may_lack_a_cursor(self, visit: Visit, has_another: bool) -> bool:
        """Many an API leaves the cursor out of a last page, which may also be the first."""
        paged, lists = self._lists.of(visit), self._lists
        if paged is None:
            return True
        if visit.paging and visit.paging.more:
            return False
        if at := lists.position(visit):  # the path has worked, unless it has just been renamed
            now, then = (
                self._survey.document(one.extraction_id) for one in (visit, paged.pages[at - 1])
            )
            return not (
                has_another and now and then and set(flaws.cursors(now)) - set(flaws.cursors(then))
            )
        total = lists.total(paged, paged.first)
        if total is not None and visit.paging:
            return visit.paging.rows >= total
        if has_another:
            return False
        has_worked = visit.job.page_kind in lists.turning_kinds
        had_one = (self._survey.reading(one.was.id).paging for one in self._losses.of(visit))
        return has_worked or any(one and one.next for one in had_one) or not looks_full(visit)

    def _cut(self, owners: list[Visit]) -> Iterator[Found]:
        """HTML needs no end tags. One page that drops only those shows that the site has."""
        survey, shorter, minified = self._survey, [], set()
        for visit in (one for one in owners if one.flaw and one.flaw.cause == Cause.CUT):
            formers = (one.was for one in self._losses.of(visit) if one.was.verdict == "ok")
            if (was := next(formers, None)) is None:
                continue
            now, then = survey.document(visit.extraction_id), survey.document(was.id)
            # Of a `noarchive` page it is known only whether it had its end.
            if not (flaws.is_cut(now, then) if now and then else was.flaw is None):
                continue
            if now and then and flaws.stops_within(now, then):
                yield visit, visit.as_gap(Cause.CUT)
            elif len(survey.items(visit)) < len(survey.items_in(was.id, was.page_kind)):
                shorter.append(visit)
            else:
                minified.add(visit.job.page_kind)
        cut = (one for one in shorter if one.job.page_kind not in minified)
        yield from ((one, one.as_gap(Cause.CUT)) for one in cut)

    def _cut_among_whole_ones(self, paged: PagedList) -> Iterator[Found]:
        # `paginate` asks past the end, where a site may answer with a bare line. A link does not.
        read = [page for page in paged.pages if self._lists.items(page) or not paged.rules]
        open_ended = [page for page in read if page.flaw and page.flaw.cause == Cause.CUT]
        with_items = sum(bool(self._lists.items(page)) for page in read)
        whole = with_items - sum(bool(self._lists.items(page)) for page in open_ended)
        if len(open_ended) <= whole:
            new = (page for page in open_ended if not self._survey.published(page.job))
            yield from ((page, page.as_gap(Cause.CUT)) for page in new)
