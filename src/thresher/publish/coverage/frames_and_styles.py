"""Request the frames and style sheets that plain HTTP leaves out, in case they change the rows."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice

from sqlalchemy import Connection

from thresher.extract import subresources
from thresher.extract.document import Document
from thresher.extract.tracing.ambiguity import AmbiguityChecker, first_match_fields
from thresher.extract.tracing.tracer import READ_ERRORS
from thresher.model.context import ROBOTS
from thresher.model.coverage import Cause, Gap
from thresher.model.errors import ThresherError
from thresher.model.extraction import Link
from thresher.model.health import PARTIAL_KINDS
from thresher.model.job import CHECK, NewJob
from thresher.publish.coverage.follow_ups import FollowUps
from thresher.publish.coverage.losses import Losses
from thresher.publish.coverage.run_view import Item, RunView
from thresher.source.levels import PLAIN
from thresher.store import runs
from thresher.store.pages.visits import Visit

SAMPLE_PAGES, SAMPLE_BYTES, ROWS_PER_PAGE = 12, 3_000_000, 20  # of each kind
_RUNS_SEARCHED = 50
_MOST_FRAMES, _MOST_SHEETS = 3, 5  # asked for in a run, beyond those of pages that have a letter
_CAUSES = {Cause.FRAME, Cause.STYLED}


def last_published_revision(conn: Connection, source_id: int, but: Collection[str]) -> bytes | None:
    """Return the revision that last published a whole run, leaving out the kinds in `but`."""
    earlier = runs.newest_first(conn, source_id, _RUNS_SEARCHED, but=(*PARTIAL_KINDS, *but))
    return next((run.revision for run in earlier if run.summary and run.summary.published), None)


def shown_frame(url: str) -> str:
    """Return a frame's URL as messages show it, without its query."""
    return url.partition("?")[0][:200]


class FramesAndStyles:
    """Finds the gaps `frame` and `styled`."""

    def __init__(self, view: RunView, losses: Losses, follow_ups: FollowUps) -> None:
        self._view, self._losses, self._follow_ups = view, losses, follow_ups
        self._asked: dict[Cause, set[str]] = {cause: set() for cause in _CAUSES}

    def gaps(self) -> Iterator[tuple[Visit, Gap]]:
        """Yield a gap for each sampled page whose rows a frame or a style sheet would change."""
        for visit, document in self._pages():
            with suppress(ThresherError, *READ_ERRORS):
                if gap := self._frame_gap(visit, document) or self._style_gap(visit, document):
                    yield visit, gap

    def _pages(self) -> Iterator[tuple[Visit, Document]]:
        """Yield the pages that had such a gap, a few that lost rows, and a new source's sample."""
        view = self._view
        known = view.letters.pages_with(_CAUSES)
        had_gaps = [visit for page in known for visit in view.visits_of_page(page)]
        with_fewer_rows = (visit for visit in self._losses.owners() if self._lost_rows(visit))
        groups = [had_gaps, list(islice(with_fewer_rows, SAMPLE_PAGES))]
        if self._is_untried:
            kinds = view.source.spec.pages
            groups += [list(view.visits_of_kinds([kind], SAMPLE_PAGES)) for kind in kinds]
        seen = set()
        for group in groups:
            size = 0
            for visit in group:
                if visit.job.id not in seen and (size < SAMPLE_BYTES or group is had_gaps):
                    seen.add(visit.job.id)
                    if document := self._plain_document(visit):
                        size += len(document.response.body)
                        yield visit, document

    def _lost_rows(self, visit: Visit) -> bool:
        is_listing = self._view.listed_table(visit.job.page_kind)
        return bool(is_listing) and any(
            old.published.rows > visit.rows for old in self._losses.old_pages(visit)
        )

    @cached_property
    def _is_untried(self) -> bool:
        view = self._view
        last = last_published_revision(view.conn, view.run.source_id, but=["retry", "replay"])
        return last != view.source.revision

    def _plain_document(self, visit: Visit) -> Document | None:
        id = visit.extraction_id if visit.verdict == "ok" and not visit.gap else None
        capture = self._view.capture(id)
        return self._view.document(id) if capture and capture.level in PLAIN else None

    def _frame_gap(self, visit: Visit, document: Document) -> Gap | None:
        view, kind = self._view, visit.job.page_kind
        if not view.listed_table(kind):
            return None
        for url in subresources.frame_urls(document, view.source):
            look = self._look(visit, Link(url, kind), Cause.FRAME, _MOST_FRAMES)
            if look and (
                self._has_other_rows(look) or self._stays_in_doubt(visit, look, Cause.FRAME)
            ):
                return visit.as_gap(Cause.FRAME, shown_frame(url))
        return None

    def _has_other_rows(self, look: Visit) -> bool:
        """Return True if a frame has valid rows that the run saw nowhere else.

        An advert's list gives no valid rows, and a box of offers has those of other pages.
        """
        view, final = self._view, self._view.final(look)
        if not final.extraction_id or final.rows <= 2 * len(view.reading(final.extraction_id).dead):
            return False
        unseen: set[Item] = set(view.items(look))
        table = view.listed_table(look.job.page_kind)
        kinds = [kind for kind in view.source.spec.pages if view.listed_table(kind) == table]
        for visit in list(view.visits_of_kinds(kinds)):
            unseen.difference_update(view.items(visit))
        return bool(unseen)

    def _stays_in_doubt(self, visit: Visit, look: Visit, cause: Cause) -> bool:
        """Return True if the page had this gap and the look failed, which settles nothing."""
        has_failed = self._view.final(look).outcome == "failed"
        return has_failed and cause in self._view.letters.earlier_causes(visit)

    def _style_gap(self, visit: Visit, document: Document) -> Gap | None:
        view, source = self._view, self._view.source
        if not (urls := subresources.style_sheet_urls(document)):
            return None
        finder = AmbiguityChecker(source, visit.job.page_kind, first_match_fields(source))
        if not (taken := finder.ambiguous_numbers(document, ROWS_PER_PAGE)):
            return None
        # Like robots.txt, a sheet is plain text that is neither rendered nor paid for.
        asked = [self._look(visit, Link(url, ROBOTS), Cause.STYLED, _MOST_SHEETS) for url in urls]
        looks = [look for look in asked if look]
        sheets = (view.document(view.final(look).extraction_id) for look in looks)
        styled = subresources.with_styles(document, filter(None, sheets), source)
        shown = finder.values(styled, ROWS_PER_PAGE)
        wrong = (place for place, value in taken.items() if shown.get(place, value) != value)
        is_unsettled = any(self._stays_in_doubt(visit, look, Cause.STYLED) for look in looks)
        place = next(wrong, next(iter(taken)) if is_unsettled else None)
        return visit.as_gap(Cause.STYLED, place.field) if place else None

    def _look(self, visit: Visit, link: Link, cause: Cause, most: int) -> Visit | None:
        view, asked = self._view, self._asked[cause]
        job = view.planner.target_of(visit.job, link)
        if not isinstance(job, NewJob) or view.visits_of_page(job.page):
            return None
        if len(asked | {link.url}) > most and cause not in view.letters.earlier_causes(visit):
            return None
        asked.add(link.url)
        return self._follow_ups.request_look(job, CHECK, visit)
