"""A retry or a discovery follows links only as far as they lead to something new."""

from sqlalchemy import Connection

from thresher.model.context import INDEXES, Context
from thresher.model.job import NewJob
from thresher.model.run import Run
from thresher.source.source import Source
from thresher.store.pages import revisits
from thresher.store.queue import loose_ends


def wanted(conn: Connection, source: Source, run: Run, jobs: list[NewJob]) -> list[NewJob]:
    if run.options.kind == "retry":
        return _for_a_retry(conn, run, jobs)
    if run.options.kind == "discover":
        return _for_discovery(conn, source, run, jobs)
    return jobs


def _for_a_retry(conn: Connection, run: Run, jobs: list[NewJob]) -> list[NewJob]:
    """What a mended page newly leads to is fetched; the rest of the site is not."""
    published = loose_ends.published_among(conn, run, [job.page for job in jobs])
    return [job for job in jobs if job.page not in published or not job.parent or _is_a_sequel(job)]


def _for_discovery(conn: Connection, source: Source, run: Run, jobs: list[NewJob]) -> list[NewJob]:
    """The published pages that lead to nothing new are left alone."""
    known = revisits.published_lastmods(conn, run, [job.page for job in jobs])
    return [
        job
        for job in jobs
        if job.page not in known
        or job.trail.start
        or job.trail.lastmod not in (None, known[job.page])
        or job.page_kind in INDEXES
        or job.page_kind in source.discovered_kinds
        or _is_a_sequel(job)
    ]


def _is_a_sequel(job: NewJob) -> bool:
    """The page that led to it is not done without it: a redirect's target, a look or a join."""
    return bool(job.trail.via or job.trail.look or Context.decode(job.context).join)
