"""The records that a publication keeps in doubt, and what showed that a removed one had gone."""

from typing import Any, NamedTuple

from sqlalchemy import Connection, exists, func, select

from thresher.model.coverage import RemovalEvidence
from thresher.store.published.history import Version
from thresher.store.schema import doubts, parts, publications, versions


class Removal(NamedTuple):
    run: int
    at: float
    evidence: RemovalEvidence | None  # none was kept by earlier releases, nor is for a shared table


def has_any(conn: Connection, publication: int) -> bool:
    return bool(conn.scalar(select(exists().where(doubts.c.publication == publication))))


def kept_records(publication: int) -> Any:
    """The table and id of each record that has a part behind a gap."""
    query = select(parts.c.table_name, parts.c.record_id).join_from(
        doubts, parts, parts.c.extraction_id == doubts.c.extraction_id
    )
    return query.where(doubts.c.publication == publication)


def count(conn: Connection, source_id: int, publication: int) -> int:
    """Each record once, though several gaps keep it."""
    one = kept_records(publication).distinct().subquery()
    is_stale = exists().where(
        versions.c.source_id == source_id,
        versions.c.table_name == one.c.table_name,
        versions.c.record_id == one.c.record_id,
        versions.c.since <= publication,
        versions.c.until.is_(None) | (versions.c.until > publication),
        versions.c.stale,
    )
    return int(conn.scalar(select(func.count()).select_from(one).where(is_stale)) or 0)


def removal(conn: Connection, source_id: int, table: str, version: Version) -> Removal | None:
    query = (
        select(publications.c.run_id, publications.c.published_at)
        .add_columns(publications.c.undoes, versions.c.evidence)
        .join_from(versions, publications, publications.c.id == versions.c.until)
        .where(versions.c.source_id == source_id, versions.c.table_name == table)
        .where(versions.c.record_id == version.record_id, versions.c.since == version.since)
    )
    if (row := conn.execute(query).first()) is None:
        return None
    evidence = RemovalEvidence(row.evidence) if row.evidence else None
    return Removal(
        row.run_id, row.published_at, RemovalEvidence.ROLLBACK if row.undoes else evidence
    )
