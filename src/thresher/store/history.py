"""Publications, and the versions written under them.

A publication's rows are written in batches and are invisible until the source points at it.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, bindparam, delete, exists, insert, literal, select, update

from thresher.model import jsontext
from thresher.model.run import Run
from thresher.model.table import Table
from thresher.store.database import execute_many, now, stream
from thresher.store.schema import (
    extractions,
    jobs,
    pages,
    parts,
    publications,
    published_pages,
    sources,
    versions,
)


class Version(NamedTuple):
    record_id: bytes
    since: int
    change: str | None
    key: str
    data: str
    url: str
    fetched_at: float
    extraction_id: bytes
    stale: bool
    provenance: str | None


class StagedPart(NamedTuple):
    record_id: bytes
    key: str
    data: str | None
    number: int
    extraction_id: bytes
    page_kind: str
    version: bytes
    url: str
    fetched_at: float
    seen_run: int | None
    superseded: bool  # its page has been read since, though not in full
    in_run: bool


def begin(conn: Connection, run: Run, tables: Sequence[Table]) -> int:
    values = {"source_id": run.source_id, "run_id": run.id, "tables": jsontext.dumps(tables)}
    return int(conn.execute(insert(publications).returning(publications.c.id), values).scalar_one())


def make_visible(conn: Connection, source_id: int, publication: int) -> None:
    conn.execute(
        update(publications).where(publications.c.id == publication).values(published_at=now(conn))
    )
    conn.execute(update(sources).where(sources.c.id == source_id).values(publication=publication))


def undo_unfinished(conn: Connection, source_id: int) -> None:
    unfinished = (publications.c.source_id == source_id, publications.c.published_at.is_(None))
    for publication in conn.scalars(select(publications.c.id).where(*unfinished)).all():
        for table in (versions, published_pages):
            own = table.c.source_id == source_id
            conn.execute(delete(table).where(own, table.c.since == publication))
            conn.execute(update(table).where(own, table.c.until == publication).values(until=None))
        conn.execute(delete(publications).where(publications.c.id == publication))


def tables_of(conn: Connection, publication: int) -> dict[str, Table]:
    stored = conn.scalar(select(publications.c.tables).where(publications.c.id == publication))
    return {table.name: table for table in msgspec.json.decode(stored or "[]", type=list[Table])}


def adopt_pages(conn: Connection, run: Run, publication: int, *, drop_unreached: bool) -> None:
    """Put the run's extractions in place of their pages' earlier ones. Unread pages keep theirs."""
    old = published_pages
    current = (old.c.source_id == run.source_id, old.c.until.is_(None))
    same_page = (jobs.c.run_id == run.id, jobs.c.page == old.c.page)
    same_kind = jobs.c.page_kind == old.c.page_kind
    same_extraction = jobs.c.extraction_id == old.c.extraction_id
    # A page that returns to an extraction that it had before takes it up afresh, as its newest.
    outdated = (jobs.c.whole & ~same_extraction) | (same_extraction & _superseded(old))
    ending: Any = exists().where(*same_page, same_kind, outdated)
    if drop_unreached:
        ending |= ~exists().where(*same_page, same_kind | ~jobs.c.whole)
    conn.execute(update(old).where(*current, ending).values(until=publication))
    staged = select(
        literal(run.source_id),
        jobs.c.page,
        jobs.c.page_kind,
        literal(publication),
        jobs.c.extraction_id,
    ).where(
        jobs.c.run_id == run.id,
        jobs.c.extraction_id.is_not(None),
        jobs.c.whole | (jobs.c.outcome != "redirected"),
        ~exists().where(*current, old.c.page == jobs.c.page, same_kind, same_extraction),
    )
    columns = ["source_id", "page", "page_kind", "since", "extraction_id"]
    conn.execute(insert(old).from_select(columns, staged))


def _superseded(page: Any) -> Any:
    newer = published_pages.alias("newer")
    same = [newer.c[name] == page.c[name] for name in ("source_id", "page", "page_kind")]
    return (
        exists().where(*same, newer.c.since > page.c.since, newer.c.until.is_(None)).correlate(page)
    )


def staged_parts(conn: Connection, run: Run, table: str) -> Iterator[StagedPart]:
    """Every part that the table now stands on, in the order of its records."""
    page = published_pages
    in_run = exists().where(
        jobs.c.run_id == run.id,
        jobs.c.page == page.c.page,
        jobs.c.extraction_id == page.c.extraction_id,
    )
    query = (
        select(parts.c.record_id, parts.c.key, parts.c.data, parts.c.number, parts.c.extraction_id)
        .add_columns(page.c.page_kind, extractions.c.version, extractions.c.url)
        .add_columns(extractions.c.fetched_at, pages.c.seen_run, _superseded(page), in_run)
        .select_from(page)
        .join(extractions, extractions.c.id == page.c.extraction_id)
        .join(parts, parts.c.extraction_id == page.c.extraction_id)
        .outerjoin(pages, (pages.c.source_id == page.c.source_id) & (pages.c.id == page.c.page))
        .where(page.c.source_id == run.source_id, page.c.until.is_(None))
        .where(parts.c.table_name == table, parts.c.record_id.is_not(None))
        .order_by(parts.c.record_id)
    )
    return map(StagedPart._make, stream(conn, query))


def visible(conn: Connection, source_id: int, table: str, publication: int) -> Iterator[Version]:
    """The table as that publication left it, in the order of its records."""
    query = (
        select(*(versions.c[name] for name in Version._fields))
        .where(versions.c.source_id == source_id, versions.c.table_name == table)
        .where(versions.c.since <= publication)
        .where(versions.c.until.is_(None) | (versions.c.until > publication))
        .order_by(versions.c.record_id)
    )
    return map(Version._make, stream(conn, query))


_KEY = ("source_id", "table_name", "record_id", "since")
_END_VERSION = update(versions).where(*(versions.c[n] == bindparam(f"the_{n}") for n in _KEY))


def write(
    conn: Connection,
    source_id: int,
    table: str,
    publication: int,
    ended: Sequence[Version],
    begun: Sequence[Version],
) -> None:
    keys = [(source_id, table, old.record_id, old.since) for old in ended]
    names = [f"the_{name}" for name in _KEY]
    execute_many(
        conn, _END_VERSION, [dict(zip(names, key, strict=True), until=publication) for key in keys]
    )
    shared = {"source_id": source_id, "table_name": table, "since": publication}
    execute_many(conn, insert(versions), [new._asdict() | shared for new in begun])
