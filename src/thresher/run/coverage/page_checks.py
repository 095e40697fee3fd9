"""Whether a page that was read can be taken at its word, beside what it gave last time."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

from thresher.extract import flaws
from thresher.extract.document import BadPage
from thresher.extract.showing import Shown, Sought, is_still_shown
from thresher.fetch.failures import PERMANENT
from thresher.model import jsontext
from thresher.model.context import INDEXES
from thresher.model.coverage import Cause, Gap
from thresher.model.extraction import Link
from thresher.model.keys import shown_key
from thresher.run.coverage import order
from thresher.run.coverage.ends import Ends
from thresher.run.coverage.lists import Lists, PagedList, is_chained
from thresher.run.coverage.losses import Former, Losses
from thresher.run.coverage.survey import Item, Survey
from thresher.run.planning import paging
from thresher.store.pages import visits
from thresher.store.pages.visits import Visit

Found = tuple[Visit, Gap]
_BYTES_SEARCHED = 50_000_000  # for one page's lost rows, of which at least a few are sought
_FEWEST_SOUGHT = 20
_PAGES_COMPARED = 30
_USUAL_SIZES = (10, 12, 15, 20, 24, 25, 30, 40, 50, 60, 100, 200, 250, 500, 1000)


def looks_full(visit: Visit) -> bool:
    """Whether a page has as many rows as were asked for, or else as many as pages often do."""
    rows, asked = visit.paging.rows if visit.paging else 0, paging.size_asked_for(visit.job.request)
    return rows >= asked if asked else rows in _USUAL_SIZES


class PageChecks:
    def __init__(self, survey: Survey, lists: Lists, losses: Losses) -> None:
        self._survey, self._lists, self._losses = survey, lists, losses
        self._ends = Ends(survey, lists, losses)
        source = survey.source
        # What is asked for under a watermark, and a feed, are rightly empty on a quiet day.
        self._expects_rows = bool(source.tables) and not source.spec.watermark

    def gaps(self, unusual: list[Visit]) -> list[Found]:
        """At most one for each page, and none for a page that has one already."""
        found: dict[int, Found] = {}
        for visit, gap in self._every_gap(unusual):
            if visit.gap in (None, Cause.IN_PART):
                found.setdefault(visit.job.id, (visit, gap))
        return list(found.values())

    def _every_gap(self, unusual: list[Visit]) -> Iterator[Found]:
        yield from ((one, gap) for one in unusual if (gap := self._flaw(one)))
        owners = [one for one in self._losses.owners() if one.gap in (None, Cause.IN_PART)]
        for visit in owners:
            if gap := self._stand_in(visit) or self._cut(visit):
                yield visit, gap
        for visit in owners:
            yield from self._still_shown(visit)
        for paged in self._lists.all:
            yield from self._new_last_page(paged)
            if paged.rules or paged.is_numbered or is_chained(paged.pages):
                yield from self._cut_among_whole_ones(paged)
                yield from self._short_pages(paged)

    def _flaw(self, visit: Visit) -> Gap | None:
        flaw = visit.flaw
        if flaw is None or flaw.cause == Cause.CUT:
            return None
        if flaw.cause == Cause.NO_CURSOR and self._may_lack_a_cursor(visit, flaw.is_sure):
            return None
        return visit.as_gap(flaw.cause, flaw.detail)

    def _may_lack_a_cursor(self, visit: Visit, has_another: bool) -> bool:
        """Many an API leaves the cursor out of a last page, which may also be the first."""
        paged, lists = self._lists.of(visit), self._lists
        if paged is None:
            return True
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

    def _stand_in(self, visit: Visit) -> Gap | None:
        """A page that had something, and is now gone, blank, or another page."""
        survey, final, kind = self._survey, self._survey.final(visit), visit.job.page_kind
        formers = self._losses.of(visit)
        loses = any(one.loses for one in formers)
        if not self._expects_rows or final.verdict == "empty" or final.extraction_id is None:
            return None
        if not survey.is_listing(visit):
            has_gone_for_good = final.verdict == "gone" or visit.status in PERMANENT
            return self._another_page(visit) if loses and not has_gone_for_good else None
        had = {item for one in formers for item in survey.items_in(one.was.id, one.was.page_kind)}
        had_links = not survey.listed_table(kind) and any(
            one.was.has_links for one in formers if one.was.verdict == "ok"
        )
        if not (had or had_links) or not had.isdisjoint(self._own_items(visit, formers)):
            return None
        if final.verdict == "gone":
            gap: Gap | None = visit.as_gap(Cause.GONE)
        elif self._gives_nothing(visit, formers, bool(had)):
            gap = visit.as_gap(Cause.NOTHING)
        else:
            gap = self._another_page(visit) if loses else None
        return None if gap is None or self._ends.is_the_end(visit, formers) else gap

    def _new_last_page(self, paged: PagedList) -> Iterator[Found]:
        """A cursor in its URL makes a page new each time, and a stand-in for it too."""
        survey, losses, page = self._survey, self._losses, paged.pages[-1]
        final = survey.final(page)
        if not paged.pages[1:] or final.verdict not in ("ok", "gone") or survey.published(page.job):
            return
        behind = (one for other in paged.pages for one in losses.behind(other))
        tail = [
            one
            for one in behind
            if not one.is_reached and self._lists.is_of(paged, one.job)
            if self._lists.order(paged).may_lie_past_the_end(
                survey.items_in(one.was.id, one.was.page_kind), losses.lost_items(one)
            )
        ]
        if (
            not tail
            or any(losses.is_edited(one.was) for one in tail)
            or self._ends.is_the_end(page, tail)
        ):
            return
        if not self._own_items(page, tail):
            yield page, page.as_gap(Cause.GONE if final.verdict == "gone" else Cause.NOTHING)
        elif gap := self._another_page(page):
            yield page, gap

    def _gives_nothing(self, visit: Visit, formers: list[Former], had_items: bool) -> bool:
        final, source = self._survey.final(visit), self._survey.source
        if source.spec.mode == "append" and final.extraction_id:
            document = self._survey.document(final.extraction_id)
            if visit.job.page_kind in INDEXES or (document and document.format != "html"):
                return False  # a list of what is new
        if had_items:
            return not self._own_items(visit, formers)
        return not (final.extraction_id and self._survey.reading(final.extraction_id).links)

    def _own_items(self, visit: Visit, formers: list[Former]) -> Sequence[Item]:
        """None, if it has lost all but those that the site's template puts on every page."""
        survey, items = self._survey, self._survey.items(visit)
        lost = sum(len(self._losses.lost_items(one)) for one in formers)
        if not items or lost < max(len(items), 2) or survey.final(visit).job.id != visit.job.id:
            return items
        pages = visits.of_kinds(survey.conn, survey.run.id, [visit.job.page_kind], _PAGES_COMPARED)
        others = (set(survey.items(one)) for one in pages if one.job.page != visit.job.page)
        longer = list(islice((one for one in others if len(one) > len(items)), 5))
        is_template = len(longer) > 1 and all(one.issuperset(items) for one in longer)
        return [] if is_template else items

    def _another_page(self, visit: Visit) -> Gap | None:
        survey, final = self._survey, self._survey.final(visit)
        is_moved = final.job.id != visit.job.id
        if is_moved and (
            not final.job.trail.via
            or final.job.parent != visit.job.id
            or survey.published(final.job)
        ):
            is_own = any(one.was.page == final.job.page for one in self._losses.of(visit))
            return None if is_own else visit.as_gap(Cause.REDIRECTS, final.url)
        twin = survey.twin_of(final)
        if twin is None:
            return None
        was = survey.published(twin.job)
        if was and any(one.was.fingerprint == was.fingerprint for one in self._losses.of(visit)):
            return None  # one page under two URLs
        had = set(survey.items_in(was.id, was.page_kind)) if was else set()
        is_later = (self._lists.position(twin) or 0) > (self._lists.position(visit) or 0)
        if is_later and had.isdisjoint(survey.items(twin)):
            return None  # it is the other that repeats this one, as past a list's end
        return visit.as_gap(Cause.REPEATS, twin.url)

    def _cut(self, visit: Visit) -> Gap | None:
        if not (visit.flaw and visit.flaw.cause == Cause.CUT):
            return None
        for former in self._losses.of(visit):
            now = self._survey.document(visit.extraction_id)
            then = self._survey.document(former.was.id) if former.was.verdict == "ok" else None
            if now and then and flaws.is_cut(now, then):
                return visit.as_gap(Cause.CUT)
        return None

    def _cut_among_whole_ones(self, paged: PagedList) -> Iterator[Found]:
        read = [page for page in paged.pages if self._lists.items(page)]
        open_ended = [page for page in read if page.flaw and page.flaw.cause == Cause.CUT]
        if 2 * len(open_ended) < len(read):
            new = (page for page in open_ended if not self._survey.published(page.job))
            yield from ((page, page.as_gap(Cause.CUT)) for page in new)

    def _short_pages(self, paged: PagedList) -> Iterator[Found]:
        """Those before the last with far fewer rows than the others, or without their end."""
        lists, rules = self._lists, paged.rules
        if len(paged.pages) < 2 or (rules and rules.step == "rows"):
            return
        pages = [lists.items(page) for page in paged.pages]
        total = lists.total(paged, paged.first)
        if total is not None and order.count_distinct(pages) >= total:
            return
        last = max((at for at, page in enumerate(pages) if page), default=0)
        sizes = {at: len(pages[at]) for at in range(last) if not paged.pages[at].gap}
        usual = max(sizes.values(), default=0)
        is_even = 2 * sum(size < usual for size in sizes.values()) <= len(sizes)
        # Pages that cursors, or links with no number, lead to may well differ in size.
        is_counted = rules.counts if rules else paged.is_numbered
        for at, size in sizes.items() if is_even else ():
            page = paged.pages[at]
            is_far_short = is_counted and 2 * size <= usual and (len(sizes) > 2 or not size)
            is_short = size < usual or len(sizes) == 1
            if page.verdict != "empty" and (
                is_far_short or (is_short and self._has_lost_much(page))
            ):
                yield page, page.as_gap(Cause.SHORT_PAGE, f"it has {size:,} rows")

    def _has_lost_much(self, page: Visit) -> bool:
        """A third of its rows, or its last few, with nothing in their place."""
        size = len(self._lists.items(page))
        for former in self._losses.of(page):
            before = self._survey.items_in(former.was.id, former.was.page_kind)
            lost, fewer = self._losses.lost_items(former), len(before) - size
            is_the_end = all(item in lost for item in before[-2:])
            if min(fewer, len(lost)) > 1 and (3 * fewer >= len(before) or is_the_end):
                return not self._losses.is_edited(former.was)
        return False

    def _still_shown(self, owner: Visit) -> Iterator[Found]:
        paged, kind = self._lists.of(owner), owner.job.page_kind
        formers = {*self._losses.of(owner), *self._losses.behind(owner)}
        for former in sorted(formers, key=lambda one: one.was.id):
            if (
                former.was.page_kind != kind
                or kind in INDEXES
                or self._losses.is_edited(former.was)
            ):
                continue
            lost = self._losses.lost_items(former) if self._survey.is_listing(owner) else {}
            if not (lost or former.records):
                continue
            pages = [owner] if former in self._losses.of(owner) else []
            if paged and lost:
                before = self._survey.items_in(former.was.id, kind)
                places = self._lists.order(paged).places(before, lost)
                near = {at for _, place in places for at in place.near(len(paged.pages))}
                pages += [paged.pages[at] for at in sorted(near)]
            for page in {one.job.id: one for one in pages}.values():
                if shown := self._shown_on(page, former, [one for one in lost.values() if one]):
                    yield page, page.as_gap(Cause.STILL_SHOWN, shown)

    def _shown_on(self, page: Visit, former: Former, links: list[Link]) -> str | None:
        """Names the lost rows and links that the page still has."""
        survey = self._survey
        now = survey.document(survey.final(page).extraction_id) if page.verdict != "gone" else None
        then = survey.document(former.was.id) if now else None
        if not (now and then) or "binary" in (now.format, then.format) or now.format != then.format:
            return None
        id = survey.final(page).extraction_id
        yielded = {survey.item_of(one) for one in survey.reading(id).links} if id else set()
        links = [link for link in links if survey.item_of(link) not in yielded]
        most = max(_BYTES_SEARCHED // max(len(now.response.body), 1), _FEWEST_SOUGHT)
        try:
            new, old = Shown(now), Shown(then)
            finders = [(one.url, partial(Shown.places_of_link, url=one.url)) for one in links]
            finders += [
                (name, partial(Shown.places_of_row, sought=sought))
                for name, sought in islice(self._sought(former, old), most)
            ]
            found = [name for name, find in finders if is_still_shown(find, new, old)]
        except BadPage:  # a parser may read what is not quite JSON
            return None
        return (found[0] + f" and {len(found) - 1:,} more" * bool(found[1:])) if found else None

    def _sought(self, former: Former, before: Shown) -> Iterator[tuple[str, Sought]]:
        source = self._survey.source
        for record in source.spec.pages[former.was.page_kind].record if former.records else ():
            each, table = record.each, source.table_of(record)
            if each is None or "[?" in (each.json_ or ""):  # a filter leaves rows out on purpose
                continue
            parts = visits.parts_of(self._survey.conn, former.was.id, table)
            rows = {(table, one.record_id): (one.key, jsontext.loads(one.data)) for one in parts}
            others = (row for id, (_, row) in rows.items() if id not in former.records)
            shared = {(name, str(value)) for row in others for name, value in row.items()}
            for id, (key, row) in rows.items():
                if id in former.records:
                    yield str(shown_key(key)), Sought.of(row, source.key_of(record), shared, before)
