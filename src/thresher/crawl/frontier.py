"""Reconcile a run's frontier once it is empty: queue whatever the run has still to follow."""

from collections.abc import Iterator

import msgspec
from sqlalchemy import Connection

from thresher.crawl import redirects
from thresher.crawl.planner import CrawlPlan, Planner
from thresher.model.context import Context
from thresher.model.job import JobKind, NewJob
from thresher.model.run import Run
from thresher.source.source import Source
from thresher.store import runs
from thresher.store.database import Database, batches
from thresher.store.pages import lost_segments
from thresher.store.pages.staging import KnownPage
from thresher.store.postgres import statistics
from thresher.store.queue import host_leases, reconciliation

_BATCH = 2_000


def reconcile_frontier(database: Database, source: Source, run: Run) -> bool:
    """Queue what a run has still to follow. Return True if it now has jobs to do.

    Call it whenever no worker is at work on the run, until it returns False.
    """
    statistics.refresh_for_crawl(database, run.id)
    with database.write() as conn:
        runs.renew_lease(conn, run)
        lost_segments.drop_dependent_jobs(conn, run)
    planner = Planner(source, run)
    _follow_links_again(database, run, planner)
    if _has_work(database, run):
        return True
    with database.write() as conn:
        if redirects.resolve(conn, run, source.list_kinds, runs.renew_lease(conn, run)):
            return True
    if run.options.covers_the_site:
        _follow_earlier_links(database, run, planner)
    if not _has_work(database, run):
        _queue_unlinked_pages(database, source, run, planner)
    return _has_work(database, run)


def _has_work(database: Database, run: Run) -> bool:
    with database.write() as conn:
        runs.renew_lease(conn, run)
        host_leases.close_empty_queues(conn, run.id)
        return host_leases.hosts_with_work(conn, run.id)[0] > 0


def _follow_links_again(database: Database, run: Run, planner: Planner) -> None:
    """Follow links anew after jobs were dropped, and on pages since found by a shorter path.

    `depth` counts the shortest path to a page, not the first one that was walked.
    """
    while True:
        with database.read() as conn:
            nearer = list(reconciliation.ids_found_nearer(conn, run.id))
        if not nearer:
            return
        for ids in nearer:
            with database.write() as conn:
                at, plan = runs.renew_lease(conn, run), CrawlPlan()
                for job, reading in reconciliation.own_readings(conn, ids):
                    planner.follow(job, reading, plan)
                planner.save(conn, plan, at)


def _follow_earlier_links(database: Database, run: Run, planner: Planner) -> None:
    """Queue the links that each page which could not be read had when it was last published."""
    with database.read() as conn:
        unread = reconciliation.ids_with_unread_pages(conn, run)
    for ids in unread:
        with database.write() as conn:
            at, plan = runs.renew_lease(conn, run), CrawlPlan()
            for job, reading in reconciliation.earlier_readings(conn, run, ids):
                planner.follow(job, reading, plan)
            plan.jobs = [_marked_as_recalled(job) for job in plan.jobs]
            planner.save(conn, plan, at)


def _marked_as_recalled(job: NewJob) -> NewJob:
    """Mark a join from an earlier link, since its half row is as old as that link."""
    if not Context.decode(job.context).join:
        return job
    meta = msgspec.structs.replace(job.meta, recalled=job.parent or 0)
    return msgspec.structs.replace(job, meta=meta)


def _queue_unlinked_pages(database: Database, source: Source, run: Run, planner: Planner) -> None:
    """Queue the pages that no link leads to any more, but whose records must not be lost."""
    with database.read() as reader:
        pages = _unlinked_pages(reader, source, run)
        is_suspect = runs.is_held_for_a_redesign(reader, run.source_id)
        job_kind: JobKind | None = None if is_suspect else "scrape"
        for batch in batches(pages, _BATCH):
            plan = CrawlPlan()
            for page in batch:
                if page.capture and page.page_kind in source.extractor_versions:
                    plan.add(planner.job_for(page, job_kind))
            with database.write() as conn:
                planner.save(conn, plan, runs.renew_lease(conn, run))


def _unlinked_pages(conn: Connection, source: Source, run: Run) -> Iterator[KnownPage]:
    appends = source.spec.mode == "append"
    if run.options.kind == "replay":  # those of `--url`, or that left an index
        last_complete = runs.last_complete(conn, run.source_id)
        return reconciliation.unlinked_pages(conn, run, last_complete, appends=appends)
    # An entry may leave its feed while the run that read it is held, which this one supersedes.
    supersedes = appends and run.options.kind in ("full", "discover")
    return reconciliation.pages_only_held(conn, run) if supersedes else iter(())
