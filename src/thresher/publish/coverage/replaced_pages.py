"""Pages that gave something last time, and are now gone, blank, or another page."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from thresher.crawl import paging
from thresher.extract import flaws
from thresher.extract.document import Document
from thresher.extract.fingerprint import main_lines
from thresher.extract.showing import Shown
from thresher.model.capture import PERMANENT_REDIRECTS
from thresher.model.context import INDEXES
from thresher.model.coverage import Cause, Gap
from thresher.model.job import NewJob
from thresher.publish.coverage.lists import Lists, PagedList
from thresher.publish.coverage.losses import Former, Losses
from thresher.publish.coverage.run_view import Item, Survey
from thresher.store.pages import visits
from thresher.store.pages.visits import Published, Visit

# The list's last page in the last publication, the one past it, and that one's job.
OldEnd = tuple[Published, Published, NewJob]


class Ends:
    def __init__(self, survey: Survey, lists: Lists, losses: Losses) -> None:
        self._survey, self._lists, self._losses = survey, lists, losses
        self._known: dict[bytes, OldEnd | None] = {}  # by each extraction on the way to it

    def is_the_end(self, visit: Visit, formers: list[Former]) -> bool:
        """`formers` are what stood in its place."""
        paged = self._lists.of(visit)
        at = paged and self._lists.position(visit)
        if not (paged and at and paged.is_in_sequence) or self._lists.order(paged).last > at:
            return False
        if not any(map(self._losses.lost_items, formers)) and not self._leads_to_more(formers):
            return True  # its rows have moved up
        if self._lists.total(paged, paged.first) is not None:
            return self._lists.has_its_total(paged)
        if paged.rules and paged.rules.counts and visit.job.meta.past_end:
            return True
        return any(self._ends_as_before(paged, at, former) for former in formers)

    def _leads_to_more(self, formers: list[Former]) -> bool:
        later = (child for one in formers for child, _ in one.children if child.loses)
        return any(child.was.page_kind in self._survey.source.list_kinds for child in later)

    def _ends_as_before(self, paged: PagedList, at: int, former: Former) -> bool:
        """Whether it reads as the page past the last did, and no pager says that it is more."""
        survey, visit = self._survey, paged.pages[at]
        found = self._old_end(former)
        if found is None:
            return False
        last, end, end_job = found
        own = survey.items(visit)
        if end.verdict != "ok" or visit.verdict != "ok":
            is_alike = end.verdict == visit.verdict
        elif own or survey.items_in(end.id, end.page_kind):
            is_alike = bool(own and survey.items_in(end.id, end.page_kind))  # both repeat a page
        else:
            usual = [end.id, last.id, survey.final(paged.first).extraction_id or last.id]
            is_alike = not self._new_words(visit, usual)
        was_linked = _links_to(survey.document(last.id), end_job.request.url)
        previous = survey.document(survey.final(paged.pages[at - 1]).extraction_id)
        return is_alike and (was_linked or not _links_to(previous, visit.url))

    def _old_end(self, former: Former) -> OldEnd | None:
        passed: list[bytes] = []
        found = self._walk_to_the_old_end(former, passed)
        self._known |= dict.fromkeys(passed, found)
        return found

    def _walk_to_the_old_end(self, former: Former, passed: list[bytes]) -> OldEnd | None:
        survey, job, was = self._survey, former.job, former.was
        rules, found, seen = survey.paging_rules(was.page_kind), None, {job.page}
        while was.id not in self._known:
            passed.append(was.id)
            new = self._lists.next_job(paging.without_history(job), survey.reading(was.id))
            end = survey.first_published(new) if new and new.page not in seen else None
            if new is None or end is None:
                # Numbered pages go on past any that has rows, unless those were a repeat.
                return found if new and rules and rules.counts else None
            found = was, end, new
            if not survey.items_in(end.id, end.page_kind) or end.fingerprint == was.fingerprint:
                return found
            job, was = new.as_job(job.id), end
            seen.add(job.page)
        return self._known[was.id]

    def _new_words(self, visit: Visit, usual: list[bytes]) -> set[str]:
        now, *then = map(self._survey.document, (visit.extraction_id, *usual))
        if now is None or None in then:
            return set()
        return _words(now).difference(*(_words(one) for one in then if one))


def _words(document: Document) -> set[str]:
    is_json = document.holds_json
    lines = flaws.messages(document) + flaws.names(document) if is_json else main_lines(document)
    return {re.sub(r"\d+", "0", line) for line in lines}


def _links_to(document: Document | None, url: str) -> bool:
    return bool(
        document
        and document.format == "html"
        and not document.holds_json
        and Shown(document).links_to_page(url)
    )


_PAGES_COMPARED = 30


def _was_a_page(former: Former) -> bool:
    return not former.was.is_look and former.was.verdict != "redirect"


class StandIns:
    def __init__(self, survey: Survey, lists: Lists, losses: Losses) -> None:
        self._survey, self._lists, self._losses = survey, lists, losses
        self._ends = Ends(survey, lists, losses)
        source = survey.source
        # What is asked for under a watermark, and a feed, are rightly empty on a quiet day.
        self._expects_rows = bool(source.tables) and not source.spec.watermark

    def gap(self, visit: Visit) -> Gap | None:
        survey, final, kind = self._survey, self._survey.final(visit), visit.job.page_kind
        formers = [one for one in self._losses.of(visit) if one.loses or _was_a_page(one)]
        loses = any(one.loses for one in formers)
        said = final.paging
        # Amid a list, a 204 is no more its end than any other page with no rows.
        is_empty = final.verdict == "empty" and not (
            final.status == 204 and self._lists.position(visit)
        )
        is_empty |= said is not None and said.total == 0 and not self._lists.position(visit)
        if not self._expects_rows or is_empty or final.extraction_id is None:
            return None
        if final.verdict == "gone" and survey.is_about_one_thing(kind):
            return None
        if not survey.is_listing(visit):
            has_gone_for_good = final.verdict == "gone" or visit.status in PERMANENT_REDIRECTS
            return self._another_page(visit) if loses and not has_gone_for_good else None
        had = {item for one in formers for item in survey.items_in(one.was.id, one.was.page_kind)}
        had_links = not survey.listed_table(kind) and any(
            one.was.has_links for one in formers if one.was.verdict == "ok"
        )
        kept = had.intersection(self._own_items(visit, formers))  # a pinned row is on any page
        if not (had or had_links) or 2 * len(kept) > len(had):
            return None
        if final.verdict == "gone":
            gap: Gap | None = visit.as_gap(Cause.GONE)
        elif self._gives_nothing(visit, formers, bool(had)):
            gap = visit.as_gap(Cause.NOTHING)
        else:
            gap = self._another_page(visit) if loses else None
        return None if gap is None or self._ends.is_the_end(visit, formers) else gap

    def new_last_page(self, paged: PagedList) -> Iterator[tuple[Visit, Gap]]:
        """One that had no rows itself, to which new rows or a new cursor may have moved some."""
        survey, lists, losses, page = self._survey, self._lists, self._losses, paged.pages[-1]
        final, was = survey.final(page), survey.first_published(page.job)
        if not paged.pages[1:] or final.verdict not in ("ok", "gone"):
            return
        is_a_dead_link = (
            was
            and not paged.rules
            and (was.verdict, was.fingerprint) == (page.verdict, page.fingerprint)
        )
        if is_a_dead_link or (was and survey.items_in(was.id, was.page_kind)):
            return
        behind = (one for other in paged.pages for one in losses.behind(other))
        own = (one for one in behind if one.is_reached or lists.is_of(paged, one.job))
        tail = [
            one
            for one in own
            if not losses.is_edited(one.was)
            if lists.order(paged).may_lie_past_the_end(
                survey.items_in(one.was.id, one.was.page_kind), losses.lost_items(one)
            )
        ]
        is_counted = lists.total(paged, paged.first) is not None  # which shows any that lack
        if not tail or is_counted or paged.is_broken or self._ends.is_the_end(page, tail):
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
            not final.job.meta.via
            or final.job.parent != visit.job.id
            or survey.published(final.job)
        ):
            is_own = any(one.was.page == final.job.page for one in self._losses.of(visit))
            return None if is_own else visit.as_gap(Cause.REDIRECTS, final.url)
        twin = survey.twin_of(final)
        if twin is None or self._lists.are_two_orders(visit, twin):
            return None
        was = survey.published(twin.job)
        if was and any(one.was.fingerprint == was.fingerprint for one in self._losses.of(visit)):
            return None  # one page under two URLs
        had = set(survey.items_in(was.id, was.page_kind)) if was else set()
        is_later = (self._lists.position(twin) or 0) > (self._lists.position(visit) or 0)
        if is_later and had.isdisjoint(survey.items(twin)):
            return None  # it is the other that repeats this one, as past a list's end
        return visit.as_gap(Cause.REPEATS, twin.url)
