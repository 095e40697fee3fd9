"""What gc must keep of one source, and so what it may delete."""

from dataclasses import dataclass
from typing import Any

import msgspec
from sqlalchemy import Connection, except_, exists, func, select, union_all

from thresher.model.run import Options
from thresher.store import runs as stored_runs
from thresher.store.accounts import privacy
from thresher.store.database import stream
from thresher.store.published import rollbacks
from thresher.store.schema import (
    attempts,
    captures,
    dead_letters,
    doubts,
    extractions,
    jobs,
    page_changes,
    pages,
    publications,
    published_pages,
    runs,
    skips,
    sources,
    versions,
)


def latest_runs(conn: Connection, source_id: int) -> list[int]:
    """Return the ids of a source's last run, and of its last full run if that is another."""
    query = select(runs.c.id, runs.c.options).where(runs.c.source_id == source_id)
    found: list[int] = []
    for row in stream(conn, query.order_by(runs.c.id.desc())):
        options = msgspec.json.decode(row.options, type=Options)
        if options.dry_run:
            continue
        if options.kind == "full":
            return [*found, row.id]
        found = found or [row.id]
    return found


def kept_runs(conn: Connection, source_id: int) -> list[int]:
    """Return the ids of the runs whose jobs stay whatever their age."""
    undecided = runs.c.ended_at.is_(None) | runs.c.held
    query = select(runs.c.id).where(runs.c.source_id == source_id, undecided)
    return [*conn.scalars(query), *latest_runs(conn, source_id)]


def jobs_of_open_letters(source_id: int) -> Any:
    """Return a query for the ids of the jobs that have an open dead letter."""
    return select(dead_letters.c.job_id).where(*_open_letters(source_id))


def _open_letters(source_id: int) -> tuple[Any, ...]:
    return dead_letters.c.source_id == source_id, dead_letters.c.state == "open"


def first_to_undo(conn: Connection, source_id: int, since: float) -> int:
    """Return the oldest publication whose rollback must still work, or 0.

    That holds for the latest publication, and for each one since that time.
    """
    latest = rollbacks.latest_active(conn, source_id)
    recent = (publications.c.source_id == source_id, publications.c.published_at >= since)
    first = conn.scalar(select(func.min(publications.c.id)).where(*recent))
    return min(latest.id, first or latest.id) if latest else 0


