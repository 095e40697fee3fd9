"""The queries behind doing a job again by hand, at once or in a new run."""

from typing import Any

from sqlalchemy import Connection, exists, select, update

from thresher.store import runs
from thresher.store.database import now
from thresher.store.published.history import is_published
from thresher.store.runtime import wakeups
from thresher.store.schema import dead_letters as letters
from thresher.store.schema import jobs, publications, published_pages, queues


def by_id(conn: Connection, id: int) -> list[Any]:
    """Return the job's row in a list, which is empty if gc has pruned it."""
    return list(conn.execute(select(jobs).where(jobs.c.id == id)))


def is_archive_only(job: Any) -> bool:
    """Return True if the job read its page from the archive, and fetched nothing."""
    return job.kind == "scrape" and not job.fetched_as


def is_outdated(conn: Connection, source_id: int, job: Any) -> bool:
    """Return True if doing the job again would bring back old values that it does not fetch."""
    if not (job.context or is_archive_only(job)):
        return False
    stands = exists().where(
        is_published(source_id, job.page),
        published_pages.c.page_kind == job.page_kind,
        published_pages.c.context_id == job.context_id,
    )
    still_fails = exists().where(
        letters.c.source_id == source_id,
        letters.c.page == job.page,
        letters.c.context == (job.context or ""),
        letters.c.state != "resolved",
    )
    own = select(publications.c.run_id, publications.c.undoes).where(
        publications.c.source_id == source_id, publications.c.published_at.is_not(None)
    )
    newest = conn.execute(own.order_by(publications.c.id.desc()).limit(1)).first()
    is_current = newest is None or tuple(newest) == (job.run_id, None)
    return not (is_current or conn.scalar(select(stands | still_fails)))


def retry_now(conn: Connection, job: Any) -> bool:
    """End a job's wait for a retry, within its host's pace. Return False if it no longer waits."""
    runs.lock(conn, job.run_id)
    at, waits = now(conn), (jobs.c.state == "failed", jobs.c.due_at.is_not(None))
    sooner = update(jobs).where(jobs.c.id == job.id, *waits).values(state="pending", due_at=at)
    if not conn.execute(sooner).rowcount:
        return False
    its = (queues.c.run_id == job.run_id, queues.c.host == job.host)
    conn.execute(update(queues).where(*its, queues.c.ready_at > at).values(ready_at=at))
    wakeups.send(conn)
    return True
