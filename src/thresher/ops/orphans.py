"""Clean up after runs whose process died, without waiting for their source's next run."""

from contextlib import suppress

from sqlalchemy import Connection

from thresher.model.errors import AlreadyRunning
from thresher.runtime.lifecycle import source_state
from thresher.runtime.lifecycle.start import RESUMABLE_SECONDS, abort_unfinished_runs
from thresher.runtime.lifecycle.summaries import aborted_summary
from thresher.store import clock, runs, sources
from thresher.store.database import Database, now
from thresher.store.queue import host_leases


def clean_up_orphans(database: Database) -> None:
    """Close the runs of dead processes that will not be resumed, and reclaim their host leases."""
    with database.read() as conn:
        suspects = runs.sources_with_possible_orphans(conn, now(conn) - RESUMABLE_SECONDS)
    for source_id in suspects:
        with suppress(AlreadyRunning), database.write() as conn:
            _clean_up_source(conn, source_id)
    with database.write() as conn:
        at = now(conn)
        host_leases.reclaim(conn, host_leases.dead_owners(conn, at), at)


def _clean_up_source(conn: Connection, source_id: int) -> None:
    unended = runs.unended(conn, source_id)
    if not unended or any(run.owner for run in unended):
        return
    source = sources.by_id(conn, source_id)
    if source.revision is None and not all(run.options.dry_run for run in unended):
        return  # a shared table
    sources.lock(conn, source.name)
    run = abort_unfinished_runs(conn, source.name, source_id)
    if run and now(conn) - run.started_at >= RESUMABLE_SECONDS + clock.doubted_seconds(conn):
        runs.end(conn, run.id, aborted_summary(conn, source.name, run))
    if source.revision:
        source_state.announce_health(conn, source_id, run.id if run else None)
