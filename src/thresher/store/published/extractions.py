"""The extractions that a record's old and new values came from."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from thresher.model.capture import Capture
from thresher.model.extraction import Link
from thresher.store import rows
from thresher.store.database import stream
from thresher.store.schema import NO_LOOK, captures, extractions, jobs, parts, published_pages, runs


class Extracted(NamedTuple):
    """The outline of an extraction."""

    id: bytes
    page_kind: str
    version: bytes
    context_id: bytes
    url: str
    fetched_at: float
    rows: int
    capture_id: bytes
    revision: bytes | None  # of the source that read it
    capture: Capture | None


class ReplacedPart(NamedTuple):
    record_id: bytes
    extraction_id: bytes
    data: str


_OUTLINE = (
    "id",
    "page_kind",
    "version",
    "context_id",
    "url",
    "fetched_at",
    "row_count",
)
_BY_ID = (
    select(
        *(extractions.c[name] for name in _OUTLINE), extractions.c.capture_id.label("own_capture")
    )
    .add_columns(runs.c.revision, *rows.CAPTURE_COLUMNS)
    .select_from(extractions)
    .outerjoin(runs, runs.c.id == extractions.c.run_id)
    .outerjoin(captures, captures.c.id == extractions.c.capture_id)
    .where(extractions.c.id == bindparam("id"))
)


def by_id(conn: Connection, id: bytes) -> Extracted | None:
    row = conn.execute(_BY_ID, {"id": id}).first()
    return Extracted._make((*row[: len(_OUTLINE) + 2], rows.capture_in(row))) if row else None


def with_rows(conn: Connection, run_id: int, kind: str, most: int) -> list[Extracted]:
    """Return a run's pages of that kind that gave rows. Their order is as good as random."""
    query = (
        select(extractions.c.id)
        .join_from(jobs, extractions, extractions.c.id == jobs.c.extraction_id)
        .where(jobs.c.run_id == run_id, jobs.c.page_kind == kind, NO_LOOK)
        .where(extractions.c.verdict == "ok", extractions.c.row_count > 0)
    )
    found = (by_id(conn, id) for id in conn.scalars(query.order_by(jobs.c.page).limit(most)).all())
    return list({page.capture_id: page for page in found if page}.values())


def replaced_parts(
    conn: Connection, source_id: int, table: str, draft: int
) -> Iterator[ReplacedPart]:
    """Yield the valid rows of the pages that the draft replaces."""
    page = published_pages
    query = (
        select(parts.c.record_id, parts.c.extraction_id, parts.c.data)
        .join_from(page, parts, parts.c.extraction_id == page.c.extraction_id)
        .where(page.c.source_id == source_id, page.c.until == draft)
        .where(parts.c.table_name == table, parts.c.data.is_not(None))
    )
    return map(ReplacedPart._make, stream(conn, query))


def listings(conn: Connection, source_id: int, kinds: Collection[str]) -> list[bytes]:
    """Return the extractions of these kinds that are or were published, the newest first."""
    page = published_pages
    query = select(page.c.extraction_id).where(
        page.c.source_id == source_id, page.c.page_kind.in_(kinds)
    )
    newest = (page.c.until.is_not(None), page.c.until.desc(), page.c.extraction_id)
    return list(conn.scalars(query.order_by(*newest)))


def links_of(conn: Connection, id: bytes) -> list[Link]:
    """Return the links of an extraction, or none if it has been pruned."""
    query = select(*rows.READING_COLUMNS).where(extractions.c.id == id)
    row = conn.execute(query).first()
    reading = rows.reading_in(row) if row else None
    return list(reading.links) if reading else []
