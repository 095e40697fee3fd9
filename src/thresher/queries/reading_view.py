"""One archived page to read: its main text, the versions that it has had, and its flow."""

import sqlite3
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import Any

from sqlalchemy import ColumnElement, Connection, select, union

from thresher.home import Home
from thresher.model import reasons
from thresher.queries import times
from thresher.queries.search import from_index, page_id
from thresher.search import findable, reader
from thresher.store import sources
from thresher.store.accounts import privacy, saved
from thresher.store.schema import (
    NO_LOOK,
    captures,
    extractions,
    jobs,
    page_changes,
    pages,
    published_pages,
    runs,
)

_RECENT_RUNS = 500


@dataclass(frozen=True)
class PageVersion:
    """The first archived capture of a stretch in which the page had one body."""

    capture: str
    status: int
    fetched_at: datetime
    run: int


@dataclass(frozen=True)
class ArchivedPage:
    """A crawled or saved page, with its text as the search index has it."""

    id: str
    url: str
    source: str | None  # None for a saved page
    saved: int | None  # its id in History
    saved_url: str | None  # as it was given, before any redirect
    title: str | None
    text: str | None
    why_no_text: str | None
    is_being_read: bool
    outcome: str
    error: str | None
    checked_at: datetime | None
    flow: int | None
    versions: list[PageVersion]  # newest first


def get_page(
    conn: Connection, home: Home, owner: str, source_id: int, asked: bytes
) -> ArchivedPage | None:
    """Return a page to read, or None if there is no such page, or it is somebody else's."""
    account = privacy.account_of(conn, source_id)
    kept = saved.of_page(conn, source_id, asked) if account == owner else None
    id = (kept and kept.final_page) or asked
    own = (pages.c.url, pages.c.outcome, pages.c.error, pages.c.checked_at)
    query = select(*own, captures.c.id.label("capture"), captures.c.body_digest, captures.c.segment)
    query = query.outerjoin_from(pages, captures, captures.c.id == pages.c.capture_id)
    page = conn.execute(query.where(pages.c.source_id == source_id, pages.c.id == id)).first()
    if page is None or (account and not kept):
        return None
    origin = findable.Origin(source_id, sources.by_id(conn, source_id).name, account or "")
    is_findable = bool(findable.pages_among(conn, origin, [id]))
    bodies = _archived_captures(conn, source_id, id)
    if kept:  # a saved URL's pages together, without the redirects between them
        both = {*bodies, *_archived_captures(conn, source_id, kept.page)}
        in_order = sorted(both, key=lambda body: (body.run_id, body.fetched_at))
        bodies = [body for body in in_order if not 300 <= body.status < 400]
    bodies = [next(same) for _, same in groupby(bodies, lambda body: body.body_digest)]

    def read(index: sqlite3.Connection) -> tuple[str | None, str | None, str | None]:
        if not is_findable:
            return None, None, _why_not_indexed(page)
        entry = reader.find_page(index, origin.account, id)
        if entry and entry["digest"] == page.body_digest:
            return entry["title"] or None, reader.text_of(index, entry), entry["problem"]
        if entry and entry["source"] != origin.name and entry["fetched_at"] > bodies[-1].fetched_at:
            return None, None, f"{entry['source']} has a newer copy, which search finds instead"
        return None, None, None

    title, text, problem = from_index(home, read)
    newest_job = select(jobs.c.id, jobs.c.flow_id).where(*_recent_jobs(source_id, id))
    job = conn.execute(newest_job.order_by(jobs.c.run_id.desc(), jobs.c.id).limit(1)).first()
    return ArchivedPage(
        id=page_id(source_id, asked),
        url=page.url,
        source=None if account else origin.name,
        saved=kept.id if kept else None,
        saved_url=kept.url if kept else None,
        title=title,
        text=text,
        why_no_text=problem,
        is_being_read=text is None and problem is None,
        outcome=page.outcome,
        error=kept.error if kept else page.error,
        checked_at=times.utc(page.checked_at or None),
        flow=(job.flow_id or job.id) if job else None,
        versions=[
            PageVersion(body.id.hex(), body.status, times.utc(body.fetched_at), body.run_id)
            for body in reversed(bodies)
        ],
    )


def _archived_captures(conn: Connection, source_id: int, page: bytes) -> list[Any]:
    """Return the page's captures that are still archived, oldest first."""
    changes = (page_changes.c.source_id == source_id, page_changes.c.page == page)
    published = (published_pages.c.source_id == source_id, published_pages.c.page == page)
    read = union(
        select(page_changes.c.old_extraction_id).where(*changes),
        select(page_changes.c.extraction_id).where(*changes),
        select(published_pages.c.extraction_id).where(*published),
        select(jobs.c.extraction_id).where(*_recent_jobs(source_id, page)),
    )
    ids = union(
        select(extractions.c.capture_id).where(extractions.c.id.in_(read)),
        select(pages.c.capture_id).where(pages.c.source_id == source_id, pages.c.id == page),
    )
    own = captures.c
    query = select(own.id, own.body_digest, own.status, own.fetched_at, own.run_id)
    query = query.where(own.id.in_(ids), own.segment.is_not(None)).order_by(own.fetched_at)
    return list(conn.execute(query))


def _recent_jobs(source_id: int, page: bytes) -> tuple[ColumnElement[bool], ...]:
    recent = select(runs.c.id).where(runs.c.source_id == source_id).order_by(runs.c.id.desc())
    return jobs.c.run_id.in_(recent.limit(_RECENT_RUNS)), jobs.c.page == page, NO_LOOK


def _why_not_indexed(page: Any) -> str:
    if page.capture and not page.segment:
        return "the page says noarchive, so no copy is kept"
    if page.outcome == "gone" or reasons.is_gone(page.error or ""):
        return "the page is gone"
    return page.error or "it is a redirect, a sitemap, a feed or a page that was not fetched"
