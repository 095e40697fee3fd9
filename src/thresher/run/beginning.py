"""Start a run, or take up an interrupted one."""

from collections.abc import Callable
from datetime import UTC, datetime

from sqlalchemy import Connection

from thresher.archive.folder import Archive
from thresher.model.errors import AlreadyRunning
from thresher.model.run import Options, Run
from thresher.model.summary import Summary
from thresher.run.planner import Plan, Planner
from thresher.source.source import Source
from thresher.store import history, leases, runs, segments, sources, tally
from thresher.store.database import Database, now
from thresher.store.runs import StoredRun

_RESUMABLE_SECONDS = 24 * 3600

Seeds = Callable[[Planner, Plan], None]


def starts_of(source: Source) -> Seeds:
    def seed(planner: Planner, plan: Plan) -> None:
        for start in source.starts:
            plan.add(planner.first_job(start.request, start.kind))

    return seed


def begin(
    database: Database,
    archive: Archive,
    source: Source,
    options: Options,
    seeds: Seeds,
    resume: bool | None,
) -> Run:
    """`resume` overrides the rule that only a recent run of an unchanged source is taken up."""
    with database.write() as conn:
        source_id = sources.lock(conn, source.name)
        interrupted = _clear_the_way(conn, source.name, source_id)
        at = now(conn)
        if not options.rehearsal:
            sources.save_revision(conn, source_id, source)
        run = None
        fresh_since = None
        if interrupted and options.kind == "full" and not options.rehearsal:
            is_recent = at - interrupted.started_at < _RESUMABLE_SECONDS
            if resume is None:
                resume = is_recent and (interrupted.options.force or not options.force)
            if resume and interrupted.revision == source.revision:
                run = runs.resume(conn, source_id, interrupted)
            else:
                runs.end(conn, interrupted.id, aborted(conn, source.name, interrupted))
                fresh_since = interrupted.fresh_since if resume else None
        if run is None:
            run = runs.create(conn, source_id, source.revision, options, fresh_since)
            planner, plan = Planner(source, run), Plan()
            seeds(planner, plan)
            planner.save(conn, plan, at)
        leases.reclaim(conn, leases.dead_owners(conn, at), at)
    # Only now that no earlier worker can commit is it safe to cut what they left.
    with database.write() as conn:
        for name, size in segments.unclosed(conn, source_id).items():
            archive.cut(name, size)
            segments.close(conn, name)
    return run


def _clear_the_way(conn: Connection, name: str, source_id: int) -> StoredRun | None:
    """Returns the full run that was interrupted, if any. Other kinds of run are never resumed."""
    unended = runs.unended(conn, source_id)
    for run in unended:
        if run.owner:
            machine, pid = run.owner.split()[:2]
            where = f"run {run.id}, process {pid} on {machine.partition('/')[0]}"
            raise AlreadyRunning(f"{name} is already running ({where}). Let it end, or stop it.")
    history.undo_unfinished(conn, source_id)
    interrupted = None
    for run in unended:
        if run.options.rehearsal:
            runs.erase(conn, run.id)
        elif run.options.kind != "full":
            runs.end(conn, run.id, aborted(conn, name, run))
        else:
            runs.put_down(conn, run.id, aborted(conn, name, run))
            interrupted = run
    return interrupted


def summary_so_far(conn: Connection, name: str, run: Run | StoredRun) -> Summary:
    started = datetime.fromtimestamp(run.started_at, UTC).isoformat(timespec="seconds")
    return Summary(
        name,
        run.id,
        pages=tally.pages(conn, run.id),
        kind=run.options.kind,
        dry_run=run.options.rehearsal,
        resumed=isinstance(run, Run) and run.resumed,
        started_at=started.replace("+00:00", "Z"),
    )


def aborted(conn: Connection, name: str, run: Run | StoredRun) -> Summary:
    if isinstance(run, StoredRun) and run.summary:
        return run.summary
    summary = summary_so_far(conn, name, run)
    summary.status = "aborted"
    return summary
