"""Whether a page of a list that gives nothing new is the list's end, or stands in for a page."""

import re

from thresher.crawl import paging
from thresher.extract import flaws
from thresher.extract.document import Document
from thresher.extract.fingerprint import main_lines
from thresher.extract.showing import Shown
from thresher.model.job import NewJob
from thresher.publish.coverage.lists import Lists, PagedList
from thresher.publish.coverage.losses import Former, Losses
from thresher.publish.coverage.survey import Survey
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
