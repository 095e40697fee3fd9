"""Tell PostgreSQL's planner of a large run, before queries that join its rows.

It would take a run that is new to it to have one row, and the joins would take quadratic time.
"""

from contextlib import suppress

from sqlalchemy import Connection, select

from thresher.model.errors import DatabaseAway
from thresher.store import properties
from thresher.store.database import Database
from thresher.store.schema import runs

_LARGE_RUN = 1_000
_OF_THE_CRAWL = (
    "thresher_jobs (run_id, page, outcome, extraction_id), thresher_pages (source_id, id),"
    " thresher_extractions (id), thresher_parts (extraction_id, table_name)"
)
_OF_THE_DRAFT = "thresher_published_pages (source_id, page, since, until)"


def refresh_for_crawl(database: Database, run_id: int) -> None:
    """Analyze the tables that a large run fills, once for each doubling of its size."""
    if size := _size_if_large(database, run_id):
        mark = f"{run_id} {size.bit_length()}"
        with suppress(DatabaseAway), database.write() as conn:
            if properties.get(conn, properties.ANALYZED) != mark:
                _analyze(conn, _OF_THE_CRAWL)
                properties.put(conn, properties.ANALYZED, mark)


def refresh_for_draft(database: Database, run_id: int) -> None:
    """Analyze the published pages, once a large run's draft has added its own."""
    if _size_if_large(database, run_id):
        with suppress(DatabaseAway), database.write() as conn:
            _analyze(conn, _OF_THE_DRAFT)


def _size_if_large(database: Database, run_id: int) -> int | None:
    if database.is_sqlite:
        return None
    with database.read() as conn:
        size = conn.scalar(select(runs.c.admitted).where(runs.c.id == run_id)) or 0
    return size if size >= _LARGE_RUN else None


def _analyze(conn: Connection, columns: str) -> None:
    conn.exec_driver_sql("SET LOCAL lock_timeout = '5s'")
    conn.exec_driver_sql(f"ANALYZE {columns}")
