"""Ask for the frames and style sheets that plain HTTP leaves out, in case they change the rows."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice

from sqlalchemy import Connection

from thresher.extract import linked_parts
from thresher.extract.document import Document
from thresher.extract.tracing import CANNOT_READ
from thresher.extract.tracing.rivals import RivalFinder, single_fields
from thresher.model.context import ROBOTS
from thresher.model.coverage import Cause, Gap
from thresher.model.errors import ThresherError
from thresher.model.extraction import Link
from thresher.model.health import PARTIAL
from thresher.model.job import CHECK, NewJob
from thresher.publish.coverage.follow_ups import Requests
from thresher.publish.coverage.losses import Losses
from thresher.publish.coverage.run_view import Item, Survey
from thresher.source.levels import PLAIN
from thresher.store import runs
from thresher.store.pages import visits
from thresher.store.pages.visits import Visit

PAGES, BYTES, ROWS_PER_PAGE = 12, 3_000_000, 20  # of each kind
_RUNS_SEARCHED = 50


def last_revision(conn: Connection, source_id: int, but: Collection[str]) -> bytes | None:
    """Return the revision that last published a whole run, other than these kinds of run."""
    earlier = runs.newest_first(conn, source_id, _RUNS_SEARCHED, but=(*PARTIAL, *but))
    return next((one.revision for one in earlier if one.summary and one.summary.published), None)


_MOST_FRAMES, _MOST_SHEETS = 3, 5  # asked for in a run, beyond those of pages that have a letter
_CAUSES = {Cause.FRAME, Cause.STYLED}


class UnreadParts:
    def __init__(self, survey: Survey, losses: Losses, requests: Requests) -> None:
        self._survey, self._losses, self._requests = survey, losses, requests
        self._asked: dict[Cause, set[str]] = {cause: set() for cause in _CAUSES}

    def gaps(self) -> Iterator[tuple[Visit, Gap]]:
        for visit, document in self._pages():
            with suppress(ThresherError, *CANNOT_READ):
                if gap := self._frame(visit, document) or self._style(visit, document):
                    yield visit, gap

    def _pages(self) -> Iterator[tuple[Visit, Document]]:
        """Those that had such a gap, a few that lost rows, and a sample if the source is new."""
        survey, conn, run = self._survey, self._survey.conn, self._survey.run
        known = survey.beliefs.pages_with(_CAUSES)
        lettered = [one for page in known for one in visits.of_page(conn, run.id, page)]
        poorer = (one for one in self._losses.owners() if self._lost_rows(one))
        groups = [lettered, list(islice(poorer, PAGES))]
        if self._is_untried:
            kinds = survey.source.spec.pages
            groups += [list(visits.of_kinds(conn, run.id, [one], PAGES)) for one in kinds]
        seen = set()
        for group in groups:
            size = 0
            for visit in group:
                if visit.job.id not in seen and (size < BYTES or group is lettered):
                    seen.add(visit.job.id)
                    if document := self._plain_document(visit):
                        size += len(document.response.body)
                        yield visit, document

    def _lost_rows(self, visit: Visit) -> bool:
        is_listing = self._survey.listed_table(visit.job.page_kind)
        return bool(is_listing) and any(one.was.rows > visit.rows for one in self._losses.of(visit))

    @cached_property
    def _is_untried(self) -> bool:
        survey = self._survey
        last = last_revision(survey.conn, survey.run.source_id, but=["retry", "replay"])
        return last != survey.source.revision

    def _plain_document(self, visit: Visit) -> Document | None:
        id = visit.extraction_id if visit.verdict == "ok" and not visit.gap else None
        capture = id and visits.capture_of(self._survey.conn, id)
        return self._survey.document(id) if capture and capture.level in PLAIN else None

    def _frame(self, visit: Visit, document: Document) -> Gap | None:
        survey, kind = self._survey, visit.job.page_kind
        for url in (
            linked_parts.frames(document, survey.source) if survey.listed_table(kind) else ()
        ):
            look = self._look(visit, Link(url, kind), Cause.FRAME, _MOST_FRAMES)
            if look and (self._has_other_rows(look) or self._stands(visit, look, Cause.FRAME)):
                return visit.as_gap(Cause.FRAME, url.partition("?")[0][:200])
        return None

    def _has_other_rows(self, look: Visit) -> bool:
        """An advert's list gives no valid rows, and a box of offers has those of other pages."""
        survey, final = self._survey, self._survey.final(look)
        if not final.extraction_id or final.rows <= 2 * len(
            survey.reading(final.extraction_id).dead
        ):
            return False
        unseen: set[Item] = set(survey.items(look))
        table = survey.listed_table(look.job.page_kind)
        kinds = [kind for kind in survey.source.spec.pages if survey.listed_table(kind) == table]
        for visit in list(visits.of_kinds(survey.conn, survey.run.id, kinds)):
            unseen.difference_update(survey.items(visit))
        return bool(unseen)

    def _stands(self, visit: Visit, look: Visit, cause: Cause) -> bool:
        """A look that fails does not end a doubt."""
        has_failed = self._survey.final(look).outcome == "failed"
        return has_failed and cause in self._survey.beliefs.gaps_of(visit)

    def _style(self, visit: Visit, document: Document) -> Gap | None:
        survey, source = self._survey, self._survey.source
        if not (urls := linked_parts.style_sheets(document)):
            return None
        finder = RivalFinder(source, visit.job.page_kind, single_fields(source))
        if not (taken := finder.contested_numbers(document, ROWS_PER_PAGE)):
            return None
        # Like robots.txt, a sheet is plain text that is neither rendered nor paid for.
        asked = [self._look(visit, Link(url, ROBOTS), Cause.STYLED, _MOST_SHEETS) for url in urls]
        looks = [look for look in asked if look]
        sheets = (survey.document(survey.final(look).extraction_id) for look in looks)
        styled = linked_parts.with_styles(document, filter(None, sheets), source)
        shown = finder.values(styled, ROWS_PER_PAGE)
        wrong = (place for place, value in taken.items() if shown.get(place, value) != value)
        is_unsettled = any(self._stands(visit, look, Cause.STYLED) for look in looks)
        place = next(wrong, next(iter(taken)) if is_unsettled else None)
        return visit.as_gap(Cause.STYLED, place.field) if place else None

    def _look(self, visit: Visit, link: Link, cause: Cause, most: int) -> Visit | None:
        survey, asked = self._survey, self._asked[cause]
        job = survey.planner.target_of(visit.job, link)
        if not isinstance(job, NewJob) or visits.of_page(survey.conn, survey.run.id, job.page):
            return None
        if len(asked | {link.url}) > most and cause not in survey.beliefs.gaps_of(visit):
            return None
        asked.add(link.url)
        return self._requests.look(job, CHECK, visit)
