"""Find the pages that gave rows or links last time, and are now gone, blank, or another page.

The page past a list's end looks just the same, so `ListEnds` tells the two apart.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from thresher.crawl import paging
from thresher.extract import json_replies
from thresher.extract.document import Document
from thresher.extract.fingerprint import main_lines
from thresher.extract.page_search import PageSearch
from thresher.model.capture import PERMANENT_REDIRECTS
from thresher.model.context import INDEXES
from thresher.model.coverage import Cause, Gap
from thresher.model.job import NewJob
from thresher.publish.coverage.lists import Lists, PagedList
from thresher.publish.coverage.losses import Losses, OldPage
from thresher.publish.coverage.run_view import Item, RunView, is_own_target
from thresher.store.pages.visits import Published, Visit

# The list's last page in the last publication, the one past it, and that one's job.
OldEnd = tuple[Published, Published, NewJob]


_PAGES_COMPARED = 30


class ReplacedPages:
    """Finds the gaps `gone`, `nothing`, `redirects` and `repeats`."""

    def __init__(self, view: RunView, lists: Lists, losses: Losses) -> None:
        self._view, self._lists, self._losses = view, lists, losses
        self._ends = ListEnds(view, lists, losses)
        source = view.source
        # What is asked for under a watermark, and a feed, are rightly empty on a quiet day.
        self._expects_rows = bool(source.tables) and not source.spec.watermark

    def gap(self, visit: Visit) -> Gap | None:
        """Return a gap if the page has lost most of its items, or shows another page."""
        view, final, kind = self._view, self._view.final(visit), visit.job.page_kind
        old_pages = [old for old in self._losses.old_pages(visit) if old.loses or _was_a_page(old)]
        loses = any(old.loses for old in old_pages)
        if (
            not self._expects_rows
            or self._says_it_is_empty(visit, final)
            or final.extraction_id is None
        ):
            return None
        if final.verdict == "gone" and view.is_detail_kind(kind):
            return None
        if not view.is_listing(visit):
            has_gone_for_good = final.verdict == "gone" or visit.status in PERMANENT_REDIRECTS
            return self._redirect_or_repeat(visit) if loses and not has_gone_for_good else None
        had = {item for old in old_pages for item in view.items_of(old.published)}
        had_links = not view.listed_table(kind) and any(
            old.published.has_links for old in old_pages if old.published.verdict == "ok"
        )
        kept = had.intersection(self._own_items(visit, old_pages))  # a pinned row is on any page
        if not (had or had_links) or 2 * len(kept) > len(had):
            return None
        if final.verdict == "gone":
            gap: Gap | None = visit.as_gap(Cause.GONE)
        elif self._gives_nothing(visit, old_pages, bool(had)):
            gap = visit.as_gap(Cause.NOTHING)
        else:
            gap = self._redirect_or_repeat(visit) if loses else None
        return None if gap is None or self._ends.is_the_end(visit, old_pages) else gap

    def new_last_page(self, paged: PagedList) -> Iterator[tuple[Visit, Gap]]:
        """Yield a gap if a list ends at a blank page to which lost rows may have moved.

        That page had no rows itself, but new rows or a new cursor may have pushed some on to it.
        """
        view, lists, losses, page = self._view, self._lists, self._losses, paged.pages[-1]
        final, published = view.final(page), view.first_published(page.job)
        if not paged.pages[1:] or final.verdict not in ("ok", "gone"):
            return
        is_a_dead_link = (
            published
            and not paged.rules
            and (published.verdict, published.fingerprint) == (page.verdict, page.fingerprint)
        )
        if is_a_dead_link or (published and view.items_of(published)):
            return
        behind = (old for other in paged.pages for old in losses.losing_pages(other))
        own = (old for old in behind if old.is_reached or lists.was_page_of(paged, old.job))
        tail = [
            old
            for old in own
            if not losses.is_edited(old.published)
            if lists.order(paged).may_lie_past_the_end(
                view.items_of(old.published), losses.lost_items(old)
            )
        ]
        is_counted = lists.total(paged, paged.first) is not None  # which shows any that lack
        if not tail or is_counted or paged.is_broken or self._ends.is_the_end(page, tail):
            return
        if not self._own_items(page, tail):
            yield page, view.blank_gap(page)
        elif gap := self._redirect_or_repeat(page):
            yield page, gap

    def _says_it_is_empty(self, visit: Visit, final: Visit) -> bool:
        """Return True if `empty_if`, a 204 or a total of 0 says that the page has no rows."""
        if self._lists.position(visit):
            # Amid a list, a 204 is no more its end than any other page with no rows.
            return final.verdict == "empty" and final.status != 204
        return final.verdict == "empty" or (final.paging is not None and final.paging.total == 0)

    def _gives_nothing(self, visit: Visit, old_pages: list[OldPage], had_items: bool) -> bool:
        final, source = self._view.final(visit), self._view.source
        if source.spec.mode == "append" and final.extraction_id:
            document = self._view.document(final.extraction_id)
            if visit.job.page_kind in INDEXES or (document and document.format != "html"):
                return False  # a list of what is new
        if had_items:
            return not self._own_items(visit, old_pages)
        return not (final.extraction_id and self._view.reading(final.extraction_id).links)

    def _own_items(self, visit: Visit, old_pages: list[OldPage]) -> Sequence[Item]:
        """Return a page's items, or none if it has only those that the template puts on all."""
        view, items = self._view, self._view.items(visit)
        lost = sum(len(self._losses.lost_items(old)) for old in old_pages)
        if not items or lost < max(len(items), 2) or view.final(visit).job.id != visit.job.id:
            return items
        pages = view.visits_of_kinds([visit.job.page_kind], _PAGES_COMPARED)
        others = (set(view.items(page)) for page in pages if page.job.page != visit.job.page)
        longer = list(islice((other for other in others if len(other) > len(items)), 5))
        is_template = len(longer) > 1 and all(other.issuperset(items) for other in longer)
        return [] if is_template else items

    def _redirect_or_repeat(self, visit: Visit) -> Gap | None:
        """Return a gap if the page now redirects to another page of the run, or repeats one."""
        view, final = self._view, self._view.final(visit)
        is_moved = final.job.id != visit.job.id
        old_pages = self._losses.old_pages(visit)
        if is_moved and (not is_own_target(final, visit) or view.last_published(final.job)):
            is_own = any(old.published.page == final.job.page for old in old_pages)
            return None if is_own else visit.as_gap(Cause.REDIRECTS, final.url)
        duplicate = view.duplicate_of(final)
        if duplicate is None or self._lists.are_two_orders(visit, duplicate):
            return None
        published = view.last_published(duplicate.job)
        if published and published.fingerprint in (old.published.fingerprint for old in old_pages):
            return None  # one page under two URLs
        had = set(view.items_of(published)) if published else set()
        is_later = (self._lists.position(duplicate) or 0) > (self._lists.position(visit) or 0)
        if is_later and had.isdisjoint(view.items(duplicate)):
            return None  # it is the other that repeats this one, as past a list's end
        return visit.as_gap(Cause.REPEATS, duplicate.url)


