"""What a source lacks: pages never collected, pages overdue, and fields with no value."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection

from thresher.crawl.planner import NO_KIND
from thresher.crawl.recrawl import next_due
from thresher.model import jsontext
from thresher.model.ids import shown_key
from thresher.model.table import FILES, Row
from thresher.ops.reports import queries
from thresher.ops.reports.quality import is_empty
from thresher.source.source import Source
from thresher.store.database import now
from thresher.store.maintenance import gc_roots
from thresher.store.published import history
from thresher.store.sources import StoredSource


def find_gaps(conn: Connection, source: Source, stored: StoredSource) -> Iterator[Row]:
    """Yield a row for each uncollected or overdue page, and each record with empty fields."""
    for kind in (_unvisited, _failed_or_overdue, _missing_fields):
        for gap in kind(conn, source, stored):
            yield {"source": stored.name} | gap


def _gap(gap: str, url: str, reason: str, **more: Any) -> Row:
    return {"gap": gap, "url": url, "reason": reason, **more}


def _unvisited(conn: Connection, source: Source, stored: StoredSource) -> Iterator[Row]:
    latest = gc_roots.latest_runs(conn, stored.id)
    for url, why in queries.pending_urls(conn, stored.id, latest):
        reason = f"its host was given up on: {why}" if why else "no run has come to it"
        yield _gap("uncollected", url, reason, state="pending")
    for url in queries.skipped_urls(conn, stored.id, latest, NO_KIND):
        yield _gap("uncollected", url, f"it {NO_KIND}", state="no_kind")


def _failed_or_overdue(conn: Connection, source: Source, stored: StoredSource) -> Iterator[Row]:
    at = now(conn)
    for page in queries.pages_in_reach(conn, stored.id):
        if obstacle := _obstacle(page):
            state, reason = obstacle
            yield _gap("overdue" if page.read_run else "uncollected", page.url, reason, state=state)
        elif (due := _overdue_since(source, page, at)) is not None:
            reason = f"it has been due since {datetime.fromtimestamp(due, UTC):%Y-%m-%d %H:%M} UTC"
            yield _gap("overdue", page.url, reason, state="due")


def _obstacle(page: Any) -> tuple[str, str] | None:
    """Return the state and the reason of a page that could not be collected."""
    error = page.error or "its response could not be read"
    if page.set_aside:
        return "set_aside", f"set aside after {page.streak} failures in a row: {error}"
    if page.outcome == "disallowed":
        return "disallowed", page.error or "robots.txt disallows it"
    return ("failed", error) if page.outcome == "failed" else None


def _overdue_since(source: Source, page: Any, at: float) -> float | None:
    """Return when a page was due, if a run should have fetched it since."""
    is_vouched_for = page.outcome == "not_due" and page.lastmod  # by its sitemap
    if is_vouched_for or not page.checked_at or page.page_kind not in source.extractor_versions:
        return None
    gap = source.spec.schedule.usual_gap if source.spec.schedule else 0
    due = next_due(source, page.page_kind, page.checked_at, page.revisit, page.due_at, page.streak)
    if not due and gap:
        due = page.checked_at + gap
    return due if due and due + gap < at else None


def _missing_fields(conn: Connection, source: Source, stored: StoredSource) -> Iterator[Row]:
    for name, table in history.tables_of(conn, stored.publication).items():
        if name == FILES.name:
            continue
        # A mark of near-duplicates is empty on every original.
        marks = {field for field, rule in source.fields_in(name).items() if rule.near_duplicate_of}
        expected = [column.name for column in table.columns if column.name not in marks]
        for version in history.visible(conn, stored.id, name, stored.publication):
            row = jsontext.loads(version.data)
            if fields := [field for field in expected if is_empty(row.get(field))]:
                about = {"table": name, "key": shown_key(version.key), "fields": fields}
                yield _gap("missing_fields", version.url, f"no {', '.join(fields)}", **about)
