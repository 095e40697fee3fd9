"""A run in full, and for one that is held, what it would change."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection

from thresher.api import status
from thresher.model import jsontext
from thresher.model.errors import ThresherError
from thresher.model.ids import shown_key
from thresher.model.summary import Summary
from thresher.model.table import Row, Table
from thresher.publish.clean_table import StagedTable, choose_table
from thresher.publish.merge import differs
from thresher.queries import times
from thresher.source.load import load_stored
from thresher.store import runs, sources
from thresher.store.database import Database
from thresher.store.outbox import journal
from thresher.store.published import changes
from thresher.store.reporting import comparing, record_lists
from thresher.store.runs import StoredRun
from thresher.store.sources import StoredSource

_PAGES, _RECORDS_A_PAGE = 6, 5


@dataclass(frozen=True)
class Runs:
    items: list[Summary]
    next: int | None


@dataclass(frozen=True)
class Line:
    at: datetime | None
    message: str


@dataclass(frozen=True)
class RunInFull:
    summary: Summary
    log: list[Line]
    is_current: bool
    """Whether the table stands as this run left it, so that it can be rolled back."""


@dataclass(frozen=True)
class RecordPair:
    table: str
    key: Any
    before: Row | None
    after: Row | None
    """None if the page no longer gives it. For a rejected row, the fields that could be read."""
    changed: list[str]
    rejected: str | None = None


@dataclass(frozen=True)
class PagePair:
    url: str
    outcome: str | None
    """None if the run did not reach it."""
    capture_before: str | None
    capture_after: str | None
    records: list[RecordPair]
    more_records: int


@dataclass(frozen=True)
class Comparison:
    """A sample: the pages that the checks name, and then others with new or changed records."""

    tables: list[str]
    pages: list[PagePair]


def find(conn: Connection, run_id: int) -> tuple[StoredSource, StoredRun] | None:
    """Not a dry run, nor one that fetches someone's saved pages."""
    run, source_id = runs.find(conn, run_id), runs.source_of(conn, run_id)
    if run is None or source_id is None or run.options.dry_run:
        return None
    source = sources.by_id(conn, source_id)
    return (source, run) if source.revision else None


def latest(conn: Connection, source: StoredSource, before: int | None, limit: int) -> Runs:
    found = runs.newest_first(conn, source.id, limit + 1, before=before)
    shown = [run for run in found[:limit] if not run.options.dry_run]
    onward = found[limit - 1].id if found[limit:] else None
    return Runs([status.summary_of(conn, source.name, run) for run in shown], onward)


def in_full(conn: Connection, source: StoredSource, run: StoredRun) -> RunInFull:
    log = [Line(times.utc(at), message) for at, message in journal.lines(conn, run.id)]
    current = changes.publication(conn, source.id, source.publication)
    is_current = current is not None and current.run_id == run.id and not current.undoes
    return RunInFull(status.summary_of(conn, source.name, run), log, is_current)


def require_held(run: StoredRun) -> Summary:
    if not (run.summary and run.summary.held):
        raise ThresherError(f"run {run.id} is not held, so there is nothing to decide.")
    return run.summary


def staged(
    database: Database, source: StoredSource, run: StoredRun, table: str | None
) -> StagedTable:
    require_held(run)
    with database.read() as conn:
        tables = load_stored(source.name, *sources.revision(conn, run.revision)).tables
    shape = choose_table(source.name, tables, table or next(iter(tables), None))
    return StagedTable(database, source, shape, False, run.id)


def compare(conn: Connection, source: StoredSource, run: StoredRun) -> Comparison:
    summary = require_held(run)
    # Each check's first sample comes before any check's second.
    samples = [(n, url) for hold in summary.checks for n, url in enumerate(hold.samples)]
    pages = comparing.at_urls(conn, source.id, [url for _, url in sorted(samples)], _PAGES * 10)
    if len(pages) < _PAGES:
        pages += comparing.with_news(conn, source.id, run.id, _PAGES)
    pairs = [_page(conn, source, run, page) for page in list(dict.fromkeys(pages))[:_PAGES]]
    return Comparison([name.lstrip("_") for name in summary.tables], pairs)


def _page(conn: Connection, source: StoredSource, run: StoredRun, page: comparing.Page) -> PagePair:
    before = comparing.published(conn, source.id, page.id)
    outcome, after = comparing.in_run(conn, run.id, page.id)
    read = _rows(after)
    faults = {(one.get("table"), one.get("key")): one for one in after.dead if one.get("key")}
    parts = {
        (p.table_name, p.key): p.record_id for p in (*after.parts, *before.parts) if p.record_id
    }
    published = _published(conn, source, parts)
    pairs = [
        _pair(
            table,
            key,
            published.get((table, key)),
            read.get((table, key)),
            faults.get((table, key)),
        )
        for table, key in parts
    ]
    pairs += [
        _pair(one.get("table", ""), None, None, None, one)
        for one in after.dead
        if not one.get("key")
    ]
    pairs = [one for one in pairs if one.changed or one.rejected]
    old, new = (side.capture_id.hex() if side.capture_id else None for side in (before, after))
    return PagePair(
        page.url, outcome, old, new, pairs[:_RECORDS_A_PAGE], len(pairs[_RECORDS_A_PAGE:])
    )


def _rows(side: comparing.Side) -> dict[tuple[str, str], Row]:
    """Of two rows with one key, the first wins, as it does when they are published."""
    valid = (part for part in reversed(side.parts) if part.data is not None)
    return {(part.table_name, part.key): jsontext.loads(part.data) for part in valid}


def _published(
    conn: Connection, source: StoredSource, ids: dict[tuple[str, str], bytes]
) -> dict[tuple[str, str], Row]:
    found = {}
    for table in {table for table, _ in ids}:
        place = record_lists.Place(source.id, Table(table, ()), source.publication)
        for one in record_lists.among(
            conn, place, [id for (t, _), id in ids.items() if t == table]
        ):
            found[table, one.key] = jsontext.loads(one.data)
    return found


def _pair(
    table: str, key: str | None, before: Row | None, after: Row | None, fault: Row | None
) -> RecordPair:
    rejected = None
    if fault and after is None:
        after = fault.get("row") or {}
        value = f' ("{fault["value"]}")' if fault.get("value") else ""
        rejected = fault["reason"] + value
    old, new = before or {}, after or {}
    changed = [name for name in old | new if differs(old.get(name), new.get(name))]
    return RecordPair(table, shown_key(key) if key else None, before, after, changed, rejected)