def _was_a_page(old: OldPage) -> bool:
    return not old.published.is_look and old.published.verdict != "redirect"


class ListEnds:
    """Tells the true end of a list from a page that has failed."""

    def __init__(self, view: RunView, lists: Lists, losses: Losses) -> None:
        self._view, self._lists, self._losses = view, lists, losses
        self._known: dict[bytes, OldEnd | None] = {}  # by each extraction on the way to it

    def is_the_end(self, visit: Visit, old_pages: list[OldPage]) -> bool:
        """Return True if a page with nothing new is its list's end. `old_pages` were there."""
        paged = self._lists.list_of(visit)
        at = paged and self._lists.position(visit)
        if not (paged and at and paged.is_in_sequence) or self._lists.order(paged).last > at:
            return False
        if not any(map(self._losses.lost_items, old_pages)) and not self._leads_to_more(old_pages):
            return True  # its rows have moved up
        if self._lists.total(paged, paged.first) is not None:
            return self._lists.has_its_total(paged)
        if paged.rules and paged.rules.counts and visit.job.meta.past_end:
            return True
        return any(self._ends_as_before(paged, at, old) for old in old_pages)

    def _leads_to_more(self, old_pages: list[OldPage]) -> bool:
        later = (child for old in old_pages for child, _ in old.children if child.loses)
        return any(child.kind in self._view.source.list_kinds for child in later)

    def _ends_as_before(self, paged: PagedList, at: int, old: OldPage) -> bool:
        """Return True if page `at` reads as the old end did, and no pager says it is more."""
        view, visit = self._view, paged.pages[at]
        found = self._old_end(old)
        if found is None:
            return False
        last, end, end_job = found
        own = view.items(visit)
        if end.verdict != "ok" or visit.verdict != "ok":
            is_alike = end.verdict == visit.verdict
        elif own or view.items_of(end):
            is_alike = bool(own and view.items_of(end))  # both repeat a page
        else:
            usual = [end.id, last.id, view.final(paged.first).extraction_id or last.id]
            is_alike = not self._new_words(visit, usual)
        was_linked = _links_to(view.document(last.id), end_job.request.url)
        previous = view.document(view.final(paged.pages[at - 1]).extraction_id)
        return is_alike and (was_linked or not _links_to(previous, visit.url))

    def _old_end(self, old: OldPage) -> OldEnd | None:
        passed: list[bytes] = []
        found = self._walk_to_the_old_end(old, passed)
        self._known |= dict.fromkeys(passed, found)
        return found

    def _walk_to_the_old_end(self, old: OldPage, passed: list[bytes]) -> OldEnd | None:
        """Follow the published paging to its end, and note each extraction in `passed`."""
        view, job, published = self._view, old.job, old.published
        rules, found, seen = view.paging_rules(published.page_kind), None, {job.page}
        while published.id not in self._known:
            passed.append(published.id)
            new = self._lists.next_job(paging.without_history(job), view.reading(published.id))
            end = view.first_published(new) if new and new.page not in seen else None
            if new is None or end is None:
                # Numbered pages go on past any that has rows, unless those were a repeat.
                return found if new and rules and rules.counts else None
            found = published, end, new
            if not view.items_of(end) or end.fingerprint == published.fingerprint:
                return found
            job, published = new.as_job(job.id), end
            seen.add(job.page)
        return self._known[published.id]

    def _new_words(self, visit: Visit, usual: list[bytes]) -> set[str]:
        """Return the lines of a page that none of the `usual` extractions' pages has."""
        now, *then = map(self._view.document, (visit.extraction_id, *usual))
        if now is None or None in then:
            return set()
        return _words(now).difference(*(_words(document) for document in then if document))


def _words(document: Document) -> set[str]:
    if document.holds_json:
        lines = json_replies.sentences_in(document) + json_replies.value_paths(document)
    else:
        lines = main_lines(document)
    return {re.sub(r"\d+", "0", line) for line in lines}


def _links_to(document: Document | None, url: str) -> bool:
    return bool(
        document
        and document.format == "html"
        and not document.holds_json
        and PageSearch(document).links_to_page(url)
    )
