"""Store which gaps keep a publication's rows in doubt, and on what evidence it removed others."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, exists, func, insert, literal, select, update

from thresher.model.coverage import Cause, Gap, RemovalEvidence
from thresher.model.run import Run
from thresher.store.database import batches, execute_many, insert_new
from thresher.store.published.history import is_visible_in
from thresher.store.schema import NO_LOOK, doubts, jobs, parts, published_pages, versions


class Doubt(NamedTuple):
    """A gap, and how many stale rows it keeps."""

    gap: Gap
    rows: int


def save(conn: Connection, source_id: int, publication: int, kept: Mapping[bytes, Gap]) -> None:
    """Store the gap that keeps each of these extractions in a publication."""
    shared = {"publication": publication, "source_id": source_id}
    for some in batches(kept.items()):
        found = [
            {"extraction_id": id, "cause": gap.cause, "page": gap.page, "url": gap.url} | shared
            for id, gap in some
        ]
        insert_new(conn, doubts, found)


def carry_over(conn: Connection, run: Run, before: int, publication: int) -> None:
    """Copy the earlier doubts about the pages that remain, and that the run did not read."""
    page, new = published_pages, doubts.alias("new")
    stands = select(page.c.extraction_id).where(
        page.c.source_id == run.source_id, page.c.until.is_(None)
    )
    read = select(jobs.c.extraction_id).where(
        jobs.c.run_id == run.id, NO_LOOK, jobs.c.extraction_id.is_not(None)
    )
    known = select(new.c.extraction_id).where(new.c.publication == publication)
    unsettled = stands.except_(read, known)
    copy(conn, before, publication, doubts.c.extraction_id.in_(unsettled))


def copy(conn: Connection, origin: int, publication: int, *conditions: Any) -> None:
    """Give a publication the doubts of an earlier one, or those that meet the conditions."""
    if conn.scalar(select(exists().where(doubts.c.publication == origin))):
        kept = [column for column in doubts.c if column.name != "publication"]
        old = select(literal(publication), *kept).where(doubts.c.publication == origin, *conditions)
        conn.execute(insert(doubts).from_select(["publication", *(c.name for c in kept)], old))


def of_publication(conn: Connection, publication: int) -> dict[bytes, Gap]:
    """Return a publication's gaps, by the id of the extraction that each keeps."""
    found = conn.execute(select(doubts).where(doubts.c.publication == publication))
    return {row.extraction_id: Gap(Cause(row.cause), row.url, row.page) for row in found}


def _stale_records(source_id: int, publication: int) -> Any:
    """Query a publication's stale records, grouped by the gap that keeps them."""
    same = (versions.c.table_name == parts.c.table_name, versions.c.record_id == parts.c.record_id)
    return (
        select(doubts.c.cause, doubts.c.url, doubts.c.page)
        .select_from(doubts)
        .join(parts, parts.c.extraction_id == doubts.c.extraction_id)
        .join(versions, (versions.c.source_id == source_id) & same[0] & same[1])
        .where(doubts.c.publication == publication, versions.c.stale)
        .where(is_visible_in(versions, publication))
        .group_by(doubts.c.cause, doubts.c.url, doubts.c.page)
    )


def with_row_counts(conn: Connection, source_id: int, publication: int) -> list[Doubt]:
    """Return the gaps that keep stale rows, with most rows first."""
    rows = func.count(parts.c.record_id.distinct())
    query = (
        _stale_records(source_id, publication).add_columns(rows).order_by(rows.desc(), doubts.c.url)
    )
    return [Doubt(Gap(Cause(row[0]), row[1], row[2]), row[3]) for row in conn.execute(query)]


def about_record(
    conn: Connection, source_id: int, publication: int, table: str, record_id: bytes
) -> list[Gap]:
    """Return the gaps that keep one stale record."""
    own = (parts.c.table_name == table, parts.c.record_id == record_id)
    found = conn.execute(_stale_records(source_id, publication).where(*own).order_by(doubts.c.url))
    return [Gap(Cause(cause), url, page) for cause, url, page in found]


def explain_removals(
    conn: Connection,
    source_id: int,
    publication: int,
    removals: Collection[tuple[str, bytes, RemovalEvidence]],
) -> None:
    """Store the evidence for each of these records, if the publication did remove it.

    Each removal is a table, a record's id, and the evidence.
    """
    ended = update(versions).where(
        versions.c.source_id == source_id,
        versions.c.table_name == bindparam("in_table"),
        versions.c.record_id == bindparam("record"),
        versions.c.until == publication,
        versions.c.removed.is_not(None),
    )
    found = [{"in_table": table, "record": id, "evidence": why} for table, id, why in removals]
    execute_many(conn, ended, found)
