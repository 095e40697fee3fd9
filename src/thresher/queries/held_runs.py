"""What a held run would change: a sample of its pages, each beside what is published from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Connection, exists, select

from thresher.model import jsontext
from thresher.model.ids import shown_key
from thresher.model.table import Row
from thresher.publish.merge import differs
from thresher.queries.runs import require_held
from thresher.store.database import batches
from thresher.store.runs import StoredRun
from thresher.store.schema import (
    NO_LOOK,
    extractions,
    jobs,
    pages,
    parts,
    published_pages,
    versions,
)
from thresher.store.sources import StoredSource

_PAGES, _RECORDS_A_PAGE = 6, 5
_MOST_EXTRACTIONS = 20  # of one page, which has one for each of its contexts

_RecordKey = tuple[str, str]  # a table's name and a key in it


@dataclass(frozen=True)
class RecordPair:
    """A record as it is published, and as the run read it."""

    table: str
    key: Any
    before: Row | None
    after: Row | None
    """None if the page no longer gives it. For a rejected row, the fields that could be read."""
    changed: list[str]
    rejected: str | None = None


@dataclass(frozen=True)
class PagePair:
    """A page's published capture and the run's, with some of the records that differ."""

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


class _Extracted(NamedTuple):
    capture: str | None
    parts: Sequence[Any]
    rejected: list[Row]


def compare(conn: Connection, source: StoredSource, run: StoredRun) -> Comparison:
    """Return a sample of a held run's records, each beside the one that is published."""
    summary = require_held(run)
    # Each check's first sample comes before any check's second.
    samples = [(n, url) for hold in summary.checks for n, url in enumerate(hold.samples)]
    urls = [url for _, url in sorted(samples)]
    named = select(pages.c.id, pages.c.url).where(
        pages.c.source_id == source.id, pages.c.url.in_(urls)
    )
    found = sorted(conn.execute(named.limit(_PAGES * 10)), key=lambda page: urls.index(page.url))
    if len(found) < _PAGES:
        found += conn.execute(_pages_with_new_rows(source.id, run.id).limit(_PAGES))
    chosen = list(dict.fromkeys(map(tuple, found)))[:_PAGES]
    pairs = [_page_pair(conn, source, run.id, *page) for page in chosen]
    return Comparison([name.lstrip("_") for name in summary.tables], pairs)


def _pages_with_new_rows(source_id: int, run_id: int) -> Any:
    """Select the pages on which the run read a row that is not published as it stands."""
    is_published = exists().where(
        versions.c.source_id == source_id,
        *(versions.c[name] == parts.c[name] for name in ("table_name", "record_id", "data")),
        versions.c.until.is_(None),
    )
    was_read = exists().where(
        published_pages.c.source_id == source_id,
        *(published_pages.c[name] == jobs.c[name] for name in ("page", "extraction_id")),
        published_pages.c.until.is_(None),
    )
    has_new_row = exists().where(parts.c.extraction_id == jobs.c.extraction_id, ~is_published)
    query = select(jobs.c.page, jobs.c.url).where(jobs.c.run_id == run_id, NO_LOOK)
    return query.where(~was_read, has_new_row).order_by(jobs.c.page)


def _page_pair(
    conn: Connection, source: StoredSource, run_id: int, page: bytes, url: str
) -> PagePair:
    own = published_pages.c
    stands = (own.source_id == source.id, own.page == page, own.until.is_(None))
    before = _extracted(conn, own.extraction_id, *stands, own.is_look.is_(None))
    in_run = (jobs.c.run_id == run_id, jobs.c.page == page, NO_LOOK)
    job = conn.execute(select(jobs.c.outcome).where(*in_run).limit(1)).first()
    after = _extracted(conn, jobs.c.extraction_id, *in_run)
    # Of two rows with one key, the first wins, as it does when they are published.
    valid = (part for part in reversed(after.parts) if part.data is not None)
    new = {(part.table_name, part.key): jsontext.loads(part.data) for part in valid}
    faults = {(row.get("table"), row["key"]): row for row in after.rejected if row.get("key")}
    with_ids = (part for part in (*after.parts, *before.parts) if part.record_id)
    ids = {(part.table_name, part.key): part.record_id for part in with_ids}
    old = _published_rows(conn, source, ids)
    pairs = [_record_pair(*key, old.get(key), new.get(key), faults.get(key)) for key in ids]
    keyless = (row for row in after.rejected if not row.get("key"))
    pairs += [_record_pair(row.get("table", ""), None, None, None, row) for row in keyless]
    pairs = [pair for pair in pairs if pair.changed or pair.rejected]
    shown, more = pairs[:_RECORDS_A_PAGE], len(pairs[_RECORDS_A_PAGE:])
    outcome = (job.outcome or "pending") if job else None
    return PagePair(url, outcome, before.capture, after.capture, shown, more)


def _extracted(conn: Connection, extraction_id: Any, *conditions: Any) -> _Extracted:
    """Read a page's extractions. The capture is the oldest's, which is the last good one."""
    query = select(extractions.c.id, extractions.c.capture_id, extractions.c.dead)
    query = query.where(extractions.c.id == extraction_id, *conditions).limit(_MOST_EXTRACTIONS)
    found = conn.execute(query.order_by(extractions.c.fetched_at)).all()
    rows = select(parts).where(parts.c.extraction_id.in_([row.id for row in found]))
    return _Extracted(
        found[0].capture_id.hex() if found and found[0].capture_id else None,
        conn.execute(rows.order_by(parts.c.extraction_id, parts.c.number)).all(),
        [letter for row in found for letter in jsontext.loads(row.dead or "[]")],
    )


def _published_rows(
    conn: Connection, source: StoredSource, ids: dict[_RecordKey, bytes]
) -> dict[_RecordKey, Row]:
    own = versions.c
    query = select(own.table_name, own.key, own.data).where(
        own.source_id == source.id,
        own.table_name.in_({table for table, _ in ids}),
        own.since <= source.publication,
        own.until.is_(None) | (own.until > source.publication),
    )
    return {
        (table, key): jsontext.loads(data)
        for some in batches(list(ids.values()))
        for table, key, data in conn.execute(query.where(own.record_id.in_(some)))
    }


def _record_pair(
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
