"""Tell PostgreSQL's planner of a large run, before queries that join its rows.

It would take a run that is new to it to have one row, and the joins would take quadratic time.
"""

from contextlib import suppress

from sqlalchemy import select

from thresher.model.errors import DatabaseAway
from thresher.store.database import Database
from thresher.store.schema import runs

_LARGE_RUN = 1_000
OF_THE_CRAWL = (
    "thresher_jobs (run_id, page, outcome, extraction_id), thresher_pages (source_id, id),"
    " thresher_extractions (id), thresher_parts (extraction_id, table_name)"
)
OF_THE_DRAFT = "thresher_published_pages (source_id, page, since, until)"


def refresh(database: Database, run_id: int, columns: str) -> None:
    if database.is_sqlite:
        return
    with suppress(DatabaseAway), database.write() as conn:
        if (conn.scalar(select(runs.c.admitted).where(runs.c.id == run_id)) or 0) >= _LARGE_RUN:
            conn.exec_driver_sql("SET LOCAL lock_timeout = '5s'")
            conn.exec_driver_sql(f"ANALYZE {columns}")
