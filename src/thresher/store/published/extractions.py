"""Read back the extractions, parts and links that published records came from."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from isal import isal_zlib
from sqlalchemy import Connection, bindparam, select, union

from thresher.model import marks
from thresher.model.capture import Capture
from thresher.model.extraction import Reading
from thresher.store import rows
from thresher.store.database import stream
from thresher.store.published.history import is_visible_in
from thresher.store.schema import (
    NO_LOOK,
    captures,
    extractions,
    jobs,
    pages,
    parts,
    published_pages,
    runs,
)


class ExtractionOutline(NamedTuple):
    """An extraction without its links and dead letters, and with its capture."""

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
    """A valid row of a page that a draft replaces."""

    record_id: bytes
    extraction_id: bytes
    data: str


class StoredExtraction(NamedTuple):
    """An extraction's whole reading, and where it came from."""

    reading: Reading
    run_id: int
    capture_id: bytes
    page_kind: str
    url: str
    fetched_at: float


class StoredPart(NamedTuple):
    """One row that an extraction gave."""

    extraction_id: bytes
    table: str
    record_id: bytes | None
    key: str | None
    data: str | None  # None for a rejected row


class Origin(NamedTuple):
    """The capture and the run that an extraction came from."""

    capture_id: bytes
    run_id: int


_OUTLINE = ("id", "page_kind", "version", "context_id", "url", "fetched_at", "row_count")
_OUTLINE_BY_ID = (
    select(*extractions.c[_OUTLINE], extractions.c.capture_id.label("own_capture"))
    .add_columns(runs.c.revision, *rows.CAPTURE_COLUMNS)
    .outerjoin_from(extractions, runs, runs.c.id == extractions.c.run_id)
    .outerjoin(captures, captures.c.id == extractions.c.capture_id)
    .where(extractions.c.id == bindparam("id"))
)


_PART = select(
    parts.c.extraction_id, parts.c.table_name, parts.c.record_id, parts.c.key, parts.c.data
)


def find(conn: Connection, id: bytes | None) -> StoredExtraction | None:
    """Return an extraction, or None if gc has deleted it."""
    row = conn.execute(select(*rows.READING_COLUMNS).where(extractions.c.id == id)).first()
    return _stored(row) if row else None


def _stored(row: Any) -> StoredExtraction:
    reading = rows.to_reading(row)
    assert reading is not None
    return StoredExtraction(
        reading, *(getattr(row, f"reading_{name}") for name in StoredExtraction._fields[1:])
    )


def outline(conn: Connection, id: bytes) -> ExtractionOutline | None:
    """Return an extraction's outline, or None if gc has deleted it."""
    row = conn.execute(_OUTLINE_BY_ID, {"id": id}).first()
    return (
        ExtractionOutline._make((*row[: len(_OUTLINE) + 2], rows.to_capture(row))) if row else None
    )


def capture_of(conn: Connection, id: bytes | None) -> Capture | None:
    """Return the capture that an extraction was read from, unless it has been deleted."""
    found = outline(conn, id) if id else None
    return found.capture if found else None


def sample_with_rows(
    conn: Connection, run_id: int, kind: str, most: int
) -> list[ExtractionOutline]:
    """Return a run's pages of that kind that gave rows. Their order is as good as random."""
    query = (
        select(extractions.c.id)
        .join_from(jobs, extractions, extractions.c.id == jobs.c.extraction_id)
        .where(jobs.c.run_id == run_id, jobs.c.page_kind == kind, NO_LOOK)
        .where(extractions.c.verdict == "ok", extractions.c.row_count > 0)
    )
    found = (
        outline(conn, id) for id in conn.scalars(query.order_by(jobs.c.page).limit(most)).all()
    )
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


def parts_of(conn: Connection, id: bytes, most: int | None = None) -> Iterator[StoredPart]:
    """Yield an extraction's rows in the page's order, rejected ones too, but no marks."""
    query = _PART.where(parts.c.extraction_id == id, ~parts.c.table_name.contains(marks.SEPARATOR))
    query = query.order_by(parts.c.number).limit(most)
    return map(StoredPart._make, stream(conn, query))


def _published(source_id: int, publication: int) -> Any:
    own = select(published_pages.c.extraction_id).where(published_pages.c.source_id == source_id)
    return own.where(is_visible_in(published_pages, publication))


def published_for_page(
    conn: Connection, source_id: int, publication: int, page: bytes
) -> list[bytes]:
    """Return the ids of a page's extractions in a publication, oldest first."""
    query = _published(source_id, publication).where(published_pages.c.page == page)
    return list(conn.scalars(query.order_by(published_pages.c.since)))


def parts_of_record(
    conn: Connection, source_id: int, publication: int, table: str, record_id: bytes
) -> list[StoredPart]:
    """Return the valid rows that a record stood on in a publication."""
    query = _PART.where(parts.c.extraction_id.in_(_published(source_id, publication)))
    query = query.where(parts.c.table_name == table, parts.c.record_id == record_id)
    found = conn.execute(query.where(parts.c.data.is_not(None)).order_by(parts.c.number))
    return list(map(StoredPart._make, found))


def with_links(
    conn: Connection,
    source_id: int,
    publication: int,
    words: Collection[bytes],
    *,
    latest_too: bool = False,
) -> Iterator[StoredExtraction]:
    """Yield a publication's extractions whose packed links hold all these words.

    That is quicker than decoding the links. `latest_too` adds each page as it was last read,
    published or not.
    """
    ids = _published(source_id, publication)
    if latest_too:
        ids = union(ids, select(pages.c.extraction_id).where(pages.c.source_id == source_id))
    query = select(*rows.READING_COLUMNS).where(extractions.c.id.in_(ids))
    for row in stream(conn, query.where(extractions.c.links.is_not(None))):
        links = isal_zlib.decompress(row.reading_links)
        if all(word in links for word in words):
            yield _stored(row)


def origins(conn: Connection, ids: Collection[bytes]) -> dict[bytes, Origin]:
    """Return the origin of each of these extractions that still exists, by its id."""
    query = select(extractions.c.id, extractions.c.capture_id, extractions.c.run_id)
    found = conn.execute(query.where(extractions.c.id.in_(list(ids))))
    return {id: Origin(capture_id, run_id) for id, capture_id, run_id in found}
