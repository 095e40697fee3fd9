"""Find the pages that were read but cannot be trusted: those cut short, too short, or flawed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from thresher.crawl import paging
from thresher.extract import json_replies, truncation
from thresher.model.coverage import LOST_LINKS, Cause, Gap
from thresher.model.extraction import Flaw
from thresher.model.job import CHECK
from thresher.publish.coverage import list_order, still_shown
from thresher.publish.coverage.follow_ups import FollowUps
from thresher.publish.coverage.lists import Lists, PagedList
from thresher.publish.coverage.losses import Losses
from thresher.publish.coverage.replaced_pages import ReplacedPages
from thresher.publish.coverage.run_view import RunView, is_in_doubt, is_own_target
from thresher.store.pages import visits
from thresher.store.pages.visits import Visit

Found = tuple[Visit, Gap]
_USUAL_SIZES = (10, 12, 15, 20, 24, 25, 30, 40, 50, 60, 100, 200, 250, 500, 1000)


class PageGaps:
    """Runs all the checks of single pages that need no further request."""

    def __init__(self, view: RunView, lists: Lists, losses: Losses) -> None:
        self._view, self._lists, self._losses = view, lists, losses
        self._replaced_pages = ReplacedPages(view, lists, losses)
        self._short_pages = ShortPages(view, lists, losses)

    def gaps(self, unusual: list[Visit], known: Iterable[Found]) -> list[Found]:
        """Return at most one new gap for each page, preferring those in `known`."""
        found: dict[int, Found] = {}
        for visit, gap in chain(known, self._all_gaps(unusual)):
            if _may_get_a_gap(visit):
                found.setdefault(self._own_page(visit).job.id, (visit, gap))
        return list(found.values())

    def _own_page(self, visit: Visit) -> Visit:
        """Return the page that only this visit redirects to, or else the visit itself."""
        final = self._view.final(visit)
        return final if is_own_target(final, visit) else visit

    def _all_gaps(self, unusual: list[Visit]) -> Iterator[Found]:
        """Yield the gaps of every check, in their order of preference."""
        yield from ((visit, gap) for visit in unusual if (gap := self._flaw_gap(visit)))
        owners = list(filter(_may_get_a_gap, self._losses.owners()))
        yield from self._cut_pages(owners)
        for visit in owners:
            yield from still_shown.gaps(self._view, self._lists, self._losses, visit)
        yield from ((visit, gap) for visit in owners if (gap := self._replaced_pages.gap(visit)))
        for paged in self._lists.all:
            yield from self._replaced_pages.new_last_page(paged)
            if paged.is_in_sequence:
                yield from self._new_cut_pages(paged)
                yield from self._short_pages.gaps(paged)

    def _flaw_gap(self, visit: Visit) -> Gap | None:
        """Return a gap for the flaw that extraction found in a page, unless it is usual there."""
        flaw = visit.flaw
        if flaw is None or flaw.cause == Cause.CUT:
            return None
        if flaw.cause == Cause.NO_CURSOR and self._may_lack_a_cursor(visit, flaw.is_sure):
            return None
        if flaw.cause == Cause.ERRORS and not visit.rows and self._is_on_every_page(visit, flaw):
            return None
        if flaw == json_replies.NULL_ROW and not self._may_hide_a_lost_row(visit):
            return None
        return visit.as_gap(flaw.cause, flaw.detail)

    def _may_hide_a_lost_row(self, visit: Visit) -> bool:
        """Return True if a null among a list's rows is new, and the list has lost a row.

        Some APIs always have nulls among their rows, and there they are no sign.
        """
        paged = self._lists.list_of(visit)
        pages = paged.pages if paged else [visit]
        before = filter(None, (self._view.first_published(page.job) for page in pages))
        is_usual = any(
            self._view.reading(published.id).flaw == json_replies.NULL_ROW
            for published in before
            if published.flaw
        )
        return not is_usual and any(map(self._losses.losing_pages, pages))

    def _is_on_every_page(self, visit: Visit, flaw: Flaw) -> bool:
        """Return True if the list's first page, which has rows, has the same error message."""
        paged = self._lists.list_of(visit)
        if not (paged and paged.first.rows):
            return False
        first = self._view.document(paged.first.extraction_id)
        return bool(first and json_replies.failure_message(first) == flaw)

    def _may_lack_a_cursor(self, visit: Visit, has_another: bool) -> bool:
        """Return True if the page may be its list's last, where many APIs leave the cursor out."""
        paged, lists = self._lists.list_of(visit), self._lists
        if paged is None:
            return True
        if visit.paging and visit.paging.more:
            return False
        if at := lists.position(visit):  # the path has worked, unless it has just been renamed
            now, then = (
                self._view.document(page.extraction_id) for page in (visit, paged.pages[at - 1])
            )
            return not (
                has_another
                and now
                and then
                and set(json_replies.cursor_paths(now)) - set(json_replies.cursor_paths(then))
            )
        total = lists.total(paged, paged.first)
        if total is not None and visit.paging:
            return visit.paging.rows >= total
        if has_another:
            return False
        has_worked = visit.job.page_kind in lists.multi_page_kinds
        before = (self._view.reading(old.published.id) for old in self._losses.old_pages(visit))
        had_one = (reading.paging and reading.paging.next for reading in before)
        return has_worked or any(had_one) or not looks_full(visit)

    def _cut_pages(self, owners: list[Visit]) -> Iterator[Found]:
        """Yield a gap for each page that has lost its end since it was published.

        HTML needs no end tags, so one page that drops only those excuses all pages of its kind.
        """
        view, shorter, minified = self._view, [], set()
        for visit in filter(_lacks_its_end, owners):
            before = (old.published for old in self._losses.old_pages(visit))
            published = next((page for page in before if page.verdict == "ok"), None)
            if published is None:
                continue
            now, then = view.document(visit.extraction_id), view.document(published.id)
            # Of a `noarchive` page it is known only whether it had its end.
            if not (truncation.is_truncated(now, then) if now and then else published.flaw is None):
                continue
            if now and then and truncation.stops_midway(now, then):
                yield visit, visit.as_gap(Cause.CUT)
            elif len(view.items(visit)) < len(view.items_of(published)):
                shorter.append(visit)
            else:
                minified.add(visit.job.page_kind)
        cut = (visit for visit in shorter if visit.job.page_kind not in minified)
        yield from ((visit, visit.as_gap(Cause.CUT)) for visit in cut)

    def _new_cut_pages(self, paged: PagedList) -> Iterator[Found]:
        """Yield a gap for each new page that lacks its end, if half of its list's pages have it."""
        # `paginate` asks past the end, where a site may answer with a bare line. A link does not.
        read = [page for page in paged.pages if self._lists.items(page) or not paged.rules]
        open_ended = list(filter(_lacks_its_end, read))
        whole = sum(bool(self._lists.items(page)) for page in read if not _lacks_its_end(page))
        if len(open_ended) <= whole:
            new = (page for page in open_ended if not self._view.last_published(page.job))
            yield from ((page, page.as_gap(Cause.CUT)) for page in new)


