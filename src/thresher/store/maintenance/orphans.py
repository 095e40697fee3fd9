"""Where to look for runs that nobody tends."""

from sqlalchemy import Connection, or_, select

from thresher.store.runs import HAS_OWNER
from thresher.store.schema import runs


def suspects(conn: Connection, begun_before: float) -> list[int]:
    """The sources with an unended run that names an owner, or that began before then."""
    query = select(runs.c.source_id).where(
        runs.c.ended_at.is_(None), or_(HAS_OWNER, runs.c.started_at < begun_before)
    )
    return sorted(conn.scalars(query.distinct()))
