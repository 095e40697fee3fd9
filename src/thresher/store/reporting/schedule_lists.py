"""Schedules as a person looks at them."""

from collections.abc import Collection

from sqlalchemy import Connection, exists, func, select

from thresher.store.schema import runs, sources
from thresher.store.schema.runtime_tables import requests, timetables
from thresher.store.sources import StoredSource


def candidates(conn: Connection, after: str | None, limit: int) -> list[tuple[StoredSource, bool]]:
    """The sources that may have something to show, by name, and whether each has a timetable."""
    is_notable = (
        timetables.c.timetable.is_(None)
        | timetables.c.timetable.contains('"rule"')
        | timetables.c.error.is_not(None)
        | sources.c.paused.is_(True)
        | exists().where(requests.c.source_id == sources.c.id)
    )
    query = (
        select(sources, timetables.c.timetable.is_not(None))
        .outerjoin(timetables, timetables.c.source_id == sources.c.id)
        .where(sources.c.revision.is_not(None), sources.c.name > (after or ""), is_notable)
    )
    rows = conn.execute(query.order_by(sources.c.name).limit(limit))
    return [(StoredSource(*source), is_read) for *source, is_read in rows]


def last_runs(conn: Connection, source_ids: Collection[int]) -> dict[int, int]:
    query = select(runs.c.source_id, func.max(runs.c.id)).where(runs.c.source_id.in_(source_ids))
    return dict(conn.execute(query.group_by(runs.c.source_id)).all())
