"""One archived page, to read: its text, its versions and its flow."""

import sqlite3
from dataclasses import dataclass
from datetime import datetime

from thresher.api.search import from_index, page_id
from thresher.home import Home
from thresher.queries import times
from thresher.search import findable, reader
from thresher.store import sources
from thresher.store.accounts import privacy, saved
from thresher.store.database import Database
from thresher.store.reporting import page_history
from thresher.store.reporting.page_history import Standing


@dataclass(frozen=True)
class Version:
    capture: str
    status: int
    fetched_at: datetime
    run: int


@dataclass(frozen=True)
class Page:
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
    versions: list[Version]  # newest first


def page(home: Home, database: Database, owner: str, source_id: int, id: bytes) -> Page | None:
    """None if there is no such page, or it is somebody else's."""
    with database.read() as conn:
        account = privacy.account_of(conn, source_id)
        kept = saved.of_page(conn, source_id, id) if account == owner else None
        link, id = page_id(source_id, id), (kept and kept.final_page) or id
        standing = page_history.standing(conn, source_id, id)
        if standing is None or (account and not kept):
            return None
        origin = findable.Origin(source_id, sources.by_id(conn, source_id).name, account or "")
        is_findable = bool(findable.pages_among(conn, origin, [id]))
        if kept:
            bodies = page_history.copies(conn, source_id, kept.page, id)
        else:
            bodies = page_history.bodies(conn, source_id, id)
        flow = page_history.last_flow(conn, source_id, id)

    def read(index: sqlite3.Connection) -> tuple[str | None, str | None, str | None]:
        if not is_findable:
            return None, None, _why_left_out(standing)
        entry = reader.find_page(index, origin.account, id)
        if entry and entry["digest"] == standing.digest:
            return entry["title"] or None, reader.text_of(index, entry), entry["problem"]
        if entry and entry["source"] != origin.name and entry["fetched_at"] > bodies[-1].fetched_at:
            return None, None, f"{entry['source']} has a newer copy, which search finds instead"
        return None, None, None

    title, text, problem = from_index(home, read)
    return Page(
        link,
        standing.url,
        None if account else origin.name,
        kept.id if kept else None,
        kept.url if kept else None,
        title,
        text,
        problem,
        text is None and problem is None,
        standing.outcome,
        kept.error if kept else standing.error,
        times.utc(standing.checked_at or None),
        flow,
        [
            Version(b.capture.hex(), b.status, times.utc(b.fetched_at), b.run)
            for b in reversed(bodies)
        ],
    )


def _why_left_out(standing: Standing) -> str:
    if standing.capture and not standing.segment:
        return "the page says noarchive, so no copy is kept"
    if standing.outcome == "gone" or (standing.error or "").endswith(" is gone"):
        return "the page is gone"
    return standing.error or "it is a redirect, a sitemap, a feed or a page that was not fetched"