class ShortPages:
    """Finds pages before a list's last that have far fewer rows than the others."""

    def __init__(self, view: RunView, lists: Lists, losses: Losses) -> None:
        self._view, self._lists, self._losses = view, lists, losses

    def gaps(self, paged: PagedList) -> Iterator[Found]:
        """Yield a gap for each short page of the list."""
        lists, rules = self._lists, paged.rules
        if len(paged.pages) < 2 or (rules and rules.step == "rows"):
            return
        pages = lists.items_by_page(paged.pages)
        total = lists.total(paged, paged.first)
        if total is not None and list_order.count_distinct(pages) >= total:
            return
        last = max((at for at, page in enumerate(pages) if page), default=0)
        sizes = {at: len(pages[at]) for at in range(last) if self._has_no_gap(paged.pages[at])}
        usual = max(sizes.values(), default=0)
        if self._lacks_only_promoted_links(paged, pages[:last]):
            sizes = dict.fromkeys(sizes, usual)
        is_even = 2 * sum(size < usual for size in sizes.values()) <= len(sizes)
        # A list that is cut into smaller pages has more of them.
        may_all_be_short = paged.is_numbered and self._view.last_published(paged.pages[last].job)
        # An API that filters each page after cutting it may send an empty one, but few full ones.
        are_full = all(looks_full(paged.pages[at]) for at, size in sizes.items() if size)
        for at, size in sizes.items() if is_even else ():
            page = paged.pages[at]
            # Pages that cursors, or links with no number, lead to may well differ in size.
            is_far_short = paged.is_counted and 2 * size <= usual and (len(sizes) > 2 or not size)
            is_far_short |= are_full and not size
            is_short = size < usual or len(sizes) == 1 or may_all_be_short
            has_a_hole = size < usual and self._lost_after(paged, at) >= max(2, (usual - size) // 2)
            if is_far_short or has_a_hole or (is_short and self._has_lost_much(page, size)):
                yield page, page.as_gap(Cause.SHORT_PAGE, f"it has {size:,} rows")

    def _lacks_only_promoted_links(self, paged: PagedList, pages: list_order.Pages) -> bool:
        """Return True if the pages differ in size only by the links that are on all of them.

        Such a link counts only once on the page that also lists it, and that page may change.
        """
        view, kind = self._view, paged.first.job.page_kind
        lists_rows = view.listed_table(kind) and not view.has_joins(kind)  # a join is a link
        if lists_rows or not (lacking := _missing_items(pages)):
            return False
        before = [page for page in self._lists.published_items(paged) if page][:-1]
        return lacking <= min(_missing_items(before), len(list_order.on_every_page(pages)))

    def _lost_after(self, paged: PagedList, at: int) -> int:
        """Count the lost rows that would now end page `at`, whichever page they were on."""
        view, losses, reading = self._view, self._losses, self._lists.order(paged)
        kind, edges = paged.first.job.page_kind, {at} if reading.pages[at] else {at - 1, at}
        behind = {old for page in paged.pages for old in losses.losing_pages(page)}
        own = (old for old in behind if old.kind == kind and not losses.is_edited(old.published))
        return sum(
            bool(place.edges & edges or not (place.pages or reading.pages[at]))
            for old in own
            for _, place in reading.places(view.items_of(old.published), losses.lost_items(old))
        )

    def _has_no_gap(self, page: Visit) -> bool:
        return not (page.gap or self._view.final(page).gap)

    def _has_lost_much(self, page: Visit, size: int) -> bool:
        """Return True if a page has lost a third of its rows, or its last, with none in place."""
        for old in self._losses.old_pages(page):
            before = self._view.items_of(old.published)
            lost, fewer = self._losses.lost_items(old), len(before) - size
            tail = set(before[size:]) if len(before) > 2 else set()
            is_the_end = tail.isdisjoint(self._lists.items(page)) and not tail.isdisjoint(lost)
            if is_the_end or (min(fewer, len(lost)) > 1 and 3 * fewer >= len(before)):
                return not self._losses.is_edited(old.published)
        return False


def _missing_items(pages: list_order.Pages) -> int:
    """Count the further items that the pages would have, were each as long as the longest."""
    return max(map(len, pages), default=0) * len(pages) - sum(map(len, pages))


def open_end_gaps(view: RunView, follow_ups: FollowUps) -> Iterator[Found]:
    """Yield a gap for each response that was cut, among those with no length and no proper end.

    Some sites end every page so. One page that ends the same twice speaks for those like it.
    """
    alike: defaultdict[tuple[str, Flaw], list[Visit]] = defaultdict(list)
    cut = []
    for visit in visits.open_ended(view.conn, view.run.id):
        assert visit.flaw
        published = None if visit.flaw.is_sure else view.first_published(visit.job)
        if visit.flaw.is_sure:
            cut.append(visit)
        elif published is None or view.reading(published.id).flaw != visit.flaw:
            alike[visit.job.page_kind, visit.flaw].append(visit)
        elif visit.rows < published.rows and _is_cut(view, follow_ups, visit):
            cut.append(visit)
    for first, *others in alike.values():
        is_cut = _is_cut(view, follow_ups, first)
        cut += [first] * is_cut
        for visit in others:
            is_in_question = is_cut or follow_ups.find_look(visit.job, CHECK, visit)
            if is_in_question and _is_cut(view, follow_ups, visit):
                cut.append(visit)
    return ((visit, visit.as_gap(Cause.CUT)) for visit in cut if not is_in_doubt(visit))


def _is_cut(view: RunView, follow_ups: FollowUps, visit: Visit) -> bool:
    """Look at a page again. Return True if the look ends elsewhere, and says something else."""
    look = follow_ups.request_look(visit.job, CHECK, visit)
    if look is None or look.verdict != "ok" or look.fingerprint == visit.fingerprint:
        return False
    if look.flaw != visit.flaw or _is_prefix(view.items(visit), view.items(look)):
        return True
    first, second = (view.document(page.extraction_id) for page in (visit, look))
    return bool(first and second and _is_prefix(first.response.body, second.response.body))


def _is_prefix(part: Sequence[int], whole: Sequence[int]) -> bool:
    return len(part) < len(whole) and whole[: len(part)] == part


def looks_full(visit: Visit) -> bool:
    """Return True if a page has as many rows as were asked for, or else a usual page size."""
    rows, asked = visit.paging.rows if visit.paging else 0, paging.size_asked_for(visit.job.request)
    return rows >= asked if asked else rows in _USUAL_SIZES


def _may_get_a_gap(visit: Visit) -> bool:
    return not is_in_doubt(visit) or visit.gap in LOST_LINKS


def _lacks_its_end(visit: Visit) -> bool:
    return visit.flaw is not None and visit.flaw.cause == Cause.CUT