@dataclass(frozen=True)
class GcRoots:
    """The runs, publications and times that keep a source's rows. Its methods return queries."""

    source_id: int
    since: float  # all that was fetched since then stays
    runs: list[int]
    publication: int  # what was visible just before it stays, and all that came later
    last_complete: int

    @classmethod
    def of(cls, conn: Connection, source_id: int, since: float) -> "GcRoots":
        """Find a source's roots, given the time since which all that was fetched stays."""
        publication = first_to_undo(conn, source_id, since)
        last_complete = stored_runs.last_complete(conn, source_id)
        return cls(source_id, since, kept_runs(conn, source_id), publication, last_complete)

    def extractions(self) -> Any:
        """Query the ids of the extractions to keep. Some repeat, and some are null."""
        shared = select(sources.c.id).where(sources.c.revision.is_(None))
        changes = (page_changes.c.source_id == self.source_id, self._is_a_recent_change())
        fresh = (extractions.c.fetched_at >= self.since) | extractions.c.run_id.in_(self.runs)
        return _all_of(
            select(extractions.c.id).where(self.owns_extraction(), fresh),
            select(versions.c.extraction_id).where(self._is_visible(versions)),
            select(versions.c.extraction_id).where(
                versions.c.source_id.in_(shared), versions.c.until.is_(None)
            ),
            select(published_pages.c.extraction_id).where(self._is_visible(published_pages)),
            select(pages.c.extraction_id).where(*self._kept_pages()),
            select(jobs.c.extraction_id).where(jobs.c.run_id.in_(self.runs)),
            select(jobs.c.extraction_id).where(jobs.c.id.in_(jobs_of_open_letters(self.source_id))),
            select(page_changes.c.extraction_id).where(*changes),
            select(page_changes.c.old_extraction_id).where(*changes),
        )

    def captures(self) -> Any:
        """Query the ids of the captures to keep. Some repeat, and some are null.

        A body is kept by every capture that names it, so its own capture need not stay.
        """
        fresh = (captures.c.fetched_at >= self.since) | captures.c.run_id.in_(self.runs)
        lettered = attempts.c.job_id.in_(jobs_of_open_letters(self.source_id))
        return _all_of(
            select(captures.c.id).where(captures.c.source_id == self.source_id, fresh),
            select(extractions.c.capture_id).where(extractions.c.id.in_(self.extractions())),
            select(pages.c.capture_id).where(*self._kept_pages()),
            select(dead_letters.c.capture_id).where(*_open_letters(self.source_id)),
            select(attempts.c.capture_id).where(lettered),
        )

    # EXCEPT, since PostgreSQL takes quadratic time over a NOT IN that outgrows its memory.
    def unneeded_extractions(self) -> Any:
        """Query the ids of the extractions to delete."""
        return except_(select(extractions.c.id).where(self.owns_extraction()), self.extractions())

    def unneeded_captures(self) -> Any:
        """Query the ids of the captures to delete."""
        own = select(captures.c.id).where(captures.c.source_id == self.source_id)
        return except_(own, self.captures())

    def unneeded_pages(self) -> Any:
        """Query the keys of the pages to delete."""
        own = pages.c.source_id == self.source_id
        return select(pages.c.source_id, pages.c.id).where(own, self._is_forgotten())

    def unneeded_published_pages(self) -> Any:
        """Query the keys of past published pages whose extraction has gone."""
        old = published_pages
        has_gone = ~exists().where(extractions.c.id == old.c.extraction_id)
        past = (old.c.source_id == self.source_id, old.c.until < self.publication)
        return select(*old.primary_key).where(*past, has_gone)

    def unneeded_doubts(self) -> Any:
        """Query the keys of the doubts of publications to which no rollback can return."""
        own = publications.c.source_id == self.source_id
        last = select(func.max(publications.c.id)).where(own, publications.c.id < self.publication)
        past = (doubts.c.source_id == self.source_id, doubts.c.publication < last.scalar_subquery())
        return select(*doubts.primary_key).where(*past)

    def unneeded_page_changes(self) -> Any:
        """Query the ids of the page changes to delete."""
        own = page_changes.c.source_id == self.source_id
        return select(page_changes.c.id).where(own, ~self._is_a_recent_change())

    def owns_extraction(self) -> Any:
        return extractions.c.run_id.in_(select(runs.c.id).where(runs.c.source_id == self.source_id))

    def _is_a_recent_change(self) -> Any:
        """Match the recent changes, and every change of a saved page, whose versions all stay."""
        is_saved = page_changes.c.source_id.in_(privacy.hidden_from(None))
        return (page_changes.c.at >= self.since) | page_changes.c.run_id.in_(self.runs) | is_saved

    def _is_visible(self, table: Any) -> Any:
        lasts = table.c.until.is_(None) | (table.c.until >= self.publication)
        return (table.c.source_id == self.source_id) & lasts

    def _kept_pages(self) -> tuple[Any, ...]:
        return pages.c.source_id == self.source_id, ~self._is_forgotten()

    def _is_forgotten(self) -> Any:
        """Match the pages that a complete run missed, none has seen for long, and no row names."""
        page, letter = pages.c.id, dead_letters.c
        return (
            (pages.c.seen_run < self.last_complete)
            & exists().where(runs.c.id == pages.c.seen_run, runs.c.ended_at < self.since)
            & ~exists().where(self._is_visible(published_pages), published_pages.c.page == page)
            & ~exists().where(*_open_letters(self.source_id), letter.page == page)
            & ~exists().where(jobs.c.run_id.in_(self.runs), jobs.c.page == page)
            & ~exists().where(skips.c.run_id.in_(self.runs), skips.c.page == page)
        )


def _all_of(*queries: Any) -> Any:
    return select(union_all(*queries).subquery())
