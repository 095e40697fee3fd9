"""Take out of a run the jobs that stand on what a page no longer says."""

from collections.abc import Collection

from sqlalchemy import Connection, case, delete, exists, select, update

from thresher.store.database import batches, stream
from thresher.store.schema import attempts, jobs, runs

_IS_TURNED = jobs.c.trail.contains('"turned"')


def drop(
    conn: Connection, run_id: int, ids: Collection[int] = (), *, children_of: Collection[int] = ()
) -> list[bytes]:
    """Drop these jobs, and all that depends on them. Returns the pages that paging had led to.

    A job depends on its parent if it carries something of it, or is its next page. Another page
    may lead to the same job, so every page's links are then to be followed again.
    """
    depends_on = case((jobs.c.context.is_not(None) | _IS_TURNED, jobs.c.parent_id))
    query = select(jobs.c.id, depends_on, jobs.c.page, jobs.c.admitted, _IS_TURNED)
    parents, dropped, turned, admitted = set(children_of), [], [], 0
    # A job is younger than its parent, so one pass finds every generation.
    for id, parent, page, was_admitted, is_turned in stream(
        conn, query.where(jobs.c.run_id == run_id).order_by(jobs.c.id)
    ):
        if id in ids or parent in parents:
            parents.add(id)
            dropped.append(id)
            turned += [page] if is_turned else []
            admitted += was_admitted
    for some in batches(dropped):
        conn.execute(delete(attempts).where(attempts.c.job_id.in_(some)))
        conn.execute(delete(jobs).where(jobs.c.id.in_(some)))
    if dropped:
        of_run, other = update(jobs).where(jobs.c.run_id == run_id), jobs.alias()
        fewer = update(runs).values(admitted=runs.c.admitted - admitted)
        conn.execute(fewer.where(runs.c.id == run_id))
        conn.execute(of_run.values(followed_depth=jobs.c.followed_depth + 1, fell_back=False))
        is_orphan = jobs.c.parent_id.is_not(None) & ~exists().where(other.c.id == jobs.c.parent_id)
        conn.execute(of_run.where(is_orphan).values(parent_id=jobs.c.flow_id))
    return turned
