"""Whether a page that was read can be taken at its word, beside what it gave last time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from thresher.crawl import paging
from thresher.extract import flaws
from thresher.model.coverage import LOST_LINKS, Cause, Gap
from thresher.model.extraction import Flaw
from thresher.model.job import CHECK
from thresher.publish.coverage import list_order, still_shown
from thresher.publish.coverage.follow_ups import Requests
from thresher.publish.coverage.lists import Lists, PagedList
from thresher.publish.coverage.losses import Losses
from thresher.publish.coverage.replaced_pages import StandIns
from thresher.publish.coverage.run_view import Survey
from thresher.store.pages import visits
from thresher.store.pages.visits import Visit


class ShortPages:
    def __init__(self, survey: Survey, lists: Lists, losses: Losses) -> None:
        self._survey, self._lists, self._losses = survey, lists, losses

    def gaps(self, paged: PagedList) -> Iterator[tuple[Visit, Gap]]:
        lists, rules = self._lists, paged.rules
        if len(paged.pages) < 2 or (rules and rules.step == "rows"):
            return
        pages = [lists.items(page) for page in paged.pages]
        total = lists.total(paged, paged.first)
        if total is not None and list_order.count_distinct(pages) >= total:
            return
        last = max((at for at, page in enumerate(pages) if page), default=0)
        sizes = {at: len(pages[at]) for at in range(last) if self._is_sound(paged.pages[at])}
        usual = max(sizes.values(), default=0)
        if self._lacks_only_promoted_links(paged, pages[:last]):
            sizes = dict.fromkeys(sizes, usual)
        is_even = 2 * sum(size < usual for size in sizes.values()) <= len(sizes)
        # A list that is cut into smaller pages has more of them.
        may_all_be_short = paged.is_numbered and self._survey.published(paged.pages[last].job)
        for at, size in sizes.items() if is_even else ():
            page = paged.pages[at]
            # Pages that cursors, or links with no number, lead to may well differ in size.
            is_far_short = paged.is_counted and 2 * size <= usual and (len(sizes) > 2 or not size)
            is_short = size < usual or len(sizes) == 1 or may_all_be_short
            has_a_hole = size < usual and self._lost_after(paged, at) >= max(2, (usual - size) // 2)
            if is_far_short or has_a_hole or (is_short and self._has_lost_much(page, size)):
                yield page, page.as_gap(Cause.SHORT_PAGE, f"it has {size:,} rows")

    def _lacks_only_promoted_links(self, paged: PagedList, pages: list_order.Pages) -> bool:
        """A link that is on every page counts once on its own, which changes as the list moves."""
        survey, kind = self._survey, paged.first.job.page_kind
        lists_rows = survey.listed_table(kind) and not survey.has_joins(kind)  # a join is a link
        if lists_rows or not (lacking := _lacking(pages)):
            return False
        before = [page for page in self._lists.as_published(paged) if page][:-1]
        return lacking <= min(_lacking(before), len(list_order.on_every(pages)))

    def _lost_after(self, paged: PagedList, at: int) -> int:
        """How many lost rows would now end that page, whichever page they were on before."""
        survey, losses, reading = self._survey, self._losses, self._lists.order(paged)
        kind, edges = paged.first.job.page_kind, {at} if reading.pages[at] else {at - 1, at}
        behind = {one for page in paged.pages for one in losses.behind(page)}
        own = (one for one in behind if one.was.page_kind == kind and not losses.is_edited(one.was))
        return sum(
            bool(place.edges & edges or not (place.pages or reading.pages[at]))
            for one in own
            for _, place in reading.places(
                survey.items_in(one.was.id, kind), losses.lost_items(one)
            )
        )

    def _is_sound(self, page: Visit) -> bool:
        return not (page.gap or self._survey.final(page).gap)

    def _has_lost_much(self, page: Visit, size: int) -> bool:
        """A third of its rows, or its last, with nothing in their place."""
        for former in self._losses.of(page):
            before = self._survey.items_in(former.was.id, former.was.page_kind)
            lost, fewer = self._losses.lost_items(former), len(before) - size
            tail = set(before[size:]) if len(before) > 2 else set()
            is_the_end = tail.isdisjoint(self._lists.items(page)) and not tail.isdisjoint(lost)
            if is_the_end or (min(fewer, len(lost)) > 1 and 3 * fewer >= len(before)):
                return not self._losses.is_edited(former.was)
        return False


def _lacking(pages: list_order.Pages) -> int:
    """How many more items they would have, were each as long as the longest."""
    return max(map(len, pages), default=0) * len(pages) - sum(map(len, pages))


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


def open_end_gaps(survey: Survey, requests: Requests) -> Iterator[tuple[Visit, Gap]]:
    """Some sites end every page so. One page that ends the same twice speaks for those like it."""
    alike: defaultdict[tuple[str, Flaw], list[Visit]] = defaultdict(list)
    cut = []
    for visit in visits.open_ended(survey.conn, survey.run.id):
        assert visit.flaw
        was = None if visit.flaw.is_sure else survey.first_published(visit.job)
        if visit.flaw.is_sure:
            cut.append(visit)
        elif was is None or survey.reading(was.id).flaw != visit.flaw:
            alike[visit.job.page_kind, visit.flaw].append(visit)
        elif visit.rows < was.rows and _is_cut(survey, requests, visit):
            cut.append(visit)
    for first, *others in alike.values():
        is_cut = _is_cut(survey, requests, first)
        cut += [first] * is_cut
        for visit in others:
            is_in_question = is_cut or requests.taken(visit.job, CHECK, visit)
            if is_in_question and _is_cut(survey, requests, visit):
                cut.append(visit)
    return ((one, one.as_gap(Cause.CUT)) for one in cut if one.gap in (None, Cause.IN_PART))


def _is_cut(survey: Survey, requests: Requests, visit: Visit) -> bool:
    """Whether a second look at it ends elsewhere, and says something else."""
    look = requests.look(visit.job, CHECK, visit)
    if look is None or look.verdict != "ok" or look.fingerprint == visit.fingerprint:
        return False
    if look.flaw != visit.flaw or _is_the_start(survey.items(visit), survey.items(look)):
        return True
    first, second = (survey.document(one.extraction_id) for one in (visit, look))
    return bool(first and second and _is_the_start(first.response.body, second.response.body))


def _is_the_start(part: Sequence[int], whole: Sequence[int]) -> bool:
    return len(part) < len(whole) and whole[: len(part)] == part
