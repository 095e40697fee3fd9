"""The parts of a run that give no record: its marks, and its rejected rows."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

from sqlalchemy import Connection, func, select

from thresher.store.database import stream
from thresher.store.schema import NO_LOOK, jobs, parts


def _of_run(run_id: int, *columns: Any) -> Any:
    query = select(*columns).join_from(jobs, parts, parts.c.extraction_id == jobs.c.extraction_id)
    return query.where(jobs.c.run_id == run_id, NO_LOOK)


def with_jobs(conn: Connection, run_id: int, table: str) -> Iterator[tuple[bytes, int]]:
    """Yield the record id of each such part of one table, with the job that read it."""
    query = _of_run(run_id, parts.c.record_id, jobs.c.id).order_by(jobs.c.id)
    own = (parts.c.table_name == table, parts.c.data.is_(None), parts.c.record_id.is_not(None))
    return stream(conn, query.where(*own))


def count(conn: Connection, run_id: int, tables: Collection[str]) -> Counter[str]:
    """Count the run's parts of these tables, whether or not they give a record."""
    query = _of_run(run_id, parts.c.table_name, func.count()).where(parts.c.table_name.in_(tables))
    return Counter(dict(conn.execute(query.group_by(parts.c.table_name)).all()))
