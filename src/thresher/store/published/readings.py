"""Stored extractions, their parts and their links, read back for history."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from isal import isal_zlib
from sqlalchemy import Connection, select, union

from thresher.model.extraction import Reading
from thresher.store import rows
from thresher.store.database import stream
from thresher.store.schema import extractions, pages, parts, published_pages


class Stored(NamedTuple):
    reading: Reading
    run_id: int
    capture_id: bytes
    page_kind: str
    url: str
    fetched_at: float


class StoredPart(NamedTuple):
    extraction_id: bytes
    table: str
    record_id: bytes | None
    key: str | None
    data: str | None  # None for a rejected row


_PART = select(
    parts.c.extraction_id, parts.c.table_name, parts.c.record_id, parts.c.key, parts.c.data
)


def _stored(row: Any) -> Stored:
    reading = rows.reading_in(row)
    assert reading is not None
    return Stored(reading, *(getattr(row, f"reading_{name}") for name in Stored._fields[1:]))


def by_id(conn: Connection, id: bytes | None) -> Stored | None:
    row = conn.execute(select(*rows.READING_COLUMNS).where(extractions.c.id == id)).first()
    return _stored(row) if row else None


def parts_of(conn: Connection, id: bytes, most: int | None = None) -> Iterator[StoredPart]:
    query = _PART.where(parts.c.extraction_id == id).order_by(parts.c.number).limit(most)
    return map(StoredPart._make, stream(conn, query))


def _published(source_id: int, publication: int) -> Any:
    page = published_pages
    return select(page.c.extraction_id).where(
        page.c.source_id == source_id,
        page.c.since <= publication,
        page.c.until.is_(None) | (page.c.until > publication),
    )


def published_of(conn: Connection, source_id: int, publication: int, page: bytes) -> list[bytes]:
    query = _published(source_id, publication).where(published_pages.c.page == page)
    return list(conn.scalars(query.order_by(published_pages.c.since)))


def parts_behind(
    conn: Connection, source_id: int, publication: int, table: str, record_id: bytes
) -> list[StoredPart]:
    """The valid rows that a record stood on in that publication."""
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
) -> Iterator[Stored]:
    """The publication's pages whose links hold all these words, which is quicker than decoding.

    `latest_too` adds each page as it was last read, published or not.
    """
    ids = _published(source_id, publication)
    if latest_too:
        ids = union(ids, select(pages.c.extraction_id).where(pages.c.source_id == source_id))
    query = select(*rows.READING_COLUMNS).where(extractions.c.id.in_(ids))
    for row in stream(conn, query.where(extractions.c.links.is_not(None))):
        links = isal_zlib.decompress(row.reading_links)
        if all(word in links for word in words):
            yield _stored(row)
